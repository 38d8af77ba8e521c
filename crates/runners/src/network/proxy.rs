//! The HTTP proxy that holds a confined program to the allowlist.
//!
//! It reads only the first request of a connection, which decides the host. All that follows goes to that host unread.

use std::collections::BTreeSet;
use std::io;
use std::net::SocketAddr;
use std::sync::{Mutex, PoisonError};

use globset::{GlobBuilder, GlobMatcher};
use hyper::Uri;
use hyper_util::client::proxy::matcher::{Intercept, Matcher};
use tokio::io::{AsyncReadExt, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::sync::mpsc::UnboundedSender;

use crate::Env;

/// The variables that name a proxy.
pub(super) const VARIABLES: [&str; 6] =
    ["HTTP_PROXY", "http_proxy", "HTTPS_PROXY", "https_proxy", "ALL_PROXY", "all_proxy"];

/// How the line starts that names a refused host.
pub(crate) const REFUSAL: &str = "callboard: the sandbox refused a connection to ";

const MAX_HEAD_BYTES: usize = 64 << 10;
const MAX_HEADERS: usize = 128;

pub(super) struct Proxy {
    /// With none, any host is allowed.
    allowed: Option<Vec<GlobMatcher>>,
    /// Finds the user's own proxy for a host.
    upstream: Matcher,
    refused: Mutex<BTreeSet<String>>,
    tell: UnboundedSender<String>,
}

/// A connection's first request.
struct Request {
    method: String,
    uri: Uri,
    /// Its header lines, less those that are meant for a proxy.
    headers: Vec<u8>,
    /// The length of its body, if it gives one.
    length: u64,
    /// What has arrived after its head.
    rest: Vec<u8>,
}

impl Proxy {
    pub fn new(hosts: Option<BTreeSet<String>>, env: &Env, tell: UnboundedSender<String>) -> Self {
        let glob = |pattern: &String| GlobBuilder::new(pattern).case_insensitive(true).build().ok();
        let allowed =
            hosts.map(|hosts| hosts.iter().filter_map(glob).map(|glob| glob.compile_matcher()).collect());
        let value =
            |name: &str| env.get(name).or(env.get(&name.to_lowercase())).unwrap_or_default().to_owned();
        let upstream = Matcher::builder()
            .http(value("HTTP_PROXY"))
            .https(value("HTTPS_PROXY"))
            .all(value("ALL_PROXY"))
            .no(value("NO_PROXY"));
        Self { allowed, upstream: upstream.build(), refused: Mutex::default(), tell }
    }

    pub async fn serve(&self, mut client: TcpStream) -> io::Result<()> {
        let request = Request::read(&mut client).await?;
        let (host, port) = (request.uri.host().unwrap_or_default(), request.uri.port_u16().unwrap_or(80));
        let address = format!("{host}:{port}");
        let is_listed = |allowed: &Vec<GlobMatcher>| {
            allowed
                .iter()
                .any(|pattern| pattern.is_match(host.trim_end_matches('.')) || pattern.is_match(&address))
        };
        if !self.allowed.as_ref().is_none_or(is_listed) {
            return self.refuse(client, &address, "it is not in `[sandbox] hosts`").await;
        }
        let scheme = if request.is_tunnel() { "https" } else { "http" };
        let upstream =
            self.upstream.intercept(&format!("{scheme}://{address}").parse().map_err(io::Error::other)?);
        let next_hop = upstream.as_ref().map_or_else(
            || address.clone(),
            |proxy| {
                format!("{}:{}", proxy.uri().host().unwrap_or_default(), proxy.uri().port_u16().unwrap_or(80))
            },
        );
        let connecting = async {
            let mut found: Vec<SocketAddr> = tokio::net::lookup_host(&next_hop).await?.collect();
            // A name that leads to this machine would be a way round `[sandbox] services`.
            let is_named = upstream.is_some() || self.allowed.is_some();
            found
                .retain(|it| is_named || !(it.ip().to_canonical().is_loopback() || it.ip().is_unspecified()));
            if found.is_empty() { Ok(None) } else { TcpStream::connect(found.as_slice()).await.map(Some) }
        };
        let mut server = match connecting.await {
            Ok(Some(server)) => server,
            Ok(None) => return self.refuse(client, &address, "it is on this machine").await,
            Err(error) => {
                return reply(client, "502 Bad Gateway", &format!("cannot reach {address}: {error}\n")).await;
            }
        };
        [&client, &server].into_iter().try_for_each(|stream| stream.set_nodelay(true))?;
        if request.is_tunnel() && upstream.is_none() {
            client.write_all(b"HTTP/1.1 200 Connection established\r\n\r\n").await?;
        } else {
            server.write_all(&request.head(upstream.as_ref())).await?;
        }
        if upstream.is_some() && !request.is_tunnel() {
            return relay_one_request(client, server, &request).await;
        }
        server.write_all(&request.rest).await?;
        tokio::io::copy_bidirectional(&mut client, &mut server).await.map(drop)
    }

    async fn refuse(&self, client: TcpStream, address: &str, why: &str) -> io::Result<()> {
        let line = format!("{REFUSAL}{address}, because {why}\n");
        if self.refused.lock().unwrap_or_else(PoisonError::into_inner).insert(address.to_owned()) {
            // Nobody listens once the program has ended.
            let _ = self.tell.send(line.clone());
        }
        reply(client, "403 Forbidden", &line).await
    }
}

/// Passes on only as much as the request's length says. The user's proxy would take what follows for a new request, to
/// any host.
async fn relay_one_request(mut client: TcpStream, mut proxy: TcpStream, request: &Request) -> io::Result<()> {
    let mut body = request.rest.as_slice().chain(&mut client).take(request.length);
    tokio::io::copy(&mut body, &mut proxy).await?;
    tokio::io::copy(&mut proxy, &mut client).await.map(drop)
}

async fn reply(mut client: TcpStream, status: &str, text: &str) -> io::Result<()> {
    let head = format!("HTTP/1.1 {status}\r\nConnection: close\r\nContent-Length: {}\r\n\r\n", text.len());
    client.write_all((head + text).as_bytes()).await
}

impl Request {
    async fn read(client: &mut TcpStream) -> io::Result<Self> {
        let mut bytes = Vec::new();
        while bytes.len() < MAX_HEAD_BYTES && client.read_buf(&mut bytes).await? > 0 {
            let mut headers = [httparse::EMPTY_HEADER; MAX_HEADERS];
            let mut request = httparse::Request::new(&mut headers);
            let httparse::Status::Complete(end) = request.parse(&bytes).map_err(io::Error::other)? else {
                continue;
            };
            let is_named = |header: &httparse::Header, name: &str| header.name.eq_ignore_ascii_case(name);
            let is_kept = |header: &&httparse::Header| {
                !["connection", "proxy-connection", "proxy-authorization"]
                    .iter()
                    .any(|name| is_named(header, name))
            };
            let length = request.headers.iter().find(|header| is_named(header, "content-length"));
            let lines = request.headers.iter().filter(is_kept);
            return Ok(Self {
                method: request.method.unwrap_or_default().to_owned(),
                uri: request.path.unwrap_or_default().parse().map_err(io::Error::other)?,
                length: length
                    .and_then(|header| str::from_utf8(header.value).ok()?.parse().ok())
                    .unwrap_or(0),
                headers: lines
                    .flat_map(|it| [it.name.as_bytes(), b": ", it.value, b"\r\n"].concat())
                    .collect(),
                rest: bytes[end..].to_vec(),
            });
        }
        Err(io::Error::other("the request is cut or too long"))
    }

    fn is_tunnel(&self) -> bool {
        self.method == "CONNECT"
    }

    /// Its head as the next hop takes it: the host itself, or the user's proxy.
    fn head(&self, upstream: Option<&Intercept>) -> Vec<u8> {
        let path = self.uri.path_and_query().filter(|_| upstream.is_none());
        let target = path.map_or_else(|| self.uri.to_string(), ToString::to_string);
        let login = upstream.and_then(Intercept::basic_auth);
        let login = login.map(|login| [b"Proxy-Authorization: ", login.as_bytes(), b"\r\n"].concat());
        let closing = if self.is_tunnel() { "" } else { "Connection: close\r\n" };
        let start = format!("{} {target} HTTP/1.1\r\n{closing}", self.method);
        [start.as_bytes(), &self.headers, &login.unwrap_or_default(), b"\r\n"].concat()
    }
}
