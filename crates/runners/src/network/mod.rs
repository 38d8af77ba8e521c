//! How a confined program reaches the network, and how programs are kept from meeting on a port.

mod gateway;
pub(crate) mod pasta;
mod proxy;
mod turns;

use std::collections::BTreeSet;
use std::net::{IpAddr, Ipv4Addr, Ipv6Addr, SocketAddr, TcpStream};
use std::path::PathBuf;
use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

pub(crate) use self::gateway::{Gateway, Handover};
pub(crate) use self::proxy::REFUSAL;
pub use self::turns::{Turn, Turns};
use crate::Env;

/// A scheme, a host and perhaps a port.
static ADDRESS: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r"([a-z][a-z0-9]*)://(?:[^/\s@]*@)?([A-Za-z0-9][A-Za-z0-9._-]*|\[[0-9a-fA-F:]+\])(?::(\d+))?")
        .expect("the pattern is fixed")
});

static API_SETTING: LazyLock<Regex> = LazyLock::new(|| {
    Regex::new(r#"(?i)(?:base[_-]?url|api[_-]?(?:base|url)|endpoint\w*|callboard_url)["']?\s*[=:]\s*\S+"#)
        .expect("the pattern is fixed")
});

/// The servers of local models, which a runner's settings name without their address.
const MODEL_SERVERS: [(&str, u16); 3] = [("ollama", 11434), ("--oss", 11434), ("lmstudio", 1234)];

#[rustfmt::skip]
const USUAL_PORTS: &[(&str, u16)] = &[
    ("http", 80), ("https", 443), ("postgres", 5432), ("postgresql", 5432), ("mysql", 3306), ("redis", 6379),
    ("mongodb", 27017), ("amqp", 5672),
];

/// What a program needs to reach.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct Reach {
    /// Patterns for the allowlist: `HOST` or `HOST:PORT`, in which `*` stands for any text.
    pub hosts: BTreeSet<String>,
    /// Ports on this machine.
    pub services: BTreeSet<u16>,
}

impl Reach {
    /// What the URLs in `text` lead to.
    pub fn named_in(text: &str) -> Self {
        Self::named_with(text, |_| true)
    }

    /// The ports of the user's proxies that are on this machine.
    pub(crate) fn ports_of_proxies(env: &Env) -> BTreeSet<u16> {
        proxy::VARIABLES
            .iter()
            .filter_map(|name| env.get(name))
            .flat_map(|url| Self::named_in(url).services)
            .collect()
    }

    /// The ports of the databases and queues on this machine that the URLs in `text` lead to, and that are running.
    ///
    /// A web address is left out. It is most likely the project's own server, and tests must not reach the user's in place
    /// of the one that they start.
    pub fn stores_named_in(text: &str) -> BTreeSet<u16> {
        let named = Self::named_with(text, |scheme| !["http", "https", "ws", "wss"].contains(&scheme));
        named.services.into_iter().filter(|&port| is_served(port)).collect()
    }

    fn named_with(text: &str, is_wanted: fn(&str) -> bool) -> Self {
        let mut reach = Self::default();
        for found in ADDRESS.captures_iter(text).filter(|found| is_wanted(&found[1])) {
            let usual = USUAL_PORTS.iter().find(|(scheme, _)| *scheme == &found[1]).map(|(_, port)| *port);
            let port = found.get(3).and_then(|port| port.as_str().parse().ok());
            let host = found[2].to_lowercase();
            if is_this_machine(&host) {
                reach.services.extend(port.or(usual));
            } else {
                reach.hosts.insert(port.map_or_else(|| host.clone(), |port| format!("{host}:{port}")));
            }
        }
        reach
    }

    /// What a runner's arguments and own variables name as its API. A script among the arguments is not searched, since an
    /// address in it is as likely that of a server which the script starts.
    pub(crate) fn of_runner<'a>(
        argv: &[String],
        variables: impl Iterator<Item = (&'a String, &'a String)>,
    ) -> Self {
        let words = argv.iter().filter(|word| !word.contains(char::is_whitespace)).cloned();
        let settings = variables.map(|(name, value)| format!("{name}={value}"));
        let mut reach = Self::default();
        words.chain(settings).for_each(|text| reach.add(Self::of_runner_settings(&text)));
        reach
    }

    /// The services that a runner's settings name, and the hosts that they give as the address of an API.
    pub(crate) fn of_runner_settings(text: &str) -> Self {
        let mut reach = Self { services: Self::named_in(text).services, ..Self::default() };
        API_SETTING.find_iter(text).for_each(|setting| reach.add(Self::named_in(setting.as_str())));
        let text = text.to_lowercase();
        reach
            .services
            .extend(MODEL_SERVERS.iter().filter(|(name, _)| text.contains(name)).map(|(_, port)| port));
        reach
    }

    pub fn add(&mut self, other: Self) {
        self.hosts.extend(other.hosts);
        self.services.extend(other.services);
    }
}

/// Whether something on this machine listens on `port`.
pub(crate) fn is_served(port: u16) -> bool {
    let addresses =
        [SocketAddr::from((Ipv4Addr::LOCALHOST, port)), SocketAddr::from((Ipv6Addr::LOCALHOST, port))];
    addresses.iter().any(|address| TcpStream::connect_timeout(address, Duration::from_millis(200)).is_ok())
}

/// Whether a program in a network of its own would mean itself by `host`.
fn is_this_machine(host: &str) -> bool {
    let address = host.trim_matches(['[', ']']).parse::<IpAddr>();
    ["localhost", "127.0.0.1", "[::1]"].contains(&host)
        || address.is_ok_and(|address| address.is_unspecified())
}

/// One program's way to the network. Where it has `services`, those are all that it reaches of the machine.
#[derive(Debug, PartialEq, Eq)]
pub(crate) enum Route {
    /// It is on the machine's own network.
    Machine,
    /// It has a network of its own, which the `pasta` at this path connects to the outside.
    Pasta {
        program: PathBuf,
        services: BTreeSet<u16>,
    },
    /// It reaches the outside only through Callboard's proxy, which lets it reach `hosts`, or else any.
    Proxied {
        services: BTreeSet<u16>,
        hosts: Option<BTreeSet<String>>,
    },
    Closed {
        services: BTreeSet<u16>,
    },
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_address_gives_a_host_or_a_service() {
        let text = "a=https://ana:pw@API.example.invalid/v1 b='http://localhost:3000' c=http://10.0.0.1:81/x\n\
                    d=postgres://me@127.0.0.1/app e=redis://[::1]:6380";
        let reach = Reach::named_in(text);
        assert_eq!(Vec::from_iter(reach.hosts), ["10.0.0.1:81", "api.example.invalid"]);
        assert_eq!(Vec::from_iter(reach.services), [3000, 5432, 6380]);
    }

    #[test]
    fn only_a_store_that_is_running_is_reached_unasked() {
        let listeners = [(); 2].map(|()| std::net::TcpListener::bind("127.0.0.1:0").unwrap());
        let [web, store] = listeners.each_ref().map(|listener| listener.local_addr().unwrap().port());
        let text = format!("A=http://localhost:{web}\nB=redis://localhost:{store}\nC=redis://localhost:1");
        assert_eq!(Vec::from_iter(Reach::stores_named_in(&text)), [store]);
    }
}
