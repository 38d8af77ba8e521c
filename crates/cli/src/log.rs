//! The diagnostic log on stderr, which `-v` or `CALLBOARD_LOG` turns on.

use callboard_core::Problem;
use tracing_subscriber::filter::{Targets, filter_fn};
use tracing_subscriber::prelude::*;

const VARIABLE: &str = "CALLBOARD_LOG";

pub fn start(is_verbose: bool) -> Result<(), Problem> {
    let filter = match std::env::var(VARIABLE) {
        Ok(filter) if !filter.trim().is_empty() => filter,
        _ if is_verbose => "debug".to_owned(),
        _ => return Ok(()),
    };
    let targets = filter.trim().parse::<Targets>().ok();
    // Any word parses as the name of a module, so a mistyped level would silently log nothing.
    let targets =
        targets.filter(|targets| targets.iter().all(|(target, _)| is_own(target))).ok_or_else(|| {
            Problem::new(format!("{VARIABLE} cannot be `{filter}`")).hint(
                "give `warn`, `info` or `debug`, or levels by module, such as `warn,callboard_runners=debug`",
            )
        })?;
    // Other libraries may log a request's headers or a query's values, so they are never let through.
    let is_wanted = filter_fn(move |line| {
        is_own(line.target()) && (line.is_span() || targets.would_enable(line.target(), line.level()))
    });
    let lines = tracing_subscriber::fmt::layer()
        .with_ansi(false)
        .with_writer(std::io::stderr)
        .log_internal_errors(false);
    tracing_subscriber::registry().with(lines.with_filter(is_wanted)).init();
    Ok(())
}

fn is_own(module: &str) -> bool {
    module.starts_with("callboard")
}
