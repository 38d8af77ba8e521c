//! How a router is set up.

use std::fmt;
use std::str::FromStr;

use callboard_core::{Agent, Problem};
use serde::{Deserialize, Serialize};

use crate::Encoder;

#[derive(Clone, Debug, Default)]
pub struct Options {
    pub scorer: Scorer,
    /// Who is recommended when nobody fits. It need not be on the roster.
    pub fallback: Option<Agent>,
    /// Only [`Scorer::Hybrid`] uses it.
    pub encoder: Option<Encoder>,
}

/// How agents are compared with a task.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Scorer {
    /// Words and meaning. Without an encoder it becomes [`Scorer::Lexical`].
    #[default]
    Hybrid,
    /// Words and parts of words.
    Lexical,
    /// AutomatosX's rules, quirks included.
    Rules,
    /// AutomatosX's simpler selector.
    Keywords,
}

impl Scorer {
    pub const ALL: [Self; 4] = [Self::Hybrid, Self::Lexical, Self::Rules, Self::Keywords];

    pub fn name(self) -> &'static str {
        match self {
            Self::Hybrid => "hybrid",
            Self::Lexical => "lexical",
            Self::Rules => "rules",
            Self::Keywords => "keywords",
        }
    }
}

impl fmt::Display for Scorer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.name())
    }
}

impl FromStr for Scorer {
    type Err = Problem;

    fn from_str(name: &str) -> Result<Self, Problem> {
        Self::ALL.into_iter().find(|scorer| scorer.name().eq_ignore_ascii_case(name)).ok_or_else(|| {
            Problem::new(format!("there is no scorer called `{name}`"))
                .suggest(name, Self::ALL.map(Self::name))
        })
    }
}
