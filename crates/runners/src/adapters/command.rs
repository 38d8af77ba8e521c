//! The `command` runner: any program, with the prompt on stdin and the answer on stdout.

use std::collections::BTreeMap;

use callboard_core::Usd;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio_util::sync::CancellationToken;

use super::drive::{Input, drive};
use super::meter::Tokens;
use super::report::Report;
use super::{Call, Failure};
use crate::Error;
use crate::process::{Cell, Program, Role, Spawner};

/// The exit code by which a command reports a rate limit: `EX_TEMPFAIL`.
const RATE_LIMITED: i32 = 75;
/// The longest line that may be a report of usage or a question.
const MAX_REPORT_LINE: usize = 16 << 10;

/// What every runner's program starts from.
pub(super) fn program(call: &Call, argv: Vec<String>) -> Program {
    let mut env = call.runner.env.clone();
    env.insert("CALLBOARD_AGENT".into(), call.agent.to_string());
    env.insert("CALLBOARD_PURPOSE".into(), call.purpose.as_str().into());
    Program {
        argv,
        role: Role::Agent,
        stdin: call.whole_prompt(),
        env,
        pass_env: call.runner.pass_env.clone(),
        read_only: !call.permissions.write,
        ..Program::default()
    }
}

pub(super) async fn call(
    spawner: &Spawner,
    cell: &Cell,
    call: &Call<'_>,
    stop: &CancellationToken,
    report: &mut Report<'_>,
) -> Result<(), Error> {
    let argv = [call.runner.command.as_slice(), &call.runner.args].concat();
    let name = argv[0].clone();
    report.step("Run", &argv.join(" "));
    let process = spawner.spawn(cell, program(call, argv))?;

    let mut stdout = Stdout { may_ask: call.may_ask(), ..Stdout::default() };
    let exit = drive(process, stop, report, |input, report| stdout.read(input, report));
    if let Some(exit) = exit.await.filter(|exit| exit.code != 0) {
        let message = exit.describe(&name);
        report.fail(match exit.code {
            RATE_LIMITED => report.classify(Some(429), &message),
            _ if exit.never_started() => Failure::Unusable(message),
            _ => Failure::Crashed(message),
        });
    }
    Ok(())
}

#[cfg(feature = "playback")]
pub(super) fn play(pieces: &[&[u8]], report: &mut Report) {
    let mut stdout = Stdout::default();
    let inputs = pieces.iter().map(|piece| Input::Stdout(piece)).chain([Input::End]);
    inputs.for_each(|input| stdout.read(input, report));
}

#[derive(Deserialize)]
struct UsageLine {
    usage: ReportedUsage,
    /// A line with other fields besides `usage` is counted, and also stays in the answer.
    #[serde(flatten)]
    more: BTreeMap<String, IgnoredAny>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct QuestionLine {
    question: String,
}

#[derive(Debug, Deserialize, PartialEq)]
struct ReportedUsage {
    /// Some languages print every number with a fraction.
    tokens: Option<f64>,
    cost_usd: Option<Usd>,
}

/// Takes the lines with usage or a question out of stdout, holding back no more than one short line.
#[derive(Default)]
struct Stdout {
    held: Vec<u8>,
    /// The current line has turned out to be part of the answer.
    passing: bool,
    /// There is a user who can answer.
    may_ask: bool,
}

#[derive(Default)]
struct SplitOutput {
    answer: Vec<u8>,
    usage: Vec<ReportedUsage>,
    questions: Vec<String>,
}

impl Stdout {
    fn read(&mut self, input: Input, report: &mut Report) {
        let split = match input {
            Input::Stdout(bytes) => self.push(bytes),
            Input::End => self.finish(),
            Input::Stderr(bytes) => return report.log_stderr(bytes),
            Input::Poll => return,
        };
        report.log(&split.answer);
        report.extend_answer(&split.answer);
        split.questions.iter().for_each(|question| report.ask(question));
        for usage in split.usage {
            report.count(|meter| {
                // The total is not split by price, so all of it is priced as output, the dearest.
                meter.total = usage
                    .tokens
                    .map(|total| Tokens { output: total.ceil() as u64, ..Tokens::default() })
                    .or(meter.total);
                meter.cost = usage.cost_usd.or(meter.cost);
            });
        }
    }

    fn push(&mut self, bytes: &[u8]) -> SplitOutput {
        let mut split = SplitOutput::default();
        for piece in bytes.split_inclusive(|&byte| byte == b'\n') {
            self.held.extend(piece);
            let first = self.held.trim_ascii_start().first();
            self.passing |= first.is_some_and(|&byte| byte != b'{') || self.held.len() > MAX_REPORT_LINE;
            if self.passing {
                split.answer.append(&mut self.held);
            }
            if piece.ends_with(b"\n") {
                self.end_line(&mut split);
            }
        }
        split
    }

    fn finish(&mut self) -> SplitOutput {
        let mut split = SplitOutput::default();
        self.end_line(&mut split);
        split
    }

    fn end_line(&mut self, split: &mut SplitOutput) {
        let line =
            (!self.held.is_empty()).then(|| serde_json::from_slice::<UsageLine>(&self.held).ok()).flatten();
        let line = line.filter(|line| line.usage.tokens.is_some() || line.usage.cost_usd.is_some());
        let asked = serde_json::from_slice::<QuestionLine>(&self.held).ok();
        if let Some(asked) = asked.filter(|asked| self.may_ask && !asked.question.trim().is_empty()) {
            split.questions.push(asked.question);
        } else if line.as_ref().is_none_or(|line| !line.more.is_empty()) {
            split.answer.extend(&self.held);
        }
        split.usage.extend(line.map(|line| line.usage));
        self.held.clear();
        self.passing = false;
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn usage_lines_are_taken_out_however_the_output_is_cut() {
        let kept = b"a \xff\n\n{\"usage\":{\"tokens\":1},\"answer\":2}\nsee {\"usage\":{\"tokens\":3}}\n{\"usage\":{}}\n";
        let output =
            [b"{\"usage\": {\"tokens\": 5}}\r\n".as_slice(), kept, b"{\"usage\":{\"tokens\":9.0}}"].concat();
        for size in 1..output.len() {
            let mut stdout = Stdout::default();
            let mut parts: Vec<SplitOutput> = output.chunks(size).map(|piece| stdout.push(piece)).collect();
            parts.push(stdout.finish());
            let tokens: Vec<_> =
                parts.iter().flat_map(|part| &part.usage).map(|usage| usage.tokens).collect();
            assert_eq!(tokens, [Some(5.0), Some(1.0), Some(9.0)]);
            assert_eq!(parts.into_iter().flat_map(|part| part.answer).collect::<Vec<_>>(), kept);
        }
    }
}
