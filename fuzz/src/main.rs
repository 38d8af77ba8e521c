//! Fuzz targets for Callboard's own parsers. `fuzz/run` hands them to libFuzzer, and `cargo test` gives each
//! its seeds. Built without libFuzzer, this replays saved inputs: `callboard-fuzz TARGET FILE...`.

#![cfg_attr(fuzzing, no_main)]

mod agent_files;
mod decisions;
mod deliverables;
mod mentions;
mod runner_streams;
mod team;

#[derive(Clone, Copy)]
struct Target {
    name: &'static str,
    /// Panics if a rule is broken.
    check: fn(&[u8]),
    /// Inputs to start from, parted by lines of `%%`.
    #[cfg_attr(not(any(test, fuzzing)), expect(dead_code))]
    seeds: &'static str,
}

macro_rules! targets {
    ($($name:ident),*) => {
        [$(Target {
            name: stringify!($name),
            check: $name::check,
            seeds: include_str!(concat!("../seeds/", stringify!($name), ".txt")),
        }),*]
    };
}

const TARGETS: [Target; 5] = targets![agent_files, decisions, deliverables, mentions, runner_streams];

impl Target {
    fn named(name: &str) -> Self {
        *TARGETS.iter().find(|target| target.name == name).expect("the target is a file's name in fuzz/seeds")
    }

    #[cfg(any(test, fuzzing))]
    fn seeds(self) -> impl Iterator<Item = &'static str> {
        self.seeds.split("%%\n")
    }
}

#[cfg(fuzzing)]
static CHOSEN: std::sync::LazyLock<Target> =
    std::sync::LazyLock::new(|| Target::named(&std::env::var("FUZZ_TARGET").unwrap()));

#[cfg(fuzzing)]
libfuzzer_sys::fuzz_target!(
    init: {
        let corpus = std::env::var("FUZZ_CORPUS").unwrap();
        for (number, seed) in CHOSEN.seeds().enumerate() {
            std::fs::write(format!("{corpus}/seed-{number}"), seed).unwrap();
        }
    },
    |data: &[u8]| (CHOSEN.check)(data)
);

#[cfg(not(fuzzing))]
fn main() -> std::io::Result<()> {
    let mut args = std::env::args().skip(1);
    let target = Target::named(&args.next().unwrap_or_default());
    args.try_for_each(|path| std::fs::read(path).map(|input| (target.check)(&input)))
}

#[test]
fn every_seed_keeps_its_target_s_rules() {
    for target in TARGETS {
        for seed in target.seeds() {
            println!("{}: {seed}", target.name);
            (target.check)(seed.as_bytes());
        }
    }
}
