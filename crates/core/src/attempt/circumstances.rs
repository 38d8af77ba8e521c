//! Where an attempt's work came from, and what its outcome alone does not say.
//!
//! JSON has a field for each variant, because programs and stored boards rely on those names.

use serde::{Deserialize, Deserializer, Serialize, Serializer};
use utoipa::ToSchema;

/// Where an attempt's work came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Origin {
    /// Its entrant made it.
    Entrant,
    /// It is the stored work of another attempt, and no agent ran.
    VerifiedAgain { attempt: u32 },
    /// It is put together from other work, as a plan's is. Nothing is learned from it.
    Assembled,
    /// The user edited the work of another attempt. No agent is credited with it.
    ByHand,
}

/// Why an attempt has its outcome, where that changes what the outcome says of its agent.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Cause {
    /// A `runner_error` that gave the agent no chance, such as being signed out or a wrong model name.
    RunnerUnusable,
    /// A `cost_exceeded` because others used up the budget.
    OthersOverspent,
    /// A failure that goes away once the edits to protected files are put back.
    EditsLeftOut,
    /// A `passed` that version 0.1 stored although the base passed too. Such work is now `unverified`.
    BasePassedToo,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(super) struct OriginFields {
    /// Set when no agent ran: the number of the attempt whose work was verified again.
    reverifies: Option<u32>,
    /// No agent made it: it is put together from other work, as a plan's is. Nothing is learned from it.
    #[serde(default)]
    assembled: bool,
    /// The user made it, by editing the work of the attempt that it continues.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    by_hand: bool,
}

#[derive(Serialize, Deserialize, ToSchema)]
pub(super) struct CauseFields {
    /// The runner could not work at all (signed out, a wrong model name), so the agent had no chance.
    runner_unusable: bool,
    /// Internal: it was stopped because others used up the task's budget.
    bystander: bool,
    /// The checks failed, and pass once the protected edits are put back.
    passes_with_left_out: bool,
    /// Only in what version 0.1 stored: it passed, but so did the base. Such work is now `unverified`.
    unproven: bool,
}

pub(super) mod origin {
    use super::*;

    pub fn serialize<S: Serializer>(origin: &Origin, serializer: S) -> Result<S::Ok, S::Error> {
        let reverifies = match *origin {
            Origin::VerifiedAgain { attempt } => Some(attempt),
            Origin::Entrant | Origin::Assembled | Origin::ByHand => None,
        };
        OriginFields {
            reverifies,
            assembled: *origin == Origin::Assembled,
            by_hand: *origin == Origin::ByHand,
        }
        .serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Origin, D::Error> {
        Ok(match OriginFields::deserialize(deserializer)? {
            OriginFields { reverifies: Some(attempt), .. } => Origin::VerifiedAgain { attempt },
            OriginFields { assembled: true, .. } => Origin::Assembled,
            OriginFields { by_hand: true, .. } => Origin::ByHand,
            _ => Origin::Entrant,
        })
    }
}

pub(super) mod cause {
    use super::*;

    pub fn serialize<S: Serializer>(cause: &Option<Cause>, serializer: S) -> Result<S::Ok, S::Error> {
        let fields = CauseFields {
            runner_unusable: *cause == Some(Cause::RunnerUnusable),
            bystander: *cause == Some(Cause::OthersOverspent),
            passes_with_left_out: *cause == Some(Cause::EditsLeftOut),
            unproven: *cause == Some(Cause::BasePassedToo),
        };
        fields.serialize(serializer)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(deserializer: D) -> Result<Option<Cause>, D::Error> {
        Ok(match CauseFields::deserialize(deserializer)? {
            CauseFields { runner_unusable: true, .. } => Some(Cause::RunnerUnusable),
            CauseFields { bystander: true, .. } => Some(Cause::OthersOverspent),
            CauseFields { passes_with_left_out: true, .. } => Some(Cause::EditsLeftOut),
            CauseFields { unproven: true, .. } => Some(Cause::BasePassedToo),
            _ => None,
        })
    }
}
