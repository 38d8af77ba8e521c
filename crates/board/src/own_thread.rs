//! Running slow arithmetic beside an async runtime.

use tokio::sync::oneshot;

/// Keeps seconds of arithmetic from holding up signals and leases. Tokio's pool would make a cancelled
/// process wait for the work before it could exit.
pub async fn on_own_thread<T: Send + 'static>(work: impl FnOnce() -> T + Send + 'static) -> T {
    let (sender, receiver) = oneshot::channel();
    std::thread::spawn(move || sender.send(work()).ok());
    receiver.await.expect("the work does not panic")
}
