//! Each ecosystem's real tools, on a project with no config. `.ci/ecosystems` installs them and runs these tests.
//!
//! In each project a test wants the word `fixed`, where the code says `broken`. None needs a registry.

use std::path::PathBuf;

use serde_json::Value;

use crate::support::*;

/// A project with `files` for each backend. Its config is the user's, and only adds an agent that mends `source`.
fn projects(files: &[(&str, &str)], source: &str) -> impl Iterator<Item = Project> {
    let tools = PathBuf::from(std::env::var_os("CALLBOARD_ECOSYSTEMS").expect("run .ci/ecosystems"));
    with_each_backend().map(move |mut project| {
        let (own, conda) = (project.outside("bin"), tools.display());
        let path = format!("{}:{conda}/bin:{conda}/lib/dotnet:/usr/bin:/bin", own.display());
        project.env.push(("PATH".into(), path));
        project.env.push(("DOTNET_ROOT".into(), tools.join("lib/dotnet").display().to_string()));
        project.agent("a", &format!(r#"sed -i s/broken/fixed/ "$(git rev-parse --show-toplevel)/{source}""#));
        let config = project.read("callboard.toml") + "[routing]\nscorer = 'lexical'\n";
        project.write("../home/.config/callboard/callboard.toml", &config);
        std::fs::remove_file(project.dir.join("callboard.toml")).unwrap();
        for (name, text) in files {
            project.write(name, text);
        }
        project.commit();
        project
    })
}

#[track_caller]
fn by_the_user(project: &Project, command: &str) {
    Ran::from(project.program("/bin/sh").args(["-c", command]).output().unwrap()).exits(0);
}

/// Has the agent work in `dir`, and checks that its one edit is done. Gives the tests that it fixed.
#[track_caller]
fn fixed_in(project: &Project, dir: &str) -> String {
    let ran = project.run(&["-C", dir, "--agent", "a", "--attempts", "1"]).exits(0);
    let task: Value = ran.json();
    assert_eq!(task["status"], "done", "{}", ran.stdout);
    assert_eq!(project.call(&["-C", dir, "diff", "last"]).stdout.matches("diff --git").count(), 1);
    task["attempts"][0]["evidence"]["fixed"].to_string()
}

#[track_caller]
fn is_fixed(files: &[(&str, &str)], source: &str, dir: &str, test: &str) {
    for project in projects(files, source) {
        let fixed = fixed_in(&project, dir);
        assert!(fixed.contains(test), "{fixed}");
    }
}

/// `app` imports what `lib` builds, and the user has built it. The fix is in the source of `lib`.
fn node_workspace(tool: &str, version: &str, own_files: &[(&str, &str)]) {
    let app = format!(
        r#"{{"name": "app", "dependencies": {{"lib": "{version}"}}, "scripts": {{"test": "node --test"}}}}"#
    );
    let files = [
        (".gitignore", "node_modules\ndist\n.yarn\n"),
        ("package.json", r#"{"private": true, "workspaces": ["packages/*"]}"#),
        ("packages/app/package.json", &app),
        (
            "packages/app/a.test.js",
            "require('node:test')('word', () => require('node:assert').equal(require('lib'), 'fixed'))",
        ),
        (
            "packages/lib/package.json",
            r#"{"name": "lib", "version": "1.0.0", "main": "dist/a.js", "scripts": {"build": "mkdir -p dist && cp a.js dist"}}"#,
        ),
        ("packages/lib/a.js", "module.exports = 'broken'"),
    ];
    for project in projects(&[&files, own_files].concat(), "packages/lib/a.js") {
        by_the_user(&project, &format!("{tool} install && cd packages/lib && {tool} run build"));
        project.commit();
        for dir in ["packages/app", "."] {
            fixed_in(&project, dir);
        }
    }
}

const JUNIT_TEST: &str = "public class WordTest { @org.junit.Test public void word() { org.junit.Assert.assertEquals(\"fixed\", Word.get()); } }";
const JAVA: [(&str, &str); 3] = [
    (".gitignore", "target\nbuild\n.gradle\n"),
    (
        "lib/src/main/java/Word.java",
        "public class Word { public static String get() { return \"broken\"; } }",
    ),
    ("app/src/test/java/WordTest.java", JUNIT_TEST),
];

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn npm() {
    node_workspace("npm", "*", &[])
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn pnpm() {
    node_workspace("pnpm", "workspace:*", &[("pnpm-workspace.yaml", "packages: ['packages/*']")])
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn yarn() {
    node_workspace(
        "yarn",
        "workspace:*",
        &[(".yarnrc.yml", "nodeLinker: node-modules\nenableTelemetry: false")],
    )
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn bun() {
    node_workspace("bun", "workspace:*", &[])
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn go_workspace() {
    let test = "package app\nimport (\"testing\"; \"example.invalid/lib\")\n\
                    func TestWord(t *testing.T) { if lib.Word != \"fixed\" { t.Fatal(lib.Word) } }";
    let files = [
        ("go.work", "go 1.21\nuse (\n./app\n./lib\n)\n"),
        ("app/go.mod", "module example.invalid/app\ngo 1.21\n"),
        ("app/a_test.go", test),
        ("lib/go.mod", "module example.invalid/lib\ngo 1.21\n"),
        ("lib/a.go", "package lib\nconst Word = \"broken\""),
    ];
    is_fixed(&files, "lib/a.go", ".", "TestWord");
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn cmake() {
    let files = [
        (
            "CMakeLists.txt",
            "cmake_minimum_required(VERSION 3.21)\nproject(a C)\nenable_testing()\n\
                                add_executable(a a.c tests/test_a.c)\nadd_test(NAME word COMMAND a)",
        ),
        ("a.c", "const char *word = \"broken\";"),
        ("tests/test_a.c", "extern const char *word; int main(void) { return word[0] != 'f'; }"),
    ];
    is_fixed(&files, "a.c", ".", "word");
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn ruby() {
    let files = [
        (".gitignore", "Gemfile.lock"),
        ("Gemfile", "gem 'rspec'"),
        ("lib/a.rb", "WORD = 'broken'"),
        (
            "spec/a_spec.rb",
            "require 'a'\nRSpec.describe('a') { it('has the word') { expect(WORD).to eq('fixed') } }",
        ),
    ];
    is_fixed(&files, "lib/a.rb", ".", "has the word");
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn php() {
    let test = "<?php class WordTest extends PHPUnit\\Framework\\TestCase {\n\
                    function testWord() { $this->assertSame('fixed', WORD); } }";
    let files = [
        (".gitignore", "vendor\ncomposer.lock\n.phpunit*"),
        ("composer.json", r#"{"autoload": {"files": ["a.php"]}}"#),
        (
            "phpunit.xml.dist",
            r#"<phpunit bootstrap="vendor/autoload.php"><testsuite name="a"><directory>tests</directory></testsuite></phpunit>"#,
        ),
        ("a.php", "<?php const WORD = 'broken';"),
        ("tests/WordTest.php", test),
    ];
    is_fixed(&files, "a.php", ".", "testWord");
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn just_and_task() {
    is_fixed(&[("justfile", "test:\n  grep -q fixed value.txt\n")], "value.txt", ".", "just test");
    let tasks = "version: '3'\ntasks:\n  test:\n    cmds: [grep -q fixed value.txt]\n";
    is_fixed(&[("Taskfile.yml", tasks)], "value.txt", ".", "task test");
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn mise_and_direnv() {
    let mise = "[env]\nWANTED = 'fixed'\n_.file = '.env'\n[tasks.test]\nrun = 'grep -q $WANTED value.txt'\n";
    for (file, text, trust, check) in [
        ("mise.toml", mise, "mise trust", "mise run test"),
        (
            ".envrc",
            "export WANTED=fixed\ndotenv_if_exists\n",
            "direnv allow",
            "direnv exec . sh -c 'grep -q $WANTED value.txt'",
        ),
    ] {
        for project in projects(&[(file, text), (".gitignore", ".env")], "value.txt") {
            project
                .write(".env", "SHOP=hush-0123")
                .agent_in_home("teller", &format!("echo $WANTED$SHOP; {FIX}"));
            project.agent_in_home("editor", &format!("echo '# edited' >> {file}; {FIX}"));
            let run =
                |agent, check| project.run(&["--agent", agent, "--attempts", "1", "--check", check]).json();
            assert_ne!(run("teller", check)["attempts"][0]["answer"], "fixed", "{file} is not trusted yet");
            by_the_user(&project, trust);
            let task = run("teller", check);
            assert_eq!([&task["status"], &task["attempts"][0]["answer"]], ["done", "fixed"], "{task}");
            assert_eq!(run("editor", check)["status"], "failed", "{file} is the agent's");
        }
    }
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn slow_maven() {
    // Debian's own repository of Java packages stands in for the public one.
    let settings = "<settings><mirrors><mirror><id>debian</id><mirrorOf>*</mirrorOf>\
                        <url>file:///usr/share/maven-repo</url></mirror></mirrors></settings>";
    let plugins = ["compiler", "resources", "surefire"].map(|name| {
        let versions =
            std::fs::read_dir(format!("/usr/share/maven-repo/org/apache/maven/plugins/maven-{name}-plugin"));
        let version =
            versions.unwrap().flatten().map(|it| it.file_name().into_string().unwrap()).min().unwrap();
        format!("<plugin><artifactId>maven-{name}-plugin</artifactId><version>{version}</version></plugin>")
    });
    let id = |name: &str, version: &str| {
        format!("<groupId>junit</groupId><artifactId>{name}</artifactId><version>{version}</version>")
    };
    let pom = |body: String| format!("<project><modelVersion>4.0.0</modelVersion>{body}</project>");
    let module = |name: &str, more: &str| {
        pom(format!("<parent>{}</parent><artifactId>{name}</artifactId>{more}", id("top", "1")))
    };
    let top = pom(format!(
        "{}<packaging>pom</packaging><modules><module>lib</module><module>app</module></modules><properties>\
             <maven.compiler.release>11</maven.compiler.release></properties><build><plugins>{}</plugins></build>",
        id("top", "1"),
        plugins.concat(),
    ));
    let needs =
        [id("lib", "1"), id("junit", "4.x")].map(|it| format!("<dependency>{it}</dependency>")).concat();
    let (lib, app) = (module("lib", ""), module("app", &format!("<dependencies>{needs}</dependencies>")));
    let poms = [
        ("../home/.m2/settings.xml", settings),
        ("pom.xml", &top),
        ("lib/pom.xml", &lib),
        ("app/pom.xml", &app),
    ];
    is_fixed(&[&JAVA[..], &poms].concat(), JAVA[1].0, "app", "WordTest.word");
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn slow_gradle() {
    let app = "plugins { id 'java' }\ndependencies { implementation project(':lib')\n\
                   testImplementation files('/usr/share/java/junit4.jar', '/usr/share/java/hamcrest.jar') }";
    let builds = [
        ("settings.gradle", "include 'lib', 'app'"),
        ("lib/build.gradle", "plugins { id 'java' }"),
        ("app/build.gradle", app),
    ];
    is_fixed(&[&JAVA[..], &builds].concat(), JAVA[1].0, "app", "WordTest.word");
}

#[test]
#[ignore = "needs the tools that .ci/ecosystems installs"]
fn slow_dotnet() {
    // A test framework would have to come from a registry, so the project's own target runs it as its test.
    let project = r#"<Project><Import Project="Sdk.props" Sdk="Microsoft.NET.Sdk" /><PropertyGroup><OutputType>Exe</OutputType>
            <TargetFramework>net10.0</TargetFramework><UseAppHost>false</UseAppHost></PropertyGroup>
            <Import Project="Sdk.targets" Sdk="Microsoft.NET.Sdk" /><Target Name="OwnTest" BeforeTargets="VSTest" DependsOnTargets="Build">
            <Exec Command="dotnet &quot;$(TargetPath)&quot;" /></Target></Project>"#;
    let files = [
        (".gitignore", "bin\nobj\n"),
        ("nuget.config", "<configuration><packageSources><clear /></packageSources></configuration>"),
        ("a.slnx", r#"<Solution><Project Path="a/a.csproj" /><Project Path="b/b.csproj" /></Solution>"#),
        ("a/a.csproj", project),
        ("b/b.csproj", project),
        ("b/Other.cs", "return 0;"),
        ("a/Word.cs", "var word = \"broken\"; return word[0] == 'f' ? 0 : 1;"),
    ];
    is_fixed(&files, "a/Word.cs", ".", "dotnet test");
}

impl Project {
    fn agent_in_home(&self, name: &str, script: &str) {
        let file = "../home/.config/callboard/callboard.toml";
        self.write("callboard.toml", &self.read(file))
            .agent(name, script)
            .write(file, &self.read("callboard.toml"));
        std::fs::remove_file(self.dir.join("callboard.toml")).unwrap();
    }
}
