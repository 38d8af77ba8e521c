//! Measures a turn against 250 faded notes and against 10,000, with the real encoder and a real database.
//!
//! `cargo run --profile dist -p callboard-bench-usher -- [MANY]`

use std::error::Error;
use std::sync::Arc;
use std::sync::atomic::{AtomicI64, Ordering};
use std::time::{Duration, Instant};

use callboard_core::notes::{Author, NewNote, Topic, Turn};
use callboard_engine::{Engine, Options, Scoring};
use callboard_routing::recall::{Models, NoteIndex};
use futures_util::future::try_join_all;
use jiff::{SignedDuration, Timestamp};
use rand::SeedableRng;
use rand::rngs::StdRng;
use rand::seq::IndexedRandom;

const FEW: usize = 250;
const ROUNDS: usize = 101;
const MOST_RATIO: f64 = 3.0;

/// So few words make the worst case for an index: each word of a turn is in hundreds of notes.
const VERBS: &str =
    "caches retries validates encrypts archives throttles logs exports merges rejects schedules compresses";
const PARTS: &str =
    "parser scheduler gateway importer dashboard worker router mailer uploader indexer checkout exporter";
const THINGS: &str =
    "invoices sessions tokens images orders reports backups messages payments accounts dates metrics";
const WHENS: &str = "nightly hourly manually twice lazily rarely first last early late remotely locally";

type Result<T> = std::result::Result<T, Box<dyn Error>>;

fn main() -> Result<()> {
    callboard_engine::supervise_if_asked();
    let many = std::env::args().nth(1).map_or(Ok(10_000), |text| text.parse())?;
    tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(measure([FEW, many]))
}

fn draw(rng: &mut StdRng) -> [&'static str; 4] {
    [PARTS, VERBS, THINGS, WHENS]
        .map(|words| words.split(' ').collect::<Vec<_>>().choose(rng).copied().unwrap_or(""))
}

fn note(number: usize, rng: &mut StdRng) -> String {
    let ([part, verb, things, when], [other, ..]) = (draw(rng), draw(rng));
    format!("In ticket {number} we decided that the {part} {verb} {things} {when}, because of the {other}")
}

async fn measure(sizes: [usize; 2]) -> Result<()> {
    let (project, mut rng) = (tempfile::tempdir()?, StdRng::seed_from_u64(0));
    // Time runs fast, so that no turn is one too many for its minute.
    let (start, ticks) = (Timestamp::now(), AtomicI64::new(0));
    let clock =
        Arc::new(move || start + SignedDuration::from_secs(5 * ticks.fetch_add(1, Ordering::Relaxed)));
    let mut options = Options::from_process(project.path())?;
    (options.clock, options.server) = (clock, None);
    let engine = Engine::open(options.clone()).await?;
    let (routing, lack) = engine.router_options(&Scoring::default()).await?;
    lack.map_or(Ok(()), Err)?;

    let mut topics = Vec::new();
    for size in sizes {
        eprintln!("storing and encoding {size} notes");
        let (topic, board) = (Topic::parse(&format!("topic {}", topics.len()))?, engine.board().await?);
        let texts: Vec<String> = (0..size).map(|number| note(number, &mut rng)).collect();
        // An agent's note is faded from the start.
        let new = |text| NewNote { by: Author::Agent, ..NewNote::new(topic.clone(), text) };
        for batch in texts.iter().map(new).collect::<Vec<_>>().chunks(200) {
            try_join_all(batch.iter().map(|note| board.add_note(note))).await?;
        }
        let mut index = NoteIndex::new(Models { encoder: routing.encoder.clone(), reranker: None });
        index.extend(texts)?;
        topics.push((topic, index));
    }

    let [mut search, mut whole, mut first] = [(); 3].map(|()| [Vec::new(), Vec::new()]);
    for round in 0..ROUNDS {
        let [part, verb, things, _] = draw(&mut rng);
        let text = format!("Why is it that the {part} no longer {verb} the {things}?");
        for (which, (topic, index)) in topics.iter().enumerate() {
            let start = Instant::now();
            index.search(&text, |_| true)?;
            search[which].push(start.elapsed());
            let turn = Turn { topic: topic.clone(), text: text.clone(), by: Author::User };
            whole[which].push(observe(&engine, &turn).await?);
            if round < 3 {
                first[which].push(observe(&Engine::open(options.clone()).await?, &turn).await?);
            }
        }
    }
    let counts = engine.usher_metrics(None).await?.counts;
    if counts.failures > 0 || !counts.skipped.is_empty() {
        return Err(format!("some turns were not searched: {counts:?}").into());
    }

    println!("{:<32}{:>12}{:>12}{:>8}", "median", sizes[0], sizes[1], "ratio");
    let ratios = [report("the search alone", search), report("a turn, from queue to signal", whole)];
    report("the first turn of a process", first);
    if ratios.iter().any(|ratio| *ratio > MOST_RATIO) {
        Err("a turn's ratio is over 3".into())
    } else {
        Ok(())
    }
}

async fn observe(engine: &Engine, turn: &Turn) -> Result<Duration> {
    let start = Instant::now();
    engine.observe(turn).await?;
    Ok(start.elapsed())
}

fn report(name: &str, times: [Vec<Duration>; 2]) -> f64 {
    let [few, many] = times.map(|mut times| {
        times.sort();
        times[times.len() / 2].as_secs_f64() * 1e3
    });
    println!("{name:<32}{few:>9.1} ms{many:>9.1} ms{:>8.2}", many / few);
    many / few
}
