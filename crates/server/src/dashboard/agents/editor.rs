//! Editing an agent. What changes is written to the project's config, and never to another tool's file.

use axum::response::Response;
use callboard_core::text::headline;
use callboard_core::{Agent, Problem};
use callboard_engine::{AgentEntry, Engine, Error, Position};
use maud::{Markup, html};
use serde::{Deserialize, Serialize};

use crate::dashboard::frame::Section;
use crate::dashboard::parts;
use crate::dashboard::visitor::{Form, Visitor, listed, typed};
use crate::dashboard::wait::Refresh;
use crate::extract::Query;
use crate::rejection::Reply;

const PATH: &str = "/agents/edit";

pub fn url(agent: &Agent) -> String {
    parts::url(PATH, &[("id", agent.id.as_str())])
}

#[derive(Deserialize)]
pub struct EditorQuery {
    /// `None`: a new one.
    id: Option<String>,
}

pub async fn page(visitor: Visitor, Query(which): Query<EditorQuery>) -> Reply<Response> {
    let (frame, engine) = (visitor.frame(Section::Agents).await?, visitor.project()?.engine().await?);
    let roster = engine.roster()?;
    let known = which.id.map(|id| roster.get(&id)).transpose().map_err(Error::NotFound)?;
    let title = known.map_or("New agent", |agent| agent.id.as_str());
    let fields = fields(&engine, known, roster.positions().all());
    let page = html! {
        header.heading { p.trail { a href="/agents" { "Agents" } span { (title) } } h1 { (title) } }
        @if let Some(file) = known.and_then(|agent| super::source(&engine, agent)) {
            div.callout.idle #source {
                p { "This agent comes from " code { (file) } ", which is not rewritten." }
                p.quiet { "What you change here is saved in " code { "callboard.toml" } ", on top of that file." }
            }
        }
        div #editor data-keep { (visitor.form("split", &known.map_or(PATH.into(), url), fields)) }
    };
    frame.around(title, Refresh::Slowly, page)
}

fn fields(engine: &Engine, known: Option<&Agent>, positions: &[Position]) -> Markup {
    let agent = known.cloned().unwrap_or_default();
    let held = agent.position.as_deref().unwrap_or_default();
    let line = |label: &str, name: &str, value: &str| html! { label.field { span { (label) } input name=(name) value=(value) dir="auto"; } };
    let text = |label: &str, name: &str, value: Option<&str>| {
        html! { label.field { span { (label) } textarea name=(name) rows="2" dir="auto" { (value.unwrap_or_default()) } } }
    };
    let runners = engine.runners().iter().map(|(id, _)| id.as_str());
    html! {
        div.card.stack {
            input type="hidden" name="shown" value=(serde_json::json!(Edited::of(&agent)));
            @if known.is_none() { label.field { span { "Name" } input name="name" required autocomplete="off"; } }
            label.field {
                span { "Position" }
                select name="position" disabled[agent.twin] {
                    option value="" { @if agent.twin { "None: it is your twin" } @else { "None" } }
                    @for position in positions {
                        option value=(position.name) selected[position.name == held] data-role=[&position.role]
                            data-character=[&position.character] data-goal=[&position.goal] data-bio=[&position.bio]
                            data-skills=(lines(&position.skills)) data-description=(position.description) { (position.name) }
                    }
                    @if !held.is_empty() && positions.iter().all(|position| position.name != held) { option selected { (held) } }
                }
            }
            (text("The tasks that it should get", "description", Some(&agent.description)))
            (line("Role", "role", agent.role.as_deref().unwrap_or_default()))
            (text("Character", "character", agent.character.as_deref()))
            (text("Goal", "goal", agent.goal.as_deref()))
            (text("Background", "bio", agent.bio.as_deref()))
            (text("Skills, one a line", "skills", Some(&lines(&agent.skills))))
            (text("Capabilities to filter by, one a line", "capabilities", Some(&lines(&agent.capabilities))))
            (text("Examples of its tasks, one a line", "examples", Some(&lines(&agent.hints.examples))))
            (text("The start of its system prompt", "persona", agent.persona.as_deref()))
            label.field {
                span { "Runner" }
                select name="runner" {
                    option value="" { "Any general runner" }
                    (parts::options(runners.map(|id| (id, id)), agent.runner.as_ref().map_or("", |id| id.as_str())))
                }
            }
            label.tick { input type="checkbox" name="enabled" value="true" checked[agent.enabled]; "It takes work" }
            label.tick { input type="checkbox" name="auto_route" value="true" checked[agent.auto_route]; "It gets tasks without being named" }
            label.tick.wary hidden data-after-conflict { input type="checkbox" name="replaces" value="true"; "Replace what was changed elsewhere" }
            div.line { button.primary { "Save" } a.button.ghost href="/agents" { "Cancel" } }
        }
        div.stack {
            div.card.stack data-position="" hidden[!held.is_empty()] {
                h2 { "No position" }
                p.quiet { "Choosing one fills in its template, which you can then edit, and holds the agent to its permissions." }
            }
            @for position in positions { (about(position, position.name == held)) }
            @if known.is_some() { div.card.stack { h2 { "Its limits as saved" } p { (parts::sentence(&agent.permissions.to_string())) } } }
        }
    }
}

fn one_line(item: &str) -> String {
    Vec::from_iter(item.split_whitespace()).join(" ")
}

/// A list as a field shows it, with a line for each item.
fn lines(items: &[String]) -> String {
    Vec::from_iter(items.iter().map(|item| one_line(item))).join("\n")
}

/// The items of such a field. A line that stands for one of `saved` is that item, with any line breaks that it has.
fn items(text: &str, saved: &[String]) -> Vec<String> {
    let item = |line: String| saved.iter().find(|item| one_line(item) == line).cloned().unwrap_or(line);
    listed(text, '\n').into_iter().map(item).collect()
}

fn about(position: &Position, is_held: bool) -> Markup {
    let may = &position.permissions;
    html! {
        div.card.stack data-position=(position.name) hidden[!is_held] {
            h2 { "The position " (position.name) }
            p.quiet { (position.description) }
            h3 { "Skills" }
            p.marks { (parts::tags(&position.skills)) }
            h3 { "Permissions" }
            ul.permissions {
                @for (allowed, what) in [(may.write, "change files"), (may.shell, "use a shell"), (may.web, "use the web")] {
                    li.(if allowed { "good" } else { "bad" }) { @if allowed { "May " } @else { "May not " } (what) }
                }
                @if let Some(tools) = &may.tools { li.wary { "Only these tools: " (tools.join(", ")) } }
                @if !may.denied_tools.is_empty() { li.bad { "Never " (may.denied_tools.join(", ")) } }
            }
            div { button.small type="button" data-template { "Use the whole template" } }
        }
    }
}

#[derive(Default, Deserialize, Serialize)]
#[serde(default)]
pub struct Edited {
    /// The other fields as the page first showed them, in JSON.
    #[serde(skip_serializing)]
    shown: String,
    /// The visitor has been told that a field was changed elsewhere too, and wants their own text.
    #[serde(skip_serializing)]
    replaces: bool,
    name: String,
    position: String,
    description: String,
    role: String,
    character: String,
    goal: String,
    bio: String,
    skills: String,
    capabilities: String,
    examples: String,
    persona: String,
    runner: String,
    enabled: bool,
    auto_route: bool,
}

impl Edited {
    fn of(agent: &Agent) -> Self {
        let agent = agent.clone();
        Self {
            position: agent.position.unwrap_or_default(),
            description: agent.description,
            role: agent.role.unwrap_or_default(),
            character: agent.character.unwrap_or_default(),
            goal: agent.goal.unwrap_or_default(),
            bio: agent.bio.unwrap_or_default(),
            skills: lines(&agent.skills),
            capabilities: lines(&agent.capabilities),
            examples: lines(&agent.hints.examples),
            persona: agent.persona.unwrap_or_default(),
            runner: agent.runner.map(|id| id.to_string()).unwrap_or_default(),
            enabled: agent.enabled,
            auto_route: agent.auto_route,
            ..Self::default()
        }
    }

    /// A field that was left as it was shown takes its present value, so an edit made elsewhere meanwhile stays.
    /// It fails if a field was changed both here and elsewhere.
    fn over(mut self, agent: &Agent) -> Result<Self, Error> {
        let Ok(shown) = serde_json::from_str::<Self>(&self.shown) else { return Ok(self) };
        let (now, mut conflicts) = (Self::of(agent), Vec::new());
        macro_rules! follow {
            ($($field:ident)*) => {$(
                let [given, was, is] = [&self, &shown, &now].map(|it| typed(&it.$field.to_string()));
                if given == was {
                    self.$field.clone_from(&now.$field);
                } else if is != was && is != given {
                    let text = headline(&one_line(&is.unwrap_or_default()), 200);
                    conflicts.push(format!("its {} is now “{text}”", stringify!($field)));
                }
            )*};
        }
        follow!(position description role character goal bio skills capabilities examples persona runner enabled auto_route);
        if conflicts.is_empty() || self.replaces {
            return Ok(self);
        }
        let message = format!(
            "nothing was saved, as the agent has changed since you saw it: {}",
            conflicts.join(", and ")
        );
        Err(Error::Refused(
            Problem::new(message).hint("to keep your text, tick “Replace what was changed elsewhere”"),
        ))
    }

    /// What differs from `agent`, and the keys to remove. A field that is left to the template is not written,
    /// so it follows the position when that changes.
    fn changes(&self, agent: &Agent, old: &Position, new: &Position) -> (AgentEntry, Vec<&'static str>) {
        let mut unset = Vec::new();
        let mut text = |key, given: &str, [own, old, new]: [Option<&String>; 3]| {
            let [own, old, new] = [own, old, new].map(|text| text.and_then(|text| typed(text)));
            let given = typed(given);
            if given == new && own == old && old != new {
                unset.push(key);
            }
            (given != own && (given != new || own != old)).then(|| given.unwrap_or_default())
        };
        let description = text(
            "description",
            &self.description,
            [&agent.description, &old.description, &new.description].map(Some),
        );
        let mut entry = AgentEntry { description, ..AgentEntry::default() };
        entry.role = text("role", &self.role, [&agent.role, &old.role, &new.role].map(Option::as_ref));
        entry.character = text(
            "character",
            &self.character,
            [&agent.character, &old.character, &new.character].map(Option::as_ref),
        );
        entry.goal = text("goal", &self.goal, [&agent.goal, &old.goal, &new.goal].map(Option::as_ref));
        entry.bio = text("bio", &self.bio, [&agent.bio, &old.bio, &new.bio].map(Option::as_ref));
        let skills = [&agent.skills, &old.skills, &new.skills].map(|skills| lines(skills));
        entry.skills = text("skills", &self.skills, skills.each_ref().map(Some))
            .map(|skills| items(&skills, &agent.skills));

        let differing =
            |given: &str, own: &str| (typed(given) != typed(own)).then(|| typed(given).unwrap_or_default());
        entry.position = differing(&self.position, agent.position.as_deref().unwrap_or_default());
        entry.persona = differing(&self.persona, agent.persona.as_deref().unwrap_or_default());
        entry.capabilities = differing(&self.capabilities, &lines(&agent.capabilities))
            .map(|text| items(&text, &agent.capabilities));
        entry.examples = differing(&self.examples, &lines(&agent.hints.examples))
            .map(|text| items(&text, &agent.hints.examples));
        // Examples may come from the old position, and the form has shown them as the agent's own.
        if entry.position.is_some()
            && !old.tasks.is_empty()
            && agent.hints.examples == old.tasks
            && entry.description.is_some()
        {
            entry.examples.get_or_insert_with(|| old.tasks.clone());
        }
        entry.enabled = (self.enabled != agent.enabled).then_some(self.enabled);
        entry.auto_route = (self.auto_route != agent.auto_route).then_some(self.auto_route);
        match differing(&self.runner, agent.runner.as_ref().map_or("", |id| id.as_str())) {
            Some(runner) if runner.is_empty() => unset.push("runner"),
            runner => entry.runner = runner.map(Into::into),
        }
        (entry, unset)
    }

    fn save(self, engine: &Engine, id: Option<&str>) -> Result<String, Error> {
        let (roster, blank, none) = (engine.roster()?, Agent::default(), Position::default());
        let agent = id.map(|id| roster.get(id)).transpose()?;
        let position =
            |name: Option<&str>| name.and_then(|name| roster.positions().resolve(name)).unwrap_or(&none);
        let old = position(agent.and_then(|agent| agent.position.as_deref()));
        let edited = self.over(agent.unwrap_or(&blank))?;
        let (entry, unset) = edited.changes(agent.unwrap_or(&blank), old, position(Some(&edited.position)));
        let (id, after) = match agent {
            Some(_) if entry == AgentEntry::default() && unset.is_empty() => {
                return Ok("Nothing was changed.".into());
            }
            Some(agent) => (agent.id.as_str(), engine.edit_agent(agent.id.as_str(), &entry, &unset)?),
            None => (edited.name.trim(), engine.add_agent(edited.name.trim(), &entry)?),
        };
        let gone = roster.agents().iter().map(|agent| agent.id.as_str()).filter(|id| after.get(id).is_err());
        let gone = typed(&gone.collect::<Vec<_>>().join(", "))
            .map(|gone| format!(" With an agent of your own, these built-in ones leave the roster: {gone}."));
        Ok(format!("Saved `{id}` in callboard.toml.{}", gone.unwrap_or_default()))
    }
}

pub async fn save(
    visitor: Visitor,
    Query(which): Query<EditorQuery>,
    Form(edited): Form<Edited>,
) -> Reply<Response> {
    let notice = edited.save(&visitor.project()?.engine().await?, which.id.as_deref())?;
    visitor.go(super::PAGE, notice)
}
