//! An agent's limits as OpenCode's permissions.

use serde_json::{Map, Value, json};

use super::TOOLS;
use crate::adapters::access::Access;

fn own_name(tool: &str) -> &str {
    TOOLS.iter().find(|(known, _)| *known == tool).map_or(tool, |(_, own)| own)
}

/// The last rule that matches wins, so `*` comes first. A question would end the run, so none is asked.
pub(super) fn rules(access: &Access) -> Map<String, Value> {
    let listed = access.permissions.tools.is_some();
    let tools = access.named_and(TOOLS.iter().map(|(tool, _)| *tool));
    let mut rules = Map::new();
    if listed {
        rules.insert("*".into(), json!("deny"));
    }
    for name in tools.iter().map(|tool| own_name(tool)) {
        if !tools.iter().any(|tool| own_name(tool) == name && access.allows(tool)) {
            rules.insert(name.into(), json!("deny"));
        } else if name == "bash" && access.guarded {
            // OpenCode has no guard of its own: its shell runs anything.
            let allowed =
                access.commands.iter().flat_map(|command| [command.clone(), format!("{command} *")]);
            let patterns =
                [("*".into(), "deny")].into_iter().chain(allowed.map(|pattern| (pattern, "allow")));
            rules.insert(name.into(), patterns.collect());
        } else if listed || name == "bash" || name == "edit" {
            rules.insert(name.into(), json!("allow"));
        }
    }
    rules.insert("external_directory".into(), json!(if access.guarded { "deny" } else { "allow" }));
    // Subagents' tokens are reported nowhere, so no budget would hold them.
    rules.insert("task".into(), json!("deny"));
    rules
}

/// `ours` with what the user's config denies, for the agent's own rules. Those come after the config's and so decide.
pub(super) fn for_agent(ours: &Map<String, Value>, config: &Value, agent: &str) -> Value {
    let rules = ours.iter().filter_map(|(tool, rule)| {
        let own = &config["agent"][agent]["permission"][tool];
        let users = [own, &config["permission"][tool], &config["permission"]["*"], &config["permission"]];
        let [own, named, other, all] = users.map(|rule| Some(rule).filter(|rule| !rule.is_null()));
        let users = own.or(named).or(other).or(all.filter(|all| all.is_string()));
        match users {
            // OpenCode would merge more patterns in after the agent's own, where they would undo its denials.
            _ if *rule == "allow" && own.is_some_and(Value::is_object) => None,
            Some(users) => Some((tool, with_denials(rule, users))),
            None => Some((tool, rule.clone())),
        }
    });
    rules.collect()
}

fn with_denials(ours: &Value, users: &Value) -> Value {
    match (ours, users) {
        (_, Value::String(action)) if action == "deny" => users.clone(),
        // Nobody can be asked, so whatever the user does not deny is allowed.
        (Value::String(action), Value::Object(patterns)) if action == "allow" => {
            let decided =
                patterns.iter().map(|(pattern, it)| (pattern.as_str(), if it == "deny" { it } else { ours }));
            [("*", ours)].into_iter().chain(decided).map(|(pattern, it)| (pattern, it.clone())).collect()
        }
        (Value::Object(ours), Value::Object(patterns)) => {
            let denied = patterns.iter().filter(|(_, action)| *action == "deny");
            ours.iter().chain(denied).map(|(pattern, action)| (pattern, action.clone())).collect()
        }
        _ => ours.clone(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_user_s_denials_come_last_and_their_questions_are_not_asked() {
        let ours = json!({"bash": "allow", "edit": "allow", "read": "allow", "task": "deny"});
        let users = json!({"permission": {"bash": {"rm *": "deny", "git *": "ask"}, "edit": "deny", "task": "allow"}});
        assert_eq!(
            for_agent(ours.as_object().unwrap(), &users, "build").to_string(),
            r#"{"bash":{"*":"allow","rm *":"deny","git *":"allow"},"edit":"deny","read":"allow","task":"deny"}"#
        );
    }
}
