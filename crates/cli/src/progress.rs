//! Work in progress on stderr: live lines on a terminal, plain ones anywhere else.

use callboard_core::attempt::Origin;
use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, LazyLock, Mutex, PoisonError};
use std::time::Duration;

use callboard_core::team::{Charter, TeamEvent};
use callboard_core::text::{excerpt, headline};
use callboard_core::{Event, TaskId};
use callboard_engine::Watch;
use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressFinish, ProgressStyle};
use tokio::signal::unix::{SignalKind, signal};

use crate::failure::Exit;
use crate::render::{self, clean};
use crate::terminal::Terminal;

const TICK: Duration = Duration::from_millis(100);

/// How much of a message is shown as it is written.
const SAID_BYTES: usize = 1200;

/// The line for the work before any attempt. Attempts count from 1.
const PREPARING: u32 = 0;

pub struct Progress {
    display: Arc<Mutex<Display>>,
    bars: MultiProgress,
    interrupted: Arc<AtomicBool>,
}

impl Progress {
    pub fn of_one(terminal: &Terminal) -> Self {
        Self::new(terminal, false)
    }

    /// For a worker, whose lines each name their task.
    pub fn of_many(terminal: &Terminal) -> Self {
        Self::new(terminal, true)
    }

    fn new(terminal: &Terminal, many: bool) -> Self {
        let bars = MultiProgress::new();
        let display = Display {
            terminal: terminal.clone(),
            bars: bars.clone(),
            lines: BTreeMap::new(),
            many,
            named: many,
            has_team: false,
            shows_thread: true,
            told: BTreeSet::new(),
            names: BTreeMap::new(),
        };
        Self { display: Arc::new(display.into()), bars, interrupted: Arc::default() }
    }

    /// For a command that prints a team's messages itself.
    pub fn without_thread(self) -> Self {
        let mut display = self.display.lock().unwrap_or_else(PoisonError::into_inner);
        (display.named, display.many, display.has_team, display.shows_thread) = (true, true, true, false);
        drop(display);
        self
    }

    /// A watch that shows progress here, and is stopped by Ctrl-C.
    pub fn watch(&self) -> std::io::Result<Watch> {
        let display = self.display.clone();
        let watch = Watch::new(move |task, event| {
            display.lock().unwrap_or_else(PoisonError::into_inner).show(task, event)
        });
        let hangup = (!*IS_HANGUP_IGNORED).then(SignalKind::hangup);
        for kind in [SignalKind::interrupt(), SignalKind::terminate()].into_iter().chain(hangup) {
            let (mut signals, stop, interrupted) =
                (signal(kind)?, watch.stop.clone(), self.interrupted.clone());
            tokio::spawn(async move {
                signals.recv().await;
                interrupted.store(true, Ordering::Relaxed);
                stop.cancel();
                // Asked twice, it goes at once. The supervisors still sweep, and the next command saves the work.
                signals.recv().await;
                std::process::exit(Exit::Interrupted as i32);
            });
        }
        Ok(watch)
    }

    pub fn interrupted(&self) -> bool {
        self.interrupted.load(Ordering::Relaxed)
    }

    /// Prints above the live lines.
    pub fn aside(&self, print: impl FnOnce()) {
        self.bars.suspend(print);
    }
}

/// Whether this process was started under `nohup`. Asking the system takes unsafe code, but a child inherits the answer.
static IS_HANGUP_IGNORED: LazyLock<bool> = LazyLock::new(|| {
    std::process::Command::new("/bin/sh")
        .args(["-c", "kill -HUP $$"])
        .status()
        .is_ok_and(|status| status.success())
});

struct Line {
    bar: ProgressBar,
    step: String,
}

struct Display {
    terminal: Terminal,
    bars: MultiProgress,
    lines: BTreeMap<(TaskId, u32), Line>,
    many: bool,
    named: bool,
    has_team: bool,
    shows_thread: bool,
    /// A worker hears the same notes for every task.
    told: BTreeSet<String>,
    /// What a plan calls its tasks.
    names: BTreeMap<TaskId, String>,
}

impl Display {
    fn show(&mut self, task: &TaskId, event: &Event) {
        if !std::mem::replace(&mut self.named, true) {
            self.say(task, PREPARING, &format!("task {}", style(task).bold().for_stderr()));
        }
        match event {
            Event::Team { change, .. } => self.team(change),
            Event::AttemptStarted { attempt } if attempt.entrant.runner.as_str() == Charter::RUNNER => {
                (self.many, self.has_team) = (true, true);
                self.names.insert(task.clone(), String::new());
                self.say(
                    task,
                    attempt.number,
                    &clean(&format!("{} ({})", attempt.entrant, headline(&attempt.why, 200))),
                );
            }
            Event::Planned { .. } => {
                self.many = true;
                self.names.insert(task.clone(), "plan".into());
            }
            Event::Step { name, state } => {
                self.names.extend(state.task.clone().map(|id| (id, clean(name))));
                let said = state.reason.as_ref().map(|reason| format!(": {}", clean(&headline(reason, 200))));
                let (name, status) =
                    (style(clean(name)).bold().for_stderr(), render::plan::status(state.status).for_stderr());
                self.bars
                    .suspend(|| self.terminal.line(&format!("{name} {status}{}", said.unwrap_or_default())));
            }
            // No agent is at work on such an attempt, so there is only its spending to show.
            Event::AttemptStarted { attempt } | Event::AttemptEnded { attempt }
                if attempt.origin == Origin::Assembled => {}
            Event::Notice { text } if self.told.insert(text.clone()) => {
                self.bars.suspend(|| self.terminal.note(text))
            }
            Event::Warning { text } if self.told.insert(text.clone()) => {
                self.bars.suspend(|| self.terminal.warn(text))
            }
            // A team's call says for itself whose it is.
            Event::Preparing { text: step } if self.has_team && !self.names.contains_key(task) => {
                self.names.insert(task.clone(), String::new());
                self.step(task, PREPARING, step, String::new())
            }
            // The checks on the base go on beside the attempts, whose lines say enough on a terminal.
            Event::Preparing { text: step } => {
                let has_attempts = self.lines.keys().any(|(id, number)| id == task && *number != PREPARING);
                if !has_attempts {
                    self.step(task, PREPARING, step, String::new());
                } else if self.bars.is_hidden() {
                    self.say(task, PREPARING, &clean(step));
                }
            }
            Event::Asked { question } => {
                let said = question
                    .volunteered
                    .map_or("gave no answer", |yes| if yes { "volunteers" } else { "passes" });
                self.say(task, PREPARING, &clean(&format!("{} {said}", question.entrant)));
            }
            Event::AttemptStarted { attempt } => {
                self.lines.remove(&(task.clone(), PREPARING));
                let who = clean(&attempt.entrant.to_string());
                let why = style(format!("({})", clean(&headline(&attempt.why, 200)))).dim().for_stderr();
                self.say(task, attempt.number, &format!("{} {why}", style(&who).bold().for_stderr()));
                let name = self.names.get(task).map(|name| format!("{name}: ")).unwrap_or_default();
                let line = self.line(task, attempt.number);
                line.bar.set_prefix(name + &who);
                line.bar.set_message("preparing its workspace");
            }
            Event::Progress { attempt, text: step, usage, .. } => {
                self.step(task, *attempt, step, render::usage(*usage))
            }
            Event::AttemptEnded { attempt } => {
                self.lines.remove(&(task.clone(), attempt.number));
                let outcome = render::outcome(attempt.outcome).for_stderr();
                let detail =
                    attempt.detail.as_deref().map(|detail| format!(": {}", clean(&headline(detail, 200))));
                self.say(task, attempt.number, &format!("{outcome}{}", detail.unwrap_or_default()));
            }
            Event::Released { reason } => {
                self.lines.retain(|(id, _), _| id != task);
                self.say(task, PREPARING, &format!("back on the board: {}", clean(&headline(reason, 200))));
            }
            Event::Ended { .. } => self.lines.retain(|(id, _), _| id != task),
            _ => {}
        }
    }

    fn team(&self, change: &TeamEvent) {
        let line = match change {
            TeamEvent::Entered { state } => {
                format!("the team's state is {}", render::team::state(*state).for_stderr())
            }
            TeamEvent::Said { message } if self.shows_thread => {
                let text = clean(&excerpt(&message.text, SAID_BYTES)).replace('\n', "\n  ");
                format!("{} {text}", style(clean(&format!("{}:", message.author))).bold().for_stderr())
            }
            _ => return,
        };
        self.bars.suspend(|| self.terminal.line(&line));
    }

    fn step(&mut self, task: &TaskId, number: u32, step: &str, usage: String) {
        let (step, plain) = (clean(step), self.bars.is_hidden());
        let line = self.line(task, number);
        let usage = if usage.is_empty() { usage } else { format!("{usage}  ") };
        line.bar.set_message(format!("{}{step}", style(usage).dim().for_stderr()));
        if std::mem::replace(&mut line.step, step.clone()) != step && plain {
            self.say(task, number, &step);
        }
    }

    fn line(&mut self, task: &TaskId, number: u32) -> &mut Line {
        let name = self.names.get(task).cloned().unwrap_or_default();
        self.lines.entry((task.clone(), number)).or_insert_with(|| {
            let style =
                ProgressStyle::with_template("{spinner:.cyan} {prefix:.bold} {elapsed:.dim}  {wide_msg}");
            let bar = ProgressBar::new_spinner().with_finish(ProgressFinish::AndClear).with_prefix(name);
            let bar = self.bars.add(bar.with_style(style.expect("the template is fixed")));
            if !bar.is_hidden() {
                bar.enable_steady_tick(TICK);
            }
            Line { bar, step: String::new() }
        })
    }

    fn say(&self, task: &TaskId, attempt: u32, text: &str) {
        let name = self.names.get(task).map_or(task.as_str(), String::as_str);
        let task = if self.many && !name.is_empty() { format!("{name} ") } else { String::new() };
        let attempt = if attempt == PREPARING { String::new() } else { format!("attempt {attempt}: ") };
        self.bars.suspend(|| self.terminal.line(&format!("{task}{attempt}{text}")));
    }
}
