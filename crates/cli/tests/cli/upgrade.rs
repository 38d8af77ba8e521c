//! What each release stored, in tests/fixtures, opens whole. A fixture of a version that is out never changes.

use std::fs;
use std::path::{Path, PathBuf};

use rusqlite::Connection;
use serde_json::Value;

use crate::support::*;

const DATABASE: &str = ".git/callboard/project/history.db";

/// A release's project, with no history yet.
struct Release {
    folder: PathBuf,
    project: Project,
}

fn fixtures() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/fixtures")
}

fn releases() -> Vec<Release> {
    let entries = fs::read_dir(fixtures()).unwrap();
    let folders = entries.map(|entry| entry.unwrap().path()).filter(|path| path.join("history.db").exists());
    let releases: Vec<_> = folders.map(Release::at).collect();
    assert!(!releases.is_empty());
    releases
}

impl Release {
    fn at(folder: PathBuf) -> Self {
        let mut project = Project::folder();
        fs::remove_file(project.dir.join("callboard.toml")).unwrap();
        project.git(&["clone", "-q", folder.join("project.bundle").to_str().unwrap(), "."]);
        project.env.push(("USER".into(), "ana".into()));
        Self { folder, project }
    }

    fn backup(&self) -> String {
        self.folder.join("board.backup").display().to_string()
    }

    fn with_database(self) -> Self {
        fs::create_dir_all(self.project.state()).unwrap();
        fs::copy(self.folder.join("history.db"), self.project.dir.join(DATABASE)).unwrap();
        self
    }

    #[track_caller]
    fn prints_what_it_did(&self) {
        for line in fs::read_to_string(self.folder.join("printed.jsonl")).unwrap().lines() {
            let then: Value = serde_json::from_str(line).unwrap();
            let command = then["command"].as_str().unwrap();
            let args: Vec<&str> = command.split(' ').chain(["--json"]).collect();
            assert_kept(&then["prints"], &self.project.call(&args).exits(0).json(), command);
        }
    }
}

/// A later version may print more fields, but none that is missing or different.
fn assert_kept(then: &Value, now: &Value, at: &str) {
    match (then, now) {
        (Value::Object(then), Value::Object(now)) => {
            for (key, value) in then {
                let at = format!("{at} .{key}");
                assert_kept(value, now.get(key).unwrap_or_else(|| panic!("{at} is gone")), &at);
            }
        }
        (Value::Array(then), Value::Array(now)) if then.len() == now.len() => {
            for (number, (then, now)) in then.iter().zip(now).enumerate() {
                assert_kept(then, now, &format!("{at} [{number}]"));
            }
        }
        _ => assert_eq!(now, then, "{at}"),
    }
}

fn layout(project: &Project) -> Vec<String> {
    let database = Connection::open(project.dir.join(DATABASE)).unwrap();
    let mut select =
        database.prepare("SELECT sql FROM sqlite_master WHERE sql NOT NULL ORDER BY name").unwrap();
    select.query_map([], |row| row.get(0)).unwrap().map(Result::unwrap).collect()
}

#[test]
fn each_releases_database_opens_whole_and_takes_more_work() {
    for release in releases().into_iter().map(Release::with_database) {
        release.prints_what_it_did();
        release.project.run(&["--agent", "mender"]).exits(0);
        release.project.call(&["usher", "metrics"]).exits(0);
        release.project.call(&["workers"]).exits(0);
    }
}

#[test]
fn a_project_as_the_first_release_left_it_opens_whole_with_its_patches_logs_and_snapshots() {
    let (folder, mut project) = (fixtures().join("0.1.0-project"), Project::folder());
    let mut unpack = std::process::Command::new("tar");
    unpack.args(["--no-same-owner", "-xzf"]).arg(folder.join("project.tar.gz")).current_dir(&project.dir);
    Ran::from(unpack.output().unwrap()).exits(0);
    project.env.push(("USER".into(), "ana".into()));
    assert!(project.dir.join(".callboard/history.db").exists());

    project.call(&["tasks"]).exits(0).says("the history has moved");
    project.git(&["clean", "-qxfd"]);

    let release = Release { folder, project };
    release.prints_what_it_did();
    let failed = release.project.call(&["tasks", "--status", "failed", "--json"]).json();
    let retry = [
        "retry",
        failed[0]["id"].as_str().unwrap(),
        "--agent",
        "mender",
        "--check",
        "test -f draft.txt",
        "--json",
    ];
    let task = release.project.call(&retry).exits(0).json();
    assert_eq!(
        release.project.git(&["diff", "--name-only", "HEAD", task["branch"].as_str().unwrap()]),
        "logo.bin\nvalue.txt\n"
    );
}

#[test]
fn an_upgraded_database_is_laid_out_like_a_new_one() {
    let new = Project::new();
    new.call(&["note", "add", "a first note"]).exits(0);
    for release in releases().into_iter().map(Release::with_database) {
        release.project.call(&["tasks"]).exits(0);
        assert_eq!(
            layout(&release.project),
            layout(&new),
            "a released migration has changed: add another instead"
        );
    }
}

#[test]
fn each_releases_backup_is_restored_whole_with_the_bases_of_its_tasks() {
    for release in releases() {
        let restored = release.project.call(&["restore", &release.backup(), "--json"]).exits(0).json();
        assert_eq!(restored["missing_bases"], 0);
        release.prints_what_it_did();
        let first = release.project.call(&["tasks", "--label", "bug", "--json"]).json();
        release.project.call(&["diff", first[0]["id"].as_str().unwrap()]).says("+fixed");
        let failed = release.project.call(&["tasks", "--status", "failed", "--json"]).json();
        release.project.call(&["retry", failed[0]["id"].as_str().unwrap(), "--agent", "mender"]).exits(0);
    }
}

#[tokio::test]
async fn each_releases_backup_goes_through_postgres_whole() {
    let Ok(server) = std::env::var("CALLBOARD_TEST_POSTGRES") else { return };
    let (client, connection) = tokio_postgres::connect(&server, tokio_postgres::NoTls).await.unwrap();
    tokio::spawn(connection);
    for release in releases() {
        let schema = format!("test_{:x}", rand::random::<u64>());
        client.batch_execute(&format!("CREATE SCHEMA {schema}")).await.unwrap();
        let url = format!(
            "{server}{}options=-csearch_path%3D{schema}",
            if server.contains('?') { '&' } else { '?' }
        );
        let project = &release.project;
        project.call(&["restore", &release.backup(), "--database", &url]).exits(0);
        project
            .call(&["restore", &release.backup(), "--database", &url])
            .exits(1)
            .says("already holds a board");
        project.call(&["backup", "../again.backup", "--database", &url]).exits(0);
        assert!(!project.state().exists());
        project.call(&["restore", "../again.backup"]).exits(0);
        release.prints_what_it_did();
    }
}

#[test]
fn a_newer_versions_database_is_refused_and_not_a_byte_of_it_changes() {
    for journal in ["WAL", "DELETE"] {
        let release = releases().remove(0).with_database();
        let (project, file) = (&release.project, release.project.dir.join(DATABASE));
        let upgrade = format!(
            "PRAGMA journal_mode = {journal};
             WITH RECURSIVE later (version) AS (SELECT 1 UNION SELECT version + 1 FROM later WHERE version < 999)
             INSERT OR IGNORE INTO migrations SELECT version FROM later"
        );
        Connection::open(&file).unwrap().execute_batch(&upgrade).unwrap();
        let before = fs::read(&file).unwrap();
        for command in
            ["tasks", "run fix --agent mender", "gc", "serve --listen 127.0.0.1:0", "backup ../a.backup"]
        {
            let args: Vec<&str> = command.split(' ').collect();
            project.call(&args).exits(2).says("newer version of Callboard").says("upgrade");
        }
        assert!(fs::read(&file).unwrap() == before, "{journal}");

        // The way back from an upgrade.
        let restored = project.call(&["restore", &release.backup(), "--replace", "--json"]).exits(0).json();
        assert!(
            fs::read(Path::new(restored["replaced"].as_str().unwrap()).join("history.db")).unwrap() == before
        );
        project.call(&["tasks"]).exits(0);
    }
}
