//! One budget for several tasks. Each is metered against it as it runs, and all stop when it is overrun.

use std::collections::HashMap;
use std::num::NonZeroU64;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};

use callboard_core::{MemberId, Task, TaskId, Usage, Usd};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio_util::sync::CancellationToken;

use crate::Watch;

/// Clones share what is spent.
#[derive(Clone, Debug)]
pub(crate) struct Budget {
    whose: String,
    max_cost: Usd,
    max_tokens: u64,
    /// It bounds what one owner gives, and not the task, which others may carry on.
    is_allowance: bool,
    tally: Arc<Mutex<Tally>>,
    overrun: CancellationToken,
}

#[derive(Debug, Default)]
struct Tally {
    by_task: HashMap<TaskId, Usage>,
    total: Usage,
}

impl Budget {
    /// `whose` is for messages, as in "the plan's budget".
    pub fn new(whose: &str, max_cost: Usd, max_tokens: NonZeroU64) -> Self {
        let (tally, overrun) = Default::default();
        Self {
            whose: whose.to_owned(),
            max_cost,
            max_tokens: max_tokens.get(),
            is_allowance: false,
            tally,
            overrun,
        }
    }

    /// The `left` tokens that `owner` still gives `task`'s poster today.
    pub(crate) fn allowance(owner: &MemberId, task: &Task, left: u64) -> Self {
        let used: Usage = task.attempts.iter().map(|attempt| attempt.usage).sum();
        let most = NonZeroU64::new(left.saturating_add(used.tokens.unwrap_or(0))).unwrap_or(NonZeroU64::MIN);
        let whose = format!("{} has used the tokens a day that {owner} allows", task.poster);
        let budget = Self { is_allowance: true, ..Self::new(&whose, Usd::from_micros(u64::MAX), most) };
        budget.note(&task.id, used);
        budget
    }

    fn tally(&self) -> MutexGuard<'_, Tally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Sets all that `task` has used so far.
    pub fn note(&self, task: &TaskId, used: Usage) {
        let mut tally = self.tally();
        let before = tally.by_task.insert(task.clone(), used).unwrap_or_default();
        tally.total = tally.total.saturating_sub(before) + used;
        let Usage { tokens, cost_usd } = tally.total;
        if tokens > Some(self.max_tokens) || cost_usd > Some(self.max_cost) {
            self.overrun.cancel();
        }
    }

    pub fn spent(&self) -> Usage {
        self.tally().total
    }

    /// The dollars and tokens that are left.
    pub fn left(&self) -> (Usd, u64) {
        let Usage { tokens, cost_usd } = self.spent();
        (
            self.max_cost.saturating_sub(cost_usd.unwrap_or_default()),
            self.max_tokens.saturating_sub(tokens.unwrap_or(0)),
        )
    }

    /// Says why nothing more may start.
    pub fn exhausted(&self) -> Option<String> {
        let limit = match self.left() {
            (_, 0) => format!("{} tokens", self.max_tokens),
            (dollars, _) if dollars == Usd::ZERO || self.overrun.is_cancelled() => self.max_cost.to_string(),
            _ => return None,
        };
        Some(if self.is_allowance {
            self.whose.clone()
        } else {
            format!("{}'s budget of {limit} is spent", self.whose)
        })
    }
}

impl Watch {
    /// A [`Watch::child`] whose tasks are also bound by `budget`.
    #[must_use]
    pub(crate) fn within(&self, budget: Budget) -> Self {
        let mut watch = self.child();
        watch.budgets.push(budget);
        watch
    }

    /// Notes all that `task` has used so far, and says so if a budget is overrun.
    pub(crate) fn charge(&self, task: &TaskId, used: Usage) -> Option<String> {
        self.budgets.iter().for_each(|budget| budget.note(task, used));
        self.budgets.iter().find(|budget| budget.overrun.is_cancelled())?.exhausted()
    }

    pub(crate) fn spent_on_subtasks(&self) -> Usage {
        self.delegated.as_ref().map(Budget::spent).unwrap_or_default()
    }

    pub(crate) fn exhausted(&self) -> Option<String> {
        self.budgets.iter().find_map(Budget::exhausted)
    }

    /// Says why this owner gives the task no more today.
    pub(crate) fn allowance_spent(&self) -> Option<String> {
        self.budgets.iter().filter(|budget| budget.is_allowance).find_map(Budget::exhausted)
    }

    /// The dollars and tokens that every budget still allows, up to `most`.
    pub(crate) fn left(&self, most: (Usd, u64)) -> (Usd, u64) {
        self.budgets
            .iter()
            .map(Budget::left)
            .fold(most, |least, left| (least.0.min(left.0), least.1.min(left.1)))
    }

    /// Waits until a budget is overrun, and says which.
    pub(crate) async fn overrun(&self) -> String {
        let mut overruns = FuturesUnordered::new();
        for budget in &self.budgets {
            overruns.push(budget.overrun.cancelled());
        }
        match overruns.next().await {
            Some(()) => self.exhausted().unwrap_or_default(),
            None => std::future::pending().await,
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn running_totals_replace_each_other_and_count_in_every_budget_above() {
        let budget =
            |whose, tokens| Budget::new(whose, Usd::from_micros(1), NonZeroU64::new(tokens).unwrap());
        let used = |tokens| Usage { tokens: Some(tokens), cost_usd: None };
        let race = Watch::default().within(budget("the race", 100));
        let (first, second) = (race.within(budget("a plan", 80)), race.within(budget("a plan", 80)));
        assert_eq!(first.charge(&"a".into(), used(50)), None);
        assert_eq!(first.charge(&"a".into(), used(60)), None);
        assert_eq!(second.charge(&"b".into(), used(40)), None, "spending exactly the budget is allowed");
        assert_eq!(first.exhausted().unwrap(), "the race's budget of 100 tokens is spent");
        assert_eq!(second.charge(&"b".into(), used(41)), first.exhausted());
    }
}
