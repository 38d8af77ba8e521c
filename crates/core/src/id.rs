//! Names that must not be mixed up with each other or with plain text.

use std::borrow::Borrow;
use std::fmt;

use rand::{Rng, RngExt};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use utoipa::ToSchema;

macro_rules! id {
    ($(#[$doc:meta])* $name:ident) => {
        $(#[$doc])*
        #[derive(Clone, Debug, Default, PartialEq, Eq, PartialOrd, Ord, Hash)]
        #[derive(Serialize, Deserialize, ToSchema, JsonSchema)]
        #[serde(transparent)]
        pub struct $name(String);

        impl $name {
            pub fn as_str(&self) -> &str {
                &self.0
            }
        }

        impl From<&str> for $name {
            fn from(name: &str) -> Self {
                Self(name.to_owned())
            }
        }

        impl From<String> for $name {
            fn from(name: String) -> Self {
                Self(name)
            }
        }

        impl Borrow<str> for $name {
            fn borrow(&self) -> &str {
                &self.0
            }
        }

        impl fmt::Display for $name {
            fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.pad(&self.0)
            }
        }
    };
}

id! {
    /// An agent's name on the roster. Any text is allowed, such as `plugin:reviewer`.
    AgentId
}

id! {
    /// A person on a board. See [`MemberId::parse`].
    MemberId
}

id! {
    /// A runner's name in the config.
    RunnerId
}

id! {
    /// A task's id: safe in a path, a URL and a branch name.
    TaskId
}

id! {
    /// A team's id, which is spelled like a task's.
    TeamId
}

id! {
    /// A note's id, spelled as a task's is.
    NoteId
}

id! {
    /// A signal's id, spelled as a task's is.
    SignalId
}

id! {
    /// The id of a turn that the usher has been given.
    TurnId
}

/// An id of any kind that is spelled as a task's is.
pub fn random<Id: From<String>>(rng: &mut impl Rng) -> Id {
    TaskId::random(rng).0.into()
}

const ALPHABET: &[u8; 32] = b"0123456789abcdefghjkmnpqrstvwxyz";

impl TaskId {
    /// Whether it could have come from [`TaskId::random`]. Check this before an id from outside names a path.
    pub fn is_well_formed(&self) -> bool {
        self.0.len() == 10 && self.0.bytes().all(|byte| ALPHABET.contains(&byte))
    }

    /// Draws 50 bits, spelled without the letters that are mistaken for digits.
    pub fn random(rng: &mut impl Rng) -> Self {
        Self((0..10).map(|_| char::from(ALPHABET[rng.random_range(..ALPHABET.len())])).collect())
    }
}
