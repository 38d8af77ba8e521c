//! Running checks and set-up commands in a cell.

use std::fs;
use std::path::Path;
use std::time::Instant;

use callboard_core::check::{ANSWER_VARIABLE, Test};
use callboard_core::text::{excerpt, without_colours};
use callboard_core::{Check, CheckResult, Problem, Span};
use regex::Regex;
use serde_json::Value;
use tokio_util::sync::CancellationToken;

use crate::awake::Stopwatch;
use crate::error::{IoContext, NO_SPACE};
use crate::log::OrLog;
use crate::network::Turn;
use crate::output::Ends;
use crate::process::{Cell, Output, Program, Role, Spawner, temporary};
use crate::protect::check_scripts;
use crate::workspace::files;
use crate::{Error, redirect};

const OUTPUT_HEAD: usize = 8 << 10;
const OUTPUT_TAIL: usize = 24 << 10;

/// The longest answer that a schema or pattern is tried on, since that happens in memory.
const MAX_ANSWER_BYTES: u64 = 16 << 20;

/// Says what is wrong with a check, before anything is spent on it.
pub fn validate(check: &Check) -> Result<(), Problem> {
    let unusable = |fault| Problem::new(format!("check `{}` cannot be used: {fault}", check.name));
    fault(&check.test).map(unusable).map_or(Ok(()), Err)
}

/// Why a test cannot be run, if it cannot.
pub fn fault(test: &Test) -> Option<String> {
    match test {
        Test::Run(command) => command.trim().is_empty().then(|| "its command is empty".to_owned()),
        Test::Schema(schema) => {
            jsonschema::validator_for(schema).err().map(|error| format!("its schema is wrong: {error}"))
        }
        Test::Pattern(pattern) => {
            Regex::new(pattern).err().map(|error| format!("its pattern is wrong: {error}"))
        }
    }
}

/// Runs a check in `cell`. `answer` is the file that holds the agent's answer, if there is one.
pub async fn run(
    spawner: &Spawner,
    cell: &Cell,
    check: &Check,
    answer: Option<&Path>,
    stop: &CancellationToken,
) -> Result<CheckResult, Error> {
    let command = match &check.test {
        Test::Run(command) => command,
        Test::Schema(schema) => return Ok(test_answer(check, answer, |answer| satisfies(schema, answer))),
        Test::Pattern(pattern) => return Ok(test_answer(check, answer, |answer| matches(pattern, answer))),
    };
    let mut turn = Turn::take(spawner, cell, Role::Check, stop).await?;
    loop {
        let running =
            run_program(spawner, cell, &check.name, program(cell, command, answer)?, check.timeout, stop);
        if let Some(result) = turn.undisturbed(Box::pin(running)).await? {
            return Ok(result);
        }
    }
}

/// The program that runs a check's `command` in `cell`.
pub fn program(cell: &Cell, command: &str, answer: Option<&Path>) -> Result<Program, Error> {
    // Each check gets a copy of its own, so that none can change what the next one sees.
    let copy = cell.scratch().join("answer");
    match answer {
        Some(answer) => fs::copy(answer, &copy).map(drop),
        None => fs::write(&copy, ""),
    }
    .cannot("write", &copy)?;
    let mut program = Program::shell(&redirected(command, cell));
    // Test runners then neither wait in watch mode nor write the snapshots that they lack.
    program.env.insert("CI".into(), "true".into());
    program.env.insert(ANSWER_VARIABLE.into(), copy.to_string_lossy().into_owned());
    Ok(program)
}

/// `command` with the paths into the user's folder pointed at the cell's checkout.
pub(crate) fn redirected(command: &str, cell: &Cell) -> String {
    cell.copy_of.as_ref().map_or_else(|| command.to_owned(), |top| redirect::command(command, top, cell))
}

/// Runs a check's program to its end, its timeout or `stop`, with a temporary folder of its own.
pub async fn run_program(
    spawner: &Spawner,
    cell: &Cell,
    name: &str,
    mut program: Program,
    timeout: Span,
    stop: &CancellationToken,
) -> Result<CheckResult, Error> {
    let _folder = temporary::create(spawner, cell, &mut program).await?;
    let result = run_to_end(spawner, cell, name, program, timeout, stop).await;
    let root = cell.root.clone();
    let removed = files::off_thread(root.clone(), move || temporary::remove(&root)).await;
    removed.or_log("remove a check's temporary folder");
    result
}

/// Runs a program to its end, its timeout or `stop`, and reports on it as on a check.
pub(crate) async fn run_to_end(
    spawner: &Spawner,
    cell: &Cell,
    name: &str,
    program: Program,
    timeout: Span,
    stop: &CancellationToken,
) -> Result<CheckResult, Error> {
    let stopwatch = Stopwatch::start();
    let mut stdout = spawner.mask_in(cell);
    let mut stderr = stdout.clone();
    let mut process = spawner.spawn(cell, program)?;
    let mut output = Ends::new(OUTPUT_HEAD, OUTPUT_TAIL);
    let mut deadline = std::pin::pin!(stopwatch.reach(timeout.duration()));
    let mut stopped = false;
    let code = loop {
        tokio::select! {
            piece = process.next() => match piece {
                Output::Stdout(bytes) => output.push(&stdout.push(&bytes)),
                Output::Stderr(bytes) => output.push(&stderr.push(&bytes)),
                Output::Exit(code) => break code,
            },
            _ = stop.run_until_cancelled(&mut deadline), if !stopped => {
                stopped = true;
                process.stop();
            }
        }
    };
    output.push(&[stdout.finish(), stderr.finish()].concat());
    // A failure that comes from a full disk or a removed checkout is an error, and not a result for the work.
    if cell.has_vanished() {
        return Err(Error::Vanished(cell.checkout()));
    }
    if code != 0 && files::is_disk_full(&cell.root) {
        return Err(std::io::Error::other(NO_SPACE)).cannot("go on in", &cell.root);
    }
    Ok(CheckResult {
        name: name.to_owned(),
        passed: code == 0 && !stopped,
        exit_code: (!stopped).then_some(code),
        timed_out: stopped && !stop.is_cancelled(),
        seconds: stopwatch.elapsed().as_secs_f64(),
        output: without_colours(&output.into_text()).into_owned(),
    })
}

/// Whether a check's command never got as far as testing anything.
pub fn could_not_start(check: &Check, result: &CheckResult) -> bool {
    /// Python tools that a check may run with `-m`. Any other module may be what the task is to write.
    const TOOLS: &[&str] = &["pytest", "tox", "nox", "coverage", "mypy", "ruff", "flake8", "pylint", "black"];
    let (first, last) =
        (result.output.lines().next().unwrap_or_default(), result.output.lines().last().unwrap_or_default());
    let owns_script = check.command().is_some_and(|command| !check_scripts(command).is_empty());
    match result.exit_code {
        // The shell's codes for a command that is not executable, and one that is not there.
        Some(126 | 127) => true,
        Some(2) if first.starts_with("/bin/sh: ") && first.to_lowercase().contains("syntax error") => true,
        Some(2)
            if owns_script
                && first == last
                && (first.contains("cannot open") || first.contains("can't open")) =>
        {
            true
        }
        Some(2) => last.starts_with("make") && (last.ends_with("Error 126") || last.ends_with("Error 127")),
        Some(1) => last.split_once(": No module named ").is_some_and(|(_, module)| TOOLS.contains(&module)),
        _ => false,
    }
}

/// The missing program or Python tool that kept a check from starting, if the check's output names one.
pub fn missing_tool<'r>(check: &Check, result: &'r CheckResult) -> Option<&'r str> {
    let named = |line: &'r str| {
        let unfound = [": not found", ": command not found", ": No such file or directory"];
        let program = unfound.iter().find_map(|ending| line.strip_suffix(ending)?.rsplit(": ").next());
        program.or_else(|| Some(line.split_once(": No module named ")?.1))
    };
    // A name with a slash is a file of the project, which the work may be meant to create.
    let tool = result.output.lines().rev().find_map(named).filter(|tool| !tool.contains(['/', ' ']));
    tool.filter(|_| could_not_start(check, result))
}

fn test_answer(
    check: &Check,
    answer: Option<&Path>,
    test: impl Fn(&str) -> Result<(), String>,
) -> CheckResult {
    let started = Instant::now();
    let complaint = read_answer(answer).and_then(|answer| test(answer.trim())).err();
    CheckResult {
        name: check.name.clone(),
        passed: complaint.is_none(),
        exit_code: None,
        timed_out: false,
        seconds: started.elapsed().as_secs_f64(),
        output: complaint.unwrap_or_default(),
    }
}

fn read_answer(file: Option<&Path>) -> Result<String, String> {
    let Some(file) = file else { return Ok(String::new()) };
    if file.metadata().is_ok_and(|file| file.len() > MAX_ANSWER_BYTES) {
        return Err(format!("the answer is over {} MiB", MAX_ANSWER_BYTES >> 20));
    }
    let bytes = fs::read(file).map_err(|error| format!("the answer cannot be read: {error}"))?;
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn matches(pattern: &str, answer: &str) -> Result<(), String> {
    let found = Regex::new(pattern).map_err(|error| error.to_string())?.is_match(answer);
    if found { Ok(()) } else { Err(format!("the answer does not match the pattern {pattern}")) }
}

fn satisfies(schema: &Value, answer: &str) -> Result<(), String> {
    let validator = jsonschema::validator_for(schema).map_err(|error| error.to_string())?;
    let value = json_in(answer).map_err(|error| format!("the answer is not JSON: {error}"))?;
    let faults = validator.iter_errors(&value).take(10);
    let faults: Vec<String> = faults
        .map(|fault| format!("at `{}`: {}", fault.instance_path(), excerpt(&fault.to_string(), 500)))
        .collect();
    if faults.is_empty() { Ok(()) } else { Err(faults.join("\n")) }
}

/// The answer as JSON, or else its first code block, which is where models like to put it.
fn json_in(answer: &str) -> serde_json::Result<Value> {
    serde_json::from_str(answer).or_else(|error| {
        let block = answer.split("```").nth(1).and_then(|block| block.split_once('\n'));
        block.map_or(Err(error), |(_, code)| serde_json::from_str(code))
    })
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn a_schema_accepts_json_that_is_bare_or_in_a_code_block() {
        let schema = json!({"type": "object", "required": ["n"]});
        assert_eq!(satisfies(&schema, r#"{"n": 1}"#), Ok(()));
        assert_eq!(satisfies(&schema, "Here it is:\n```json\n{\"n\": 1}\n```\nEnjoy."), Ok(()));
    }

    #[test]
    fn a_schema_failure_says_where() {
        let schema = json!({"properties": {"n": {"type": "integer"}}});
        assert_eq!(
            satisfies(&schema, r#"{"n": "x"}"#).unwrap_err(),
            r#"at `/n`: "x" is not of type "integer""#
        );
        assert!(satisfies(&schema, "sorry").unwrap_err().starts_with("the answer is not JSON"));
    }

    #[test]
    fn a_missing_tool_is_told_from_code_that_the_task_is_to_write() {
        for (command, exit_code, output, unstarted) in [
            ("python3 -m pytest", 1, "/usr/bin/python3: No module named pytest", true),
            ("python3 -m greeter", 1, "/usr/bin/python3: No module named greeter", false),
            ("make test", 2, "make: jest: No such file\nmake: *** [Makefile:2: test] Error 127", true),
            ("make test", 2, "make: *** [Makefile:2: test] Error 1", false),
            ("sh check.sh", 2, "sh: 0: cannot open check.sh: No such file", true),
            ("sh hello.sh", 2, "sh: 0: cannot open hello.sh: No such file", false),
            ("if (", 2, "/bin/sh: 1: Syntax error: end of file unexpected", true),
            ("sh hello.sh", 2, "hello.sh: 3: Syntax error: end of file unexpected", false),
        ] {
            let (exit_code, output) = (Some(exit_code), output.into());
            let result = CheckResult {
                name: String::new(),
                passed: false,
                exit_code,
                timed_out: false,
                seconds: 0.0,
                output,
            };
            assert_eq!(
                could_not_start(&Check::run(command), &result),
                unstarted,
                "{command}: {}",
                result.output
            );
        }
    }

    #[test]
    fn a_wrong_pattern_is_refused_before_it_is_used() {
        let check = Check { name: "shape".into(), test: Test::Pattern("(".into()), ..Check::run("") };
        assert!(
            validate(&check).unwrap_err().message.starts_with("check `shape` cannot be used: its pattern")
        );
    }
}
