//! The one setting that trades cost against solved tasks.

use std::fmt;
use std::num::NonZeroU32;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

use crate::Problem;

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize, ToSchema, JsonSchema)]
#[serde(rename_all = "snake_case")]
pub enum Effort {
    /// Leaves the hard tasks unsolved rather than pay for them.
    Cheap,
    /// Aims at the best agent's results for half its cost or less.
    #[default]
    Balanced,
    /// Aims at the most that about the best agent's cost can buy.
    Thorough,
}

impl Effort {
    pub const ALL: [Self; 3] = [Self::Cheap, Self::Balanced, Self::Thorough];

    pub fn as_str(self) -> &'static str {
        match self {
            Self::Cheap => "cheap",
            Self::Balanced => "balanced",
            Self::Thorough => "thorough",
        }
    }

    /// The attempt limit, where the user has set none.
    pub fn attempts(self) -> NonZeroU32 {
        match self {
            Self::Cheap => const { NonZeroU32::new(3).unwrap() },
            Self::Balanced => const { NonZeroU32::new(4).unwrap() },
            Self::Thorough => const { NonZeroU32::new(20).unwrap() },
        }
    }

    /// What a solved task is worth, in attempts by the strongest runner.
    pub(super) fn worth(self) -> f64 {
        match self {
            Self::Cheap => 1.5,
            Self::Balanced => 5.0,
            Self::Thorough => 40.0,
        }
    }

    /// The same, when the attempt is the strongest runner's own.
    pub(super) fn worth_to_leader(self) -> f64 {
        match self {
            Self::Balanced => 8.0,
            Self::Cheap | Self::Thorough => self.worth(),
        }
    }
}

impl FromStr for Effort {
    type Err = Problem;

    fn from_str(text: &str) -> Result<Self, Problem> {
        Self::ALL.into_iter().find(|effort| effort.as_str() == text).ok_or_else(|| {
            Problem::new(format!("`{text}` is not an effort: cheap, balanced or thorough"))
                .suggest(text, Self::ALL.map(Self::as_str))
        })
    }
}

impl fmt::Display for Effort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(self.as_str())
    }
}
