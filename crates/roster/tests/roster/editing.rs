use std::fs;
use std::os::unix::fs::{PermissionsExt, symlink};

use callboard_core::Problem;
use callboard_roster::edit::{add_agent, edit_agent};
use callboard_roster::{AgentEntry, Config};

use crate::World;

const FILE: &str = "project/callboard.toml";

impl World {
    pub fn add(&self, id: &str, entry: &AgentEntry) -> Result<Config, Problem> {
        add_agent(&self.config()?, &self.roster(), &self.path(FILE), id, entry)
    }

    fn edit(&self, id: &str, changes: &str, unset: &[&str]) -> Result<Config, Problem> {
        edit_agent(&self.config()?, &self.path(FILE), &self.agent(id), &entry(changes), unset)
    }

    fn text(&self) -> String {
        fs::read_to_string(self.path(FILE)).unwrap()
    }
}

fn entry(text: &str) -> AgentEntry {
    toml::from_str(text).unwrap()
}

#[test]
fn an_edit_keeps_comments_line_ends_and_the_position() {
    let before = "\u{FEFF}# Ours\r\n[agents.a]\r\n# Why\r\nteam = 'x' # here\r\nposition = 'dev'\r\nbio = 'b'\r\n\r\n[limits]\r\n";
    let world = World::configured(before);
    world.edit("a", "team = 'y'\ngoal = 'g'", &["bio"]).unwrap();
    assert_eq!(world.text(), before.replace("'x'", "\"y\"").replace("bio = 'b'", "goal = \"g\""));
}

#[test]
fn adding_creates_the_file_and_refuses_a_taken_name() {
    let world = World::with(&[]);
    world.add("db:a", &entry("description = 'x'\npermissions.web = false")).unwrap();
    world.add("b", &entry("")).unwrap();
    let text = "[agents.\"db:a\"]\ndescription = \"x\"\npermissions = { web = false }\n\n[agents.b]\n";
    assert_eq!(world.text(), text);
    assert_eq!(world.add("b", &entry("")).unwrap_err().message, "there is already an agent `b`");
}

#[test]
fn closing_comments_stay_above_the_first_agent() {
    let world = World::configured("# Settings\n# attempts = 2\n");
    world.add("a", &entry("")).unwrap();
    assert_eq!(world.text(), "# Settings\n# attempts = 2\n\n[agents.a]\n");
}

#[test]
fn every_way_of_writing_a_table_can_be_edited() {
    for text in [
        "agents = { a = { permissions = { web = false } } }",
        "agents.a.permissions.web = false",
        "[agents]\na = { permissions.web = false }",
        "[agents.a.permissions]\nweb = false",
    ] {
        let world = World::configured(text);
        world.edit("a", "team = 't'\npermissions.shell = false", &[]).unwrap();
        world.add("b", &entry("team = 'u'")).unwrap();
        let agent = world.agent("a");
        assert!(!agent.permissions.web && !agent.permissions.shell && agent.team.is_some(), "{text}");
        assert_eq!(world.agent("b").team.unwrap(), "u");
    }
}

#[test]
fn becoming_the_twin_clears_the_position() {
    let world = World::configured("[agents.a]\nposition = 'dev'\n");
    world.edit("a", "twin = true", &[]).unwrap();
    assert_eq!(world.text(), "[agents.a]\ntwin = true\n");
}

#[test]
fn an_invalid_result_is_never_written() {
    let before = "[runners.r]\nkind = 'claude'\n[agents.a]\ntwin = true\n[agents.b]\n";
    let world = World::configured(before);
    for (id, changes, unset, cause) in [
        ("a", "position = 'dev'", &[][..], "cannot be the twin"),
        ("b", "twin = true", &[], "both twins"),
        ("b", "runner = 'nope'", &[], "not defined"),
        ("b", "", &["postion"], "unknown setting"),
    ] {
        assert!(world.edit(id, changes, unset).unwrap_err().message.contains(cause), "{cause}");
        assert_eq!(world.text(), before);
    }
}

#[test]
fn the_position_survives_when_the_agent_was_defined_elsewhere() {
    let world = World::with(&[("xdg/callboard.toml", "[agents.dev]\nposition = 'writer'")]);
    world.edit("dev", "team = 't'", &[]).unwrap();
    world.edit("researcher", "description = 'Reads papers'", &[]).unwrap();
    assert_eq!(world.agent("dev").position.unwrap(), "writer");
    assert!(!world.agent("researcher").permissions.write);
}

#[test]
fn a_linked_file_stays_linked_and_keeps_its_mode() {
    let world = World::with(&[("dotfiles/c.toml", ""), ("project/x", "")]);
    let target = world.path("dotfiles/c.toml");
    fs::set_permissions(&target, fs::Permissions::from_mode(0o640)).unwrap();
    symlink(&target, world.path(FILE)).unwrap();
    world.add("a", &entry("")).unwrap();
    assert_eq!(fs::read_to_string(&target).unwrap(), "[agents.a]\n");
    assert_eq!(target.metadata().unwrap().permissions().mode() & 0o777, 0o640);
}
