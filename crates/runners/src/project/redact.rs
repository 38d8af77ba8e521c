//! Taking the credentials out of a package manager's settings, so that the rest can be shown to an agent.
//!
//! The rest still names the private registries. Without it, the agent's tools would ask a public one for private names.

use std::sync::LazyLock;

use regex::{Captures, Regex};

/// How the name of a credential ends.
const WORD: &str = r"(?:token|password|passwd|passphrase|secret|_auth|authident|api_?key|access_?key|secret_?key|credentials?)";

/// Each pattern's group `secret` is a credential. What the pattern matches is replaced by the text beside it.
static RULES: LazyLock<Vec<(Regex, &str)>> = LazyLock::new(|| {
    let rules = [
        (r"(?<start>https?://)(?:[^/\s@:]*:)?(?<secret>[^/\s]+)@".to_owned(), "$start"),
        // Maven and NuGet.
        (format!(r"<(?<name>[\w.-]*{WORD})>(?<secret>[^<]+)<"), "<$name><"),
        (format!(r#"<add\s+key="[^"]*{WORD}"\s+value="(?<secret>[^"]*)"\s*/>"#), ""),
        (r"(?s)<servers>.*?</servers>|<apikeys>.*?</apikeys>|<packageSourceCredentials>.*?</packageSourceCredentials>".into(), ""),
        // A line of its own in an INI, TOML, YAML or properties file, and in Yarn 1's.
        (format!(r#"(?m)^[ \t]*"?[^\s=]*{WORD}"?[ \t]*[=:][ \t]*["']?(?<secret>[^\s"']*)["']?[ \t]*\r?$\n?"#), ""),
        // In a script, in JSON and among a JVM's options.
        (format!(r#"(?<start>{WORD}["']?\s*[=:(]?\s*["'])(?<secret>[^"'\s]+)(?<end>["'])"#), "$start$end"),
        (format!(r"-D\S*{WORD}=(?<secret>\S+)"), ""),
        (format!(r"(?m)^[ \t]*[^\s=]*{WORD}[ \t]*=[ \t]*(?<secret>[^\s\x22'].*?)\r?$\n?"), ""),
        (r"\bpassword[ \t]+(?<secret>[^\s=:\x22']+)".into(), ""),
        // Composer and Bundler keep a credential under the name of its host.
        (r#"(?<start>"(?:http-basic|bearer|[a-z]+-(?:oauth|token))"\s*:\s*)\{(?:[^{}]|\{[^{}]*\})*\}"#.into(), "$start{}"),
        (r#"(?m)^(?<name>BUNDLE_[^\s]*(?:__|//)[^\s]*): *"?(?:[^\s:"]*:)?(?<secret>[^\s"]+)"?\r?$\n?"#.into(), ""),
    ];
    rules
        .into_iter()
        .map(|(rule, kept)| (Regex::new(&format!("(?i){rule}")).expect("the pattern is fixed"), kept))
        .collect()
});

/// Bundler's settings that have the form of a credential, and are none.
const NOT_HOSTS: [&str; 4] = ["BUNDLE_MIRROR__", "BUNDLE_BUILD__", "BUNDLE_LOCAL__", "BUNDLE_GEM__"];

pub(super) struct Redacted {
    pub text: String,
    pub secrets: Vec<String>,
}

pub(super) fn redact(text: &str) -> Redacted {
    let (mut text, mut secrets) = (text.to_owned(), Vec::new());
    for (pattern, kept) in RULES.iter() {
        let replaced = pattern.replace_all(&text, |found: &Captures| {
            if NOT_HOSTS.iter().any(|start| found[0].starts_with(start)) {
                return found[0].to_owned();
            }
            // A reference to a variable is no secret itself.
            secrets.extend(
                found
                    .name("secret")
                    .map(|it| it.as_str().to_owned())
                    .filter(|it| !it.starts_with(['$', '%'])),
            );
            let mut replacement = String::new();
            found.expand(kept, &mut replacement);
            replacement
        });
        text = replaced.into_owned();
    }
    Redacted { text, secrets }
}

/// Whether a variable of a package manager holds a credential and nothing else.
pub(super) fn is_credential(name: &str, value: &str) -> bool {
    let is_bundlers = name.starts_with("BUNDLE_")
        && name.contains("__")
        && !NOT_HOSTS.iter().any(|it| name.starts_with(it));
    is_bundlers || crate::secrets::is_secret(name, value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_credential_goes_and_the_registry_stays_in_every_format() {
        for (text, public) in [
            (
                "@a:registry=https://secret.example:1/\r\n//secret.example:1/:_authToken=HUSH\r\n",
                "@a:registry=https://secret.example:1/\r\n",
            ),
            (
                "[global]\nindex-url = https://me:HUSH@r.example/simple",
                "[global]\nindex-url = https://r.example/simple",
            ),
            (
                "npmRegistryServer: \"https://r.example\"\n  npmAuthToken: \"HUSH\"\n",
                "npmRegistryServer: \"https://r.example\"\n",
            ),
            ("\"//r.example/:_authToken\" \"HUSH\"\n", "\"//r.example/:_authToken\" \"\"\n"),
            (
                "a = { token = \"HUSH\", url = \"https://r.example\" }",
                "a = { token = \"\", url = \"https://r.example\" }",
            ),
            (
                "<s><servers><server><password>HUSH</password></server></servers><url>u</url></s>",
                "<s><url>u</url></s>",
            ),
            ("<a><add key=\"ClearTextPassword\" value=\"HUSH\" /></a>", "<a></a>"),
            ("credentials { username 'me'; password 'HUSH' }", "credentials { username 'me'; password '' }"),
            ("org.gradle.caching=true\nrepoPassword=HUSH\n", "org.gradle.caching=true\n"),
            ("-Xmx1g -Dhttp.proxyPassword=HUSH", "-Xmx1g "),
            ("machine r.example login me password HUSH", "machine r.example login me "),
            ("{\"http-basic\": {\"r.example\": {\"password\": \"HUSH\"}}}", "{\"http-basic\": {}}"),
            (
                "BUNDLE_R__EXAMPLE: \"me:HUSH\"\nBUNDLE_MIRROR__ALL: \"https://r.example\"\n",
                "BUNDLE_MIRROR__ALL: \"https://r.example\"\n",
            ),
        ] {
            let redacted = redact(text);
            assert_eq!((redacted.text.as_str(), redacted.secrets), (public, vec!["HUSH".to_owned()]));
        }
    }
}
