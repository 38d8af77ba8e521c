//! An owner's switches on the board: volunteering, and consent for each member.

use axum::response::Response;
use callboard_core::board::{Consent, OwnerSettings, Terms};
use callboard_core::figures::number;
use callboard_core::{AgentId, MemberId, Problem};
use callboard_engine::board::OnOffer;
use callboard_engine::{Engine, Error};
use maud::{Markup, html};
use serde::Deserialize;

use super::{Listing, PAGE};
use crate::dashboard::parts;
use crate::dashboard::visitor::{Form, Visitor, whole_number};
use crate::rejection::Reply;

const CHOICES: [(&str, &str); 3] = [("allow", "Always allow"), ("ask", "Ask me each time"), ("off", "Never")];

/// `set` is the board's switch, and `configured` that of the owner's workers or else of this project, where one is
/// known. By default the master switch is on, and an agent's own is off.
fn switch(
    visitor: &Visitor,
    label: &str,
    agent: Option<&AgentId>,
    set: Option<bool>,
    configured: Option<bool>,
) -> Markup {
    let is_on = set.or(configured).unwrap_or(agent.is_none());
    let fields = html! {
        @if let Some(agent) = agent { input type="hidden" name="agent" value=(agent); }
        button.switch role="switch" aria-checked=(is_on) name="on" value=(!is_on)
            aria-label=[agent.map(|agent| format!("{label}: {agent}"))] { (label) }
        @if set.is_some() { button.ghost.small name="on" value="" { "Leave it to the config" } }
        @else if configured.is_none() { span.quiet { "unless your config says otherwise" } }
    };
    visitor.form("line", "/volunteering", fields)
}

pub(super) fn agent_switch(visitor: &Visitor, settings: &OwnerSettings, listing: &Listing) -> Markup {
    let set = settings.agent(&listing.agent.id).and_then(|own| own.volunteer);
    let configured = listing.offered.as_ref().map_or(listing.agent.volunteer, |offered| offered.volunteer);
    switch(visitor, "Volunteers", Some(&listing.agent.id), set, Some(configured))
}

pub(super) async fn panels(
    visitor: &Visitor,
    engine: Option<&Engine>,
    settings: &OwnerSettings,
    offers: &[OnOffer],
) -> Reply<Markup> {
    let terms = visitor.board.terms().await?;
    let of_workers =
        offers.iter().filter(|on| on.owner == visitor.me.name).filter_map(|on| on.offer.volunteer);
    let configured = of_workers.max().or(engine.map(|engine| engine.project().config.board.volunteer));
    Ok(html! {
        div.halves #sharing {
            section {
                h2 { "Volunteering" }
                div.card.stack {
                    p.quiet { "An agent is asked about open goals only if its own switch and this one are both on. Each question costs a short call." }
                    (switch(visitor, "Let my agents volunteer", None, settings.volunteer, configured))
                }
            }
            section {
                h2 { "Whose tasks may use your agents" }
                div.card.stack {
                    @if terms.is_empty() {
                        p.quiet { "Nobody else is on this board. To share it, start " code { "callboard serve" } " and add them:" }
                        (parts::copyable("callboard member add NAME"))
                    }
                    @for (member, terms) in &terms {
                        div id={ "consent-" (member) } {
                            (visitor.form("line consent", "/consent", html! {
                                input type="hidden" name="member" value=(member);
                                input type="hidden" name="seen" value=(version(terms));
                                strong.wide { (member) }
                                select name="consent" aria-label={ "Consent for " (member) } { (parts::options(CHOICES, terms.consent.as_str())) }
                                input name="daily_tokens" inputmode="numeric" value=[terms.daily_tokens] placeholder="Tokens a day"
                                    aria-label={ "The most tokens a day for " (member) };
                                button aria-label={ "Save for " (member) } { "Save" }
                            }))
                        }
                    }
                }
            }
        }
    })
}

#[derive(Deserialize)]
pub struct Switch {
    agent: Option<AgentId>,
    /// Empty: as the config says.
    on: String,
}

pub async fn volunteer(visitor: Visitor, Form(switch): Form<Switch>) -> Reply<Response> {
    let (mut settings, on) = (visitor.board.settings().await?, switch.on.parse().ok());
    match &switch.agent {
        Some(agent) => settings.change_agent(agent, |own| own.volunteer = on),
        None => settings.volunteer = on,
    }
    visitor.board.set_settings(&settings).await?;
    visitor.done(PAGE, "")
}

/// Terms in words, which also tell whether they are still those that a form was shown with.
fn version(terms: &Terms) -> String {
    let (_, words) =
        CHOICES.into_iter().find(|(word, _)| *word == terms.consent.as_str()).unwrap_or_default();
    let cap = terms.daily_tokens.map(|tokens| format!(", with {} tokens a day", number(tokens)));
    format!("{words}{}", cap.unwrap_or_default())
}

#[derive(Deserialize)]
pub struct ConsentForm {
    member: MemberId,
    seen: Option<String>,
    consent: Consent,
    #[serde(default)]
    daily_tokens: String,
}

pub async fn consent(visitor: Visitor, Form(form): Form<ConsentForm>) -> Reply<Response> {
    let terms = Terms { consent: form.consent, daily_tokens: whole_number(&form.daily_tokens, "tokens")? };
    let now = visitor.board.terms().await?.get(&form.member).map(version);
    if let Some((_, now)) = form.seen.zip(now).filter(|(seen, now)| seen != now) {
        let message = format!("nothing was saved, as {} has been set to {now} since you saw it", form.member);
        return Err(
            Error::Refused(Problem::new(message).hint("look at it as it is now, and decide again")).into()
        );
    }
    visitor.board.set_terms(form.member.as_str(), &terms).await?;
    visitor.done(PAGE, format!("Saved for {}.", form.member))
}
