//! Which step may start. Each step and each need is looked at once, however large the plan.

use std::collections::VecDeque;

use super::Plan;

/// Steps are known by their places in the plan.
#[derive(Clone, Debug)]
pub struct Schedule {
    dependents: Vec<Vec<usize>>,
    /// How many of each step's needs have yet to pass. `None` once it is skipped.
    unmet: Vec<Option<usize>>,
    ready: VecDeque<usize>,
}

impl Schedule {
    pub fn new(plan: &Plan) -> Self {
        let (mut dependents, mut unmet) = (vec![Vec::new(); plan.steps.len()], Vec::new());
        for (place, step) in plan.steps.values().enumerate() {
            let needs = plan.needs_of(step);
            needs.iter().for_each(|&need| dependents[need].push(place));
            unmet.push(Some(needs.len()));
        }
        let ready = (0..unmet.len()).filter(|&step| unmet[step] == Some(0)).collect();
        Self { dependents, unmet, ready }
    }

    /// Gives each step once, when all that it needs have passed.
    pub fn next_ready(&mut self) -> Option<usize> {
        self.ready.pop_front()
    }

    pub fn pass(&mut self, step: usize) {
        for &dependent in &self.dependents[step] {
            if let Some(unmet) = &mut self.unmet[dependent] {
                *unmet -= 1;
                self.ready.extend((*unmet == 0).then_some(dependent));
            }
        }
    }

    /// Gives the steps that now can never start.
    pub fn fail(&mut self, step: usize) -> Vec<usize> {
        let (mut skipped, mut causes) = (Vec::new(), vec![step]);
        while let Some(cause) = causes.pop() {
            for &dependent in &self.dependents[cause] {
                if self.unmet[dependent].take().is_some() {
                    skipped.push(dependent);
                    causes.push(dependent);
                }
            }
        }
        skipped
    }
}
