//! Environments that are written by hand as installers write them, so that only Python is needed.

use std::os::unix::fs::PermissionsExt;

use super::*;

fn install_editable(calc: &Calc, site: &Path) {
    let root = calc.project.dir.join(&calc.module).ancestors().nth(2).unwrap().to_owned();
    fs::write(site.join("__editable__.calc-1.pth"), format!("{}\n", root.display())).unwrap();
}

fn write_program(file: &Path, text: &str) {
    fs::create_dir_all(file.parent().unwrap()).unwrap();
    fs::write(file, text).unwrap();
    fs::set_permissions(file, fs::Permissions::from_mode(0o755)).unwrap();
}

#[test]
fn an_editable_install_in_an_active_environment_leads_to_the_cell() {
    for (place, root) in [("home/calc", "src"), ("elsewhere", "lib")] {
        let mut calc = Calc::at(place, root);
        install_editable(&calc, &calc.venv(".venv"));
        calc.activate(".venv");
        calc.is_judged_rightly(&["--check", UNITTEST]);
    }
}

#[test]
fn an_environment_that_is_not_active_is_used_by_every_spelling() {
    let calc = Calc::new();
    let site = calc.venv("venv");
    install_editable(&calc, &site);
    fs::write(site.join("dependency.py"), "").unwrap();
    symlink(&calc.project.dir, calc.project.outside("link")).unwrap();
    let (top, link) = (calc.project.dir.display(), calc.project.outside("link"));
    let arguments = "-m unittest discover -s tests";
    let checks = [
        format!("python -c 'import dependency' && PYTHONPATH=x python3 {arguments}"),
        format!("venv/bin/python {arguments}"),
        format!("'{top}/venv/bin/python' {arguments}"),
        format!("cd ~/calc && . \"$HOME/calc/venv/bin/activate\" && python {arguments}"),
        format!("sh -c 'cd {link:?} && python {arguments}'"),
    ];
    calc.is_judged_rightly(&["--check", &checks.join(" && ")]);
}

#[test]
fn an_environment_outside_the_project_is_mirrored_with_its_commands() {
    let mut calc = Calc::new();
    let environment = calc.project.outside("home/envs/calc");
    install_editable(&calc, &calc.venv(&environment));
    let start = format!("#!/bin/sh\n'''exec' {:?} \"$0\" \"$@\"\n' '''\n", environment.join("bin/python"));
    write_program(
        &environment.join("bin/calc"),
        &format!("{start}import calc\nassert calc.add(2, 3) == 5\n"),
    );
    calc.activate(&environment);
    calc.is_judged_rightly(&["--check", &format!("calc && {:?}", environment.join("bin/calc"))]);
}

#[test]
fn an_editable_install_in_the_user_site_leads_to_the_cell() {
    let calc = Calc::new();
    let site =
        PathBuf::from(calc.shell("python3 -c 'import site; print(site.getusersitepackages())'").trim());
    fs::create_dir_all(&site).unwrap();
    fs::write(site.join("easy-install.pth"), format!("{}/src\n", calc.project.dir.display())).unwrap();
    calc.is_judged_rightly(&["--check", "python3 -m unittest discover -s tests"]);
}

#[test]
fn an_installed_copy_of_the_project_does_not_shadow_its_source() {
    let calc = Calc::new();
    let site = calc.venv(".venv");
    calc.project.write("pyproject.toml", "[project]\nname = 'Calc'\n");
    for (file, text) in [("calc/__init__.py", RIGHT), ("calc-1.dist-info/RECORD", "calc/__init__.py,,\n")] {
        calc.project.write(site.join(file).to_str().unwrap(), text);
    }
    calc.is_judged_rightly(&["--check", UNITTEST]);
}

#[test]
fn generated_modules_are_copied_and_other_ignored_files_are_not() {
    let calc = Calc::new();
    install_editable(&calc, &calc.venv(".venv"));
    calc.project.write("src/calc/_version.py", "").write("src/calc/local_settings.py", "");
    calc.project.write(".git/info/exclude", "local_settings.py\n");
    let check =
        format!("python -c 'import calc._version' && test ! -e src/calc/local_settings.py && {UNITTEST}");
    calc.is_judged_rightly(&["--check", &check]);
}

#[test]
fn the_projects_folders_on_path_and_pythonpath_lead_to_the_cell() {
    let mut calc = Calc::new();
    let top = calc.project.dir.clone();
    write_program(&top.join("bin/run-tests"), &format!("#!/bin/sh\ncd \"${{0%/*}}/..\" && {UNITTEST}\n"));
    calc.put_on_path(&top.join("bin"));
    calc.set("PYTHONPATH", top.join("src"));
    calc.is_judged_rightly(&["--check", "run-tests"]);
}

#[test]
fn a_path_to_ignored_data_is_kept_and_one_to_a_deleted_file_is_not() {
    let calc = Calc::new();
    let project = &calc.project;
    project.write("data/set.txt", "").agent("delete", "rm value.txt").agent("fix", FIX);
    let (data, value) = (project.dir.join("data/set.txt"), project.dir.join("value.txt"));
    project.run(&["--agent", "fix", "--check", &format!("cat {data:?} && grep -q fixed {value:?}")]).exits(0);
    let ran = project.run(&["--agent", "delete", "--attempts", "1", "--check", &format!("cat {value:?}")]);
    assert_eq!(each(&ran.json(), "outcome"), ["check_failed"]);
}

#[test]
fn the_sandbox_shows_the_users_environment_and_not_the_users_source() {
    if !sandbox_works() {
        return;
    }
    let mut calc = Calc::at("home/calc", "lib");
    install_editable(&calc, &calc.venv(".venv"));
    calc.activate(".venv");
    calc.project.write("bin/tool", "");
    calc.put_on_path(&calc.project.dir.join("bin"));
    calc.project.agent("look", "cd; ls -A calc");
    let task = calc.project.run(&["--agent", "look", "--no-check", "--attempts", "1"]).json();
    let seen = each(&task, "answer")[0];
    assert!(seen.contains(".venv") && !seen.contains("lib"), "{seen}");
}

#[test]
fn a_project_without_python_gets_no_environment() {
    let calc = Calc::new();
    calc.shell("rm -r src tests");
    calc.project.agent("look", "echo \"$PATH$PYTHONDONTWRITEBYTECODE\"");
    let task = calc.project.run(&["--agent", "look", "--no-check", "--attempts", "1"]).json();
    assert_eq!(each(&task, "answer")[0], calc.project.outside("bin").to_str().unwrap());
}

#[test]
fn a_link_that_an_agent_puts_on_path_shows_nothing_in_the_sandbox() {
    if !sandbox_works() {
        return;
    }
    let mut calc = Calc::new();
    calc.project.write("bin/tool", "").write("../private/key", "");
    calc.put_on_path(&calc.project.dir.join("bin"));
    calc.project.agent("link", "rm -r bin; ln -s ~/private bin");
    let check = format!("test ! -e {:?}", calc.project.dir.join("bin/key"));
    let task = calc.project.run(&["--agent", "link", "--attempts", "1", "--check", &check]).json();
    assert_eq!(task["attempts"][0]["checks"][0]["passed"], true, "{task}");
}
