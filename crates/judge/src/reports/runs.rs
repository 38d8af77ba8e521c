//! Finds the runs in the results folder, and hands each to the reader for its kind.

use std::collections::BTreeSet;
use std::io;
use std::path::Path;

use super::checkout::Listing;
use super::collector::Collector;
use super::{Selection, cargo, events, files, go, junit};

/// One start of a runner.
pub struct Run<'a> {
    results: &'a Path,
    /// All the files in the results folder.
    names: &'a BTreeSet<String>,
    number: u64,
    /// The tests that it was narrowed to.
    only: Option<&'a Selection>,
}

pub fn read_all(results: &Path, listing: &Listing, only: Option<&Selection>, collector: &mut Collector) {
    let names = match list(results) {
        Ok(names) => names,
        Err(error) => return collector.fault(format!("the folder of test results cannot be read: {error}")),
    };
    let numbers: BTreeSet<u64> =
        names.iter().filter_map(|name| name.strip_suffix(".run")?.parse().ok()).collect();
    for number in numbers {
        if let Err(error) = (Run { results, names: &names, number, only }).read(listing, collector) {
            collector.fault(format!("the results of a test runner cannot be read: {error}"));
        }
    }
}

fn list(folder: &Path) -> io::Result<BTreeSet<String>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

impl Run<'_> {
    /// For each process that the runner started, the path that its files have before their extension.
    pub fn parts(&self) -> impl Iterator<Item = String> {
        let prefix = format!("{}.", self.number);
        let own = self.names.iter().filter(move |name| name.starts_with(&prefix));
        own.filter_map(|name| Some(self.results.join(name.strip_suffix(".about")?).display().to_string()))
    }

    fn file(&self, extension: &str) -> io::Result<String> {
        files::read_if_there(&self.results.join(format!("{}.{extension}", self.number)))
    }

    fn read(&self, listing: &Listing, collector: &mut Collector) -> io::Result<()> {
        let text = self.file("run")?;
        let (kind, rest) = text.split_once('\n').unwrap_or_default();
        if kind == "events" {
            events::read(rest, collector);
            return Ok(());
        }
        // A shim writes the exit code of its runner last. One above 128 means that a signal ended the runner.
        let status =
            self.file("status")?.trim().parse::<u8>().ok().filter(|status| !(129..=159).contains(status));
        let output = self.file("out")?;
        collector.started();
        match kind {
            "go" if output.is_empty() && status == Some(0) => {
                return Err(io::Error::other("go test left none"));
            }
            "go" => go::read(&output, &listing.go_modules, collector),
            "cargo" | "nextest" if status != Some(0) && self.parts().next().is_none() => {
                self.only.into_iter().for_each(|only| cargo::note_failed_build(only, collector));
            }
            "cargo" | "nextest" => cargo::read(self, collector),
            "phpunit" if !output.is_empty() => junit::read(&output, collector)?,
            "phpunit" if status == Some(0) => {
                collector.fault("PHPUnit stopped before the end of its tests".to_owned())
            }
            "phpunit" => {}
            _ => return Err(io::Error::other("they are cut or malformed")),
        }
        if status.is_none() {
            collector.fault(format!("{kind} was stopped before the end of its tests"));
        }
        Ok(())
    }
}
