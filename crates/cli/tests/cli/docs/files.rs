//! Every TOML file in the docs goes through the loader for its kind.

use callboard_engine::file::TomlFile;
use callboard_engine::{Config, parse_plan};

use super::*;
use crate::support::*;

/// An outcome may name a rubric that stands above it on its page.
fn load(text: &str, rubrics: &mut String) -> Result<(), String> {
    let table: toml::Table = toml::from_str(text).map_err(|error| error.to_string())?;
    let project = Project::folder();
    let path = project.write("shown.toml", text).dir.join("shown.toml");
    if table.contains_key("steps") {
        let plan = parse_plan(&TomlFile::read(&path).unwrap(), |_| Vec::new());
        return plan.map(drop).map_err(|problems| format!("{problems:?}"));
    }
    if table.contains_key("prompt") {
        let mut run = project.config(rubrics).runner("any", "true", true).command(&["run", "--dry-run"]);
        let inputs =
            table.get("inputs").and_then(toml::Value::as_table).into_iter().flat_map(toml::Table::keys);
        run.args(["--outcome", "shown.toml"]).args(inputs.map(|name| format!("--input={name}=text")));
        let ran = Ran::from(run.output().unwrap());
        return if ran.code == 0 { Ok(()) } else { Err(ran.stderr) };
    }
    if table.contains_key("rubrics") {
        rubrics.push_str(text);
    }
    Config::load([path.as_path()]).map_err(|problem| problem.to_string())?;
    super::schema::validate(text)
}

fn faults(page: &Page) -> Vec<String> {
    let mut rubrics = String::new();
    let fault =
        |code: Code| load(&code.text, &mut rubrics).err().map(|fault| format!("{}: {fault}", code.place));
    page.blocks("toml").into_iter().filter_map(fault).collect()
}

#[test]
fn every_config_plan_and_outcome_in_the_docs_loads() {
    assert_none(Page::all().iter().flat_map(faults).collect());
}

#[test]
fn a_faulty_file_of_each_kind_is_found() {
    for toml in
        ["[limits]\ntimeot = '1m'", "[steps.a]\ntask = 'a'\nneeds = ['b']", "prompt = 'a'\nrubric = 'none'"]
    {
        let page = Page { path: "page.md".into(), text: format!("```toml\n{toml}\n```") };
        assert_eq!(faults(&page).len(), 1, "{toml}");
    }
}
