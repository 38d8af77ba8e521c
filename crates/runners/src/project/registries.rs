//! The registries that a project gets its packages from, and who gets their credentials.
//!
//! Only set-up on the user's own code does. Set-up on an agent's work would run that agent's install scripts.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use callboard_core::text::regex;
use regex::Regex;

use super::redact::{Redacted, is_credential, redact};
use super::{ECOSYSTEMS, Ecosystem, UserPath, read};
use crate::Env;
use crate::env::matches_any;
use crate::network::Reach;
use crate::secrets::Secrets;

/// What git, curl and most package managers take a login from.
const COMMON_CREDENTIALS: &[UserPath] = &[
    UserPath::at(".netrc"),
    UserPath::at(".git-credentials"),
    UserPath::at(".gitconfig"),
    UserPath::at(".config/git/config"),
    UserPath::at(".ssh/config"),
    UserPath::at(".ssh/known_hosts"),
];

/// How npm, Yarn, Bun, Maven, Gradle and NuGet refer to a variable.
static REFERENCE: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?:\$\{?(?:env\.)?|getenv\(["']|"%)([A-Z][A-Z0-9_]+)"#));
static CERTIFICATE: LazyLock<Regex> = LazyLock::new(|| {
    regex(
        r#"(?im)(?:cafile|cainfo|^\s*cert|caFilePath|ca_certs|ssl_ca_cert|trustStore)"?\s*[=:]\s*["']?(/[^\s"']+)"#,
    )
});
/// The parts of a settings file whose URLs are no registry's.
static NOT_A_SETTING: LazyLock<Regex> =
    LazyLock::new(|| regex(r#"(?m)^\s*[#;].*|(?s:<!--.*?-->)|(?:xmlns[:\w]*|xsi:\w+)="[^"]*""#));
/// The parts of a manifest or a lock file that say where packages come from.
static SOURCE: LazyLock<Regex> = LazyLock::new(|| {
    regex(concat!(
        r#"(?m)(?:"resolved":|resolved|tarball:|registry =|index-url|remote:|^source|\{ url =) *\S+"#,
        r"|(?s:<(?:pluginR|r)epositories>.*?</(?:pluginR|r)epositories>)|maven\s*[({][^}]*",
        r"|\[\[(?:tool\.\w+\.)?(?:index|source)\]\][^\[]*",
    ))
});

#[derive(Clone, Default)]
pub struct Registries {
    pub(crate) files: Vec<SettingsFile>,
    /// The variables that the settings refer to.
    referenced: BTreeSet<String>,
    pub(crate) secrets: Secrets,
    /// The certificates that the settings name.
    pub(crate) certificates: Vec<PathBuf>,
    pub reach: Reach,
}

#[derive(Clone)]
pub(crate) struct SettingsFile {
    pub path: PathBuf,
    /// Its place in the home folder when no variable moves it.
    pub usual: PathBuf,
    pub public: Public,
}

/// What agents and checks get of a file of settings.
#[derive(Clone)]
pub(crate) enum Public {
    All,
    Part(String),
    Nothing,
}

impl Registries {
    /// Those that the user's own files and variables name.
    pub fn of_user(env: &Env) -> Self {
        let mut registries = Self::default();
        for (path, usual) in files(env, ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.settings)) {
            let text = read(Path::new(""), &path).unwrap_or_default();
            let public = registries.note(&text).map_or(Public::All, Public::Part);
            registries.files.push(SettingsFile { path, usual, public });
        }
        let credentials =
            ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.credentials).chain(COMMON_CREDENTIALS);
        for (path, usual) in credentials.filter_map(|place| Some((place.find(env)?, place.usual()))) {
            if path.exists() {
                registries
                    .secrets
                    .extend(read(Path::new(""), &path).into_iter().flat_map(|text| redact(&text).secrets));
                registries.files.push(SettingsFile { path, usual, public: Public::Nothing });
            }
        }
        for (name, value) in registries.variables(env, true) {
            registries.reach.add(Reach::named_in(&value));
            registries.secrets.extend(if is_credential(&name, &value) {
                vec![value]
            } else {
                redact(&value).secrets
            });
        }
        registries
    }

    /// Takes in a file of settings. Gives it without its credentials, if it has any.
    pub(super) fn note(&mut self, text: &str) -> Option<String> {
        let Redacted { text: public, secrets } = redact(text);
        self.referenced.extend(REFERENCE.captures_iter(text).map(|found| found[1].to_owned()));
        self.secrets.extend(secrets);
        self.certificates.extend(CERTIFICATE.captures_iter(text).map(|found| PathBuf::from(&found[1])));
        self.reach.add(Reach::named_in(&NOT_A_SETTING.replace_all(&public, "")));
        (public != text).then_some(public)
    }

    /// Takes in a manifest or a lock file.
    pub(super) fn note_sources(&mut self, text: &str) {
        SOURCE.find_iter(text).for_each(|source| self.reach.add(Reach::named_in(source.as_str())));
    }

    /// The variables of `env` that package managers need.
    pub(crate) fn variables(&self, env: &Env, with_credentials: bool) -> BTreeMap<String, String> {
        let patterns =
            Vec::from_iter(ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.registry_variables).copied());
        let given = |(name, value): (&String, &String)| {
            let is_referenced = self.referenced.contains(name);
            // Bundler's variables would also lead it to the user's own Gemfile and gems.
            let leads_away = ["BUNDLE_GEMFILE", "BUNDLE_PATH", "BUNDLE_BIN_PATH"].contains(&name.as_str());
            let is_needed = is_referenced || (matches_any(&patterns, name) && !leads_away);
            let value = match is_needed.then_some(value)? {
                value if with_credentials => value.clone(),
                // Some tools refuse to start if their settings refer to a variable that is not set.
                value if is_credential(name, value) || (is_referenced && !value.contains("://")) => {
                    is_referenced.then(String::new)?
                }
                value => redact(value).text,
            };
            Some((name.clone(), value))
        };
        let agent = env
            .get("SSH_AUTH_SOCK")
            .filter(|_| with_credentials)
            .map(|it| ("SSH_AUTH_SOCK".into(), it.into()));
        env.iter().filter_map(given).chain(agent).collect()
    }
}

/// The usual places in the home folder of all files of settings and of credentials.
pub(crate) fn usual_settings() -> impl Iterator<Item = PathBuf> {
    let places =
        ECOSYSTEMS.iter().flat_map(|ecosystem| ecosystem.settings.iter().chain(ecosystem.credentials));
    places.chain(COMMON_CREDENTIALS).map(UserPath::usual)
}

/// Each file at these places or, for a folder, in it, with its usual place.
fn files<'a>(env: &Env, places: impl Iterator<Item = &'a UserPath>) -> Vec<(PathBuf, PathBuf)> {
    let mut found: BTreeMap<PathBuf, PathBuf> = BTreeMap::new();
    for place in places {
        let Some(path) = place.find(env) else { continue };
        for name in super::site::names_in(&path) {
            found.insert(place.usual().join(&name), path.join(name));
        }
        if place.moved(env).is_some() || !found.contains_key(&place.usual()) {
            found.insert(place.usual(), path);
        }
    }
    found.into_iter().filter(|(_, path)| path.is_file()).map(|(usual, path)| (path, usual)).collect()
}

/// Whether the user's settings for `ecosystem` hold a credential, or refer to one.
pub(super) fn has_credentials(ecosystem: &Ecosystem, env: &Env) -> bool {
    let mut texts =
        files(env, ecosystem.settings.iter()).into_iter().filter_map(|(path, _)| read(Path::new(""), path));
    texts.any(|text| redact(&text).text != text)
        || env.iter().any(|(name, value)| {
            matches_any(ecosystem.registry_variables, name) && is_credential(name, value)
        })
}

/// The settings may hold secrets.
impl std::fmt::Debug for Registries {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_list().entries(self.files.iter().map(|file| &file.path)).finish()
    }
}
