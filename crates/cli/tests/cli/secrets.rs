//! No secret of the environment's is stored or shown, whoever prints it and in however many pieces.

use std::path::Path;

use crate::support::*;

const KEY: &str = "Zx9-first-half:second-half-Q7";
const PASSWORD: &str = "in-the-proxy-url";

/// Prints both whole, and then the key in two writes with the other stream between them.
const LEAK: &str = r#"echo "$SHOP_API_KEY $HTTPS_PROXY"; echo "$SHOP_API_KEY" >&2
    printf %s "${SHOP_API_KEY%%:*}"; sleep 0.2; echo between >&2; sleep 0.2; echo ":${SHOP_API_KEY#*:}""#;

fn project() -> Project {
    let mut project = Project::new();
    project.env = vec![
        ("SHOP_API_KEY".into(), KEY.into()),
        ("HTTPS_PROXY".into(), format!("http://ana:{PASSWORD}@proxy.invalid")),
    ];
    project.config("[sandbox]\npass_env = ['SHOP_API_KEY', 'SHARED']\nnetwork = 'shared'");
    project
}

fn all_under(folder: &Path) -> Vec<u8> {
    let paths = folder.read_dir().unwrap().map(|entry| entry.unwrap().path());
    paths
        .flat_map(|path| if path.is_dir() { all_under(&path) } else { std::fs::read(path).unwrap() })
        .collect()
}

#[track_caller]
fn assert_none_is_kept(project: &Project, ran: &Ran) {
    let stored = String::from_utf8_lossy(&all_under(&project.state())).into_owned();
    assert!(stored.contains("[secret]"));
    for part in KEY.split(':').chain([PASSWORD]) {
        assert!(!stored.contains(part), "{part} is stored");
        assert!(!ran.stdout.contains(part) && !ran.stderr.contains(part), "{}{}", ran.stdout, ran.stderr);
    }
}

#[test]
fn an_agent_a_check_and_the_set_up_leave_no_secret_in_the_history() {
    let project = project();
    project.agent("leaky", &format!("{LEAK}; {FIX}")).config(&format!("[workspace]\nsetup = '''{LEAK}'''"));

    let ran = project.run(&["--check", &format!("{LEAK}; false"), "--attempts", "1"]).exits(1);

    assert_none_is_kept(&project, &ran);
    let attempt = &ran.json()["attempts"][0];
    assert_eq!(attempt["answer"], "[secret] http://ana:[secret]@proxy.invalid\n[secret]");
    assert_eq!(attempt["checks"][0]["output"].as_str().unwrap().matches("[secret]").count(), 4);
    project.call(&["show", "last", "--log"]).says("between").says("[secret]");
}

#[test]
fn an_error_that_is_cut_in_the_middle_of_a_secret_keeps_no_part_of_it() {
    let project = project();
    // A runner's error keeps the first 300 bytes and the last 600.
    project
        .agent("leaky", r#"printf '%280s%s%2000s%s%580s' a "$SHOP_API_KEY" b "$SHOP_API_KEY" c >&2; exit 3"#);
    let ran = project.run(&["--attempts", "1"]).exits(1).says("exited with code 3");
    assert_none_is_kept(&project, &ran);
}

#[test]
fn a_set_up_that_fails_shows_no_secret_in_its_error() {
    let project = project();
    project.agent("a", FIX).config("[workspace]\nsetup = 'echo \"denied: $SHOP_API_KEY\"; false'");
    let ran = project.run(&["--check", FIXED]).says("denied: [secret]");
    assert_none_is_kept(&project, &ran);
}

const IN_FILE: &str = "hush-in-a-file";

/// A project whose ignored `.env` is copied. One of its values is public, since a tracked file has it too.
fn with_env_file() -> Project {
    let project = Project::new();
    project.write(".gitignore", ".env").write(".env.example", "SITE=shop.example.invalid").commit();
    project
        .write(".env", &format!("SHOP={IN_FILE}\nSITE=shop.example.invalid\n"))
        .config("[workspace]\ncopy = ['.env']");
    project
}

#[test]
fn the_values_of_a_copied_file_and_of_a_passed_variable_do_not_come_back() {
    let mut project = with_env_file();
    project.env.push(("SHOP".into(), "hush-in-a-variable".into()));
    project.config("[sandbox]\npass_env = ['SHARED', 'SHOP']");
    let post = r#""$CALLBOARD_PROGRAM" post "use $(cat .env) $SHOP" --agent b >&2"#;
    project.agent(
        "a",
        &format!(
            r#"cat >> "$SHARED"/prompts; cat .env; echo $SHOP; {post}; {{ cat .env; date +%N; }} > value.txt"#
        ),
    );
    project
        .agent("b", "true")
        .run(&["--agent", "a", "--attempts", "2", "--check", "cat .env; echo $SHOP; false"])
        .exits(1);
    let tasks = project.call(&["tasks", "--json"]).says("use SHOP=[secret]").stdout;
    let ids = tasks.split("\"id\":").skip(1).filter_map(|rest| rest.split('"').nth(1));
    let shown = ids.map(|id| project.call(&["show", id, "--json"]).stdout);
    let all = shown.fold(project.read(project.shared("prompts")), |all, more| all + &more);
    assert!(
        all.contains("+SHOP=[secret]") && all.contains("SITE=shop.example.invalid") && !all.contains("hush"),
        "{all}"
    );
}

#[test]
fn a_patch_that_holds_a_secret_needs_review() {
    for (line, status) in [("SHOP", "needs_review"), ("SITE", "done")] {
        let project = with_env_file();
        let task = project
            .agent("a", &format!("grep {line} .env > settings.txt; {FIX}"))
            .run(&["--check", FIXED])
            .json();
        assert_eq!(task["status"], status);
        assert_eq!(project.git(&["branch", "--list", "callboard/*"]).is_empty(), line == "SHOP");
        project.call(&["apply", "last"]).exits(0);
        let detail = task["attempts"][0]["detail"].as_str().unwrap_or_default();
        assert_eq!(detail.contains("a secret of yours in `settings.txt`"), line == "SHOP", "{detail}");
    }
}

#[test]
fn a_clis_own_login_is_a_secret_too() {
    let project = project();
    project.write("../home/.codex/auth.json", r#"{"tokens": {"refresh_token": "rt-Zx9-of-the-login"}}"#);
    project.tool("codex", "cat ~/.codex/auth.json >&2; exit 1");
    project.config("[runners.codex]\nkind = 'codex'");

    let task = project.run(&["--check", FIXED, "--attempts", "1", "--runner", "codex"]).exits(1);

    let log = project.call(&["show", "last", "--log"]).says("[secret]");
    assert!(!log.stdout.contains("of-the-login") && !task.stdout.contains("of-the-login"));
}
