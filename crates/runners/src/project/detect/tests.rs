use std::fs;
use std::os::unix::fs::PermissionsExt;

use super::*;

const JEST: &str = r#"{"name": "a", "scripts": {"test": "jest"}, "devDependencies": {}}"#;

/// Set-up and the checks for work in `dir`, joined by ` ; `, and the warm folders. Files in `bin` are on PATH.
fn usual_in(dir: &str, files: &[(&str, &str)]) -> (String, Vec<String>) {
    let temp = tempfile::tempdir().unwrap();
    let top = temp.path().join("top");
    for (name, text) in files {
        let file = top.join(name);
        fs::create_dir_all(file.parent().unwrap()).unwrap();
        fs::write(&file, text).unwrap();
        fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
    }
    let env = Env::from_iter([("PATH", top.join("bin").to_str().unwrap())]);
    let dir = PathBuf::from_iter(top.join(dir).components());
    let Usual { setup, checks } = detect(&dir, &top, &env);
    (Vec::from_iter(setup.into_iter().chain(checks)).join(" ; "), warm(&dir, &top, &env))
}

fn usual(files: &[(&str, &str)]) -> String {
    usual_in("", files).0
}

#[test]
fn each_kind_of_project_has_its_commands() {
    for (files, commands) in [
        (&[("Cargo.toml", "[package]")][..], "cargo test"),
        (&[("Cargo.toml", "[workspace]\nmembers = ['a']")], "cargo test --workspace"),
        (&[("package.json", "\u{feff}{\"scripts\": {\"test\": \"jest\"}}")], "npm test"),
        (&[("package.json", JEST), ("bun.lock", "")], "bun install ; bun run test"),
        (
            &[("package.json", JEST), ("yarn.lock", ""), ("bin/corepack", "")],
            "corepack yarn install ; corepack yarn test",
        ),
        (&[("test_a.py", "")], "PYTHONPATH=. pytest"),
        (&[("go.mod", "module a")], "go test ./..."),
        (&[("go.work", "use (\r\n\t./a // one\r\n\t../out\r\n)\r\nuse b\r\n")], "go test ./a/... ./b/..."),
        (&[("pom.xml", ""), ("mvnw", "")], "./mvnw -B -fae test"),
        (&[("build.gradle.kts", "")], "gradle --no-daemon --continue --no-build-cache cleanTest test"),
        (&[("a.csproj", ""), ("my app.sln", "")], "dotnet restore 'my app.sln' ; dotnet test 'my app.sln'"),
        (&[("Rakefile", "Rake::TestTask.new")], "rake test"),
        (&[(".rspec", "")], "rspec"),
        (
            &[("composer.json", r#"{"require-dev": {"phpunit/phpunit": "*"}}"#), ("phpunit.xml.dist", "")],
            "composer install --no-interaction ; vendor/bin/phpunit",
        ),
        (&[("Makefile", "all check: a.o\r\n\techo test: no\r\n")], "make check"),
        (&[("justfile", "build test:\n  cc\n@check *args='':\n  x\n")], "just check"),
        (&[("Taskfile.yml", "version: '3'\ntasks:\n  test:\n    cmds: [x]\n")], "task test"),
        (&[("justfile", "test:\n"), ("Makefile", "test:\n"), ("bin/make", "")], "make test"),
    ] {
        assert_eq!(usual(files), commands);
    }
    assert!(usual(&[("CMakeLists.txt", "Enable_Testing ()")]).starts_with("cmake -S . -B"));
}

#[test]
fn a_placeholder_is_not_a_test_command() {
    let package =
        r#"{"scripts": {"test": "echo \"Error: no test specified\" && exit 1"}, "dependencies": {}}"#;
    let files =
        [("package.json", package), ("Makefile", "test := 1\nbuild:\n"), ("CMakeLists.txt", "project(a)")];
    assert_eq!(usual(&files), "npm install --no-audit --no-fund");
}

#[test]
fn a_package_is_set_up_at_the_top_of_its_workspace() {
    let member = ("packages/a/package.json", JEST);
    let listed = ("package.json", r#"{"workspaces": {"packages": ["packages/*"]}}"#);
    let at_top = |folder: &str| vec![folder.to_owned()];
    for (files, commands, warm) in [
        (
            &[member, ("pnpm-workspace.yaml", "packages:\n- 'packages/**'")][..],
            "(cd ../.. && pnpm install) ; pnpm test",
            vec![],
        ),
        (
            &[member, listed, ("yarn.lock", "")],
            "(cd ../.. && yarn install) ; yarn test",
            at_top("node_modules"),
        ),
        (
            &[member, listed],
            "(cd ../.. && npm install --no-audit --no-fund) ; npm test",
            at_top("node_modules"),
        ),
        (
            &[member, ("pnpm-workspace.yaml", "packages: ['packages/*', '!packages/a']")],
            "npm install --no-audit --no-fund ; npm test",
            at_top("packages/a/node_modules"),
        ),
        (&[("packages/a/Cargo.toml", ""), ("Cargo.toml", "[workspace]")], "cargo test", at_top("target")),
        (
            &[("packages/a/pom.xml", ""), ("pom.xml", "<module>packages/a</module>")],
            "mvn -B -f ../../pom.xml -pl packages/a -am -fae test",
            vec![],
        ),
        (
            &[("packages/a/build.gradle", ""), ("gradlew", "")],
            "../../gradlew --no-daemon --continue --no-build-cache cleanTest test",
            vec![],
        ),
    ] {
        assert_eq!(usual_in("packages/a", files), (commands.to_owned(), warm));
    }
}

#[test]
fn each_language_gets_its_check_if_its_tool_is_there() {
    let files =
        [("go.mod", ""), ("web/package.json", JEST), ("examples/a/package.json", JEST), ("bin/npm", "")];
    let both = "(cd web && npm install --no-audit --no-fund) ; go test ./... ; cd web && npm test";
    assert_eq!(usual_in("", &files), (both.to_owned(), vec!["web/node_modules".to_owned()]));
    assert_eq!(usual(&files[..3]), "go test ./...");
    assert_eq!(usual(&[("Cargo.toml", ""), ("go.mod", ""), ("bin/go", "")]), "cargo test ; go test ./...");
}
