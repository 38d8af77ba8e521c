//! Finds the runs in the results folder, and hands each to the reader for its kind.

use std::io;
use std::path::Path;

use super::collector::Collector;
use super::{events, files};

pub fn read_all(results: &Path, collector: &mut Collector) {
    let names = match list(results) {
        Ok(names) => names,
        Err(error) => return collector.fault(format!("the folder of test results cannot be read: {error}")),
    };
    let mut numbers: Vec<u64> =
        names.iter().filter_map(|name| name.strip_suffix(".run")?.parse().ok()).collect();
    numbers.sort_unstable();
    for number in numbers {
        if let Err(error) = read_one(&results.join(format!("{number}.run")), collector) {
            collector.fault(format!("the results of a test runner cannot be read: {error}"));
        }
    }
}

fn list(folder: &Path) -> io::Result<Vec<String>> {
    folder.read_dir()?.map(|entry| Ok(entry?.file_name().to_string_lossy().into_owned())).collect()
}

fn read_one(path: &Path, collector: &mut Collector) -> io::Result<()> {
    let text = files::read(path)?;
    match text.split_once('\n') {
        Some(("events", rest)) => events::read(rest, collector),
        _ => return Err(io::Error::other("they are cut or malformed")),
    }
    Ok(())
}
