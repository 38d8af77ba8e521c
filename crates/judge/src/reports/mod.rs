//! Results by test, from whichever test runners a check starts.
//!
//! A check is any shell command, so the runners are reached through its environment: Python, Node and RSpec load a
//! hook, and shims on `PATH` stand before the other programs. Each runner that starts creates the next free `N.run`
//! in the results folder. Its first line says how to read the rest, and the files `N.*` beside it.
//!
//! The hooks and shims act only while `CALLBOARD_PROBE` names their settings. A runner unsets it before its tests
//! run, so a runner that a test starts is neither counted nor altered.

mod cargo;
mod checkout;
mod collector;
mod events;
mod files;
mod go;
mod install;
mod junit;
mod runs;

use std::collections::BTreeMap;
use std::io;
use std::path::{Path, PathBuf};

use callboard_core::verdict::{Report, TestResult};

use self::checkout::Listing;
use self::collector::Collector;

/// Where a check runs.
pub struct Site<'a> {
    /// The top of the checkout. [`TestResult::file`] is relative to it.
    pub checkout: &'a Path,
    /// Where the command starts.
    pub dir: &'a Path,
    /// An empty folder for the shims and hooks. The check needs only to read it.
    pub tools: &'a Path,
    /// An empty folder outside the checkout that the check can write, at the same path inside the sandbox.
    pub results: &'a Path,
    /// The variables that the check would get without a probe.
    pub env: &'a BTreeMap<String, String>,
}

/// The tests to run. It is a hint: more may run, but not fewer.
///
/// A narrowed runner exits with 0 where it can, even if a test failed, so that the command reaches its next runner.
#[derive(Clone, Debug, Default)]
pub struct Selection {
    /// As an earlier report named them. Some may not exist in this tree.
    pub tests: BTreeMap<String, TestResult>,
}

/// Listens to the test runners of one run of one check.
#[derive(Debug)]
pub struct Probe {
    results: PathBuf,
    variables: BTreeMap<String, String>,
    /// The checkout before the command, by which the reports that it writes are told from older ones.
    before: Listing,
    only: Option<Selection>,
    collector: Collector,
}

impl Probe {
    /// Fills the tools folder. Call it when the checkout is ready, just before the command starts.
    pub fn install(site: &Site<'_>, only: Option<&Selection>) -> io::Result<Self> {
        let collector = Collector::new(site)?;
        Ok(Self {
            results: site.results.to_owned(),
            variables: install::install(site, collector.checkout(), only)?,
            before: Listing::of(collector.checkout()),
            only: only.cloned(),
            collector,
        })
    }

    /// The variables to set, on top of [`Site::env`], for `/bin/sh -c COMMAND`.
    pub fn variables(&self) -> BTreeMap<String, String> {
        self.variables.clone()
    }

    /// The results, once the command has ended. `None` if no runner that we know started.
    pub fn read(mut self) -> Option<Report> {
        let after = Listing::of(self.collector.checkout());
        runs::read_all(&self.results, &after, self.only.as_ref(), &mut self.collector);
        junit::read_written(after.xml_written_since(&self.before), &mut self.collector);
        self.collector.finish()
    }
}
