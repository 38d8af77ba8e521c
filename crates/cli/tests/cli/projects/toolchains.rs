//! The versions that the user's folder uses. mise and direnv, which have to be run, are among the real tools.

use std::fs;
use std::os::unix::fs::PermissionsExt;

use crate::support::*;

fn install(project: &Project, program: &str, prints: &str) {
    project.write(&format!("../home/{program}"), &format!("#!/bin/sh\necho {prints}"));
    fs::set_permissions(project.outside("home").join(program), fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn the_copy_uses_what_nvm_sdkman_and_rustup_choose_for_the_users_folder() {
    for project in with_each_backend() {
        for version in ["v18.2.0", "v18.10.1", "v20.0.0"] {
            install(&project, &format!(".nvm/versions/node/{version}/bin/node"), version);
        }
        install(&project, ".sdkman/candidates/java/17-tem/bin/java", "17");
        project.write(".nvmrc", "lts/hydrogen # ours\r\n").write("../home/.nvm/alias/lts/hydrogen", "v18\n");
        project.write(".sdkmanrc", "# versions\njava=17-tem\n");
        project
            .write("../home/.rustup/settings.toml", &format!("[overrides]\n{:?} = 'nightly'", project.dir));
        project.agent("a", &format!("echo $(node) $(java) ${{JAVA_HOME##*/}} $RUSTUP_TOOLCHAIN; {FIX}"));
        assert_eq!(
            project.run(&["--check", FIXED]).exits(0).json()["attempts"][0]["answer"],
            "v18.10.1 17 17-tem nightly"
        );
    }
}

#[test]
fn a_version_file_that_is_ignored_or_lies_above_is_found_and_is_no_part_of_the_patch() {
    for project in with_each_backend() {
        project
            .write(".gitignore", ".python-version")
            .write(".python-version", "3.12\n")
            .write("../.tool-versions", "go 1.22\n");
        let check = format!("grep -q 3.12 .python-version && grep -q 1.22 ../.tool-versions && {FIXED}");
        project.agent("a", FIX).run(&["--check", &check]).exits(0);
        assert!(!project.call(&["diff", "last"]).stdout.contains("version"));
    }
}

#[test]
fn a_program_that_is_linked_to_through_a_conda_environment_finds_its_own_files() {
    for project in with_each_backend() {
        assert!(project.borrow_tool("readlink"));
        let conda = project.outside("home/conda");
        install(&project, "conda/tool/bin/tool", r#"$(cat "$(dirname "$(readlink -f "$0")")"/../data)"#);
        project.write("../home/conda/tool/data", "found");
        for folder in ["bin", "conda-meta"] {
            fs::create_dir(conda.join(folder)).unwrap();
        }
        std::os::unix::fs::symlink("../tool/bin/tool", conda.join("bin/tool")).unwrap();
        std::os::unix::fs::symlink(conda.join("bin/tool"), project.outside("bin/tool")).unwrap();
        let task = project.agent("a", &format!("tool ; {FIX}")).run(&["--check", FIXED]).exits(0).json();
        assert_eq!(task["attempts"][0]["answer"], "found");
    }
}

#[test]
fn a_program_on_path_brings_its_own_folder_and_nothing_private() {
    for mut project in with_each_backend() {
        let home = project.outside("home");
        for (link, tool) in
            [("conda/bin/a", "conda/a"), (".local/bin/b", ".local/share/b"), ("bin/c", "work/c")]
        {
            install(&project, &format!("{tool}/bin/run"), "");
            project.write(&format!("../home/{tool}/data"), tool).write(&format!("../home/{link}.txt"), "");
            std::os::unix::fs::symlink(home.join(tool).join("bin/run"), home.join(link)).unwrap();
        }
        project.write("../home/conda/conda-meta/state", "hush").write("../home/.local/share/notes", "hush");
        project.env.push(("PATH".into(), {
            let (own, home) = (project.outside("bin"), home.display());
            format!("{}:{home}/conda/bin:{home}/.local/bin:{home}/bin:/usr/bin:/bin", own.display())
        }));
        let files = "conda/a/data .local/share/b/data work/c/data conda/conda-meta/state .local/share/notes";
        project.agent(
            "a",
            &format!("echo $(cd / && for it in {files}; do cat {home:?}/$it 2>&- && echo; done); {FIX}"),
        );
        let task = project.run(&["--check", FIXED]).exits(0).json();
        assert_eq!(task["attempts"][0]["answer"], "conda/a .local/share/b");
    }
}
