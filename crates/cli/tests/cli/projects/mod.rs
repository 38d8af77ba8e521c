//! What a checkout gets of the user's repository and of the machine around it.

mod lacks;
mod real;
mod toolchains;

use crate::support::*;

#[test]
fn a_clone_has_the_default_branch_the_remotes_and_the_tags_and_no_delivered_work() {
    let mut project = Project::new();
    project
        .agent(
            "a",
            &format!("git for-each-ref --format='%(refname:short)'; git remote get-url origin; {FIX}"),
        )
        .commit();
    project.git(&["tag", "v1"]);
    project.git(&["branch", "callboard/earlier"]);
    project.git(&["clone", "-q", ".", "../clone"]);
    project.dir.set_file_name("clone");
    project.git(&["checkout", "-qb", "feature"]);
    project.git(&["remote", "set-url", "origin", "https://ana:hidden@git.example.invalid/a.git"]);
    let task = project
        .run(&["--check", &format!("git diff --check origin/HEAD...HEAD && git log -1 main && {FIXED}")])
        .exits(0)
        .json();
    let listed = task["attempts"][0]["answer"].as_str().unwrap().replace("origin/HEAD", "origin");
    assert_eq!(listed, "main\nwork\norigin\norigin/main\nv1\nhttps://git.example.invalid/a.git");
}

#[test]
fn a_sibling_that_a_manifest_points_to_is_there_and_cannot_be_changed() {
    for project in with_each_backend() {
        project.write("Cargo.toml", "[dependencies]\nlib = { path = \"../my lib\" }");
        project.write("../my lib/Cargo.toml", "base.path = '../base-lib'").write("../my lib/.env", "hidden");
        project
            .write("../base-lib/Cargo.toml", "")
            .write("../base-lib/code", "fixed")
            .write("../other/Cargo.toml", "hidden");
        project.agent("a", "cat '../my lib/.env' ../other/Cargo.toml; cat ../base-lib/code > value.txt; echo forged > ../base-lib/code; true");
        let task =
            project.run(&["--check", &format!("grep -q fixed ../base-lib/code && {FIXED}")]).exits(0).json();
        assert_eq!(
            (task["attempts"][0]["answer"].as_str().unwrap(), &*project.read("../base-lib/code")),
            ("", "fixed")
        );
    }
}

#[test]
fn a_test_browser_in_the_home_folder_is_there_and_cannot_be_changed() {
    for project in with_each_backend() {
        let browser = "~/.cache/ms-playwright/chromium/chrome";
        project
            .write("../home/.cache/ms-playwright/chromium/chrome", "honest")
            .agent("a", &format!("echo forged > {browser}; {FIX}"));
        project.run(&["--check", &format!("grep -q honest {browser} && {FIXED}")]).exits(0);
        assert_eq!(project.read("../home/.cache/ms-playwright/chromium/chrome"), "honest");
    }
}

#[test]
fn only_set_up_on_the_users_code_gets_the_registries_credentials() {
    for mut project in with_each_backend() {
        let settings = |name: &str| {
            format!(
                "@{name}:registry=https://{name}.example.invalid/\n//{name}.example.invalid/:_authToken=hush-{name}-0\n"
            )
        };
        project
            .write("../home/.npmrc", &settings("user"))
            .write("../home/.netrc", "machine a login b password hush-netrc");
        project.write(".gitignore", ".npmrc").write(".npmrc", &settings("project"));
        project.write("package.json", "{}").write(".yarnrc.yml", "npmAuthToken: ${MY_REGISTRY}").commit();
        project.env.push(("PIP_INDEX_URL".into(), "https://me:hush-pip-0@pip.example.invalid".into()));
        project.env.extend([
            ("MY_REGISTRY".into(), "hush-variable".into()),
            ("GOPRIVATE".into(), "go.example.invalid".into()),
        ]);
        let tell = |file: &str| {
            format!(r#"{{ cat ~/.npmrc ~/.netrc .npmrc package.json; env; }} >> "$SHARED"/{file}"#)
        };
        project.agent("a", &format!("{}; echo '{{ }}' > package.json; {FIX}", tell("others")));
        let setup = format!("if {FIXED}; then {}; else {}; fi; true", tell("later-set-up"), tell("set-up"));
        project.run(&["--setup", &setup, "--check", &format!("{}; {FIXED}", tell("others"))]).exits(0);

        let secrets = ["hush-user-0", "hush-project-0", "hush-netrc", "hush-pip-0", "hush-variable"];
        for (file, has_secrets) in [("set-up", true), ("later-set-up", false), ("others", false)] {
            let seen = project.read(project.shared(file));
            assert_eq!(secrets.map(|secret| seen.contains(secret)), [has_secrets; 5], "{file}: {seen}");
            for registry in ["@user:registry", "@project:registry", "pip.example.invalid", "GOPRIVATE=go."] {
                assert!(seen.contains(registry), "{file} lacks {registry}");
            }
        }
    }
}
