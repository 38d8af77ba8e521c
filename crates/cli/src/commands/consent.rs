use callboard_core::MemberId;
use callboard_core::board::{self, Terms};
use callboard_engine::Engine;
use clap::Subcommand;
use clap::builder::{PossibleValuesParser, TypedValueParser};

use super::Ended;
use crate::render::{self, table};
use crate::terminal::Terminal;

#[derive(Debug, Subcommand)]
pub enum Consent {
    /// Say whether a member's tasks may run on your agents
    Set {
        /// The member's name
        #[arg(value_parser = MemberId::parse)]
        name: MemberId,
        /// Whether their tasks run, wait in your inbox, or never run
        #[arg(value_parser = PossibleValuesParser::new(board::Consent::ALL.map(board::Consent::as_str))
            .try_map(|name| serde_json::from_value::<board::Consent>(name.into())))]
        consent: board::Consent,
        /// The most tokens that their tasks may use in a day
        #[arg(long, value_name = "N")]
        daily_tokens: Option<u64>,
        /// Remove their daily cap
        #[arg(long, conflicts_with = "daily_tokens")]
        no_cap: bool,
    },
    /// Show what you allow each member
    List,
}

impl Consent {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let board = engine.board().await?;
        if let Self::Set { name, consent, daily_tokens, no_cap } = self {
            let cap =
                board.terms().await?.get(&name).and_then(|terms| terms.daily_tokens).filter(|_| !no_cap);
            board.set_terms(name.as_str(), &Terms { consent, daily_tokens: daily_tokens.or(cap) }).await?;
        }
        let terms = board.terms().await?;
        let rows = terms.iter().map(|(name, terms)| {
            vec![name.to_string(), terms.consent.as_str().into(), render::tokens(terms.daily_tokens)]
        });
        terminal.finish(&terms, || {
            if terms.is_empty() {
                "There is no other member.".into()
            } else {
                table(&["member", "consent", ">tokens a day"], rows)
            }
        })
    }
}
