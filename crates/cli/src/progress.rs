//! Work in progress on stderr: live lines on a terminal, plain ones anywhere else.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use callboard_core::text::headline;
use callboard_core::{Event, TaskId};
use callboard_engine::Watch;
use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::Exit;
use crate::render::{self, clean};
use crate::terminal::Terminal;

const TICK: Duration = Duration::from_millis(100);

/// The line for the work before any attempt. Attempts count from 1.
const PREPARING: u32 = 0;

/// A watch that shows progress, and cancels the work at Ctrl-C.
pub fn watch(terminal: &Terminal) -> std::io::Result<Watch> {
    let display = Arc::new(Mutex::new(Display {
        terminal: terminal.clone(),
        bars: MultiProgress::new(),
        lines: BTreeMap::new(),
        named: false,
    }));
    let watch = Watch::new(move |task, event| {
        display.lock().unwrap_or_else(PoisonError::into_inner).show(task, event)
    });
    for kind in [SignalKind::interrupt(), SignalKind::terminate(), SignalKind::hangup()] {
        let (mut signals, stop) = (signal(kind)?, watch.stop.clone());
        tokio::spawn(async move {
            signals.recv().await;
            stop.cancel();
            // Asked twice, it goes at once. The supervisors still sweep, and the next command saves the work.
            signals.recv().await;
            std::process::exit(Exit::Interrupted as i32);
        });
    }
    Ok(watch)
}

struct Line {
    bar: ProgressBar,
    who: String,
    step: String,
}

struct Display {
    terminal: Terminal,
    bars: MultiProgress,
    lines: BTreeMap<u32, Line>,
    named: bool,
}

impl Display {
    fn show(&mut self, task: &TaskId, event: &Event) {
        if !std::mem::replace(&mut self.named, true) {
            self.say(&format!("task {}", style(task).bold().for_stderr()));
        }
        match event {
            Event::Notice { text } => self.bars.suspend(|| self.terminal.note(text)),
            Event::Warning { text } => self.bars.suspend(|| self.terminal.warn(text)),
            Event::Preparing { step } => self.step(PREPARING, step, String::new()),
            Event::AttemptStarted { attempt } => {
                self.lines.remove(&PREPARING);
                let who = clean(&attempt.entrant.to_string());
                let why = style(format!("({})", clean(&headline(&attempt.why, 200)))).dim().for_stderr();
                self.say(&format!("attempt {}: {} {why}", attempt.number, style(&who).bold().for_stderr()));
                let line = self.line(attempt.number);
                line.bar.set_prefix(who.clone());
                line.bar.set_message("preparing its workspace");
                line.who = format!("attempt {}: ", attempt.number);
            }
            Event::Progress { attempt, step, usage, .. } => self.step(*attempt, step, render::usage(*usage)),
            Event::AttemptEnded { attempt } => {
                self.lines.remove(&attempt.number);
                let outcome = render::outcome(attempt.outcome).for_stderr();
                let detail =
                    attempt.detail.as_deref().map(|detail| format!(": {}", clean(&headline(detail, 200))));
                self.say(&format!("attempt {}: {outcome}{}", attempt.number, detail.unwrap_or_default()));
            }
            Event::Ended { .. } => self.lines.clear(),
            _ => {}
        }
    }

    fn step(&mut self, number: u32, step: &str, usage: String) {
        let (step, plain) = (clean(step), self.bars.is_hidden());
        let line = self.line(number);
        let usage = if usage.is_empty() { usage } else { format!("{usage}  ") };
        line.bar.set_message(format!("{}{step}", style(usage).dim().for_stderr()));
        if std::mem::replace(&mut line.step, step.clone()) != step && plain {
            let text = format!("{}{step}", line.who);
            self.say(&text);
        }
    }

    fn line(&mut self, number: u32) -> &mut Line {
        self.lines.entry(number).or_insert_with(|| {
            let style =
                ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold} {elapsed:.dim}  {wide_msg}");
            let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear);
            let bar = self.bars.add(bar.with_style(style.expect("the template is fixed")));
            if !bar.is_hidden() {
                bar.enable_steady_tick(TICK);
            }
            Line { bar, who: String::new(), step: String::new() }
        })
    }

    fn say(&self, text: &str) {
        self.bars.suspend(|| self.terminal.line(text));
    }
}
