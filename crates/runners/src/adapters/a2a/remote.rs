//! A2A's requests and replies, in each binding.
//!
//! The types and their JSON are the SDK's. Its client is not used, since that reads a reply of any size.

use a2a::{
    CancelTaskRequest, GetTaskRequest, JsonRpcRequest, Message, Part, Role, SVC_PARAM_VERSION,
    SendMessageConfiguration, SendMessageRequest, StreamResponse, methods,
};
use a2a_pb::protojson_conv::{from_value, to_value};
use callboard_core::text::headline;
use reqwest::header::ACCEPT;
use reqwest::{Method, RequestBuilder, Response, Url};
use serde_json::{Value, json};

use super::card::{Binding, Card};
use super::legacy;
use super::origin::Origin;
use crate::adapters::Failure;
use crate::adapters::http::{read_body, transport};

#[derive(Clone, Copy)]
pub(super) enum Operation<'a> {
    /// A prompt.
    Send(&'a str),
    /// A task, by its id.
    Get(&'a str),
    Cancel(&'a str),
}

pub(super) struct Remote {
    pub origin: Origin,
    endpoint: Url,
    binding: Binding,
    tenant: Option<String>,
    streams: bool,
}

impl Remote {
    pub fn new(mut origin: Origin, card: &Card) -> Self {
        origin.key_header = card.key_header();
        let (endpoint, tenant) = (card.endpoint.clone(), card.tenant.clone());
        Self { origin, endpoint, binding: card.binding, tenant, streams: card.streams() }
    }

    /// Sends a request and reads the whole reply. `arrived` is called for each chunk of it.
    pub async fn ask(&self, ask: Operation<'_>, arrived: impl FnMut()) -> Result<StreamResponse, Failure> {
        self.read(ask, self.request(ask).await?, arrived).await
    }

    pub async fn request(&self, ask: Operation<'_>) -> Result<Response, Failure> {
        let streams = self.streams && matches!(ask, Operation::Send(_));
        let (request, version) = match self.binding {
            Binding::JsonRpc => (self.rpc(self.call(ask)), a2a::VERSION),
            Binding::Rest => (self.rest(ask), a2a::VERSION),
            Binding::Legacy => (self.rpc(legacy::call(ask, streams)), legacy::VERSION),
        };
        let accepted = if streams { "text/event-stream" } else { "application/json" };
        let request = request.header(SVC_PARAM_VERSION, version).header(ACCEPT, accepted);
        self.origin.accept(request.send().await.map_err(transport)?).await
    }

    pub async fn read(
        &self,
        ask: Operation<'_>,
        response: Response,
        mut arrived: impl FnMut(),
    ) -> Result<StreamResponse, Failure> {
        self.parse(ask, &read_body(response, |_| arrived()).await?)
    }

    pub fn parse(&self, ask: Operation, json: &str) -> Result<StreamResponse, Failure> {
        parse(self.binding, ask, json)
    }

    /// The method and its parameters.
    fn call(&self, ask: Operation) -> (&'static str, Value) {
        let tenant = self.tenant.clone();
        let (method, params) = match ask {
            Operation::Send(prompt) => {
                // Ask for a reply at once, because a task can be cancelled only when its id is known.
                let configuration = (!self.streams).then_some(SendMessageConfiguration {
                    accepted_output_modes: None,
                    task_push_notification_config: None,
                    history_length: None,
                    return_immediately: Some(true),
                });
                let message = Message::new(Role::User, vec![Part::text(prompt)]);
                let method =
                    if self.streams { methods::SEND_STREAMING_MESSAGE } else { methods::SEND_MESSAGE };
                (method, to_value(&SendMessageRequest { message, configuration, metadata: None, tenant }))
            }
            Operation::Get(id) => (
                methods::GET_TASK,
                to_value(&GetTaskRequest { id: id.into(), history_length: Some(1), tenant }),
            ),
            Operation::Cancel(id) => {
                (methods::CANCEL_TASK, to_value(&CancelTaskRequest { id: id.into(), metadata: None, tenant }))
            }
        };
        (method, params.expect("a request holds only text and numbers"))
    }

    fn rpc(&self, (method, params): (&str, Value)) -> RequestBuilder {
        self.origin.request(Method::POST, &self.endpoint).json(&JsonRpcRequest::new(
            1.into(),
            method,
            Some(params),
        ))
    }

    fn rest(&self, ask: Operation) -> RequestBuilder {
        let steps = match ask {
            Operation::Send(_) if self.streams => vec!["message:stream".into()],
            Operation::Send(_) => vec!["message:send".into()],
            Operation::Get(id) => vec!["tasks".into(), id.to_owned()],
            Operation::Cancel(id) => vec!["tasks".into(), format!("{id}:cancel")],
        };
        let mut url = self.endpoint.clone();
        if let Ok(mut path) = url.path_segments_mut() {
            path.pop_if_empty().extend(self.tenant.iter().chain(&steps));
        }
        if let Operation::Get(_) = ask {
            url.query_pairs_mut().append_pair("historyLength", "1");
            return self.origin.request(Method::GET, &url);
        }
        self.origin.request(Method::POST, &url).json(&self.call(ask).1)
    }
}

/// A whole reply, or one event of a stream.
pub(super) fn parse(binding: Binding, ask: Operation, json: &str) -> Result<StreamResponse, Failure> {
    let broken = |cause: String| Failure::Crashed(format!("its reply is not A2A: {}", headline(&cause, 200)));
    let mut reply: Value = serde_json::from_str(json).map_err(|error| broken(error.to_string()))?;
    if let Some(error) = reply.get("error").filter(|error| !error.is_null()) {
        let message = error["message"].as_str().map_or_else(|| error.to_string(), String::from);
        return Err(Failure::Crashed(format!("it answered with an error: {}", headline(&message, 500))));
    }
    if binding != Binding::Rest {
        reply = reply.get_mut("result").ok_or_else(|| broken("it has no `result`".into()))?.take();
    }
    let event = match (binding, ask) {
        (Binding::Legacy, _) => legacy::upgrade(reply),
        (_, Operation::Send(_)) => reply,
        (_, Operation::Get(_) | Operation::Cancel(_)) => json!({"task": reply}),
    };
    from_value(event).map_err(|error| broken(error.to_string()))
}
