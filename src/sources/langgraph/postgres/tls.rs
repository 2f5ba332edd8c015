//! What `sslmode` and the certificate files mean, as libpq has it.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result, anyhow};
use rustls::client::WebPkiServerVerifier;
use rustls::client::danger::{HandshakeSignatureValid, ServerCertVerified, ServerCertVerifier};
use rustls::crypto::{self, CryptoProvider, WebPkiSupportedAlgorithms};
use rustls::pki_types::pem::PemObject;
use rustls::pki_types::{CertificateDer, PrivateKeyDer, ServerName, UnixTime};
use rustls::{
    CertificateError, ClientConfig, DigitallySignedStruct, Error, RootCertStore, SignatureScheme,
};
use tokio_postgres::config::SslMode;
use tokio_postgres_rustls::MakeRustlsConnect;

/// The `sslrootcert` that stands for the system's authorities.
const SYSTEM: &str = "system";

#[derive(Clone, Copy, Debug, PartialEq, PartialOrd)]
pub enum Mode {
    Disable,
    Prefer,
    Require,
    VerifyAuthority,
    VerifyFull,
}

impl Mode {
    pub fn parse(name: &str) -> Result<Self> {
        match name {
            "disable" => Ok(Self::Disable),
            "allow" | "prefer" => Ok(Self::Prefer),
            "require" => Ok(Self::Require),
            "verify-ca" => Ok(Self::VerifyAuthority),
            "verify-full" => Ok(Self::VerifyFull),
            _ => Err(anyhow!(
                "has the sslmode `{name}`; choose from disable, prefer, require, verify-ca and \
                 verify-full"
            )),
        }
    }
}

pub struct Tls {
    mode: Mode,
    /// The file of trusted authorities; absent for the system's.
    roots: Option<PathBuf>,
    /// The files of this client's certificate and key.
    identity: Option<(PathBuf, PathBuf)>,
}

impl Tls {
    pub fn new(
        mode: Option<Mode>,
        mut roots: Option<PathBuf>,
        identity: Option<(PathBuf, PathBuf)>,
    ) -> Self {
        let is_system = roots.take_if(|roots| roots == Path::new(SYSTEM)).is_some();
        let mode = match mode.unwrap_or(Mode::Prefer) {
            Mode::Disable => Mode::Disable,
            // A public authority signs for anyone, so only the name proves anything.
            _ if is_system => Mode::VerifyFull,
            Mode::VerifyAuthority if roots.is_none() => Mode::VerifyFull,
            Mode::Require if roots.is_some() => Mode::VerifyAuthority,
            mode => mode,
        };
        Self {
            mode,
            roots,
            identity,
        }
    }

    pub fn ssl_mode(&self) -> SslMode {
        match self.mode {
            Mode::Disable => SslMode::Disable,
            Mode::Prefer => SslMode::Prefer,
            _ => SslMode::Require,
        }
    }

    pub fn connector(&self) -> Result<MakeRustlsConnect> {
        let provider = Arc::new(crypto::aws_lc_rs::default_provider());
        let authorities = (self.mode >= Mode::VerifyAuthority).then(|| self.authorities(&provider));
        let verifier = Verifier {
            authorities: authorities.transpose()?,
            checks_name: self.mode == Mode::VerifyFull,
            algorithms: provider.signature_verification_algorithms,
        };
        let builder = ClientConfig::builder_with_provider(provider)
            .with_safe_default_protocol_versions()?
            .dangerous()
            .with_custom_certificate_verifier(Arc::new(verifier));
        let mut config = match &self.identity {
            Some((certificate, key)) if self.mode != Mode::Disable => {
                let key = PrivateKeyDer::from_pem_file(key).with_context(|| unreadable(key))?;
                builder.with_client_auth_cert(certificates(certificate)?, key)?
            }
            _ => builder.with_no_client_auth(),
        };
        config.alpn_protocols = vec![b"postgresql".to_vec()];
        Ok(MakeRustlsConnect::new(config))
    }

    fn authorities(&self, provider: &Arc<CryptoProvider>) -> Result<Arc<dyn ServerCertVerifier>> {
        let provider = provider.clone();
        let Some(file) = &self.roots else {
            return Ok(Arc::new(rustls_platform_verifier::Verifier::new(provider)?));
        };
        let mut roots = RootCertStore::empty();
        roots.add_parsable_certificates(certificates(file)?);
        let builder = WebPkiServerVerifier::builder_with_provider(roots.into(), provider);
        Ok(builder.build().with_context(|| unreadable(file))?)
    }
}

fn certificates(file: &Path) -> Result<Vec<CertificateDer<'static>>> {
    let read = CertificateDer::pem_file_iter(file).and_then(Iterator::collect);
    read.with_context(|| unreadable(file))
}

fn unreadable(file: &Path) -> String {
    format!("{} cannot be read as a PEM file", file.display())
}

/// Checks as much of a server's certificate as the mode asks for.
#[derive(Debug)]
struct Verifier {
    /// Absent where the connection is only to be encrypted.
    authorities: Option<Arc<dyn ServerCertVerifier>>,
    checks_name: bool,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ServerCertVerifier for Verifier {
    fn verify_server_cert(
        &self,
        certificate: &CertificateDer<'_>,
        chain: &[CertificateDer<'_>],
        name: &ServerName<'_>,
        ocsp: &[u8],
        now: UnixTime,
    ) -> Result<ServerCertVerified, Error> {
        let Some(authorities) = &self.authorities else {
            return Ok(ServerCertVerified::assertion());
        };
        // The name is checked last, so this error says that all else is in order.
        match authorities.verify_server_cert(certificate, chain, name, ocsp, now) {
            Err(Error::InvalidCertificate(
                CertificateError::NotValidForName | CertificateError::NotValidForNameContext { .. },
            )) if !self.checks_name => Ok(ServerCertVerified::assertion()),
            verdict => verdict,
        }
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls12_signature(message, certificate, signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        crypto::verify_tls13_signature(message, certificate, signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}
