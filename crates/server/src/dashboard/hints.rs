//! Advice for a page. The engine's hints name the flags of the command line, and a page has controls in their place.

pub const REBASE: &str = "send a reply with “Go on from the project as it is now” ticked";

/// The words that name a flag or a command, each with the advice that names its control.
const CONTROLS: [(&str, &str); 12] = [
    ("consent set", "first change that under “Whose tasks may use your agents”, on the Agents page"),
    ("--max-cost", "raise the dollars or the tokens under Limits"),
    ("team rework", "send it back on the team's page"),
    ("--why", "press “Reject…”, and say what is wrong"),
    ("--rebase", REBASE),
    ("--trust-hooks", "read the diff, and then say under “Commit…” whether your hooks are to run"),
    ("with --check", "name one in Check, under a new task's Options"),
    ("pass --check", "name one in Check, under a new task's Options"),
    ("with --agent", "name the agents under a new task's Options"),
    (": --agent", "name an agent under a new task's Options"),
    ("with --setup", "mend `setup` in callboard.toml"),
    ("agents edit", "choose another name, or edit that agent on the Agents page"),
];

/// `text` with its advice worded for a page. The advice is the part that names a flag, from the last semicolon before it.
pub fn for_page(text: &str) -> String {
    let named = CONTROLS.iter().find_map(|(flag, control)| Some((text.find(flag)?, control)));
    let Some((place, control)) = named else { return text.to_owned() };
    let start = text[..place].rfind("; ").map_or(0, |semicolon| semicolon + 2);
    format!("{}{control}", &text[..start])
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_the_advice_is_worded_anew_and_a_users_command_stays() {
        assert_eq!(
            for_page("there is no check; add one with --check"),
            "there is no check; name one in Check, under a new task's Options"
        );
        assert_eq!(for_page("`cargo fmt --check` failed"), "`cargo fmt --check` failed");
    }
}
