//! Where an adapter puts what it learns during a call.

use std::fs::File;
use std::io::{self, Seek, Write};
use std::path::PathBuf;
use std::time::{Duration, Instant};

use callboard_core::Usage;
use callboard_core::runner::Prices;
use callboard_core::text::{excerpt, headline};
use jiff::Timestamp;
use jiff::tz::TimeZone;

use super::meter::Meter;
use super::{Call, Failure, Reply, Update};
use crate::Error;
use crate::error::IoContext;
use crate::process::Spawner;
use crate::secrets::{Mask, Secrets};

const MAX_OUTPUT_MIB: usize = 256;
/// How long a rate limit is waited out, rather than handed to another runner.
pub(super) const MAX_WAIT: Duration = Duration::from_secs(30);

/// How long an endpoint that has never answered is waited for.
const FIRST_CONTACT: Duration = Duration::from_secs(10);

pub(super) fn is_soon(reset: Timestamp) -> bool {
    reset <= Timestamp::now() + MAX_WAIT
}

pub(super) struct Report<'a> {
    on_update: &'a mut (dyn FnMut(Update) + Send),
    answer: File,
    answer_path: PathBuf,
    answer_error: Option<io::Error>,
    log_mask: Mask,
    stderr_mask: Mask,
    answer_mask: Mask,
    meter: Meter,
    prices: Option<Prices>,
    /// The time zone of the times in the CLI's messages.
    zone: Option<TimeZone>,
    received: usize,
    /// Failed requests since the last that got through.
    failed_requests: u32,
    /// When the first of those failed.
    failing_since: Instant,
    failure: Option<Failure>,
    given_up: bool,
}

impl<'a> Report<'a> {
    pub fn new(
        call: &Call,
        spawner: &Spawner,
        on_update: &'a mut (dyn FnMut(Update) + Send),
    ) -> Result<Self, Error> {
        let mask = spawner.mask(Some(call.runner));
        let zone = call.runner.env.get("TZ").map(String::as_str).or(spawner.env.get("TZ"));
        Ok(Self {
            on_update,
            answer: File::create(call.answer_file).cannot("create", call.answer_file)?,
            answer_path: call.answer_file.to_owned(),
            answer_error: None,
            log_mask: mask.clone(),
            stderr_mask: mask.clone(),
            answer_mask: mask,
            meter: Meter::default(),
            prices: call.runner.prices,
            zone: zone.and_then(|name| TimeZone::get(name).ok()),
            received: 0,
            failed_requests: 0,
            failing_since: Instant::now(),
            failure: None,
            given_up: false,
        })
    }

    /// Hides more secrets. It is for the start of a call, before any output.
    pub fn hide(&mut self, more: &Secrets) {
        for mask in [&mut self.log_mask, &mut self.stderr_mask, &mut self.answer_mask] {
            *mask = mask.with(more);
        }
    }

    /// Notes that `bytes` of output arrived.
    pub fn received(&mut self, bytes: usize) {
        (self.on_update)(Update::Alive);
        self.received = self.received.saturating_add(bytes);
        if self.is_flooded() {
            self.give_up(Failure::Crashed(format!("it wrote more than {MAX_OUTPUT_MIB} MiB of output")));
        }
    }

    pub fn is_flooded(&self) -> bool {
        self.received > MAX_OUTPUT_MIB << 20
    }

    pub fn log(&mut self, bytes: &[u8]) {
        let shown = self.log_mask.push(bytes);
        self.pass_on(shown);
    }

    /// Logs stderr with a mask of its own, since stdout could interrupt a secret in the middle and defeat a shared one.
    pub fn log_stderr(&mut self, bytes: &[u8]) {
        let shown = self.stderr_mask.push(bytes);
        self.pass_on(shown);
    }

    /// Parses one of a runner's events. One that is not understood is skipped, with a line in the debug log.
    pub fn parse_event<T: serde::de::DeserializeOwned>(&self, json: &str) -> Option<T> {
        serde_json::from_str(json).inspect_err(|error| self.debug("cannot read an event", error)).ok()
    }

    /// Writes an error that the call goes on after to the debug log, without the runner's secrets.
    pub fn debug(&self, what: &str, error: impl std::fmt::Display) {
        tracing::debug!(error = crate::log::masked(&error.to_string(), &self.mask()), "{what}");
    }

    /// A mask for a stream that is kept elsewhere.
    pub fn mask(&self) -> Mask {
        let mut mask = self.log_mask.clone();
        mask.finish();
        mask
    }

    fn pass_on(&mut self, shown: Vec<u8>) {
        if !shown.is_empty() {
            (self.on_update)(Update::Log(shown));
        }
    }

    pub fn log_line(&mut self, text: &str) {
        if !text.trim().is_empty() {
            self.log(format!("{}\n", self.log_mask.hide(text.trim_end())).as_bytes());
        }
    }

    /// Logs the start and the end of what a tool gave back.
    pub fn tool_output(&mut self, text: &str) {
        self.log_line(&excerpt(&self.log_mask.hide(text), 2000));
    }

    pub fn step(&mut self, action: &str, subject: &str) {
        let step = self.log_mask.hide(&format!("{action} {subject}"));
        self.log(format!("\n> {}\n", excerpt(step.trim_end(), 2000)).as_bytes());
        (self.on_update)(Update::Step(headline(&step, 100).replace(char::is_control, " ")));
    }

    /// Passes on a question that the agent has for the user.
    pub fn ask(&mut self, question: &str) {
        let question = self.log_mask.hide(question.trim());
        self.step("Ask the user", &question);
        (self.on_update)(Update::Question(question));
    }

    pub fn extend_answer(&mut self, bytes: &[u8]) {
        let written = self.answer.write_all(&self.answer_mask.push(bytes));
        self.keep_error(written);
    }

    /// Replaces the answer: what an agent says last is its answer.
    pub fn set_answer(&mut self, text: &str) {
        let emptied = self.answer.set_len(0).and_then(|()| self.answer.rewind());
        self.keep_error(emptied);
        self.answer_mask.finish();
        self.extend_answer(text.as_bytes());
    }

    fn keep_error(&mut self, result: io::Result<()>) {
        if let Err(error) = result {
            self.answer_error.get_or_insert(error);
            self.given_up = true;
        }
    }

    /// Changes the meter, and passes on the new total.
    pub fn count(&mut self, change: impl FnOnce(&mut Meter)) {
        let before = self.usage();
        change(&mut self.meter);
        let usage = self.usage();
        if usage != before {
            self.failed_requests = 0;
            (self.on_update)(Update::Usage(usage));
        }
    }

    fn usage(&self) -> Usage {
        self.meter.usage(self.prices)
    }

    pub fn classify(&self, status: Option<u16>, message: &str) -> Failure {
        let zone = self.zone.clone().unwrap_or_else(TimeZone::system);
        let now = Timestamp::now().to_zoned_datetime(zone);
        match Failure::classify(status, &self.log_mask.hide(message), &now) {
            failure if failure.is_unreachable() && self.is_under_way() => {
                Failure::Disconnected(failure.message().into())
            }
            failure => failure,
        }
    }

    /// Whether any call has reached the model.
    pub fn is_under_way(&self) -> bool {
        self.usage().tokens > Some(0)
    }

    /// A request failed and is about to be tried again. The CLIs would go on for minutes, so this
    /// gives up once it is clear that the failure is not brief.
    pub fn retrying(&mut self, failure: Failure) {
        if self.failed_requests == 0 {
            self.failing_since = Instant::now();
        }
        self.failed_requests += 1;
        let retries = match failure {
            _ if failure.is_refusal() => 0,
            Failure::RateLimited { reset: Some(reset), .. } if !is_soon(reset) => 0,
            // An overloaded server or a dropped connection often recovers, so the CLI gets all of its own retries.
            Failure::Crashed(_) | Failure::Disconnected(_) => 12,
            _ if failure.is_unreachable() && self.failing_since.elapsed() < FIRST_CONTACT => 12,
            // Giving up throws away the work so far, so an attempt that has done some waits longer.
            _ if self.is_under_way() => 6,
            _ => 2,
        };
        if self.failed_requests > retries {
            self.give_up(failure);
        } else {
            self.step("Retry", failure.message());
        }
    }

    /// Records why the call failed, unless a cause is recorded already.
    pub fn fail(&mut self, failure: Failure) {
        if self.failure.is_none() {
            let failure = match failure {
                Failure::Disconnected(cause) => {
                    Failure::Disconnected(format!("the connection was lost: {cause}"))
                }
                other => other,
            };
            self.log_line(&format!("error: {}", failure.message()));
            self.failure = Some(failure);
        }
    }

    /// Like [`Report::fail`], without waiting for the runner to end.
    pub fn give_up(&mut self, failure: Failure) {
        self.fail(failure);
        self.given_up = true;
    }

    /// Forgets a failure that has cost nothing and that a new session might not have. Returns whether there was one.
    pub fn start_over(&mut self) -> bool {
        let may_pass = matches!(self.failure, Some(Failure::Crashed(_) | Failure::Unusable(_)));
        if !may_pass || self.given_up || self.is_under_way() {
            return false;
        }
        (self.failure, self.failed_requests) = (None, 0);
        (self.meter.total, self.meter.cost) = (None, None);
        self.set_answer("");
        true
    }

    pub fn has_given_up(&self) -> bool {
        self.given_up
    }

    /// Adds `advice` to the message of a failure to sign in.
    pub fn advise_if_signed_out(&mut self, advice: &str) {
        if let Some(Failure::SignedOut(message)) = &mut self.failure {
            *message = format!("{}; {advice}", message.trim_end_matches('.'));
        }
    }

    pub fn finish(mut self) -> Result<Reply, Error> {
        let written = self.answer.write_all(&self.answer_mask.finish());
        self.keep_error(written);
        let last = [self.log_mask.finish(), self.stderr_mask.finish()].concat();
        self.pass_on(last);
        if let Some(Failure::Crashed(message) | Failure::Unusable(message) | Failure::SignedOut(message))
        | Some(Failure::Disconnected(message))
        | Some(Failure::OverBudget(message) | Failure::RateLimited { message, .. }) = &mut self.failure
        {
            *message = self.log_mask.hide(message);
        }
        let usage = self.usage();
        self.answer_error.map_or(Ok(()), Err).cannot("write", &self.answer_path)?;
        Ok(Reply { usage, failure: self.failure })
    }
}
