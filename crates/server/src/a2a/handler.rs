//! A2A's operations, as calls on the board.

use std::time::Duration;

use a2a::{
    A2AError, AgentCard, CancelTaskRequest, DeleteTaskPushNotificationConfigRequest,
    GetExtendedAgentCardRequest, GetTaskPushNotificationConfigRequest, GetTaskRequest,
    ListTaskPushNotificationConfigsRequest, ListTaskPushNotificationConfigsResponse, ListTasksRequest,
    ListTasksResponse, SendMessageRequest, SendMessageResponse, StreamResponse, SubscribeToTaskRequest,
    TaskPushNotificationConfig, error_code,
};
use a2a_server::{RequestHandler, ServiceParams};
use async_trait::async_trait;
use callboard_core::Status;
use callboard_engine::Error;
use callboard_engine::board::wire::MAX_TASKS;
use callboard_engine::board::{Board, Filter};
use futures_util::stream::BoxStream;

use super::caller::{Caller, Reply};
use super::view;

/// How long a cancellation waits for the worker to have stopped everything.
const CANCEL_PATIENCE: Duration = Duration::from_secs(4);

type Events = BoxStream<'static, Reply<StreamResponse>>;

#[async_trait]
impl RequestHandler for Caller {
    async fn send_message(
        &self,
        _: &ServiceParams,
        request: SendMessageRequest,
    ) -> Reply<SendMessageResponse> {
        let (mut task, asked) = (self.send(&request).await?, request.configuration.as_ref());
        if asked.and_then(|asked| asked.return_immediately) != Some(true) {
            task = self.until_finished(task).await?;
        }
        Ok(SendMessageResponse::Task(self.show(&task, asked.and_then(|asked| asked.history_length)).await?))
    }

    async fn send_streaming_message(&self, _: &ServiceParams, request: SendMessageRequest) -> Reply<Events> {
        let task = self.send(&request).await?;
        self.stream(task, request.configuration.and_then(|asked| asked.history_length)).await
    }

    async fn subscribe_to_task(&self, _: &ServiceParams, request: SubscribeToTaskRequest) -> Reply<Events> {
        let task = self.task(&request.id).await?;
        if view::is_terminal(&task) {
            return Err(A2AError::unsupported_operation("the task has ended; get it with GetTask"));
        }
        self.stream(task, None).await
    }

    async fn get_task(&self, _: &ServiceParams, request: GetTaskRequest) -> Reply<a2a::Task> {
        self.show(&self.task(&request.id).await?, request.history_length).await
    }

    async fn cancel_task(&self, _: &ServiceParams, request: CancelTaskRequest) -> Reply<a2a::Task> {
        let task = self.task(&request.id).await?;
        if view::is_terminal(&task) && task.status != Status::Cancelled {
            return Err(A2AError::task_not_cancelable(&request.id));
        }
        let task = match self.board.cancel(&task.id).await {
            Ok(task) => task,
            Err(Error::Refused(_)) if task.status == Status::Cancelled => task,
            Err(Error::Forbidden(problem) | Error::Refused(problem)) => {
                return Err(A2AError::new(error_code::TASK_NOT_CANCELABLE, problem.message));
            }
            Err(error) => return Err(self.fault(error)),
        };
        let stopped = tokio::time::timeout(CANCEL_PATIENCE, self.until_finished(task.clone())).await;
        self.show(&stopped.unwrap_or(Ok(task))?, None).await
    }

    /// Only the caller's own newest tasks are searched.
    async fn list_tasks(&self, _: &ServiceParams, request: ListTasksRequest) -> Reply<ListTasksResponse> {
        let page_size = request.page_size.unwrap_or(50);
        let start = request.page_token.as_deref().filter(|token| !token.is_empty()).map_or(Ok(0), str::parse);
        let (Ok(start), 1..=100) = (start, page_size) else {
            return Err(A2AError::invalid_params("`pageSize` is 1 to 100, and `pageToken` is from a reply"));
        };
        let poster = self.board.me().await.map_err(|error| self.fault(error))?.name;
        let filter = Filter { poster: Some(poster), limit: MAX_TASKS, ..Filter::default() };
        let mut found = self.board.tasks(&filter).await.map_err(|error| self.fault(error))?;
        found.retain(|task| {
            let status = view::status(task);
            request.context_id.as_ref().is_none_or(|id| *id == view::context(task))
                && request.status.as_ref().is_none_or(|state| *state == status.state)
                && request.status_timestamp_after <= status.timestamp
        });
        found.sort_by_key(|task| std::cmp::Reverse(task.updated_at));
        let mut tasks = Vec::new();
        for task in found.iter().skip(start).take(page_size as usize) {
            tasks.push(match request.include_artifacts {
                Some(true) => self.show(task, request.history_length).await?,
                _ => view::task(task, request.history_length),
            });
        }
        let next = Some(start + tasks.len()).filter(|next| *next < found.len());
        let next_page_token = next.map(|next| next.to_string()).unwrap_or_default();
        Ok(ListTasksResponse { tasks, next_page_token, page_size, total_size: found.len() as i32 })
    }

    // The server contacts nobody, so it sends no push notifications.

    async fn create_push_config(
        &self,
        _: &ServiceParams,
        _: TaskPushNotificationConfig,
    ) -> Reply<TaskPushNotificationConfig> {
        Err(A2AError::push_notification_not_supported())
    }

    async fn get_push_config(
        &self,
        _: &ServiceParams,
        _: GetTaskPushNotificationConfigRequest,
    ) -> Reply<TaskPushNotificationConfig> {
        Err(A2AError::push_notification_not_supported())
    }

    async fn list_push_configs(
        &self,
        _: &ServiceParams,
        _: ListTaskPushNotificationConfigsRequest,
    ) -> Reply<ListTaskPushNotificationConfigsResponse> {
        Err(A2AError::push_notification_not_supported())
    }

    async fn delete_push_config(
        &self,
        _: &ServiceParams,
        _: DeleteTaskPushNotificationConfigRequest,
    ) -> Reply<()> {
        Err(A2AError::push_notification_not_supported())
    }

    async fn get_extended_agent_card(
        &self,
        _: &ServiceParams,
        _: GetExtendedAgentCardRequest,
    ) -> Reply<AgentCard> {
        Err(A2AError::unsupported_operation("there is no extended card"))
    }
}
