//! What a remote agent has done so far, gathered from its replies in bounded memory.

use a2a::{Artifact, Message, Part, PartContent, Role, StreamResponse, TaskState, TaskStatus};
use callboard_core::json::whole_numbers;
use callboard_core::text::{excerpt, headline};
use reqwest::Method;

use super::origin::Origin;
use crate::adapters::Failure;
use crate::adapters::http::transport;
use crate::adapters::report::Report;

const MAX_MIB: usize = 64;
const MAX_PIECES: usize = 1000;
const PATCH_TYPES: [&str; 2] = ["text/x-diff", "text/x-patch"];

#[derive(Default)]
pub(super) struct RemoteWork {
    pub task: Option<String>,
    pub state: TaskState,
    /// The agent's latest message.
    said: Vec<Piece>,
    artifacts: Vec<Piece>,
}

/// A file, a patch or a part of the answer, with all of its chunks.
pub(super) struct Piece {
    artifact: String,
    pub file: Option<String>,
    pub is_patch: bool,
    pub bytes: Vec<u8>,
    /// Where its bytes are, until they have been fetched.
    link: Option<String>,
}

impl RemoteWork {
    /// Whether the agent has finished, failed or stopped to wait for input.
    pub fn has_ended(&self) -> bool {
        self.state.is_terminal() || matches!(self.state, TaskState::InputRequired | TaskState::AuthRequired)
    }

    pub fn last_message(&self) -> String {
        let text = self.said.iter().find(|piece| piece.file.is_none());
        text.map(|piece| headline(&String::from_utf8_lossy(&piece.bytes), 500)).unwrap_or_default()
    }

    /// What an agent that needs input has said.
    pub fn question(&self) -> String {
        let texts = self.said.iter().filter(|piece| piece.is_answer());
        let text = Vec::from_iter(texts.map(|piece| String::from_utf8_lossy(&piece.bytes))).join("\n");
        match text.trim() {
            "" => "The agent needs more input, and does not say what.".into(),
            text => excerpt(text, 4 << 10),
        }
    }

    pub fn apply(&mut self, event: StreamResponse, report: &mut Report) -> Result<(), Failure> {
        match event {
            StreamResponse::Message(message) => {
                // With no task, a message is the whole reply.
                if self.task.is_none() {
                    self.state = TaskState::Completed;
                }
                self.hear(message);
            }
            StreamResponse::Task(task) => {
                self.task = Some(task.id).filter(|id| !id.is_empty());
                if let Some(artifacts) = task.artifacts.filter(|artifacts| !artifacts.is_empty()) {
                    self.artifacts.clear();
                    artifacts.into_iter().for_each(|artifact| add(&mut self.artifacts, artifact, false));
                }
                let latest = task.history.into_iter().flatten().rfind(|message| message.role == Role::Agent);
                self.set_status(
                    TaskStatus { message: task.status.message.or(latest), ..task.status },
                    report,
                );
            }
            StreamResponse::StatusUpdate(update) => {
                self.task.get_or_insert(update.task_id);
                self.set_status(update.status, report);
            }
            StreamResponse::ArtifactUpdate(update) => {
                self.task.get_or_insert(update.task_id);
                let appends = update.append == Some(true);
                self.artifacts.retain(|piece| appends || piece.artifact != update.artifact.artifact_id);
                add(&mut self.artifacts, update.artifact, appends);
            }
        }
        self.room().map(drop)
    }

    fn set_status(&mut self, status: TaskStatus, report: &mut Report) {
        let before = self.last_message();
        self.state = status.state;
        if let Some(message) = status.message {
            self.hear(message);
        }
        let words = self.last_message();
        if words != before && !self.has_ended() {
            report.step("Working:", &words);
        }
    }

    fn hear(&mut self, message: Message) {
        self.said.clear();
        message.parts.into_iter().for_each(|part| add_part(&mut self.said, "", None, part, false));
    }

    /// How many more bytes it may hand in.
    fn room(&self) -> Result<usize, Failure> {
        let pieces = || self.artifacts.iter().chain(&self.said);
        let texts = |piece: &Piece| piece.file.iter().chain(&piece.link).map(String::len).sum::<usize>();
        let taken = pieces().map(|piece| piece.bytes.len() + piece.artifact.len() + texts(piece)).sum();
        (MAX_MIB << 20).checked_sub(taken).filter(|_| pieces().count() <= MAX_PIECES).ok_or_else(too_much)
    }

    /// Downloads what is on the agent's own origin. Any other link becomes a line of the answer.
    pub async fn fetch_links(&mut self, origin: &Origin, report: &mut Report<'_>) -> Result<(), Failure> {
        let mut room = self.room()?;
        for piece in self.artifacts.iter_mut().chain(&mut self.said) {
            let Some(link) = piece.link.take() else { continue };
            let Some(url) = origin.url.join(&link).ok().filter(|url| origin.holds(url)) else {
                report.log_line(&format!(
                    "[not fetched, since it is on another host: {}]",
                    headline(&link, 300)
                ));
                let name = piece.file.take().map(|name| format!("{name}: ")).unwrap_or_default();
                (piece.bytes, piece.is_patch) = (format!("{name}{link}").into(), false);
                continue;
            };
            let response = origin.request(Method::GET, &url).send().await.map_err(transport)?;
            let mut response = origin.accept(response).await?;
            while let Some(bytes) = response.chunk().await.map_err(transport)? {
                report.received(0);
                room = room.checked_sub(bytes.len()).ok_or_else(too_much)?;
                piece.bytes.extend(bytes);
            }
        }
        Ok(())
    }

    /// The agent's results. Its last message is the answer only if no artifact is.
    pub fn into_pieces(mut self) -> Vec<Piece> {
        let answered = self.artifacts.iter().any(Piece::is_answer);
        self.artifacts.extend(self.said.into_iter().filter(|piece| !(answered && piece.is_answer())));
        self.artifacts
    }
}

impl Piece {
    pub fn is_answer(&self) -> bool {
        self.file.is_none() && !self.is_patch
    }
}

fn too_much() -> Failure {
    Failure::Crashed(format!("it handed in more than {MAX_MIB} MiB or {MAX_PIECES} files"))
}

/// An artifact's name is mostly a title, such as "result", and some titles have a dot: "Node.js", "ASP.NET".
fn is_path(name: &str) -> bool {
    let Some((stem, ending)) = name.rsplit_once('.') else { return false };
    let is_product =
        !stem.contains('/') && stem.starts_with(char::is_uppercase) && ["js", "JS", "NET"].contains(&ending);
    !name.contains(char::is_whitespace) && ending.starts_with(char::is_alphabetic) && !is_product
}

fn add(pieces: &mut Vec<Piece>, artifact: Artifact, appends: bool) {
    let path = artifact.name.as_deref().filter(|name| is_path(name));
    for part in artifact.parts {
        add_part(pieces, &artifact.artifact_id, path, part, appends);
    }
}

fn add_part(pieces: &mut Vec<Piece>, artifact: &str, path: Option<&str>, part: Part, appends: bool) {
    // Stop collecting at one over the limit, which is enough for the limit's check to fail.
    if pieces.len() > MAX_PIECES {
        return;
    }
    let file = part.filename.filter(|name| !name.is_empty()).or(path.map(String::from));
    let is_binary = matches!(part.content, PartContent::Raw(_));
    let (bytes, link) = match part.content {
        PartContent::Text(text) => (text.into_bytes(), None),
        PartContent::Raw(bytes) => (bytes, None),
        PartContent::Data(data) => (format!("{}\n", whole_numbers(data)).into_bytes(), None),
        PartContent::Url(url) => (Vec::new(), Some(url)),
    };
    // Only the first chunk of a file need have its name.
    let goes_on = |piece: &&mut Piece| {
        let same = piece.file == file || (file.is_none() && (appends || is_binary));
        same && link.is_none() && piece.link.is_none()
    };
    if let Some(piece) = pieces.iter_mut().rfind(|piece| piece.artifact == artifact).filter(goes_on) {
        return piece.bytes.extend(bytes);
    }
    let file = file.or_else(|| is_binary.then(|| format!("artifact-{}", pieces.len() + 1)));
    let media_type = part.media_type.unwrap_or_default();
    let is_patch = PATCH_TYPES.iter().any(|known| media_type.starts_with(known));
    pieces.push(Piece { artifact: artifact.into(), file, is_patch, bytes, link });
}
