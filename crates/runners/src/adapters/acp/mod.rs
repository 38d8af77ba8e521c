//! The `acp` runner: any program that speaks the Agent Client Protocol on its stdin and stdout.

mod conversation;
mod gate;
mod ledger;
mod transcript;

use agent_client_protocol::v1::schema::{self, EnvVariable, ImageContent, McpServerStdio};
use callboard_core::runner::Purpose;
use callboard_core::{Permissions, Runner, Usd};
use tokio::sync::mpsc::unbounded_channel;
use tokio_util::sync::CancellationToken;

use self::conversation::Conversation;
use self::gate::Gate;
pub(super) use self::ledger::Ledger;
use self::transcript::Transcript;
use super::access::Access;
use super::attached::images;
use super::drive::{Input, drive};
use super::lines::{Line, Lines};
use super::presets::Preset;
use super::report::Report;
use super::vendors::{self, Launch, OverAcp};
use super::{Call, Failure, McpServer, SignIn, command};
use crate::Error;
use crate::log::OrLog;
use crate::process::{Cell, Program, Spawner};

pub(super) async fn call(
    spawner: &Spawner,
    cell: &Cell,
    call: &Call<'_>,
    stop: &CancellationToken,
    report: &mut Report<'_>,
) -> Result<(), Error> {
    let prompt = String::from_utf8_lossy(&call.whole_prompt()).into_owned();
    run(spawner, cell, call, Some(prompt), stop, report).await.map(drop)
}

/// Opens a session and gives it no prompt.
pub(super) async fn sign_in(spawner: &Spawner, cell: &Cell, runner: &Runner) -> SignIn {
    let call = Call {
        runner,
        agent: &"doctor".into(),
        purpose: Purpose::Decide,
        prompt: "",
        system: None,
        permissions: &Permissions::no_tools(),
        check_commands: &[],
        max_cost: Usd::ZERO,
        answer_file: &cell.root.join("answer"),
        mcp: None,
        attachments: &[],
        session: None,
    };
    let mut ignore = |_| {};
    let opening = async {
        let mut report = Report::new(&call, spawner, &mut ignore)?;
        let name = run(spawner, cell, &call, None, &CancellationToken::new(), &mut report).await?;
        Ok::<_, Error>((name, report.finish()?.failure))
    };
    match opening.await {
        Ok((name, None)) => SignIn::Yes(format!("{} opens a session", name.as_deref().unwrap_or("it"))),
        Ok((_, Some(Failure::SignedOut(advice)))) => SignIn::No(advice),
        Ok((_, Some(failure))) => SignIn::Broken(failure.message().into()),
        Err(error) => SignIn::Broken(error.to_string()),
    }
}

/// Each line is an update, a prompt's result or an error, as the SDK would hand it over.
#[cfg(feature = "playback")]
pub(super) fn play(dir: &std::path::Path, pieces: &[&[u8]], report: &mut Report) {
    use self::conversation::SessionEvent;
    let (tell, heard) = unbounded_channel();
    let mut lines = Lines::default();
    for line in pieces.iter().flat_map(|piece| lines.push(piece)) {
        let Line::Text(line) = line else { continue };
        let said = (serde_json::from_str(&line).map(SessionEvent::Update))
            .or_else(|_| serde_json::from_str(&line).map(SessionEvent::Answered))
            .or_else(|_| serde_json::from_str(&line).map(SessionEvent::Failed));
        said.into_iter().for_each(|said| drop(tell.send(said)));
    }
    Transcript::new(heard, dir, OverAcp::default(), false).catch_up(report);
}

fn described(server: &McpServer, by_name: bool) -> schema::McpServer {
    let env = server
        .env
        .iter()
        .map(|(name, value)| {
            EnvVariable::new(name, if by_name { format!("${{{name}}}") } else { value.clone() })
        })
        .collect();
    schema::McpServer::Stdio(
        McpServerStdio::new(McpServer::NAME, &server.program).args(server.args.clone()).env(env),
    )
}

/// Holds one session with the agent. Returns the agent's name and version, if it gave them.
async fn run(
    spawner: &Spawner,
    cell: &Cell,
    call: &Call<'_>,
    prompt: Option<String>,
    stop: &CancellationToken,
    report: &mut Report<'_>,
) -> Result<Option<String>, Error> {
    let (runner, access) = (call.runner, Access::new(call, spawner.sandbox.as_ref()));
    let argv = [runner.command.as_slice(), &runner.args].concat();
    let mut launch =
        Launch::new(spawner, cell, runner, Program { converses: true, ..command::program(call, argv) })?;
    let vendor = vendors::behind(&runner.command).map(|(_, vendor)| vendor);
    let preset = Preset::of(runner);
    let mut extras = match (vendor, preset) {
        (Some(vendor), _) => {
            vendor.prepare(&mut launch).and_then(|()| vendor.start_acp(&mut launch, call, &access))?
        }
        (None, Some(preset)) => preset.start(&mut launch, call, &access)?,
        (None, None) => OverAcp::default(),
    };
    let images =
        images(call.attachments).map(|image| Ok(ImageContent::new(image.base64()?, image.media_type)));
    let images = images.collect::<Result<_, Error>>()?;
    launch.wait_for_refreshes(stop).await?;
    let mut process = spawner.spawn(cell, std::mem::take(&mut launch.program))?;

    let ((lines, incoming), (tell, heard)) = (unbounded_channel(), unbounded_channel());
    let (meta, has_no_tools) = (extras.meta.take(), access.has_no_tools());
    let server = call.mcp.filter(|_| !extras.has_server);
    let mcp_servers = Vec::from_iter(server.map(|server| described(server, extras.fills_in_variables)));
    let model = runner.model.clone().filter(|_| !extras.has_model);
    let prompt = prompt
        .map(|prompt| Vec::from_iter(extras.instructions.take().into_iter().chain([prompt])).join("\n\n"));
    let stops_when_refused = extras.stops_when_refused;
    let mut transcript = Transcript::new(heard, &cell.dir, extras, has_no_tools);
    // Some agents outlive their stdin, and some leave tools running, so every call ends with a kill.
    let over = CancellationToken::new();
    let conversation = Conversation {
        dir: cell.dir.clone(),
        mcp_servers,
        meta,
        model,
        prompt,
        images,
        stops_when_refused,
        stop: stop.clone(),
        over: over.clone(),
        tell,
    };
    let stdin = process.take_stdin().expect("a program that converses keeps its stdin");
    let tools = preset.map(|preset| preset.tools).unwrap_or_default();
    let talking = conversation.hold(stdin, incoming, Gate::new(access, tools, cell, call.mcp.is_some()));

    let (mut stdout, mut lines) = (Lines::default(), Some(lines));
    let reading = drive(process, &over, report, |input, report| {
        transcript.catch_up(report);
        let complete = match input {
            Input::Stdout(bytes) => stdout.push(bytes),
            Input::Stderr(bytes) => return report.log_stderr(bytes),
            Input::Poll => {
                // What goes wrong here is tried again, and reported, once the agent has ended.
                launch.sync_logins().or_log("sync a login");
                return transcript.read_history(report);
            }
            Input::End => stdout.finish().into_iter().collect(),
        };
        for line in complete {
            match (line, &lines) {
                (Line::Text(line), Some(lines)) if line.starts_with('{') => drop(lines.send(line)),
                (Line::Text(line), _) => report.tool_output(&line),
                (Line::Overlong, _) => report.log_line("[an overlong line was left out]"),
            }
        }
        lines.take_if(|_| matches!(input, Input::End));
    });
    let (exit, ()) = tokio::join!(reading, talking);

    transcript.catch_up(report);
    transcript.read_history(report);
    launch.return_logins(report);
    if let Some(exit) = exit.filter(|_| !transcript.is_complete()) {
        report.fail(exit.failure(&runner.command[0], report));
    }
    let advice =
        vendor.map(|vendor| vendor.info().how_to_sign_in).or(preset.map(|preset| preset.how_to_sign_in));
    report.advise_if_signed_out(advice.unwrap_or(
        "sign in with the agent itself, and give the runner its key with `pass_env` or its login with \
         `read` under [sandbox]",
    ));
    Ok(transcript.name)
}
