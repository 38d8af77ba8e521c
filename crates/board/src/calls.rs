//! What all of a [`Client`](super::Client)'s calls share: paths, waits, and the check of the ids in a reply.

use std::time::Duration;

use callboard_core::attempt::Artifact;
use callboard_core::board::Claim;
use callboard_core::plan::PlanRun;
use callboard_core::task::Lease;
use callboard_core::{Error, Span, Task, TaskId};
use reqwest::Method;

use super::transport::{Call, REPLY_TIMEOUT};
use super::{MAX_WAIT, Next, Payment, Recorded, wire};

/// A reply that holds the ids of tasks, which a client checks before it uses them.
pub(super) trait NamesTasks {
    fn ids(&self) -> Vec<&TaskId>;
}

macro_rules! names_tasks {
    ($($type:ty: |$value:ident| $ids:expr;)*) => {$(
        impl NamesTasks for $type {
            fn ids(&self) -> Vec<&TaskId> {
                let $value = self;
                $ids
            }
        }
    )*};
}

names_tasks! {
    Task: |task| {
        let above = task.ticket.iter().flat_map(|ticket| ticket.parent.iter().chain(&ticket.root));
        above.chain([&task.id]).collect()
    };
    PlanRun: |run| run.steps.values().flat_map(|step| &step.task).chain(run.task.ids()).collect();
    Lease: |lease| vec![&lease.task];
    Recorded: |event| vec![&event.task];
    Payment: |payment| vec![&payment.task];
    Claim: |claim| [claim.lease.ids(), claim.task.ids()].concat();
    wire::Volunteered: |reply| reply.claim.iter().flat_map(Claim::ids).collect();
    Next: |next| match next {
        Next::Claimed { claim } => claim.ids(),
        Next::Goals { goals } => goals.iter().flat_map(|goal| goal.task.ids()).collect(),
        Next::Settings { .. } | Next::Idle => Vec::new(),
    };
}

impl<T: NamesTasks> NamesTasks for Vec<T> {
    fn ids(&self) -> Vec<&TaskId> {
        self.iter().flat_map(T::ids).collect()
    }
}

/// Whether `id` can be a part of a URL without changing its shape. Nothing on a board has any other id.
pub(super) fn fits_in_url(id: &str) -> bool {
    !id.is_empty() && id.bytes().all(|byte| byte.is_ascii_alphanumeric())
}

/// A task's id as a part of a URL.
pub(super) fn segment(id: &str) -> Result<&str, Error> {
    if fits_in_url(id) { Ok(id) } else { Err(callboard_store::Error::NoSuchTask(id.to_lowercase()).into()) }
}

pub(super) fn on_task(method: Method, id: &str, rest: &str) -> Result<Call, Error> {
    Ok(Call::new(method, format!("tasks/{}/{rest}", segment(id)?)))
}

pub(super) fn on_lease(method: Method, lease: &Lease, rest: &str) -> Result<Call, Error> {
    Ok(Call::new(method, format!("leases/{}/{}/{rest}", segment(lease.task.as_str())?, lease.epoch)))
}

pub(super) fn artifact_path(attempt: u32, kind: Artifact) -> String {
    format!("attempts/{attempt}/artifacts/{}", kind.as_str())
}

/// A wait as it is sent to a server. It is `None` for no wait at all.
pub(super) fn span(wait: Duration) -> Option<Span> {
    format!("{}ms", wait.min(MAX_WAIT).as_millis()).parse().ok()
}

pub(super) fn timeout(wait: Option<Span>) -> Duration {
    REPLY_TIMEOUT + wait.map_or(Duration::ZERO, Span::duration).min(MAX_WAIT)
}
