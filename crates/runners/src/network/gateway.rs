//! The ports by which a program with no other way out reaches the proxy and the machine's services.
//!
//! In a network of the program's own, those ports can be opened only from inside. The sandbox's first process opens them
//! and hands them over a socket to Callboard, which then answers on them from outside.

use std::collections::{BTreeMap, BTreeSet};
use std::fs::File;
use std::io::{self, IoSlice, IoSliceMut};
use std::mem::MaybeUninit;
use std::net::{Ipv4Addr, Ipv6Addr};
use std::os::fd::{AsFd, AsRawFd, OwnedFd};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustix::net::{
    RecvAncillaryBuffer, RecvAncillaryMessage, RecvFlags, SendAncillaryBuffer, SendAncillaryMessage,
    SendFlags,
};
use serde::{Deserialize, Serialize};
use tempfile::TempDir;
use tokio::io::Interest;
use tokio::net::{TcpListener, TcpStream, UnixDatagram};
use tokio::sync::mpsc::{UnboundedReceiver, unbounded_channel};
use tokio::task::JoinSet;

use super::Route;
use super::proxy::{self, Proxy};
use crate::error::IoContext;
use crate::log::OrLog;
use crate::{Env, Error};

/// The proxy's port in a network of a program's own. It is above those that the kernel gives out by itself.
const PROXY_PORT: u16 = 61080;

const SOCKET: &str = "socket";

/// Dropping it ends all its connections.
#[derive(Debug)]
pub(crate) struct Gateway {
    proxy_port: Option<u16>,
    /// The folder of the socket, and the ports that are to be handed over it.
    awaited: Option<(TempDir, BTreeSet<u16>)>,
    /// A line for each host that the proxy has refused.
    pub refusals: UnboundedReceiver<String>,
    _serving: JoinSet<()>,
}

/// The ports to open in a program's own network, and the folder of the socket that they are sent to.
#[derive(Serialize, Deserialize)]
pub(crate) struct Handover {
    folder: PathBuf,
    ports: BTreeSet<u16>,
}

impl Gateway {
    /// Whether the proxy can pass requests on to the proxy that the user's variables name, if they name one.
    pub fn can_follow(env: &Env) -> bool {
        proxy::VARIABLES.iter().filter_map(|name| env.get(name)).all(|url| url.starts_with("http://"))
    }

    /// `None` if `route` needs none. `shared_folder` is given if the program has a network of its own, and can read it.
    pub fn open(route: &Route, env: &Env, shared_folder: Option<PathBuf>) -> Result<Option<Self>, Error> {
        let (tell, refusals) = unbounded_channel();
        let (services, proxy) = match route {
            Route::Proxied { services, hosts } => {
                let local = services
                    .iter()
                    .flat_map(|port| ["localhost", "127.0.0.1"].map(|host| format!("{host}:{port}")));
                let hosts = hosts.clone().map(|hosts| hosts.into_iter().chain(local).collect());
                (services, Some(Arc::new(Proxy::new(hosts, env, tell))))
            }
            Route::Closed { services } if !services.is_empty() && shared_folder.is_some() => (services, None),
            _ => return Ok(None),
        };
        let mut serving = JoinSet::new();
        let (proxy_port, awaited) = match shared_folder {
            Some(parent) => {
                let folder = TempDir::new_in(&parent).cannot("write in", &parent)?;
                let socket =
                    at_socket(folder.path(), |path| UnixDatagram::bind(path)).cannot("listen in", &parent)?;
                let proxy_port = proxy.as_ref().map(|_| PROXY_PORT);
                serving.spawn(serve_handed_over(socket, proxy));
                (proxy_port, Some((folder, services.iter().copied().chain(proxy_port).collect())))
            }
            None => {
                let listener =
                    std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, 0)).cannot("listen on", "loopback")?;
                let port = listener.local_addr().cannot("listen on", "loopback")?.port();
                serving.spawn(serve(listener, proxy));
                (Some(port), None)
            }
        };
        Ok(Some(Self { proxy_port, awaited, refusals, _serving: serving }))
    }

    pub fn proxy_port(&self) -> Option<u16> {
        self.proxy_port
    }

    pub fn handover(&self) -> Option<Handover> {
        self.awaited
            .as_ref()
            .map(|(folder, ports)| Handover { folder: folder.path().into(), ports: ports.clone() })
    }

    /// Points a program's variables at the proxy.
    pub fn announce(&self, variables: &mut BTreeMap<String, String>) {
        let Some(port) = self.proxy_port else { return };
        let url = format!("http://127.0.0.1:{port}");
        // Yarn 2 and later reads only its own variables.
        for name in proxy::VARIABLES.iter().chain(&["YARN_HTTP_PROXY", "YARN_HTTPS_PROXY"]) {
            variables.insert((*name).into(), url.clone());
        }
        for name in ["NO_PROXY", "no_proxy"] {
            variables.insert(name.into(), "localhost,127.0.0.1,::1".into());
        }
        variables.insert("NODE_USE_ENV_PROXY".into(), "1".into());
    }
}

impl Handover {
    pub fn send_listeners(&self) -> io::Result<()> {
        let socket = std::os::unix::net::UnixDatagram::unbound()?;
        at_socket(&self.folder, |path| socket.connect(path))?;
        for &port in &self.ports {
            // A port under 1024 cannot be opened, and there may be no IPv6. The program then finds nothing there.
            let listeners = [
                std::net::TcpListener::bind((Ipv4Addr::LOCALHOST, port)),
                std::net::TcpListener::bind((Ipv6Addr::LOCALHOST, port)),
            ];
            for listener in listeners.into_iter().flatten() {
                let (mut space, sent) =
                    ([MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))], [listener.as_fd()]);
                let mut control = SendAncillaryBuffer::new(&mut space);
                control.push(SendAncillaryMessage::ScmRights(&sent));
                rustix::net::sendmsg(&socket, &[IoSlice::new(&[1])], &mut control, SendFlags::empty())?;
            }
        }
        // After this empty message nothing more is taken, so the program itself cannot ask for a port.
        socket.send(&[]).map(drop)
    }
}

/// Calls `act` with a short name for the socket in `folder`. A socket's whole path can have only a hundred bytes.
fn at_socket<T>(folder: &Path, act: impl FnOnce(&Path) -> io::Result<T>) -> io::Result<T> {
    let folder = File::open(folder)?;
    act(format!("/proc/self/fd/{}/{SOCKET}", folder.as_raw_fd()).as_ref())
}

async fn serve_handed_over(socket: UnixDatagram, proxy: Option<Arc<Proxy>>) {
    let mut serving = JoinSet::new();
    while let Some(Some(received)) =
        socket.async_io(Interest::READABLE, || receive(&socket)).await.or_log("take over a port")
    {
        let listener = std::net::TcpListener::from(received);
        let is_proxy = listener.local_addr().is_ok_and(|address| address.port() == PROXY_PORT);
        serving.spawn(serve(listener, proxy.clone().filter(|_| is_proxy)));
    }
    drop(socket);
    serving.join_all().await;
}

fn receive(socket: &UnixDatagram) -> io::Result<Option<OwnedFd>> {
    let mut space = [MaybeUninit::uninit(); rustix::cmsg_space!(ScmRights(1))];
    let mut control = RecvAncillaryBuffer::new(&mut space);
    // No other program that Callboard starts may inherit the port.
    #[cfg(target_os = "linux")]
    let flags = RecvFlags::CMSG_CLOEXEC;
    #[cfg(not(target_os = "linux"))]
    let flags = RecvFlags::empty();
    rustix::net::recvmsg(socket, &mut [IoSliceMut::new(&mut [0])], &mut control, flags)?;
    Ok(control.drain().find_map(|message| match message {
        RecvAncillaryMessage::ScmRights(mut received) => received.next(),
        _ => None,
    }))
}

/// Answers on `listener` as `proxy` or, with none, as the machine's service on the same port.
async fn serve(listener: std::net::TcpListener, proxy: Option<Arc<Proxy>>) {
    let listener = listener.set_nonblocking(true).and_then(|()| TcpListener::from_std(listener));
    let Some(listener) = listener.or_log("answer on a port") else { return };
    let mut connections = JoinSet::new();
    while let Some((client, _)) = listener.accept().await.or_log("accept a connection") {
        let proxy = proxy.clone();
        connections.spawn(async move {
            let served = match proxy {
                Some(proxy) => proxy.serve(client).await,
                None => forward(client).await,
            };
            served.or_log("pass on a connection");
        });
        while connections.try_join_next().is_some() {}
    }
}

async fn forward(mut client: TcpStream) -> io::Result<()> {
    let mut service = TcpStream::connect(("localhost", client.local_addr()?.port())).await?;
    [&client, &service].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
    tokio::io::copy_bidirectional(&mut client, &mut service).await.map(drop)
}
