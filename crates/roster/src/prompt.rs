//! What a runner is told about the agent that it plays.

use callboard_core::Agent;

/// The agent's persona, then its role, character, goal, bio and skills. `None`: it has none of them.
pub fn system_prompt(agent: &Agent) -> Option<String> {
    let skills = agent.skills.join(", ");
    let facts = [
        ("Your role", agent.role.as_deref()),
        ("Your character", agent.character.as_deref()),
        ("Your goal", agent.goal.as_deref()),
        ("Your background", agent.bio.as_deref()),
        ("Your skills", Some(skills.as_str())),
    ];
    let facts: Vec<String> = facts
        .into_iter()
        .filter_map(|(label, text)| {
            text.map(str::trim).filter(|it| !it.is_empty()).map(|it| format!("{label}: {it}"))
        })
        .collect();
    let prompt = format!("{}\n\n{}", agent.persona.as_deref().unwrap_or_default().trim(), facts.join("\n"));
    // A prompt may become a program's argument, which cannot hold a NUL.
    Some(prompt.trim().replace('\0', "")).filter(|prompt| !prompt.is_empty())
}
