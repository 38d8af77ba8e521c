//! Writing down what Callboard would choose by itself, as a config to edit.

use std::path::PathBuf;

use callboard_core::{Error, Limits, Problem};
use toml::Value;

use crate::project::Project;

const TEMPLATE: &str = include_str!("init.toml");

const RUNNER_EXAMPLE: &str = "\
# No coding CLI was found on PATH. With one installed:
# [runners.sonnet]
# kind = \"claude\"
# model = \"sonnet\"

";

pub(crate) fn write_config(project: &Project, overwrite: bool) -> Result<PathBuf, Error> {
    let path = project.dir.join(callboard_roster::config::FILE_NAME);
    if path.exists() && !overwrite {
        return Err(Problem::new(format!("{} exists already", path.display()))
            .hint("--force replaces it")
            .into());
    }
    let quoted = |text: &str| Value::from(text).to_string();
    let runners: String = (callboard_runners::adapters::detect(&project.env).iter())
        .map(|(id, runner)| {
            let model = runner.model.as_deref().map(|model| format!("model = {}\n", quoted(model)));
            let words = [runner.command.as_slice(), &runner.args].concat();
            let command = (!words.is_empty()).then(|| format!("command = {}\n", Value::from(words)));
            let lines: String = command.into_iter().chain(model).collect();
            format!("[runners.{id}]\nkind = \"{}\"\n{lines}\n", runner.kind)
        })
        .collect();
    let (usual, limits) = (project.usual(), Limits::default());
    let checks = (1..).zip(&usual.checks).map(|(number, command)| {
        let name = if number == 1 { "tests".into() } else { format!("tests-{number}") };
        format!("[checks.{name}]\nrun = {}", quoted(command))
    });
    let check = checks.reduce(|earlier, next| format!("{earlier}\n\n{next}"));
    let setup = usual.setup.map(|command| format!("setup = {}", quoted(&command)));
    let values = [
        ("{runners}", if runners.is_empty() { RUNNER_EXAMPLE.into() } else { runners }),
        ("{check}", check.unwrap_or_else(|| "# [checks.tests]\n# run = \"make test\"".into())),
        ("{setup}", setup.unwrap_or_else(|| "# setup = \"npm install\"".into())),
        ("{timeout}", limits.timeout.to_string()),
        ("{silence}", limits.silence.to_string()),
        ("{attempts}", limits.attempts.to_string()),
        ("{max_tokens}", limits.max_tokens.to_string()),
        ("{max_total_tokens}", limits.max_total_tokens.to_string()),
        ("{max_cost}", limits.max_cost.dollars().to_string()),
    ];
    let text = values.iter().fold(TEMPLATE.to_owned(), |text, (name, value)| text.replace(name, value));
    std::fs::write(&path, text).map_err(Error::io("write", &path))?;
    Ok(path)
}
