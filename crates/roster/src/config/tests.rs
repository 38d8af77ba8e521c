use super::*;

fn load(texts: &[&str]) -> Result<Config, Problem> {
    let files = texts.iter().map(|text| TomlFile { path: FILE_NAME.into(), text: text.to_string() });
    Config::from_files(files.collect())
}

fn complaint(text: &str) -> (String, String, Option<String>) {
    let problem = load(&[text]).unwrap_err();
    (problem.message, problem.location.unwrap().to_string(), problem.hint)
}

#[test]
fn a_misspelled_runner_is_pointed_at_and_corrected() {
    let (message, place, hint) =
        complaint("[runners.sonnet]\nkind = 'claude'\n[agents.reviewer]\nrunner = 'sonet'");
    assert_eq!(message, "agent `reviewer` names the runner `sonet`, which is not defined");
    assert_eq!(place, "callboard.toml:4:10");
    assert_eq!(hint.unwrap(), "did you mean `sonnet`?");
}

#[test]
fn a_misspelled_setting_is_pointed_at_and_corrected() {
    let (message, place, hint) = complaint("[limits]\ntimout = '5m'");
    assert_eq!((message.as_str(), place.as_str()), ("unknown setting `timout`", "callboard.toml:2:1"));
    assert_eq!(hint.unwrap(), "did you mean `timeout`?");
}

#[test]
fn a_limit_of_zero_is_refused() {
    for setting in ["attempts = 0", "timeout = '0s'", "max_tokens = 0"] {
        assert!(complaint(&format!("[limits]\n{setting}")).1.starts_with("callboard.toml:2:"), "{setting}");
    }
}

#[test]
fn the_project_overrides_single_settings_and_whole_runners() {
    let user = "[limits]\nattempts = 2\nmax_cost = 3\n[runners.a]\nkind = 'claude'\nmodel = 'opus'";
    let config = load(&[user, "[limits]\nattempts = 5\n[runners.a]\nkind = 'codex'"]).unwrap();
    assert_eq!(config.limits.attempts.unwrap().get(), 5);
    assert_eq!(config.limits.max_cost.unwrap().micros(), 3_000_000);
    assert_eq!(config.runners["a"].model, None);
}

#[test]
fn runners_keep_the_order_written() {
    let config = load(&["[runners.z]\nkind = 'claude'\n[runners.a]\nkind = 'codex'"]).unwrap();
    assert_eq!(config.runners.keys().map(RunnerId::as_str).collect::<Vec<_>>(), ["z", "a"]);
}

#[test]
fn a_file_as_windows_saves_it_reads_like_a_clean_one() {
    let text = "[agents.'café']\r\ndescription = 'Brews'\r\n";
    let utf8 = [b"\xEF\xBB\xBF", text.as_bytes()].concat();
    let utf16 = [0xFEFF].into_iter().chain(text.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for bytes in [utf8, utf16] {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, bytes).unwrap();
        assert!(Config::load([file.path()]).unwrap().agents.contains_key("café"));
    }
}
