//! What each `sslmode` asks of a server's certificate, as the table "SSL Mode Descriptions" in libpq's manual has it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::client::{WebPkiServerVerifier, verify_server_cert_signed_by_trust_anchor};
use rustls::crypto::{
    CryptoProvider, WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature,
};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, ServerName, UnixTime};
use rustls::server::ParsedCertificate;
use rustls::{ClientConfig, DigitallySignedStruct, RootCertStore, SignatureScheme};

use crate::Error;

/// What a server has to show.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(super) enum Proof {
    /// Any certificate will do.
    None,
    /// One from an authority in this file, for whatever name.
    Authority(PathBuf),
    /// One for the host's name, from an authority in this file or else from one that the system trusts.
    Name(Option<PathBuf>),
}

impl Proof {
    pub fn client_config(&self) -> Result<ClientConfig, Error> {
        let provider = Arc::new(rustls::crypto::aws_lc_rs::default_provider());
        let builder = ClientConfig::builder_with_provider(provider.clone());
        let builder = builder.with_safe_default_protocol_versions().map_err(Error::database)?;
        Ok(builder
            .dangerous()
            .with_custom_certificate_verifier(self.verifier(provider)?)
            .with_no_client_auth())
    }

    fn verifier(&self, provider: Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>, Error> {
        let algorithms = provider.signature_verification_algorithms;
        Ok(match self {
            Self::None => Arc::new(AnyName { authorities: None, algorithms }),
            Self::Authority(file) => {
                Arc::new(AnyName { authorities: Some(authorities_in(file)?), algorithms })
            }
            Self::Name(Some(file)) => {
                let builder =
                    WebPkiServerVerifier::builder_with_provider(authorities_in(file)?.into(), provider);
                builder.build().map_err(Error::database)?
            }
            Self::Name(None) => {
                Arc::new(rustls_platform_verifier::Verifier::new(provider).map_err(Error::database)?)
            }
        })
    }
}

fn authorities_in(file: &Path) -> Result<RootCertStore, Error> {
    let certificates =
        CertificateDer::pem_file_iter(file)
            .and_then(Iterator::collect::<Result<Vec<_>, _>>)
            .map_err(|error| Error::BadUrl(format!("{} cannot be read: {error}", file.display())))?;
    let mut authorities = RootCertStore::empty();
    authorities.add_parsable_certificates(certificates);
    if authorities.is_empty() {
        return Err(Error::BadUrl(format!("{} holds no certificate", file.display())));
    }
    Ok(authorities)
}

/// Accepts a certificate for any name. The server must still hold its key.
#[derive(Debug)]
struct AnyName {
    authorities: Option<RootCertStore>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for AnyName {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        _: &ServerName<'_>,
        _: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, rustls::Error> {
        if let Some(authorities) = &self.authorities {
            let parsed = ParsedCertificate::try_from(certificate)?;
            verify_server_cert_signed_by_trust_anchor(
                &parsed,
                authorities,
                intermediates,
                now,
                self.algorithms.all,
            )?;
        }
        Ok(ServerCertVerified::assertion())
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, rustls::Error> {
        verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
