//! From a URL to a connection.

use std::net::IpAddr;
use std::sync::Arc;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use rustls::ClientConfig;
use rustls::pki_types::CertificateDer;
use rustls::pki_types::pem::PemObject;
use rustls_platform_verifier::Verifier;
use tokio_postgres::config::{Host, SslMode};
use tokio_postgres::tls::MakeTlsConnect;
use tokio_postgres::{Client, Config, Connection, Socket};
use tokio_postgres_rustls::MakeRustlsConnect;

use super::session::explain;
use crate::Error;

const PATIENCE: Duration = Duration::from_secs(10);
/// A listener only reads, so nothing else would tell it that the server has gone.
const KEEPALIVE: Duration = Duration::from_secs(30);

type Stream = <MakeRustlsConnect as MakeTlsConnect<Socket>>::Stream;

#[derive(Clone)]
pub(super) struct Address {
    config: Config,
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
        let mode = match mode {
            None if is_local && roots.is_none() => SslMode::Disable,
            Some("disable") => SslMode::Disable,
            Some("prefer") => SslMode::Prefer,
            None | Some("require" | "verify-ca" | "verify-full") => SslMode::Require,
            Some(_) => return Err(Error::BadUrl("`sslmode` takes disable, prefer or verify-full".into())),
        };
        config.ssl_mode(mode).keepalives_idle(KEEPALIVE);
        if config.get_application_name().is_none() {
            config.application_name("callboard");
        }
        Ok(Self { config, tls: MakeRustlsConnect::new(tls(mode, roots.as_deref())?) })
    }

    pub async fn connect(&self) -> Result<(Client, Connection<Socket, Stream>), Error> {
        let patience = self.config.get_connect_timeout().copied().unwrap_or(PATIENCE);
        let connected = tokio::time::timeout(patience, self.config.connect(self.tls.clone())).await;
        Ok(connected.map_err(|_| Error::database("PostgreSQL did not answer in time"))??)
    }
}

fn is_local(host: &Host) -> bool {
    let Host::Tcp(name) = host else { return true };
    name == "localhost" || name.parse().is_ok_and(|address: IpAddr| address.is_loopback())
}

fn tls(mode: SslMode, roots: Option<&str>) -> Result<ClientConfig, Error> {
    let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
    let builder = ClientConfig::builder_with_provider(provider.clone());
    let builder = builder.with_safe_default_protocol_versions().map_err(Error::database)?;
    let mut trusted = rustls::RootCertStore::empty();
    let builder = match roots.filter(|&file| file != "system") {
        Some(file) => {
            let certificates = CertificateDer::pem_file_iter(file)
                .and_then(Iterator::collect::<Result<Vec<_>, _>>)
                .map_err(|error| Error::BadUrl(format!("{file} cannot be read: {error}")))?;
            trusted.add_parsable_certificates(certificates);
            builder.with_root_certificates(trusted)
        }
        None if mode == SslMode::Disable => builder.with_root_certificates(trusted),
        None => {
            let system = Verifier::new(provider).map_err(Error::database)?;
            builder.dangerous().with_custom_certificate_verifier(Arc::new(system))
        }
    };
    Ok(builder.with_no_client_auth())
}

#[cfg(test)]
mod tests {
    use super::*;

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
