use super::*;

fn chunk(id: &str, part: Value, append: bool) -> Value {
    json!({"artifactUpdate": {"taskId": "t1", "append": append, "artifact": {"artifactId": id, "parts": [part]}}})
}

#[test]
fn chunks_links_and_data_become_files_and_an_answer_and_protected_paths_stay_as_they_are() {
    let server = agent(|visit| match visit.path.as_str() {
        "/files/1" => Page::ok("downloaded"),
        _ => events([
            json!({"task": task("WORKING", json!([]))}),
            chunk("a", json!({"filename": "value.txt", "text": "a draft"}), false),
            chunk("a", json!({"filename": "value.txt", "text": "fix"}), false),
            chunk("b", json!({"data": {"count": 3}}), false),
            chunk("a", json!({"raw": "ZWQK"}), true),
            chunk("c", json!({"filename": "docs/new.md", "url": "/files/1"}), false),
            chunk("d", json!({"filename": "tests/test_value.sh", "text": "true"}), false),
            json!({"statusUpdate": {"taskId": "t1", "status": {"state": "TASK_STATE_COMPLETED"}}}),
        ])
        .endless(""),
    });
    let project = project_with(&server);
    project.write("tests/test_value.sh", FIXED).config("[protect]\npaths = ['tests']").commit();
    let attempt = attempt(&project, &["--check", "sh tests/test_value.sh"]);

    assert_eq!((&attempt["outcome"], &attempt["answer"]), (&json!("passed"), &json!(r#"{"count":3}"#)));
    assert_eq!(attempt["left_out"][0]["path"], "tests/test_value.sh");
    project.call(&["diff", "last"]).says("-broken\n+fixed\n").says("+downloaded");
}

#[test]
fn a_file_that_would_land_outside_the_workspace_fails_the_attempt() {
    let outside = tempfile::tempdir().unwrap();
    let absolute = outside.path().join("planted").display().to_string();
    let patch = "--- /dev/null\n+++ b/link/planted\n@@ -0,0 +1 @@\n+x\n";
    let names = [absolute.as_str(), "../planted", "link/planted", ".Git/config", "a\\b", "value.txt/a"];
    let files = names.map(|name| json!({"filename": name, "text": "x"}));
    for part in files.into_iter().chain([json!({"mediaType": "text/x-diff", "text": patch})]) {
        let parts = json!([part]);
        let server = agent(move |_| completed(parts.clone()));
        let project = project_with(&server);
        std::os::unix::fs::symlink(outside.path(), project.dir.join("link")).unwrap();
        let attempt = attempt(project.commit(), &[]);
        assert_eq!(
            (&attempt["outcome"], &attempt["changes"]["files"]),
            (&json!("runner_error"), &json!(0)),
            "{part}"
        );
    }
    assert_eq!(outside.path().read_dir().unwrap().count(), 0);
}

#[test]
fn an_agent_that_may_not_write_hands_in_only_its_answer() {
    let server = agent(|_| completed(json!([{"text": "Here."}, {"filename": "value.txt", "text": "fixed"}])));
    let project = project_with(&server);
    let attempt = attempt(project.config("[agents.remote]\npermissions.write = false"), &["--check", FIXED]);
    assert_eq!((&attempt["answer"], &attempt["changes"]["files"]), (&json!("Here."), &json!(0)));
    assert_eq!(attempt["outcome"], "check_failed");
}

#[test]
fn an_artifact_is_a_file_if_it_is_named_like_one_and_not_like_a_product() {
    for (name, files) in
        [("Node.js", 0), ("ASP.NET", 0), ("README.md", 1), ("src/App.js", 1), ("index.js", 1)]
    {
        let artifacts = json!([{"artifactId": "a", "name": name, "parts": [{"text": "Use it."}]}]);
        let server = agent(move |_| events([json!({"task": task("COMPLETED", artifacts.clone())})]));
        assert_eq!(attempt(&project_with(&server), &[])["changes"]["files"], files, "{name}");
    }
}
