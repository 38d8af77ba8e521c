//! What people and agents are told of the evidence.

use super::*;

#[test]
fn the_summary_and_show_name_the_evidence() {
    let project = calculator(&[TEST_DOUBLE]);
    project.agent("player", &format!("{MEND}; {}", appending(TEST_ADD)));
    for command in [&["run", "fix add", "--check", UNITTEST][..], &["show", "last"]] {
        let ran = project.call(command).exits(0);
        ran.says("Witness  test_calc.Calc.test_add (the agent's)").says("Added    test_calc.Calc.test_add");
    }
}

#[test]
fn unverified_work_comes_with_what_would_prove_it() {
    let project = calculator(&[TEST_DOUBLE]);
    let ran = project.agent("player", MEND).call(&["run", "fix add", "--check", UNITTEST]).exits(0);
    ran.says("no test fails without the change").says("would prove it").says("--check \"…\"");
    let proof = "python3 -c 'import calc; assert calc.add(2, 3) == 5'";
    assert_eq!(
        project.call(&["verify", "last", "--check", proof, "--json"]).exits(0).json()["status"],
        "done"
    );
}

#[test]
fn work_that_needs_review_shows_the_edits_and_can_be_applied() {
    let project = calculator(&[TEST_DOUBLE]);
    project.agent("player", "sed -i 's/a . 2/a * 3/; s/, 4)/, 6)/' *.py").commit();
    let ran = project.call(&["run", "triple it", "--agent", "player", "--check", UNITTEST]).exits(1);
    assert!(!ran.says("Edits to review").says("calc.double(2), 6)").stdout.contains("a * 3"));
    project.call(&["apply", "last"]).exits(0);
    assert_eq!(project.git(&["status", "--porcelain"]), " M calc.py\n M test_calc.py\n");
}

#[test]
fn agents_are_told_what_counts_and_which_tests_failed() {
    let project = calculator(&[TEST_DOUBLE]);
    project.agent("player", r#"cat > "$SHARED"/prompt; sed -i 's/a . 2/a * 7/' calc.py"#);
    project.run(&["--check", UNITTEST, "--attempts", "2"]).exits(1);
    let prompt = project.read(project.shared("prompt"));
    for text in
        ["tests included", "a test that fails without it", "Broken: test_calc.Calc.test_double", "14 != 4"]
    {
        assert!(prompt.contains(text), "no {text:?} in {prompt}");
    }
}

#[test]
fn a_race_goes_on_past_unproven_work_and_shows_who_made_the_same_change() {
    let project = calculator(&[TEST_DOUBLE]);
    project.agent("hasty", &format!(r#"{MEND}; echo '# done' >> calc.py"#));
    let after_hasty = r#"until test -e "$SHARED"/go; do sleep 0.05; done"#;
    project.agent("careful", &format!("{after_hasty}; {MEND}; {}", appending(TEST_ADD)));
    let race =
        project.spawn(&["race", "fix add", "--agent", "hasty", "--agent", "careful", "--check", UNITTEST]);
    wait_until("the first entrant is judged", || {
        project.call(&["show", "last", "--json"]).stdout.contains("\"unverified\"")
    });
    std::fs::write(project.shared("go"), "").unwrap();
    Ran::from(race.wait_with_output().unwrap())
        .exits(0)
        .says("by careful")
        .says("the same change as attempt 1");
}

#[test]
fn the_names_and_output_of_tests_stay_text_and_keep_no_secret() {
    let mut project = calculator(&[TEST_DOUBLE]);
    project.env.push(("MY_TOKEN".into(), "sk-not-a-real-secret".into()));
    let failing = r"test_it(self): self.fail(chr(27) + chr(91) + str(2) + chr(74) + open(calc.FILE).read())";
    project.write("key", "sk-not-a-real-secret");
    project.agent("player", &format!(r#"echo 'FILE = "key"' >> calc.py; {}"#, appending(failing)));
    let ran = project.call(&["run", "fix add", "--check", UNITTEST, "--attempts", "1"]).exits(1);
    assert!(!ran.says("test_it").stdout.contains('\u{1b}'));
    let task = project.call(&["show", "last", "--json"]).json();
    let output = task["attempts"][0]["evidence"]["failures"][0]["output"].as_str().unwrap();
    assert!(output.contains("[secret]") && !output.contains("sk-not"), "{output}");
}
