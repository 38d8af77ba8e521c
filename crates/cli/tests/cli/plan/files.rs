use super::*;

fn errors(project: &Project, plan: &str) -> Vec<String> {
    let ran = project.write(FILE, plan).call(&["plan", "check", FILE, "--json"]).exits(2).json();
    let errors = ran["errors"].as_array().unwrap().iter();
    errors.map(|error| format!("{}: {}", error["location"]["line"], text(&error["message"]))).collect()
}

#[test]
fn every_fault_is_reported_with_its_line_before_anything_runs() {
    let project = project();
    let plan = "final = 'reprot'\n\
                [steps.a]\ntask = 'x'\nneeds = ['report']\nagent = 'dooer'\n\
                [steps.report]\ntask = 3\nneeds = ['a', 'gathr']\nchek = 'true'\n\
                [steps.gather]\npost = 'goal'\ncheck = 'cargo test'\npick = 'best'\n";
    let expected = [
        "1: the final step `reprot` is not in the plan",
        "4: the steps need each other in a cycle: a -> report -> a",
        "5: step `a`: there is no agent `dooer`",
        "7: invalid type: integer `3`, expected a string",
        "8: step `report`: it needs `gathr`, which is not in the plan",
        "9: unknown setting `chek`",
        "10: step `gather`: the task is empty",
        "12: step `gather`: `cargo test` is not the name of a check, and a posted task cannot carry a command",
        "13: step `gather`: `pick` is only for a race",
    ];
    assert_eq!(errors(&project, plan), expected);
    project.call(&["plan", "run", FILE]).exits(2).says("plan.toml:8:9").says("did you mean `gather`?");
    assert!(!project.state().exists());
}

#[test]
fn a_file_that_is_no_plan_is_refused_with_the_cause() {
    let project = project();
    assert_eq!(errors(&project, ""), ["1: the plan has no steps"]);
    assert_eq!(errors(&project, "[steps.a]\ntask = 'x'\n"), ["1: the plan has no `final` step"]);
    assert_eq!(errors(&project, "final = 'a'\n[[steps]]\ntask = 'x'\n"), ["2: each step needs a name"]);
    assert_eq!(errors(&project, "final = 'a'\n[steps]\na = 'x'\n"), ["3: step `a` is not a table"]);
    assert!(
        errors(&project, "final = 'a'\n[steps.a]\ntask = 'x'\n[steps.a]\n")[0].starts_with("4: duplicate")
    );
    project.call(&["plan", "check", "missing.toml"]).exits(2).says("cannot read missing.toml");
    project.call(&["plan", "resume"]).exits(2).says("no plan has been run");
}

#[test]
fn a_plan_reads_the_same_however_it_was_saved() {
    let project = project();
    let plan = "final = '报告'\n[steps.'报告']\ntask = '''\nfirst\nsecond'''\ncheck = ['true', 'false']\n";
    let shown = || project.call(&["plan", "show", FILE, "--json"]).exits(0).json();
    project.write(FILE, plan);
    let clean = shown();
    assert_eq!(clean["steps"]["报告"]["task"], "first\nsecond");
    let windows = format!("\u{feff}{}", plan.replace('\n', "\r\n"));
    for bytes in [windows.clone().into_bytes(), windows.encode_utf16().flat_map(u16::to_le_bytes).collect()] {
        std::fs::write(project.dir.join(FILE), bytes).unwrap();
        assert_eq!(shown(), clean);
    }
}

#[test]
fn a_plan_is_drawn_as_lines_and_as_mermaid() {
    let project = crate::outcomes::example("report");
    let drawn = project.call(&["plan", "show", "plan.toml"]).exits(0).stdout;
    let lines: Vec<String> = drawn.lines().skip(3).map(|line| line.chars().take(11).collect()).collect();
    assert_eq!(lines, ["●    gather", "├─●  chart ", "● │  leader", "●─╯  report"]);
    let chart = project.call(&["plan", "show", "plan.toml", "--mermaid"]).exits(0).stdout;
    assert!(
        chart.starts_with("flowchart TD\n") && chart.contains("s3[[\"report<br/>any writer\"]]"),
        "{chart}"
    );
    assert!(chart.ends_with("    s0 --> s1\n    s0 --> s2\n    s1 --> s3\n    s2 --> s3\n"), "{chart}");
}

#[test]
fn a_mistyped_position_is_found_before_anything_is_spent() {
    let project = project();
    project.plan("a", &[bare_step("a", &[], FIX, "position = 'writter'")]);
    project.call(&["plan", "check", FILE]).exits(2).says("did you mean `writer`?");
}
