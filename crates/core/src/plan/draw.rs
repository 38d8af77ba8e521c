//! A plan as a Mermaid flowchart.

use super::{Plan, StepStatus};

/// Draws the plan, and each step's status where `status` knows it. The final step has a double border.
pub fn mermaid(plan: &Plan, status: impl Fn(&str) -> Option<StepStatus>) -> String {
    let mut lines = vec!["flowchart TD".to_owned()];
    // Nodes go by number, since a name could be a keyword such as `end`.
    for (place, (name, step)) in plan.steps.iter().enumerate() {
        let (open, close) = if *name == plan.last { ("[[", "]]") } else { ("[", "]") };
        let below = status(name).map_or_else(|| step.assignment(), |status| status.to_string());
        lines.push(format!("    s{place}{open}\"{}<br/>{}\"{close}", escape(name), escape(&below)));
    }
    for (place, step) in plan.steps.values().enumerate() {
        lines.extend(plan.needs_of(step).into_iter().map(|need| format!("    s{need} --> s{place}")));
    }
    lines.join("\n") + "\n"
}

fn escape(text: &str) -> String {
    let plain = |c: char| c.is_alphanumeric() || " -_.,'@".contains(c);
    text.chars().map(|c| if plain(c) { c.to_string() } else { format!("#{};", u32::from(c)) }).collect()
}
