//! The TLS listener's certificates, which are read again when their files change.

mod certificate;
mod clients;
mod p521;

use std::fmt::Display;
use std::io;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, Instant};

use tokio_rustls::TlsAcceptor;
use tokio_rustls::rustls::crypto::ring;
use tokio_rustls::rustls::pki_types::pem::PemObject;
use tokio_rustls::rustls::pki_types::{CertificateDer, PrivateKeyDer};
use tokio_rustls::rustls::server::WebPkiClientVerifier;
use tokio_rustls::rustls::sign::{CertifiedKey, SingleCertAndKey};
use tokio_rustls::rustls::{ServerConfig, ServerConnection};

use self::certificate::readable;
use self::clients::ClientVerifier;
use crate::Tls;

const CHECK_PERIOD: Duration = Duration::from_secs(1);

pub struct Certificates {
    files: Files,
    acceptor: TlsAcceptor,
    stamps: Vec<Stamp>,
    checked: Instant,
}

struct Files {
    certificate: PathBuf,
    key: PathBuf,
    client_ca: Option<PathBuf>,
}

/// A file's inode and the time of its last change.
type Stamp = Option<(u64, i64, i64)>;

/// What a handshake settled.
pub struct TlsSession {
    /// Such as `TLSv1.3`.
    pub protocol: String,
    /// The IANA name.
    pub cipher_suite: String,
    /// The client's verified chain, as concatenated DER. Empty if it sent none.
    pub client_certificates: Vec<u8>,
}

impl Certificates {
    pub fn load(settings: &Tls, base: &Path) -> io::Result<Certificates> {
        let files = Files {
            certificate: base.join(&settings.certificate),
            key: base.join(&settings.key),
            client_ca: settings.client_ca.as_ref().map(|path| base.join(path)),
        };
        Ok(Certificates { stamps: files.stamps(), acceptor: files.read()?, files, checked: Instant::now() })
    }

    /// The acceptor for a new connection. While changed files are unusable, the last good ones stay in use.
    pub fn acceptor(&mut self) -> TlsAcceptor {
        if self.checked.elapsed() >= CHECK_PERIOD {
            self.checked = Instant::now();
            let stamps = self.files.stamps();
            if std::mem::replace(&mut self.stamps, stamps) != self.stamps {
                match self.files.read() {
                    Ok(acceptor) => {
                        tracing::info!("reloaded the TLS certificate {}", self.files.certificate.display());
                        self.acceptor = acceptor;
                    }
                    Err(error) => tracing::warn!("keeping the previous TLS certificate: {error}"),
                }
            }
        }
        self.acceptor.clone()
    }
}

impl Files {
    fn stamps(&self) -> Vec<Stamp> {
        let stamp = |path: &PathBuf| path.metadata().ok().map(|file| (file.ino(), file.ctime(), file.ctime_nsec()));
        [&self.certificate, &self.key].into_iter().chain(&self.client_ca).map(stamp).collect()
    }

    fn read(&self) -> io::Result<TlsAcceptor> {
        #[expect(deprecated, reason = "ring lacks post-quantum key exchange, but builds in seconds")]
        let provider = Arc::new(p521::add_to(ring::default_provider()));
        let verifier = match &self.client_ca {
            None => WebPkiClientVerifier::no_client_auth(),
            Some(path) => {
                let verifier = ClientVerifier::new(read_chain(path)?, provider.signature_verification_algorithms);
                Arc::new(verifier.map_err(fault(path))?)
            }
        };
        let chain = read_chain(&self.certificate)?;
        let key = PrivateKeyDer::from_pem_file(&self.key)
            .map_err(|error| fault(&self.key)(format!("expected an unencrypted private key in PEM format: {error}")))?;
        let key = p521::load_key(&key).map_or_else(|| provider.key_provider.load_private_key(key), Ok);
        let key = key.map_err(fault(&self.key))?;
        CertifiedKey::new(vec![readable(&chain[0]).into_owned()], key.clone())
            .keys_match()
            .map_err(fault(&self.certificate))?;
        let builder = ServerConfig::builder_with_provider(provider).with_safe_default_protocol_versions();
        let builder = builder.map_err(io::Error::other)?.with_client_cert_verifier(verifier);
        let mut config = builder.with_cert_resolver(Arc::new(SingleCertAndKey::from(CertifiedKey::new(chain, key))));
        config.alpn_protocols = vec![b"h2".to_vec(), b"http/1.1".to_vec()];
        Ok(Arc::new(config).into())
    }
}

fn read_chain(path: &Path) -> io::Result<Vec<CertificateDer<'static>>> {
    let chain: Vec<_> = CertificateDer::pem_file_iter(path).and_then(Iterator::collect).map_err(fault(path))?;
    if chain.is_empty() { Err(fault(path)("expected a certificate in PEM format")) } else { Ok(chain) }
}

fn fault<E: Display>(path: &Path) -> impl Fn(E) -> io::Error {
    move |error| io::Error::other(format!("{}: {error}", path.display()))
}

impl TlsSession {
    pub(crate) fn of(connection: &ServerConnection) -> TlsSession {
        let protocol = connection.protocol_version().and_then(|version| version.as_str());
        let suite = connection.negotiated_cipher_suite().and_then(|suite| suite.suite().as_str());
        TlsSession {
            protocol: protocol.unwrap_or_default().replace('_', "."),
            cipher_suite: suite.unwrap_or_default().replace("TLS13_", "TLS_"),
            client_certificates: connection
                .peer_certificates()
                .into_iter()
                .flatten()
                .flat_map(|der| der.to_vec())
                .collect(),
        }
    }
}
