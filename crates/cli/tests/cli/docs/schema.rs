//! The config's JSON Schema agrees with the parser.

use callboard_engine::Config;
use serde_json::Value;

use super::*;
use crate::support::*;

pub fn validate(config: &str) -> Result<(), String> {
    let config: Value = toml::from_str(config).unwrap();
    jsonschema::validate(&Config::schema(), &config)
        .map_err(|error| format!("{}: {error}", error.instance_path()))
}

/// Whether a task could be run with this config. Checks and the scorer are read only then.
fn is_accepted(config: &str) -> bool {
    let project = Project::folder();
    project.write(
        "../home/.config/callboard/callboard.toml",
        "runners.any = { kind = 'command', command = ['true'], general = true }",
    );
    project.config(config).call(&["run", "a task", "--dry-run"]).code != 2
}

#[test]
fn the_committed_schema_is_the_one_that_is_printed() {
    assert_current("docs/callboard.schema.json", &Project::folder().call(&["schema"]).exits(0).stdout);
}

#[test]
fn the_schema_accepts_every_example() {
    for example in listed("examples") {
        assert_eq!(
            validate(&fs::read_to_string(example.join("callboard.toml")).unwrap()),
            Ok(()),
            "{example:?}"
        );
    }
}

#[test]
fn the_schema_accepts_what_init_writes_and_all_that_it_suggests() {
    let project = Project::folder();
    project.call(&["init", "--force"]).exits(0);
    let written = project.read("callboard.toml");
    let is_setting = |line: &&str| line.starts_with('[') || line.split(' ').nth(1) == Some("=");
    let lines = written.lines().map(|line| line.strip_prefix("# ").filter(is_setting).unwrap_or(line));
    let suggested = lines.collect::<Vec<_>>().join("\n");
    assert!(suggested.contains("\n[rubrics.tidy.criteria]\n"));
    assert_eq!([validate(&written), validate(&suggested)], [Ok(()), Ok(())]);
}

#[test]
fn the_schema_and_the_parser_accept_the_same_spellings() {
    let scorers =
        callboard_routing::Scorer::ALL.map(|scorer| format!("routing.scorer = '{}'", scorer.name()));
    let others = [
        "limits = { timeout = '1h 30m', silence = '90', max_cost = 2 }",
        "limits = { timeout = '0.5s', max_cost = 0.25 }",
        "runners.local = { kind = 'openai', url = 'http://localhost/v1', model = 'm', params.stop = ['a'] }",
        "checks.shape.schema = { type = 'object' }",
        "agents.'plugin:reviewer' = { description = 'Reviews', permissions.write = false }",
    ];
    for config in scorers.iter().map(String::as_str).chain(others) {
        assert_eq!((validate(config), is_accepted(config)), (Ok(()), true), "{config}");
    }
}

#[test]
fn the_schema_rejects_the_usual_mistakes_as_the_parser_does() {
    for config in [
        "[limit]",
        "[limits]\ntimeot = '1m'",
        "[limits]\ntimeout = 'soon'",
        "[limits]\ntimeout = '0s'",
        "[limits]\ntimeout = '-5m'",
        "[limits]\nattempts = 0",
        "[limits]\nattempts = 1.5",
        "[limits]\nmax_cost = -1",
        "[sandbox]\nmode = 'on'",
        "[sandbox]\nnetwork = 'no'",
        "[learning]\neffort = 'hard'",
        "[routing]\nscorer = 'best'",
        "[runners.a]\nmodel = 'sonnet'",
        "[runners.a]\nkind = 'cluade'",
        "[runners.a]\nkind = 'command'",
        "[runners.a]\nkind = 'command'\ncommand = 'cargo fmt'",
        "[runners.a]\nkind = 'a2a'",
        "[runners.a]\nkind = 'openai'\nbase_url = 'http://localhost/v1'",
        "[runners.a]\nkind = 'claude'\nprices = { input = 3 }",
        "[agents.a]\ndescripton = 'Fixes'",
        "[agents.a]\ndescription = 'Fixes'\nexamples = 'one'",
        "[agents.a]\ndescription = 'Fixes'\npermissions = { edit = false }",
        "[checks.a]",
        "[checks.a]\nrun = 'true'\npattern = 'a'",
        "[rubrics.a]\npass_mark = 70\ncriteria.b = { weight = 1, run = 'true' }",
        "[rubrics.a]\ncriteria.b = { run = 'true' }",
        "[rubrics.a]\ncriteria.b = { weight = 1 }",
        "[teams.a]\nsize = 0",
    ] {
        assert_eq!((validate(config).is_ok(), is_accepted(config)), (false, false), "{config}");
    }
}
