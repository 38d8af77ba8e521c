use std::collections::BTreeSet;

use callboard_core::text::count;
use callboard_core::{AgentId, Problem};
use callboard_engine::{Engine, Lookalikes, lookalikes};
use clap::Args;
use serde_json::json;

use super::{RosterFlag, origin, short_path};
use crate::commands::Ended;
use crate::failure::Exit;
use crate::render::joined;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Check {
    #[command(flatten)]
    roster: RosterFlag,
}

impl Check {
    pub fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let roster = engine.load_roster(self.roster.paths.clone())?;
        let broken = roster.skipped().iter().filter(|skipped| skipped.broken).count();
        // An empty roster is an error only if no file is broken, since reporting broken files is this command's job.
        if broken == 0 {
            self.roster.require_agents(&roster)?;
        }
        roster.fallback(&engine.project().config)?;

        for skipped in roster.skipped() {
            let message = format!("skipped {}: {}", short_path(&skipped.path), skipped.cause);
            if skipped.broken {
                terminal.error(&Problem { message, ..skipped.cause.clone() });
            } else {
                terminal.note(&message);
            }
        }
        for shadowed in roster.shadowed() {
            let (weaker, stronger) = (origin(&shadowed.origin), origin(&shadowed.by));
            terminal.note(&format!("`{}` in {weaker} is shadowed by {stronger}", shadowed.name));
        }
        roster.warnings().iter().for_each(|warning| terminal.caution(warning));
        let alike = lookalikes(roster.agents());
        let groups = groups(&alike);
        for group in &groups {
            let names = joined(group.iter().map(|id| format!("`{id}`")), ", ");
            terminal.warn(&format!("the router cannot tell these apart: {names}"));
        }
        if !alike.is_empty() {
            let edit = terminal.command("agents edit ID --example \"…\"");
            terminal.note(&format!("give such agents tasks of their own with `{edit}`"));
        }

        let report = json!({
            "agents": roster.agents().len(),
            "broken": broken,
            "skipped": roster.skipped(),
            "shadowed": roster.shadowed(),
            "warnings": roster.warnings(),
            "lookalikes": alike,
        });
        terminal.print(&report, || {
            format!(
                "{}, {broken} broken, {}, {} of lookalikes",
                count(roster.agents().len(), "agent"),
                count(roster.warnings().len(), "warning"),
                count(groups.len(), "group")
            )
        })?;
        Ok(if broken == 0 { Exit::Success } else { Exit::NotAchieved })
    }
}

/// Joins the pairs that share an agent, so that six copies of one file make one line and not fifteen.
fn groups(pairs: &[Lookalikes]) -> Vec<BTreeSet<&AgentId>> {
    let mut groups: Vec<BTreeSet<&AgentId>> = Vec::new();
    for pair in pairs {
        let touched = groups.extract_if(.., |group| pair.agents.iter().any(|id| group.contains(id)));
        let joined = touched.flatten().chain(&pair.agents).collect();
        groups.push(joined);
    }
    groups.sort();
    groups
}
