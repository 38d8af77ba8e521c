//! The client's side of one ACP session: open it, give one prompt, and cancel that if told to stop.

use std::io;
use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use agent_client_protocol::schema::ProtocolVersion;
use agent_client_protocol::v1::schema::{
    CancelNotification, ContentBlock, ImageContent, Implementation, InitializeRequest, McpServer, Meta,
    NewSessionRequest, NewSessionResponse, PromptRequest, PromptResponse, RequestPermissionOutcome,
    RequestPermissionRequest, RequestPermissionResponse, SessionConfigKind, SessionConfigOption,
    SessionConfigOptionCategory, SessionId, SessionNotification, SessionUpdate,
    SetSessionConfigOptionRequest,
};
use agent_client_protocol::v1::{ConnectionTo, Responder};
use agent_client_protocol::{
    Agent, Client, Error, ErrorCode, Lines, UntypedMessage, on_receive_notification, on_receive_request,
};
use futures_util::future::BoxFuture;
use futures_util::{sink, stream};
use serde_json::json;
use tokio::io::AsyncWriteExt;
use tokio::process::ChildStdin;
use tokio::sync::mpsc::{UnboundedReceiver, UnboundedSender};
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;

use super::gate::Gate;

/// Long enough for `npx` to fetch an agent first.
const OPEN_TIMEOUT: Duration = Duration::from_secs(90);
/// How long a cancelled agent has to say what it spent, before it is killed.
const GRACE: Duration = Duration::from_secs(2);

const GO_ON: &str =
    "That use of a tool is not allowed here, and nobody can be asked. Go on with the task without it.";

/// What the conversation sends to the transcript, in the order in which it happened.
pub(super) enum SessionEvent {
    Greeting(Implementation),
    Session(SessionId),
    /// Nothing more is wanted of the session.
    Idle,
    Update(Box<SessionUpdate>),
    /// The title of a tool call that was not permitted.
    Refused(String),
    /// It stopped at a refusal, and was told to go on.
    Resumed,
    Answered(PromptResponse),
    /// It answered `session/cancel`.
    Stopped(PromptResponse),
    NotOpened(Error),
    Failed(Error),
}

pub(super) struct Conversation {
    pub dir: PathBuf,
    pub mcp_servers: Vec<McpServer>,
    pub meta: Option<Meta>,
    pub model: Option<String>,
    pub prompt: Option<String>,
    /// They go with the prompt, if the agent says that it takes images.
    pub images: Vec<ImageContent>,
    /// The agent ends its turn at a refusal, so it has to be told to go on.
    pub stops_when_refused: bool,
    pub stop: CancellationToken,
    /// Cancelled when the agent is no longer needed.
    pub over: CancellationToken,
    pub tell: UnboundedSender<SessionEvent>,
}

impl Conversation {
    /// Ends when the agent has answered or failed, or when `incoming` closes.
    pub fn hold(
        self,
        stdin: ChildStdin,
        mut incoming: UnboundedReceiver<String>,
        gate: Gate,
    ) -> BoxFuture<'static, ()> {
        let outgoing = sink::unfold(stdin, |mut stdin, line: String| async move {
            // A broken pipe means that the agent is about to exit, and its exit status is the more useful error.
            let _ = stdin.write_all(format!("{line}\n").as_bytes()).await;
            Ok::<_, io::Error>(stdin)
        });
        let incoming = stream::poll_fn(move |context| incoming.poll_recv(context).map(|line| line.map(Ok)));
        let gate = Arc::new(Mutex::new(gate));
        let (watcher, updates, refusals) = (gate.clone(), self.tell.clone(), self.tell.clone());
        let (stop, over, failures) = (self.stop.clone(), self.over.clone(), self.tell.clone());
        let was_refused = Arc::new(AtomicBool::new(false));
        let refusal_seen = was_refused.clone();

        // Requests for files and terminals get "method not found": the agent works on the workspace itself.
        let client = Client
            .v1()
            .on_receive_notification(
                async move |notice: SessionNotification, _: ConnectionTo<Agent>| {
                    watcher.lock().unwrap_or_else(PoisonError::into_inner).watch(&notice.update);
                    let _ = updates.send(SessionEvent::Update(notice.update.into()));
                    Ok(())
                },
                on_receive_notification!(),
            )
            .on_receive_request(
                async move |request: RequestPermissionRequest,
                            responder: Responder<RequestPermissionResponse>,
                            _: ConnectionTo<Agent>| {
                    let (outcome, refused) = match stop.is_cancelled() {
                        true => (RequestPermissionOutcome::Cancelled, None),
                        false => gate.lock().unwrap_or_else(PoisonError::into_inner).answer(&request),
                    };
                    if let Some(title) = refused {
                        refusal_seen.store(true, Ordering::Relaxed);
                        let _ = refusals.send(SessionEvent::Refused(title));
                    }
                    responder.respond(RequestPermissionResponse::new(outcome))
                },
                on_receive_request!(),
            );
        Box::pin(async move {
            let _over = over.drop_guard();
            let held = client
                .connect_with(Lines::new(outgoing, incoming), |agent| self.talk(agent, was_refused))
                .await;
            if let Err(error) = held {
                let _ = failures.send(SessionEvent::Failed(error));
            }
        })
    }

    async fn talk(self, agent: ConnectionTo<Agent>, was_refused: Arc<AtomicBool>) -> Result<(), Error> {
        // Have the agent killed before the connection closes. Closing would wait for an agent that may never read
        // again.
        let _over = self.over.drop_guard_ref();
        let opening = async {
            timeout(OPEN_TIMEOUT, self.open(&agent)).await.unwrap_or_else(|_| {
                let seconds = OPEN_TIMEOUT.as_secs();
                Err(internal_error(format!("it opened no ACP session in {seconds}s; check its `command`")))
            })
        };
        match (self.stop.run_until_cancelled(opening).await, &self.prompt) {
            (Some(Ok((session, takes_images))), Some(prompt)) => {
                let images = self.images.iter().filter(|_| takes_images).cloned().map(ContentBlock::Image);
                let prompt = [prompt.clone().into()].into_iter().chain(images).collect();
                self.ask(&agent, session, prompt, &was_refused).await?
            }
            (Some(Err(error)), _) => self.tell(SessionEvent::NotOpened(error)),
            _ => self.tell(SessionEvent::Idle),
        }
        Ok(())
    }

    /// Gives the new session, and whether the agent takes images.
    async fn open(&self, agent: &ConnectionTo<Agent>) -> Result<(SessionId, bool), Error> {
        let client = Implementation::new("callboard", env!("CARGO_PKG_VERSION"));
        let greeting = InitializeRequest::new(ProtocolVersion::V1).client_info(client);
        let greeting = agent.send_request(greeting).block_task().await?;
        if greeting.protocol_version != ProtocolVersion::V1 {
            let version = greeting.protocol_version;
            return Err(internal_error(format!(
                "it speaks version {version} of ACP, and Callboard speaks version 1"
            )));
        }
        if let Some(info) = greeting.agent_info {
            self.tell(SessionEvent::Greeting(info));
        }
        let request =
            NewSessionRequest::new(&self.dir).mcp_servers(self.mcp_servers.clone()).meta(self.meta.clone());
        let session = agent.send_request(request).block_task().await?;
        self.tell(SessionEvent::Session(session.session_id.clone()));
        if let Some(model) = &self.model {
            choose_model(agent, &session, model).await.map_err(|mut error| {
                error.message = format!("it does not take the model `{model}`: {}", error.message);
                error
            })?;
        }
        Ok((session.session_id, greeting.agent_capabilities.prompt_capabilities.image))
    }

    async fn ask(
        &self,
        agent: &ConnectionTo<Agent>,
        session: SessionId,
        mut prompt: Vec<ContentBlock>,
        was_refused: &AtomicBool,
    ) -> Result<(), Error> {
        loop {
            let request = PromptRequest::new(session.clone(), prompt);
            let mut turn = Box::pin(agent.send_request(request).block_task());
            match self.stop.run_until_cancelled(&mut turn).await {
                Some(Ok(_)) if self.stops_when_refused && was_refused.swap(false, Ordering::Relaxed) => {
                    self.tell(SessionEvent::Resumed);
                    prompt = vec![GO_ON.to_owned().into()];
                    continue;
                }
                Some(reply) => self.tell(reply.map_or_else(SessionEvent::Failed, SessionEvent::Answered)),
                None => {
                    self.tell(SessionEvent::Idle);
                    agent.send_notification(CancelNotification::new(session))?;
                    if let Ok(Ok(reply)) = timeout(GRACE, turn).await {
                        self.tell(SessionEvent::Stopped(reply));
                    }
                }
            }
            return Ok(());
        }
    }

    fn tell(&self, heard: SessionEvent) {
        let _ = self.tell.send(heard);
    }
}

async fn choose_model(
    agent: &ConnectionTo<Agent>,
    session: &NewSessionResponse,
    model: &str,
) -> Result<(), Error> {
    let (id, mut options) = (session.session_id.clone(), session.config_options.iter().flatten());
    match options.find(|option| option.category == Some(SessionConfigOptionCategory::Model)) {
        // Some agents save a choice as the user's default, so none is made without need.
        Some(option) if is_set_to(option, model) => Ok(()),
        Some(option) => {
            let request = SetSessionConfigOptionRequest::new(id, option.id.clone(), model);
            // The reply is not read, because Droid leaves out the options that the protocol requires in it.
            agent
                .send_request(UntypedMessage::new("session/set_config_option", request)?)
                .block_task()
                .await
                .map(drop)
        }
        // Gemini CLI has no config options, and still uses this older method to set the model.
        None => {
            let request =
                UntypedMessage::new("session/set_model", json!({"sessionId": id, "modelId": model}))?;
            agent.send_request(request).block_task().await.map(drop)
        }
    }
}

fn is_set_to(option: &SessionConfigOption, value: &str) -> bool {
    matches!(&option.kind, SessionConfigKind::Select(select) if &*select.current_value.0 == value)
}

fn internal_error(message: String) -> Error {
    Error::new(ErrorCode::INTERNAL_ERROR, message)
}
