//! The board as one A2A request sees it: posting a task, replying to it, showing it and following it.

use std::sync::Arc;

use a2a::{A2AError, SendMessageRequest, StreamResponse, TaskArtifactUpdateEvent, TaskStatusUpdateEvent};
use callboard_core::conversation::{Attachment, NewReply};
use callboard_core::text::headline;
use callboard_core::{Task, TaskId};
use callboard_engine::Error;
use callboard_engine::board::{Board, Session};
use futures_util::stream::{self, BoxStream};
use futures_util::{StreamExt, TryStreamExt};

use super::message::{self, Contents, TextFiles};
use super::{posting, view};
use crate::routes::Follower;
use crate::{App, replying};

pub type Reply<T> = Result<T, A2AError>;

#[derive(Clone)]
pub(super) struct Caller {
    pub app: Arc<App>,
    pub board: Session,
    pub token: String,
    /// This server, as the caller reached it.
    pub origin: String,
}

impl Caller {
    /// Replies to the task that the message names, or else posts a new one.
    pub async fn send(&self, request: &SendMessageRequest) -> Reply<Task> {
        if let Some(id) = request.message.task_id.as_deref().filter(|id| !id.is_empty()) {
            return self.reply(self.task(id).await?, request).await;
        }
        let Contents { text, files } = message::contents(request, TextFiles::InText)?;
        let (mut posting, key) = posting::read(request, text)?;
        posting.validate().map_err(|problem| self.fault(problem.into()))?;
        posting.attachments.extend(self.upload(files).await?);
        self.board.post(&posting, Some(&key)).await.map_err(|error| self.fault(error))
    }

    async fn reply(&self, task: Task, request: &SendMessageRequest) -> Reply<Task> {
        let context = request.message.context_id.as_deref().filter(|id| !id.is_empty());
        if context.is_some_and(|context| context != view::context(&task)) {
            return Err(A2AError::invalid_params("`contextId` is not that of the task"));
        }
        // The specification's section 3.1.1 requires this refusal.
        if view::is_terminal(&task) {
            return Err(A2AError::unsupported_operation(format!(
                "the task has ended, so A2A lets it take no message; send a new task, or reply with \
                 POST /api/v1/tasks/{}/replies",
                task.id
            )));
        }
        let Contents { text, files } = message::contents(request, TextFiles::Attached)?;
        let mut reply: NewReply = message::with_settings(request, "text", text)?;
        reply.validate().map_err(|problem| self.fault(problem.into()))?;
        reply.attachments.extend(self.upload(files).await?);
        // A client that lost the response sends its message again, which must not be paid for twice.
        let is_repeated = task.replies.last().is_some_and(|last| {
            !task.status.is_finished()
                && last.round.is_none_or(|round| round == task.round)
                && (&last.text, &last.attachments, &last.agent, last.attempt, last.limits)
                    == (&reply.text, &reply.attachments, &reply.agent, reply.attempt, reply.limits)
        });
        if is_repeated && self.board.me().await.is_ok_and(|me| me.name == task.poster) {
            return Ok(task);
        }
        replying::at_board(&self.board, &task, &reply).await.map_err(|error| self.fault(error))
    }

    async fn upload(&self, files: Vec<(String, Vec<u8>)>) -> Reply<Vec<Attachment>> {
        let mut attachments = Vec::new();
        for (name, contents) in files {
            attachments.push(self.board.attach(&name, &contents).await.map_err(|error| self.fault(error))?);
        }
        Ok(attachments)
    }

    /// Finds a task by its whole id. A task that the token may not read is reported as not found.
    pub async fn task(&self, id: &str) -> Reply<Task> {
        let missing = || A2AError::task_not_found(&headline(id, 100));
        if !TaskId::from(id).is_well_formed() {
            return Err(missing());
        }
        self.board.task(id).await.map_err(|error| match error {
            Error::NotFound(_) | Error::Forbidden(_) => missing(),
            error => self.fault(error),
        })
    }

    pub async fn show(&self, task: &Task, history_length: Option<i32>) -> Reply<a2a::Task> {
        Ok(a2a::Task { artifacts: Some(self.artifacts(task).await?), ..view::task(task, history_length) })
    }

    /// The task once it has ended or asks, or as it is when the server stops.
    pub async fn until_finished(&self, task: Task) -> Reply<Task> {
        self.changes(task.clone()).await?.try_fold(task, |_, task| async { Ok(task) }).await
    }

    /// The task, then each new status, with the artifacts before the last.
    pub async fn stream(
        &self,
        task: Task,
        history_length: Option<i32>,
    ) -> Reply<BoxStream<'static, Reply<StreamResponse>>> {
        let (first, caller) = (StreamResponse::Task(self.show(&task, history_length).await?), self.clone());
        let updates = self.changes(task).await?.and_then(move |task| caller.clone().updates(task));
        let updates = updates.map_ok(|updates| stream::iter(updates).map(Ok)).try_flatten();
        Ok(stream::iter([Ok(first)]).chain(updates).boxed())
    }

    async fn updates(self, task: Task) -> Reply<Vec<StreamResponse>> {
        let (task_id, context_id) = (task.id.to_string(), view::context(&task));
        let artifacts = self.artifacts(&task).await?.into_iter().map(|artifact| {
            StreamResponse::ArtifactUpdate(TaskArtifactUpdateEvent {
                task_id: task_id.clone(),
                context_id: context_id.clone(),
                artifact,
                append: None,
                last_chunk: Some(true),
                metadata: None,
            })
        });
        let mut updates: Vec<_> = artifacts.collect();
        let a2a::Task { status, metadata, .. } = view::task(&task, Some(0));
        updates.push(StreamResponse::StatusUpdate(TaskStatusUpdateEvent {
            task_id,
            context_id,
            status,
            metadata,
        }));
        Ok(updates)
    }

    /// The task each time that its status reads differently, until it has ended or asks.
    async fn changes(&self, task: Task) -> Reply<BoxStream<'static, Reply<Task>>> {
        let after = self.app.service.last_event().await.map_err(|error| self.fault(error))?;
        let Self { app, board, token, .. } = self.clone();
        let follower = Follower { app, board, token, task: Some(task.id.clone()), after };
        let next = |(caller, mut follower, last): (Self, Follower, Task)| async move {
            while !last.status.is_finished() {
                let task = caller.task(last.id.as_str()).await?;
                if view::status(&task).message != view::status(&last).message {
                    // The token is checked after the read, so that nothing is sent once it has been revoked.
                    caller.app.service.sign_in(&caller.token).await.map_err(|error| caller.fault(error))?;
                    return Ok(Some((task.clone(), (caller, follower, task))));
                }
                if follower.page().await.is_none() {
                    break;
                }
            }
            Ok(None)
        };
        Ok(stream::try_unfold((self.clone(), follower, task), next).boxed())
    }

    async fn artifacts(&self, task: &Task) -> Reply<Vec<a2a::Artifact>> {
        view::artifacts(&self.board, task, &self.origin).await.map_err(|error| self.fault(error))
    }

    pub fn fault(&self, error: Error) -> A2AError {
        let message = error.problem().with_hint();
        match error {
            Error::Invalid(_) | Error::NotFound(_) => A2AError::invalid_params(message),
            Error::Unavailable(_) | Error::Store(_) | Error::Machine(_) => {
                (self.app.report)(format!("A2A: {message}"));
                A2AError::internal("the server cannot use its database; its log says why")
            }
            _ => A2AError::invalid_request(message),
        }
    }
}
