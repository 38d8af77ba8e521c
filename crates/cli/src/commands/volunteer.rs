use callboard_engine::Engine;
use clap::{Args, ValueEnum};

use super::Ended;
use crate::render::{clean, table};
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Volunteer {
    /// `config` goes by each worker's callboard.toml [default: show the switches]
    switch: Option<Switch>,
    /// Set this agent's switch instead of your master switch
    #[arg(long, value_name = "ID")]
    agent: Option<String>,
    /// What that agent is told it can do; '' goes back to its config
    #[arg(long, value_name = "TEXT", requires = "agent")]
    capabilities: Option<String>,
}

#[derive(Clone, Copy, Debug, ValueEnum)]
enum Switch {
    On,
    Off,
    Config,
}

impl Volunteer {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let board = engine.board().await?;
        let mut settings = board.settings().await?;
        let switch = self.switch.map(|switch| match switch {
            Switch::On => Some(true),
            Switch::Off => Some(false),
            Switch::Config => None,
        });
        if switch.is_some() || self.capabilities.is_some() {
            match &self.agent {
                None => settings.volunteer = switch.flatten(),
                Some(agent) => {
                    if let Err(problem) = engine.roster()?.get(agent) {
                        // This is only a warning, because the agent may be on another of the owner's machines.
                        terminal.warn(&problem.with_hint());
                    }
                    settings.change_agent(&agent.as_str().into(), |own| {
                        own.volunteer = switch.unwrap_or(own.volunteer);
                        own.capabilities = self
                            .capabilities
                            .or(own.capabilities.take())
                            .filter(|text| !text.trim().is_empty());
                    });
                }
            }
            board.set_settings(&settings).await?;
        }
        let word = |switch: Option<bool>| {
            switch.map_or("as in the config", |on| if on { "on" } else { "off" }).to_owned()
        };
        let agents = settings.agents.iter().map(|(name, agent)| {
            vec![clean(name), word(agent.volunteer), clean(agent.capabilities.as_deref().unwrap_or_default())]
        });
        let master = vec!["(master switch)".into(), word(settings.volunteer), String::new()];
        terminal.finish(&settings, || {
            table(&["agent", "volunteers", "capabilities"], [master].into_iter().chain(agents))
        })
    }
}
