use std::net::{Ipv4Addr, SocketAddr};

use callboard_core::Problem;
use callboard_core::log::OrLog;
use callboard_engine::Engine;
use callboard_server::Keys;
use clap::Args;
use serde_json::json;

use super::{Ended, serve};
use crate::failure::Exit;
use crate::progress::Progress;
use crate::terminal::Terminal;

/// One above the server's port. Using the same port each time lets an open tab carry on after a restart.
const USUAL_PORT: u16 = 7412;

#[derive(Debug, Args)]
pub struct Ui {
    /// The loopback address to listen on [default: 127.0.0.1:7412, or any free port]
    #[arg(long, value_name = "ADDRESS")]
    listen: Option<SocketAddr>,
    /// Print the link, and start no browser
    #[arg(long)]
    no_open: bool,
}

impl Ui {
    pub async fn execute(self, engine: &Engine, terminal: &Terminal) -> Ended {
        let local = |port| serve::bind((Ipv4Addr::LOCALHOST, port).into());
        let listener = match self.listen {
            Some(address) if !address.ip().is_loopback() => {
                let problem =
                    Problem::new("`ui` can run agents and write your files, so it listens only on loopback");
                return Err(problem
                    .hint("forward its port with ssh, or share a board with `callboard serve`")
                    .into());
            }
            Some(address) => serve::bind(address).await?,
            None => match local(USUAL_PORT).await.or_log("use the usual port") {
                Some(listener) => listener,
                None => local(0).await?,
            },
        };
        // If the board cannot be reached, fail here and not later in the browser.
        engine.board().await?.me().await?;
        engine.load_board_routing().await?.into_iter().for_each(|warning| terminal.warn(&warning.message));

        let (site, keys) = (format!("http://{}", listener.local_addr()?), Keys::default());
        let (url, stop) = (format!("{site}{}", keys.link()), Progress::of_many(terminal).watch()?.stop);
        terminal.print(&json!({ "url": url }), || {
            format!("The dashboard is at this link, which signs in whoever has it:\n  {url}\nCtrl-C stops it, and the runs that you start from it.")
        })?;
        if !self.no_open
            && let Err(error) = open::that_detached(format!("{site}{}", keys.link_for_one_use()))
        {
            terminal.warn(&format!("no browser could be started ({error}), so open the link yourself"));
        }
        callboard_server::serve_dashboard(engine.reload().await?, listener, keys, stop).await?;
        Ok(Exit::Success)
    }
}
