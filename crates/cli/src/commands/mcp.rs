use std::io::IsTerminal;
use std::path::PathBuf;

use callboard_core::Problem;
use callboard_engine::{Options, Server, TASK_VARIABLE, TOKEN_VARIABLE, URL_VARIABLE, client};
use callboard_server::ProjectSettings;
use clap::Args;

use super::Ended;
use crate::failure::Exit;
use crate::progress::Progress;
use crate::terminal::Terminal;

#[derive(Debug, Args)]
pub struct Mcp {
    /// Offer AutomatosX's ax_agent_recommend and ax_agent_capabilities as well
    #[arg(long)]
    automatosx: bool,
    /// Rank and list only the agents in this file or folder
    #[arg(long, value_name = "PATH")]
    roster: Vec<PathBuf>,
    /// Offer only the tools of an agent at work, under its attempt's token [default: if Callboard started it]
    #[arg(long, conflicts_with_all = ["automatosx", "roster"])]
    attempt: bool,
}

impl Mcp {
    /// The project is not opened here. Each tool call opens it, so that a fault in the config is reported in the
    /// tool's result, where the user will see it.
    pub async fn execute(self, options: Options, terminal: &Terminal) -> Ended {
        if std::io::stdin().is_terminal() {
            terminal.note("this speaks MCP on stdin and stdout, and is for an MCP client to start");
        }
        let stop = Progress::of_many(terminal).watch()?.stop;
        if self.attempt || options.env.get(TASK_VARIABLE).is_some() {
            let Some(Server { url, token: Some(token), .. }) = options.server else {
                let problem =
                    Problem::new(format!("an agent at work needs {URL_VARIABLE} and {TOKEN_VARIABLE}"));
                return Err(problem.hint("Callboard sets them for each agent that it launches").into());
            };
            callboard_server::serve_attempt(client(&url, &token, &options.env)?, &stop).await?;
        } else {
            let settings = ProjectSettings { options, roster: self.roster, automatosx: self.automatosx };
            callboard_server::serve_project(settings, &stop).await?;
        }
        Ok(if stop.is_cancelled() { Exit::Interrupted } else { Exit::Success })
    }
}
