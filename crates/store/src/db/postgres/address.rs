//! From a URL to a connection.

use std::net::IpAddr;
use std::path::PathBuf;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Connection, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::session::explain;
use super::tls::Proof;
use crate::Error;

const PATIENCE: Duration = Duration::from_secs(10);
/// A listener only reads, so nothing else would tell it that the server has gone.
const KEEPALIVE: Duration = Duration::from_secs(30);

type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;

#[derive(Clone)]
pub(super) struct Address {
    config: Config,
    /// The way to try if the server refuses the one in `config`.
    second_try: Option<SslMode>,
    tls: MakeRustlsConnect,
}

impl Address {
    pub fn parse(url: &str) -> Result<Self, Error> {
        // The driver knows neither `sslrootcert` nor the modes that verify.
        let after_password = url.find('@').unwrap_or(0);
        let (start, query) =
            url.split_at(url[after_password..].find('?').map_or(url.len(), |at| after_password + at));
        let (mut mode, mut roots, mut rest) = (None, None, Vec::new());
        for pair in query.trim_start_matches('?').split('&') {
            match pair.split_once('=') {
                Some(("sslmode", value)) => mode = Some(value),
                Some(("sslrootcert", file)) => roots = Some(percent_decode_str(file).decode_utf8_lossy()),
                _ => rest.push(pair),
            }
        }
        let mut config: Config =
            format!("{start}?{}", rest.join("&")).parse().map_err(|error| Error::BadUrl(explain(&error)))?;
        let is_local =
            config.get_hosts().iter().all(is_local) && config.get_hostaddrs().iter().all(IpAddr::is_loopback);
        let mode = mode.unwrap_or(if is_local && roots.is_none() { "disable" } else { "verify-full" });
        let default_roots = std::env::home_dir().map(|home| home.join(".postgresql/root.crt"));
        let proof = proof_for(mode, roots.as_deref(), default_roots.filter(|file| file.exists()))?;
        let (first_try, second_try) = match mode {
            "disable" => (SslMode::Disable, None),
            "allow" => (SslMode::Disable, Some(SslMode::Require)),
            "prefer" => (SslMode::Prefer, Some(SslMode::Disable)),
            _ => (SslMode::Require, None),
        };
        config.ssl_mode(first_try).keepalives_idle(KEEPALIVE);
        if config.get_application_name().is_none() {
            config.application_name("callboard");
        }
        Ok(Self { config, second_try, tls: MakeRustlsConnect::new(proof.client_config()?) })
    }

    pub async fn connect(&self) -> Result<(Client, Connection<Socket, Stream>), Error> {
        let connecting = async {
            match (self.config.connect(self.tls.clone()).await, self.second_try) {
                (Err(refusal), Some(mode)) => {
                    self.config.clone().ssl_mode(mode).connect(self.tls.clone()).await.map_err(|_| refusal)
                }
                (connected, _) => connected,
            }
        };
        let patience = self.config.get_connect_timeout().copied().unwrap_or(PATIENCE);
        match tokio::time::timeout(patience, connecting).await {
            Err(_) => Err(Error::database("PostgreSQL did not answer in time")),
            Ok(Err(error)) if explain(&error).contains("invalid peer certificate") => {
                Err(Error::database(format!(
                    "{}; name its authority with `sslrootcert=FILE`, or do without that check with `sslmode=require`",
                    explain(&error)
                )))
            }
            Ok(connected) => Ok(connected?),
        }
    }

    /// A client whose connection runs in a task of its own.
    pub async fn client(&self) -> Result<Client, Error> {
        let (client, connection) = self.connect().await?;
        tokio::spawn(connection);
        Ok(client)
    }
}

/// `roots` is the URL's `sslrootcert`, and `default_roots` the file that libpq reads without one, if it is there.
fn proof_for(mode: &str, roots: Option<&str>, default_roots: Option<PathBuf>) -> Result<Proof, Error> {
    let file = roots.map(PathBuf::from).or(default_roots).filter(|_| roots != Some("system"));
    Ok(match (mode, file) {
        ("verify-full", file) => Proof::Name(file),
        ("require" | "verify-ca", Some(file)) => Proof::Authority(file),
        // Anyone can get a certificate from one of the system's authorities, so with those only the name proves anything.
        ("verify-ca", None) => Proof::Name(None),
        ("require", None) if roots.is_some() => Proof::Name(None),
        ("disable" | "allow" | "prefer" | "require", _) => Proof::None,
        _ => {
            return Err(Error::BadUrl(
                "`sslmode` takes disable, allow, prefer, require, verify-ca or verify-full".into(),
            ));
        }
    })
}

fn is_local(host: &Host) -> bool {
    let Host::Tcp(name) = host else { return true };
    name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn libpqs_own_file_of_authorities_counts_unless_the_url_names_another() {
        let proof = |mode, roots| proof_for(mode, roots, Some("root.crt".into())).unwrap();
        assert_eq!(proof("require", None), Proof::Authority("root.crt".into()));
        assert_eq!(proof("verify-full", Some("own.crt")), Proof::Name(Some("own.crt".into())));
        assert_eq!(proof("require", Some("system")), Proof::Name(None));
    }

    #[test]
    fn only_this_machine_is_reached_without_tls_unless_the_url_says_so() {
        let mode = |url| Address::parse(url).unwrap().config.get_ssl_mode();
        assert_eq!(mode("postgres://ana:a?b@127.0.0.1/board"), SslMode::Disable);
        assert_eq!(mode("postgres://ana@localhost/board?sslmode=verify-full"), SslMode::Require);
        assert_eq!(mode("postgres://ana@db.example/board"), SslMode::Require);
        assert_eq!(
            mode("postgres://ana@db.example/board?sslmode=disable&connect_timeout=3"),
            SslMode::Disable
        );
    }
}
