//! Finding the runners on a machine that has none configured.

use std::path::Path;

use callboard_core::{Runner, RunnerId, RunnerKind};

use super::{Adapter, presets};
use crate::Env;

/// A runner for each vendor's CLI on PATH and for each preset's, then the stronger models of those with stable aliases.
pub fn detect(env: &Env) -> Vec<(RunnerId, Runner)> {
    let mut found = Vec::new();
    for kind in RunnerKind::VENDORS {
        if let Adapter::Vendor(vendor) = Adapter::of(kind)
            && env.which(kind.as_str(), Path::new("/")).is_some()
        {
            let aliases = vendor.info().aliases;
            if aliases.is_empty() {
                found.push((0, kind.as_str().into(), Runner::new(kind)));
            }
            for (strength, alias) in aliases.iter().enumerate() {
                let runner = Runner { model: Some((*alias).into()), ..Runner::new(kind) };
                found.push((strength, format!("{kind}-{alias}").into(), runner));
            }
        }
    }
    found.extend(presets::ALL.iter().filter_map(|preset| Some((0, preset.name.into(), preset.detect(env)?))));
    found.sort_by_key(|(strength, ..)| *strength);
    found.into_iter().map(|(_, id, runner)| (id, runner)).collect()
}
