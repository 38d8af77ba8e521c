//! The arithmetic of budgets. They form a tree, and what a task uses counts against every budget above it.
//!
//! A subtask is under its parent, a step under its plan, and a team's plans and calls under the team, which is under its
//! task. The board and the engine both add up with [`BudgetTree`].

use std::collections::HashMap;
use std::iter::successors;

use jiff::Timestamp;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::board::Target;
use crate::task::Kind;
use crate::team::{Team, TeamId};
use crate::{Task, TaskId, Usage, Usd};

/// The most that may be spent. Spending exactly this much is allowed, and leaves nothing for more work.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, ToSchema)]
pub struct Cap {
    pub max_cost: Usd,
    pub max_tokens: u64,
}

impl Cap {
    pub const NONE: Self = Self { max_cost: Usd::from_micros(u64::MAX), max_tokens: u64::MAX };

    /// The lower of each limit.
    #[must_use]
    pub fn min(self, other: Self) -> Self {
        Self {
            max_cost: self.max_cost.min(other.max_cost),
            max_tokens: self.max_tokens.min(other.max_tokens),
        }
    }

    /// The higher of each limit.
    #[must_use]
    pub fn max(self, other: Self) -> Self {
        Self {
            max_cost: self.max_cost.max(other.max_cost),
            max_tokens: self.max_tokens.max(other.max_tokens),
        }
    }

    fn less(self, used: Usage) -> Self {
        Self {
            max_cost: self.max_cost.saturating_sub(used.cost_usd.unwrap_or_default()),
            max_tokens: self.max_tokens.saturating_sub(used.tokens.unwrap_or(0)),
        }
    }

    /// The limit that `used` leaves nothing of, in words.
    pub fn reached_by(self, used: Usage) -> Option<String> {
        match self.less(used) {
            Self { max_cost: Usd::ZERO, .. } => Some(self.max_cost.to_string()),
            Self { max_tokens: 0, .. } => Some(format!("{} tokens", self.max_tokens)),
            _ => None,
        }
    }

    /// Says how `used` is over a limit, as in "cost $3.00, over its limit of $1.00".
    pub fn passed_by(self, used: Usage) -> Option<String> {
        if let Some(cost) = used.cost_usd.filter(|&cost| cost > self.max_cost) {
            return Some(format!("cost {cost}, over its limit of {}", self.max_cost));
        }
        let tokens = used.tokens.filter(|&tokens| tokens > self.max_tokens)?;
        Some(format!("used {tokens} tokens, over its limit of {}", self.max_tokens))
    }
}

/// What has a budget.
#[derive(Clone, Debug, PartialEq, Eq, Hash, Serialize, Deserialize, ToSchema)]
#[serde(rename_all = "snake_case")]
pub enum BudgetId {
    Task(TaskId),
    Team(TeamId),
    /// The usher's calls of one day. They are about what a person said, which may lead to any number of tasks.
    Usher,
}

/// One budget of a tree.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Budget {
    pub id: BudgetId,
    /// The budget that its spending also counts against.
    pub above: Option<BudgetId>,
    pub is_plan: bool,
    pub cap: Cap,
    /// What its own calls have used, without those of the work under it.
    pub used: Usage,
}

impl Budget {
    pub fn new(id: BudgetId, cap: Cap, used: Usage) -> Self {
        Self { id, above: None, is_plan: false, cap, used }
    }

    pub fn of_task(task: &Task) -> Self {
        let whole = task.spec.part_of.as_ref().map(|part| &part.whole);
        let above = match (task.parent(), whole, TeamId::of(&task.spec.labels)) {
            (Some(parent), ..) => Some(BudgetId::Task(parent.clone())),
            // A team's step has the team's label too, and is under the team through its plan.
            (None, Some(whole), Some(team)) if !task.spec.labels.contains(&crate::plan::label(whole)) => {
                Some(BudgetId::Team(team))
            }
            (None, whole, _) => whole.cloned().map(BudgetId::Task),
        };
        let mut used: Usage = task.attempts.iter().map(|attempt| attempt.direct_usage()).sum();
        let mut cap = task.spec.limits.cap();
        if let Kind::Posted(ticket) = task.kind() {
            // A worker writes the spec, and must not be able to raise what the poster has set.
            cap = cap.min(task.spec.limits.with(ticket.limits).cap());
            // Any member can record a question, so they count only where volunteers are asked.
            if ticket.to == Target::Goal {
                used = task.questions.iter().fold(used, |used, question| used + question.usage);
            }
        }
        Self { id: BudgetId::Task(task.id.clone()), above, is_plan: task.kind() == Kind::Plan, cap, used }
    }

    pub fn of_team(team: &Team) -> Self {
        let own = Self::new(BudgetId::Team(team.id.clone()), team.limits.cap(), Usage::default());
        Self { above: Some(BudgetId::Task(team.task.clone())), ..own }
    }
}

/// The budgets of one tree, as a board has them.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize, ToSchema)]
pub struct Budgets {
    pub budgets: Vec<Budget>,
    /// The board's time. Give it as `since` to get only the budgets that may have changed.
    pub as_of: Timestamp,
}

#[derive(Debug)]
struct Node {
    budget: Budget,
    /// What it and all under it have used.
    total: Usage,
}

#[derive(Debug, Default)]
pub struct BudgetTree {
    nodes: HashMap<BudgetId, Node>,
}

impl FromIterator<Budget> for BudgetTree {
    fn from_iter<I: IntoIterator<Item = Budget>>(budgets: I) -> Self {
        let mut tree = Self::default();
        budgets.into_iter().for_each(|budget| tree.put(budget));
        tree
    }
}

impl BudgetTree {
    pub fn get(&self, id: &BudgetId) -> Option<&Budget> {
        self.nodes.get(id).map(|node| &node.budget)
    }

    /// Adds a budget, or replaces the one with its id. They may come in any order.
    pub fn put(&mut self, mut budget: Budget) {
        let (id, used) = (budget.id.clone(), budget.used);
        for known in budget.above.iter().chain([&id]) {
            let budget = Budget::new(known.clone(), Cap::NONE, Usage::default());
            self.nodes.entry(known.clone()).or_insert(Node { budget, total: Usage::default() });
        }
        // Whoever posts a task says what it is a part of, and may name a circle.
        budget.above.take_if(|above| self.path(above).any(|node| node.budget.id == id));
        let Node { budget: old, total } = &self.nodes[&id];
        let (old_total, new_total) = (*total, total.saturating_sub(old.used) + used);
        self.change_totals(&id, old_total, Usage::default());
        self.nodes.insert(id.clone(), Node { budget, total: Usage::default() });
        self.change_totals(&id, Usage::default(), new_total);
    }

    /// Counts a call that has now used `after` in all, and was last counted with `before`.
    pub fn charge(&mut self, id: &BudgetId, before: Usage, after: Usage) {
        if let Some(Node { budget, .. }) = self.nodes.get_mut(id) {
            budget.used = budget.used.saturating_sub(before) + after;
        }
        self.change_totals(id, before, after);
    }

    fn change_totals(&mut self, id: &BudgetId, before: Usage, after: Usage) {
        let mut next = Some(id.clone());
        while let Some(node) = next.and_then(|id| self.nodes.get_mut(&id)) {
            node.total = node.total.saturating_sub(before) + after;
            next = node.budget.above.clone();
        }
    }

    /// A budget, and then each of those above it.
    fn path(&self, id: &BudgetId) -> impl Iterator<Item = &Node> + use<'_> {
        successors(self.nodes.get(id), |node| self.nodes.get(node.budget.above.as_ref()?))
    }

    /// What `id` and all under it have used.
    pub fn spent(&self, id: &BudgetId) -> Usage {
        self.nodes.get(id).map(|node| node.total).unwrap_or_default()
    }

    /// What `id` may still spend, under its own cap and all those above it.
    pub fn left(&self, id: &BudgetId) -> Cap {
        self.path(id).map(|node| node.budget.cap.less(node.total)).fold(Cap::NONE, Cap::min)
    }

    /// Says why nothing more may start under `id`.
    pub fn exhausted(&self, id: &BudgetId) -> Option<String> {
        self.path(id).find_map(|node| node.exhausted(id))
    }

    /// Says why the work under `id` has to stop.
    pub fn overrun(&self, id: &BudgetId) -> Option<String> {
        self.path(id).find_map(|node| match node.budget.cap.passed_by(node.total)? {
            how if node.name(id) == "the task" => Some(format!("the task {how}")),
            _ => node.exhausted(id),
        })
    }
}

impl Node {
    fn exhausted(&self, asker: &BudgetId) -> Option<String> {
        let limit = self.budget.cap.reached_by(self.total)?;
        Some(format!("{}'s budget of {limit} is spent", self.name(asker)))
    }

    /// What it is called in a message about `asker`.
    fn name(&self, asker: &BudgetId) -> String {
        match &self.budget.id {
            BudgetId::Task(_) if self.budget.is_plan => "the plan".into(),
            BudgetId::Task(_) if self.budget.id == *asker => "the task".into(),
            BudgetId::Task(id) => format!("task {id}"),
            BudgetId::Team(_) => "the team".into(),
            BudgetId::Usher => "the usher".into(),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn id(name: &str) -> BudgetId {
        BudgetId::Task(name.into())
    }

    fn tokens(count: u64) -> Usage {
        Usage { tokens: Some(count), cost_usd: Some(Usd::ZERO), list_cost_usd: None }
    }

    fn budget(name: &str, above: Option<&str>, max_tokens: u64, used: u64) -> Budget {
        Budget {
            above: above.map(id),
            ..Budget::new(id(name), Cap { max_tokens, ..Cap::NONE }, tokens(used))
        }
    }

    #[test]
    fn spending_counts_in_every_budget_above_in_whatever_order_they_come() {
        let budgets = [
            budget("leaf", Some("middle"), 80, 5),
            budget("top", None, 100, 30),
            budget("middle", Some("top"), 90, 7),
        ];
        let mut tree = BudgetTree::from_iter(budgets);
        assert_eq!([tree.spent(&id("middle")), tree.spent(&id("top"))], [tokens(12), tokens(42)]);
        assert_eq!(tree.left(&id("leaf")).max_tokens, 58);

        tree.put(budget("leaf", Some("middle"), 80, 10));
        tree.charge(&id("leaf"), tokens(10), tokens(63));
        assert_eq!(tree.overrun(&id("leaf")), None, "spending exactly the budget is allowed");
        assert_eq!(tree.exhausted(&id("leaf")).unwrap(), "task top's budget of 100 tokens is spent");

        tree.charge(&id("leaf"), tokens(63), tokens(64));
        assert_eq!(tree.overrun(&id("top")).unwrap(), "the task used 101 tokens, over its limit of 100");
    }

    #[test]
    fn budgets_that_name_each_other_as_their_whole_still_add_up() {
        let tree = BudgetTree::from_iter([
            budget("a", Some("b"), 9, 1),
            budget("b", Some("a"), 9, 2),
            budget("c", Some("c"), 9, 4),
        ]);
        assert_eq!([tree.spent(&id("b")), tree.spent(&id("c"))], [tokens(3), tokens(4)]);
    }

    #[test]
    fn a_budget_of_zero_allows_nothing() {
        assert!(Cap { max_cost: Usd::ZERO, ..Cap::NONE }.reached_by(Usage::default()).is_some());
    }
}
