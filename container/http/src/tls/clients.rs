//! Decides which certificates of clients count, and logs why one does not.

use std::io;
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::Mutex;
use tokio_rustls::rustls::client::danger::HandshakeSignatureValid;
use tokio_rustls::rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use tokio_rustls::rustls::pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, OtherError, RootCertStore, SignatureScheme,
};
use webpki::{EndEntityCert, ExtendedKeyUsageValidator, KeyPurposeId, KeyPurposeIdIter};

use super::certificate::{CLIENT_PURPOSES, Certificate, OfOriginal, Role, readable};

/// Anyone can have a certificate refused, so only so many refusals are logged in a period.
const MOST_LOGGED: u64 = 10;
const LOG_PERIOD: Duration = Duration::from_secs(60);

const OUTDATED: &str = "it, or an issuer, has expired or is not valid yet";
const WEAK_KEYS: &str = "RSA keys need at least 2048 bits";

/// Asks clients for a certificate, and lets those without one in.
#[derive(Debug)]
pub struct ClientVerifier {
    /// All of `client-ca`. Each can stand for itself.
    listed: Vec<CertificateDer<'static>>,
    /// Those of them that may issue others.
    authorities: RootCertStore,
    subjects: Vec<DistinguishedName>,
    algorithms: WebPkiSupportedAlgorithms,
    /// When the period began, and how many there have been in it.
    refusals: Mutex<(Instant, u64)>,
}

struct Refusal {
    reason: String,
    /// This decides which alert the client gets.
    error: CertificateError,
}

impl ClientVerifier {
    pub fn new(
        listed: Vec<CertificateDer<'static>>,
        algorithms: WebPkiSupportedAlgorithms,
    ) -> Result<ClientVerifier, Error> {
        let (mut all, mut authorities) = (RootCertStore::empty(), RootCertStore::empty());
        for certificate in &listed {
            all.add(certificate.clone())?;
            if Certificate::parse(certificate).is_some_and(|it| it.may_issue()) {
                authorities.add(certificate.clone())?;
            }
        }
        let refusals = Mutex::new((Instant::now(), 0));
        Ok(ClientVerifier { listed, authorities, subjects: all.subjects(), algorithms, refusals })
    }

    fn verify(&self, encoded: &CertificateDer<'_>, chain: &[CertificateDer<'_>], now: UnixTime) -> Result<(), Refusal> {
        let unreadable = || Refusal::because("it is not an X.509 certificate of version 1 or 3");
        let certificate = Certificate::parse(encoded).ok_or_else(unreadable)?;
        if let Some(reason) = certificate.unfit_for_client() {
            return Err(Refusal::because(reason));
        }
        if self.listed.iter().any(|listed| listed == encoded) {
            let outdated = || Refusal { reason: OUTDATED.to_owned(), error: CertificateError::Expired };
            return certificate.is_valid_at(now).then_some(()).ok_or_else(outdated);
        }
        let mut copies = vec![certificate.copy(Role::Holder).ok_or_else(unreadable)?];
        copies.extend(chain.iter().filter_map(|issuer| Certificate::parse(issuer)?.copy(Role::Issuer)));
        let algorithms: Vec<_> =
            self.algorithms.all.iter().map(|&inner| OfOriginal { inner, copies: &copies }).collect();
        let algorithms: Vec<&dyn SignatureVerificationAlgorithm> = algorithms.iter().map(|it| it as _).collect();
        let issuers: Vec<_> = copies[1..].iter().map(|copy| copy.certificate.clone()).collect();
        let holder = EndEntityCert::try_from(&copies[0].certificate)?;
        let path =
            holder.verify_for_usage(&algorithms, &self.authorities.roots, &issuers, now, ForClients, None, None)?;
        for issuer in path.intermediate_certificates() {
            if !Certificate::parse(&issuer.der()).is_some_and(|it| it.may_issue()) {
                return Err(Refusal::because("the keyUsage of an issuer lacks keyCertSign"));
            }
        }
        Ok(())
    }

    fn log_refusal(&self, certificate: &CertificateDer<'_>, reason: &str) {
        let count = {
            let mut refusals = self.refusals.lock();
            let (start, count) = if refusals.0.elapsed() < LOG_PERIOD { *refusals } else { (Instant::now(), 0) };
            *refusals = (start, count + 1);
            count + 1
        };
        if count <= MOST_LOGGED {
            let name = Certificate::parse(certificate).and_then(|it| it.common_name()).unwrap_or_default();
            let more = if count == MOST_LOGGED { "; no more refusals are logged for up to a minute" } else { "" };
            tracing::warn!("refused the client certificate of {name:?}: {reason}{more}");
        }
    }

    fn log_bad_signature(&self, certificate: &CertificateDer<'_>, error: &Error) {
        self.log_refusal(certificate, &format!("the client's signature does not hold ({error}); {WEAK_KEYS}"));
    }
}

impl ClientCertVerifier for ClientVerifier {
    fn client_auth_mandatory(&self) -> bool {
        false
    }

    fn root_hint_subjects(&self) -> &[DistinguishedName] {
        &self.subjects
    }

    fn verify_client_cert(
        &self,
        certificate: &CertificateDer<'_>,
        intermediates: &[CertificateDer<'_>],
        now: UnixTime,
    ) -> Result<ClientCertVerified, Error> {
        self.verify(certificate, intermediates, now).map(|()| ClientCertVerified::assertion()).map_err(|refusal| {
            self.log_refusal(certificate, &refusal.reason);
            refusal.error.into()
        })
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, &readable(certificate), signature, &self.algorithms)
            .inspect_err(|error| self.log_bad_signature(certificate, error))
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, &readable(certificate), signature, &self.algorithms)
            .inspect_err(|error| self.log_bad_signature(certificate, error))
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

impl Refusal {
    fn because(reason: &str) -> Refusal {
        let error = CertificateError::Other(OtherError(Arc::new(io::Error::other(reason))));
        Refusal { reason: reason.to_owned(), error }
    }
}

impl From<webpki::Error> for Refusal {
    fn from(error: webpki::Error) -> Refusal {
        use webpki::Error::*;
        let with = |reason: &str, error| Refusal { reason: reason.to_owned(), error };
        match error {
            UnknownIssuer => with(
                "no authority in client-ca has issued it; one needs CA:TRUE, and keyCertSign in any keyUsage",
                CertificateError::UnknownIssuer,
            ),
            CertExpired { .. } | InvalidCertValidity => with(OUTDATED, CertificateError::Expired),
            CertNotValidYet { .. } => with(OUTDATED, CertificateError::NotValidYet),
            UnsupportedSignatureAlgorithmContext(_) | UnsupportedSignatureAlgorithmForPublicKeyContext(_) => {
                Refusal::because("it, or an issuer, is signed with an unsupported algorithm, such as SHA-1 or MD5")
            }
            InvalidSignatureForPublicKey => {
                Refusal::because(&format!("an issuer's signature does not hold; {WEAK_KEYS}"))
            }
            UnsupportedCriticalExtension => Refusal::because("it, or an issuer, has an unsupported critical extension"),
            other => Refusal::because(&other.to_string()),
        }
    }
}

/// Admits the certificates of a chain that name no purposes, or one that takes in clients.
struct ForClients;

impl ExtendedKeyUsageValidator for ForClients {
    fn validate(&self, purposes: KeyPurposeIdIter<'_, '_>) -> Result<(), webpki::Error> {
        let purposes: Vec<_> = purposes.collect::<Result<_, _>>()?;
        let fits = purposes.is_empty() || CLIENT_PURPOSES.iter().any(|id| purposes.contains(&KeyPurposeId::new(id)));
        #[expect(deprecated, reason = "its successor can be made only inside webpki")]
        fits.then_some(()).ok_or(webpki::Error::RequiredEkuNotFound)
    }
}
