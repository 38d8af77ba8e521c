use callboard_core::agent::Format;
use callboard_roster::{Capabilities, Filter, Positions, system_prompt};

use crate::{World, ids, markdown};

#[test]
fn with_no_config_each_position_is_an_agent() {
    let roster = World::with(&[]).roster();
    assert_eq!(ids(&roster), ["dev", "researcher", "designer", "writer", "operator", "standard"]);
    assert_eq!(roster.warnings(), []);
    for agent in &roster.agents()[..5] {
        assert_eq!(agent.position.as_deref(), Some(agent.id.as_str()));
        assert_eq!(agent.permissions.write, agent.id.as_str() != "researcher");
        assert!(!agent.hints.examples.is_empty() && system_prompt(agent).unwrap().contains("Your skills: "));
    }
    assert_eq!(system_prompt(roster.get("standard").unwrap()), None);
}

#[test]
fn an_agent_of_ones_own_displaces_the_built_in_ones_that_are_not_refined() {
    assert_eq!(World::configured("[agents.dev]\nmodel = 'x'").roster().agents().len(), 6);
    let world = World::configured("[agents.mine]\ndescription = 'x'\n[agents.researcher]\nmodel = 'x'");
    assert_eq!(ids(&world.roster()), ["mine", "researcher", "standard"]);
    assert_eq!(world.agent("mine").origin.path, Some(world.path("project/callboard.toml")));
    assert!(!world.agent("researcher").permissions.write);
    assert_eq!(
        World::configured("[agents.researcher]\ndescription = 'Mine'").agent("researcher").position,
        None
    );
}

#[test]
fn an_entry_refines_an_imported_agent_and_cannot_widen_it() {
    let world =
        World::configured("[agents.a]\nrunner = 'opus'\nposition = '程序员'\npermissions = { write = true }");
    world.write("project/.claude/agents/a.md", markdown("a", "tools: Read"));
    let agent = world.agent("a");
    assert_eq!((agent.origin.format, &*agent.description), (Format::Claude, "Does things"));
    assert_eq!((agent.runner.unwrap().as_str(), agent.position.as_deref()), ("opus", Some("dev")));
    assert!(!agent.permissions.write);
    assert_eq!(world.roster().warnings()[0].message, "`write = true` has no effect on agent `a`");
}

#[test]
fn a_template_fills_only_empty_fields() {
    let world = World::configured(
        "[positions.Lawyer]\naliases = ['Legal Counsel']\nrole = 'Lawyer'\ngoal = 'Avoid risk'\nskills = ['law', 'tact']\n\
         tasks = ['Read this NDA']\npermissions = { tools = ['read'] }\n\
         [agents.a]\ndescription = 'Contracts'\nposition = 'legal-counsel'\ngoal = 'Close deals'\npersona = 'Be brief.'",
    );
    let agent = world.agent("a");
    let prompt = "Be brief.\n\nYour role: Lawyer\nYour goal: Close deals\nYour skills: law, tact";
    assert_eq!(system_prompt(&agent).unwrap(), prompt);
    assert_eq!(agent.position.unwrap(), "lawyer");
    assert!(agent.hints.examples.is_empty() && !agent.permissions.write);
}

#[test]
fn changing_a_built_in_position_keeps_what_is_not_mentioned() {
    let agent =
        World::configured("[positions.researcher]\npermissions = { web = false }").agent("researcher");
    assert!(!agent.permissions.web && !agent.permissions.write && agent.goal.is_some());
}

#[test]
fn the_users_names_and_aliases_beat_built_in_aliases() {
    let world = World::configured("[positions.sre]\n[positions.dev]\naliases = ['ui']");
    let positions = Positions::new(&world.config().unwrap());
    assert_eq!(["SRE", "ui", "ops"].map(|name| positions.canonical(name)), ["sre", "dev", "operator"]);
    let clash = World::configured("[positions.a]\naliases = ['x']\n[positions.b]\naliases = ['X']").config();
    assert_eq!(clash.unwrap_err().message, "`X` names both the position `a` and the position `b`");
}

#[test]
fn an_unknown_position_is_kept_in_lower_case_with_a_warning() {
    let world = World::configured("[agents.a]\ndescription = 'x'\nposition = 'Reseacher'");
    assert_eq!(world.agent("a").position.unwrap(), "reseacher");
    assert_eq!(world.roster().warnings()[0].hint.as_deref(), Some("did you mean `researcher`?"));
}

#[test]
fn the_first_label_with_a_rule_gives_the_position() {
    let roster = World::configured("[routing.labels]\nbug = 'Developer'\ndocs = 'writer'").roster();
    assert_eq!(roster.positions().for_labels(["urgent", "Bug", "docs"]), Some(("Bug", "dev".to_owned())));
    assert_eq!(roster.positions().for_labels(["urgent"]), None);
}

#[test]
fn there_is_one_twin_and_it_has_no_position() {
    let world = World::configured("[agents.me]\ntwin = true\nposition = 'dev'");
    assert_eq!(world.roster().twin().map(|twin| (&twin.position, &twin.role)), Some((&None, &None)));
    world.write("xdg/callboard.toml", "[agents.other]\ntwin = true");
    assert_eq!(
        world.config().unwrap_err().message,
        "`other` and `me` are both twins, and an owner has only one"
    );
}

#[test]
fn filters_combine_and_ignore_letter_case() {
    let roster = World::configured(
        "[agents.a]\nposition = 'dev'\nteam = 'Red'\ncapabilities = ['sql', 'go']\n\
         [agents.b]\nposition = 'dev'\ncategory = 'reviewer'\ncapabilities = ['sql']",
    )
    .roster();
    let list = |filter: Filter| roster.filter(&filter).map(|agent| agent.id.as_str()).collect::<String>();
    let devs = Filter { position: Some("Engineer".into()), ..Filter::default() };
    assert_eq!(list(devs.clone()), "ab");
    assert_eq!(list(Filter { team: Some("red".into()), ..devs.clone() }), "a");
    assert_eq!(list(Filter { category: Some("reviewer".into()), ..devs.clone() }), "b");
    assert_eq!(list(Filter { capabilities: vec!["SQL".into(), "go".into()], ..devs }), "a");
}

#[test]
fn slips_in_names_are_corrected() {
    let world = World::configured(
        "[runners.sonnet]\nkind = 'claude'\n[agents.reviwer]\n[routing]\nfallback = 'standrd'",
    );
    world.write("project/.claude/agents/a.md", markdown("reviewer", "runner: sonet"));
    let roster = world.roster();
    let hints: Vec<_> = roster.warnings().iter().map(|warning| warning.hint.as_deref().unwrap()).collect();
    assert_eq!(hints, ["did you mean `sonnet`?", "did you mean `reviewer`?"]);
    assert_eq!(
        roster.fallback(&world.config().unwrap()).unwrap_err().hint.unwrap(),
        "did you mean `standard`?"
    );
    assert_eq!(roster.get("Reviewer").unwrap().id.as_str(), "reviewer");
}

#[test]
fn the_fallback_can_be_switched_off() {
    for text in ["[routing]\nfallback = ''", "[agents.standard]\nenabled = false"] {
        let world = World::configured(text);
        assert_eq!(world.roster().fallback(&world.config().unwrap()), Ok(None));
    }
}

#[test]
fn capabilities_are_indexed_both_ways_and_sorted_as_in_javascript() {
    let roster = World::configured(
        "[agents.b]\ncapabilities = ['～', 'sql']\ncategory = 'reviewer'\n[agents.a]\ncapabilities = ['sql', '😀']",
    )
    .roster();
    let expected = serde_json::json!({
        "capabilities": ["sql", "😀", "～"],
        "agentsByCapability": {"sql": ["b", "a"], "😀": ["a"], "～": ["b"]},
        "capabilitiesByAgent": {"b": ["～", "sql"], "a": ["sql", "😀"], "standard": []},
        "categoriesByAgent": {"b": "reviewer"},
    });
    assert_eq!(serde_json::to_value(Capabilities::of(roster.agents())).unwrap(), expected);
}

#[test]
fn no_runner_can_take_the_name_that_stands_for_teams() {
    let problem = World::configured("[runners.team]\nkind = 'claude'").config().unwrap_err();
    assert!(problem.message.starts_with("a runner cannot be named `team`"), "{problem}");
    World::configured("[runners.claude-team]\nkind = 'claude'").config().unwrap();
}
