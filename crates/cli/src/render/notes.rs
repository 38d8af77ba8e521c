//! Notes, signals and the usher's figures.

use callboard_core::notes::{Author, Metrics, RatedNote, Sign, Signal};
use callboard_core::text::{count, headline};
use jiff::Timestamp;

use super::{UNKNOWN, clean, percent, table, usage};
use crate::terminal::Terminal;

fn tier_name(rated: &RatedNote) -> String {
    if rated.contradicted { "contradicted".into() } else { rated.tier.to_string() }
}

fn local(time: Timestamp) -> String {
    super::local_time(time, "%F %H:%M")
}

pub fn changed(verb: &str, rated: &RatedNote) -> String {
    let RatedNote { note, confidence, .. } = rated;
    let (id, topic, text) = (&note.id, &note.topic, note.in_context());
    clean(&format!("{verb} note {id} in {topic}: {text}\nIt is {}, at {confidence:.2}.", tier_name(rated)))
}

pub fn forgotten(RatedNote { note, .. }: &RatedNote) -> String {
    clean(&format!("Forgot note {}: {}", note.id, note.in_context()))
}

pub fn list(terminal: &Terminal, notes: &[RatedNote]) -> String {
    let Some(first) = notes.first() else {
        return format!("There are no such notes. `{}` makes one.", terminal.command("note add TEXT"));
    };
    let many_topics = notes.iter().any(|rated| rated.note.topic != first.note.topic);
    let rows = notes.iter().map(|rated| {
        let note = &rated.note;
        let from = note.evidence.first().map(|first| match first.sign {
            Sign::Observed => "a check".into(),
            Sign::Stated(Author::Agent) => format!("{}'s agent", first.member),
            _ => first.member.to_string(),
        });
        let mut row = vec![note.id.to_string(), tier_name(rated), format!("{:.2}", rated.confidence)];
        row.extend([note.kind.to_string(), from.unwrap_or_default(), note.in_context()]);
        row.extend(many_topics.then(|| note.topic.to_string()));
        row.iter().map(|cell| clean(cell)).collect()
    });
    let headers = ["id", "tier", ">confidence", "kind", "from", "note", "topic"];
    table(&headers[..6 + usize::from(many_topics)], rows)
}

pub fn signal(signal: &Signal) -> String {
    let state = match signal.credit {
        Some(credit) => format!("acted on ({credit})"),
        None if signal.dismissed => "dismissed".into(),
        None => "open".into(),
    };
    let mut heading = vec![local(signal.at), signal.topic.to_string(), state];
    heading.extend((signal.repeats > 0).then(|| count(signal.repeats as usize, "repeat")));
    heading.extend(signal.injected.then(|| "injected".into()));
    let Signal { id, note, text, reason, turn_text, .. } = signal;
    let (heading, turn) = (heading.join(", "), headline(turn_text, 100));
    clean(&format!("{id}  {heading}\n  turn  {turn}\n  note  {text} [{note}]\n  why   {reason}\n"))
}

pub fn signals(terminal: &Terminal, signals: &[Signal]) -> String {
    let mut parts: Vec<String> = signals.iter().map(signal).collect();
    parts.extend(signals.is_empty().then(|| "There are no signals.".into()));
    parts.extend(signals.iter().find(|signal| signal.is_open()).map(|open| {
        let say = |verb| terminal.command(&format!("usher {verb} {}", open.id));
        clean(&format!("Answer with `{}` or `{}`.", say("useful"), say("dismiss")))
    }));
    parts.join("\n")
}

pub fn metrics(metrics: &Metrics) -> String {
    let Metrics { counts, acted, precision, precision_by, precision_at_least, earned, waiting } = metrics;
    let bound = precision_at_least
        .map(|bound| format!(", and at least {} with 95% confidence", percent(Some(bound))));
    let mut rows = Vec::new();
    let mut row = |name: &str, value: String| rows.push(vec![name.to_owned(), value]);
    row("turns", format!("{}, of which {waiting} wait", counts.turns));
    row("signals", format!("{} fired, {acted} acted on, {} dismissed", counts.fired, counts.dismissed));
    row("precision", percent(*precision) + &bound.unwrap_or_default());
    for (credit, share) in precision_by {
        row(&format!("  {credit}"), percent(*share));
    }
    let authority = if *earned { "earned" } else { "not earned" };
    row("injection", format!("{authority}; {} so far", count(counts.injected as usize, "note")));
    for (why, turns) in &counts.skipped {
        row("skipped", format!("{turns}: {}", why.reason()));
    }
    if counts.calls > 0 {
        let used = Some(usage(counts.usage)).filter(|used| !used.is_empty());
        row("calls", format!("{}: {}", counts.calls, used.as_deref().unwrap_or(UNKNOWN)));
    }
    if let Some(last) = &counts.last_failure {
        let cause = clean(&last.cause);
        row("failures", format!("{}; the last at {}: {cause}", counts.failures, local(last.at)));
    }
    table(&["", ""], rows)
}
