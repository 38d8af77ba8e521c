//! Running slow arithmetic beside an async runtime.

use tokio::sync::oneshot;

/// Runs `work` on a new thread, so that it does not delay the handling of signals or the renewal of leases. On Tokio's
/// blocking pool, a process that was cancelled would have to wait for the work before it could exit.
pub async fn on_own_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || sender.send(work()).ok());
    receiver.await.expect("the work does not panic")
}
