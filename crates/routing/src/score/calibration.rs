//! From scores to chances.
//!
//! A good score means less on a large roster, where someone matches by luck, and on one with many examples.
//! It means more for a long task, which never matches a text closely. The constants are the same for every
//! roster; docs/routing.md says how they were chosen.

/// The terms of the log-odds that an agent fits, and the scale of differences between scores.
pub(super) struct Calibration {
    base: f64,
    score: f64,
    log_words: f64,
    log_agents: f64,
    sparseness: f64,
    /// A lead of this much makes an agent e times as likely to be the right one.
    temperature: f64,
}

pub(super) const HYBRID: Calibration = Calibration {
    base: -8.0,
    score: 14.0,
    log_words: 1.0,
    log_agents: -0.5,
    sparseness: 3.0,
    temperature: 0.04,
};

pub(super) const LEXICAL: Calibration = Calibration {
    base: -3.0,
    score: 14.0,
    log_words: 1.0,
    log_agents: -0.5,
    sparseness: 1.0,
    temperature: 0.04,
};

/// What a score has to be seen against.
pub(super) struct Setting {
    pub words: usize,
    pub agents: usize,
    /// Near 0 when all agents have many texts, 1 when they have only a description.
    pub sparseness: f64,
}

impl Calibration {
    /// The chance that an agent with this score is fit for the task.
    pub(super) fn fit(&self, score: f64, setting: &Setting) -> f64 {
        let odds = self.base
            + self.score * score
            + self.log_words * (setting.words.clamp(1, 60) as f64).ln()
            + self.log_agents * (setting.agents.clamp(1, 400) as f64).ln()
            + self.sparseness * setting.sparseness;
        1.0 / (1.0 + (-odds).exp())
    }

    /// Each score's chance of being the right agent's, given that one of them is.
    pub(super) fn shares(&self, scores: &[f64]) -> Vec<f64> {
        let best = scores.iter().copied().fold(f64::MIN, f64::max);
        let odds: Vec<f64> = scores.iter().map(|score| ((score - best) / self.temperature).exp()).collect();
        let total: f64 = odds.iter().sum();
        odds.into_iter().map(|odds| odds / total).collect()
    }
}
