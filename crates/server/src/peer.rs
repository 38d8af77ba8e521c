//! Which user of this machine is at the other end of a connection.
//!
//! A browser sends a host's cookies to all of its ports, so another user's web server may be handed a visit's cookie.

use std::net::SocketAddr;
use std::sync::Arc;

use tokio::sync::OnceCell;

/// The other end of one connection.
#[derive(Clone)]
pub struct Peer {
    pub address: SocketAddr,
    user: Arc<OnceCell<Option<u32>>>,
}

impl Peer {
    pub fn new(address: SocketAddr) -> Self {
        Self { address, user: Arc::default() }
    }

    /// The id of its user, if it is on this machine. `port` is the server's. Finding out takes milliseconds, and is done once.
    pub async fn user(&self, port: u16) -> Option<u32> {
        *self.user.get_or_init(|| user_of(self.address, port)).await
    }
}

#[cfg(target_os = "linux")]
async fn user_of(peer: SocketAddr, port: u16) -> Option<u32> {
    use std::net::IpAddr;

    /// The state of a connection that is open. The kernel may forget the user of one that is closing.
    const ESTABLISHED: &str = "01";

    let (table, bytes) = match peer.ip().to_canonical() {
        IpAddr::V4(ip) => ("/proc/net/tcp", ip.octets().to_vec()),
        IpAddr::V6(ip) => ("/proc/net/tcp6", ip.octets().to_vec()),
    };
    // The table has addresses in hexadecimal, with each four bytes in the machine's own order.
    let words = bytes.as_chunks::<4>().0.iter().map(|word| format!("{:08X}", u32::from_ne_bytes(*word)));
    let (peer, port) = (format!("{}:{:04X}", String::from_iter(words), peer.port()), format!(":{port:04X}"));
    let table = tokio::fs::read_to_string(table).await.ok()?;
    table.lines().find_map(|line| match Vec::from_iter(line.split_whitespace())[..] {
        [_, from, to, ESTABLISHED, _, _, _, user, ..] if from == peer && to.ends_with(&port) => {
            user.parse().ok()
        }
        _ => None,
    })
}

/// macOS shows a user the sockets of their own programs alone, so only this server's own user is ever known.
#[cfg(not(target_os = "linux"))]
async fn user_of(peer: SocketAddr, _port: u16) -> Option<u32> {
    let sockets = tokio::task::spawn_blocking(|| listeners::get_all().ok()).await.ok()??;
    let is_peer = |found: &listeners::Listener| {
        found.state == listeners::SocketState::Established
            && found.socket.port() == peer.port()
            && found.socket.ip().to_canonical() == peer.ip().to_canonical()
    };
    sockets.iter().any(is_peer).then(|| rustix::process::getuid().as_raw())
}
