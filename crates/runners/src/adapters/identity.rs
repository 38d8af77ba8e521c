//! Which model a runner will use and who pays for it, told from variables and files alone.

use std::path::Path;

use callboard_core::runner::{Billing, Identity};
use callboard_core::{Runner, RunnerKind};

use super::Adapter;
use super::presets::Preset;
use super::vendors::{self, Choice, Terminal, Vendor};
use crate::Env;

/// The model that a call to `runner` will use, and the login that will pay. It starts no process.
///
/// `project` is the user's own folder, whose settings count as they would in a terminal there.
pub fn identity(env: &Env, runner: &Runner, project: &Path) -> Identity {
    choose(env, runner, project).identity
}

/// The vendor whose CLI `runner` starts, directly or over ACP.
pub(super) fn vendor_of(runner: &Runner) -> Option<&'static dyn Vendor> {
    match Adapter::of(runner.kind) {
        Adapter::Vendor(vendor) => Some(vendor),
        Adapter::Acp => vendors::behind(&runner.command).map(|(_, vendor)| vendor),
        Adapter::A2a | Adapter::Command | Adapter::Openai => None,
    }
}

pub(super) fn choose(env: &Env, runner: &Runner, project: &Path) -> Choice {
    if let Some(vendor) = vendor_of(runner) {
        return vendor.choose(&Terminal::new(env, runner, project));
    }
    if let Some(preset) = Preset::of(runner) {
        return preset.choose(&Terminal::new(env, runner, project));
    }
    let identity = match runner.kind {
        RunnerKind::Command => Identity::default(),
        RunnerKind::Openai | RunnerKind::A2a => of_endpoint(env, runner),
        _ => Identity { model: runner.model.clone(), ..Identity::default() },
    };
    Choice { identity, ..Choice::default() }
}

fn of_endpoint(env: &Env, runner: &Runner) -> Identity {
    // A name that is not set may be the key itself, written into the config by mistake.
    let key = runner.api_key_env.as_deref().filter(|name| env.with(&runner.env).get(name).is_some());
    Identity {
        model: runner.model.clone(),
        login: login_at(key, runner.base_url.as_deref()),
        billing: if key.is_some() { Billing::Metered } else { Billing::Unknown },
    }
}

/// "LOGIN at host", or whichever of the two is known. The rest of the URL may hold a secret.
pub(super) fn login_at(login: Option<&str>, url: Option<&str>) -> Option<String> {
    let host = url.and_then(|url| reqwest::Url::parse(url).ok()).and_then(|url| {
        let port = url.port().map(|port| format!(":{port}")).unwrap_or_default();
        Some(format!("{}{port}", url.host_str()?))
    });
    match (login, host) {
        (Some(login), Some(host)) => Some(format!("{login} at {host}")),
        (login, host) => login.map(str::to_owned).or(host),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoint_is_named_by_its_key_s_variable_and_its_host_and_by_no_secret() {
        let env = Env::from_iter([("MY_KEY", "dummy")]);
        for (key, login) in [("MY_KEY", "MY_KEY at llm.invalid:81"), ("sk-pasted", "llm.invalid:81")] {
            let runner = Runner {
                base_url: Some("https://ana:password@llm.invalid:81/v1?key=secret".into()),
                api_key_env: Some(key.into()),
                ..Runner::new(RunnerKind::Openai)
            };
            assert_eq!(identity(&env, &runner, Path::new("/")).login.unwrap(), login);
        }
    }
}
