//! What the docs say to run on the projects in examples/ is run, by a shell, on a copy of them.

use std::os::unix::fs::symlink;
use std::process::Command;

use super::*;
use crate::support::*;

/// Its agents are cargo's, which no test has on its PATH. `.ci/run` runs it.
const NEEDS_CARGO: &str = "examples/tidy";

fn run(place: &str, script: &str) {
    let project = Project::folder();
    let mut copy = Command::new("cp");
    copy.arg("-R").args(listed("examples").iter().filter(|example| !example.ends_with(NEEDS_CARGO)));
    fs::create_dir(project.dir.join("examples")).unwrap();
    assert!(copy.arg(project.dir.join("examples")).status().unwrap().success());
    symlink(env!("CARGO_BIN_EXE_callboard"), project.outside("bin/callboard")).unwrap();
    // Whoever has tried an example has left a history in it.
    let script = format!("rm -rf examples/*/.callboard\n{script}");
    let ran = Ran::from(project.program("sh").args(["-exc", &script]).output().unwrap());
    assert_eq!(ran.code, 0, "{place}\n{}\n{}", ran.stdout, ran.stderr);
}

#[test]
fn the_docs_blocks_that_use_an_example_work() {
    let mut blocks: Vec<Code> = Page::all().iter().flat_map(|page| page.blocks("sh")).collect();
    blocks.retain(|code| code.text.contains("examples/") && !code.text.contains(NEEDS_CARGO));
    assert!(!blocks.is_empty());
    blocks.iter().for_each(|code| run(&code.place, &code.text));
}

#[test]
fn the_commands_at_the_top_of_each_examples_config_work() {
    for example in listed("examples").iter().filter(|example| !example.ends_with(NEEDS_CARGO)) {
        let (config, name) =
            (fs::read_to_string(example.join("callboard.toml")).unwrap(), example.file_name().unwrap());
        let comments = config.lines().map_while(|line| Some(line.strip_prefix('#')?.trim()));
        let commands: Vec<&str> = comments.filter(|line| line.starts_with("callboard ")).collect();
        assert!(!commands.is_empty(), "{name:?} does not say how it is run");
        run(
            &example.display().to_string(),
            &format!("cd examples/{}\n{}", name.display(), commands.join("\n")),
        );
    }
}
