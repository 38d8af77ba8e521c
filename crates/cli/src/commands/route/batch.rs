//! `route --batch`: a request on each line, and a result for each.

use std::collections::{BTreeMap, HashSet};
use std::io::{self, Write};

use callboard_core::json::whole_numbers;
use callboard_core::task::check_text;
use callboard_core::text::closest;
use callboard_core::{AgentId, Problem};
use callboard_engine::{Code, Roster};
use callboard_routing::{Request, Router, Scorer};
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

use crate::commands::Ended;
use crate::failure::{Exit, coded};
use crate::json_lines::JsonLines;
use crate::terminal::Terminal;

const KEYS: [&str; 5] = ["position", "team", "required_capabilities", "exclude", "max_results"];

#[derive(Deserialize)]
struct Line {
    /// This is any JSON value, because spreadsheets and data frames write 3 as `3.0`.
    max_results: Option<Value>,
    #[serde(flatten)]
    request: Request,
    #[serde(flatten)]
    others: BTreeMap<String, IgnoredAny>,
}

pub(super) struct Batch<'a> {
    roster: &'a Roster,
    flags: Request,
    scorer: Scorer,
    terminal: &'a Terminal,
    /// The mistyped keys and excluded agents of earlier lines, so that each is warned about only once.
    other_keys: HashSet<String>,
    excluded: HashSet<AgentId>,
}

impl<'a> Batch<'a> {
    pub fn new(roster: &'a Roster, flags: Request, scorer: Scorer, terminal: &'a Terminal) -> Self {
        Self { roster, flags, scorer, terminal, other_keys: HashSet::new(), excluded: HashSet::new() }
    }

    /// A bad line gets an error in its result's place, so that results and requests stay in step.
    pub fn route(mut self, lines: JsonLines, router: &Router) -> Ended {
        let (mut exit, terminal) = (Exit::Success, self.terminal);
        for request in lines.checked(|line| self.request(line)) {
            let result = match request {
                Ok(request) => serde_json::to_string(&router.route(&request)),
                Err(problem) => {
                    terminal.error(&problem);
                    exit = Exit::BadInput;
                    serde_json::to_string(&json!({ "error": coded(Code::Invalid, &problem) }))
                }
            };
            writeln!(io::stdout().lock(), "{}", result.map_err(io::Error::from)?)?;
        }
        Ok(exit)
    }

    /// The flags fill in what a line leaves out, and add to its lists.
    fn request(&mut self, Line { max_results, request: line, others }: Line) -> Result<Request, Problem> {
        // The `rules` scorer must answer as AutomatosX does, and AutomatosX accepts a blank task.
        if self.scorer != Scorer::Rules || !line.task.trim().is_empty() {
            check_text(&line.task)?;
        }
        let max_results = max_results.map(|written| {
            let most = whole_numbers(written).as_u64().filter(|&most| most > 0);
            most.and_then(|most| most.try_into().ok())
                .ok_or_else(|| Problem::new("`max_results` is not a whole number above 0"))
        });
        others.into_keys().for_each(|key| self.warn_if_mistyped(key));
        for id in line.exclude.iter().filter(|&id| self.excluded.insert(id.clone())) {
            super::warn_if_nobody_to_exclude(id, self.roster, self.terminal);
        }
        let flags = self.flags.clone();
        Ok(Request {
            only_reads: false,
            task: line.task,
            position: line.position.map(|name| self.roster.positions().canonical(&name)).or(flags.position),
            team: line.team.or(flags.team),
            required_capabilities: [line.required_capabilities, flags.required_capabilities].concat(),
            exclude: [line.exclude, flags.exclude].concat(),
            max_results: max_results.transpose()?.or(flags.max_results),
        })
    }

    fn warn_if_mistyped(&mut self, key: String) {
        if let Some(meant) = closest(&key, KEYS).filter(|_| !self.other_keys.contains(&key)) {
            self.terminal.warn(&format!("the key `{key}` is ignored; did you mean `{meant}`?"));
            self.other_keys.insert(key);
        }
    }
}
