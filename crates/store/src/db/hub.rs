//! Passes changes to this process's subscribers.

use tokio::sync::broadcast;

use crate::{Change, Error};

const BACKLOG: usize = 1024;

#[derive(Clone)]
pub(super) struct Hub {
    sender: broadcast::Sender<Change>,
    /// Marks this store's own messages, which its subscribers have already had.
    origin: u64,
}

impl Hub {
    pub fn new() -> Self {
        Self { sender: broadcast::Sender::new(BACKLOG), origin: rand::random() }
    }

    pub fn subscribe(&self) -> broadcast::Receiver<Change> {
        self.sender.subscribe()
    }

    pub fn send(&self, changes: impl IntoIterator<Item = Change>) {
        for change in changes {
            // It fails only when nobody is subscribed.
            self.sender.send(change).ok();
        }
    }

    /// Makes every subscriber read the store again, after a time in which messages may have been missed.
    pub fn wake_all(&self) {
        self.send([Change::Work(None), Change::Events]);
    }

    /// A change as a message for other processes.
    pub fn message(&self, change: &Change) -> Result<String, Error> {
        Ok(serde_json::to_string(&(self.origin, change))?)
    }

    pub fn receive(&self, message: &str) {
        match serde_json::from_str::<(u64, Change)>(message) {
            Ok((origin, change)) => self.send((origin != self.origin).then_some(change)),
            // A newer version may know more kinds of change.
            Err(_) => self.wake_all(),
        }
    }
}
