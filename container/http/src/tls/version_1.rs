//! Certificates of X.509 version 1, which `openssl x509 -req` makes by default and webpki does not read.
//!
//! Such a certificate differs from one of version 3 without extensions only by lacking the version field. So webpki judges
//! a copy that has the field, and only the issuer's signature is checked against the bytes as they were.

use std::sync::Arc;

use der::asn1::AnyRef;
use der::{Decode, Encode, Reader, SliceReader, Tag, Tagged};
use tokio_rustls::rustls::client::danger::HandshakeSignatureValid;
use tokio_rustls::rustls::crypto::{WebPkiSupportedAlgorithms, verify_tls12_signature, verify_tls13_signature};
use tokio_rustls::rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm, UnixTime,
};
use tokio_rustls::rustls::server::danger::{ClientCertVerified, ClientCertVerifier};
use tokio_rustls::rustls::{
    CertificateError, DigitallySignedStruct, DistinguishedName, Error, OtherError, RootCertStore, SignatureScheme,
};
use webpki::{EndEntityCert, KeyUsage};

/// The explicit tag 0 around the integer 2.
const VERSION_3: &[u8] = &[0xa0, 3, 2, 1, 2];

/// The serial number, the algorithm, the issuer, the validity, the subject and the key.
const FIELDS_OF_VERSION_1: usize = 6;

#[derive(Debug)]
struct Upgraded<'a> {
    certificate: Vec<u8>,
    /// The part that a signature covers, in the copy and in the original.
    signed: Vec<u8>,
    originally_signed: &'a [u8],
}

impl Upgraded<'_> {
    /// `None` unless the certificate is of version 1.
    fn of(certificate: &[u8]) -> Option<Upgraded<'_>> {
        let [originally_signed, algorithm, signature] = elements(certificate)?[..] else { return None };
        let fields = elements(originally_signed)?;
        if fields.len() != FIELDS_OF_VERSION_1 || fields[0][0] == VERSION_3[0] {
            return None;
        }
        let signed = sequence(&[&[VERSION_3], &fields[..]].concat())?;
        Some(Upgraded { certificate: sequence(&[&signed, algorithm, signature])?, signed, originally_signed })
    }
}

/// The encoded elements of a sequence.
fn elements(sequence: &[u8]) -> Option<Vec<&[u8]>> {
    let whole = AnyRef::from_der(sequence).ok().filter(|whole| whole.tag() == Tag::Sequence)?;
    let (mut reader, mut elements) = (SliceReader::new(whole.value()).ok()?, Vec::new());
    while !reader.is_finished() {
        elements.push(reader.tlv_bytes().ok()?);
    }
    Some(elements)
}

fn sequence(elements: &[&[u8]]) -> Option<Vec<u8>> {
    AnyRef::new(Tag::Sequence, &elements.concat()).ok()?.to_der().ok()
}

/// The certificate in a form that webpki can take its key from.
pub fn readable<'a>(certificate: &CertificateDer<'a>) -> CertificateDer<'a> {
    Upgraded::of(certificate).map_or_else(|| certificate.clone(), |copy| copy.certificate.into())
}

/// Asks clients for a certificate, and lets those without one in.
#[derive(Debug)]
pub struct ClientVerifier {
    roots: RootCertStore,
    subjects: Vec<DistinguishedName>,
    algorithms: WebPkiSupportedAlgorithms,
}

impl ClientVerifier {
    pub fn new(roots: RootCertStore, algorithms: WebPkiSupportedAlgorithms) -> ClientVerifier {
        ClientVerifier { subjects: roots.subjects(), roots, algorithms }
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
        let copy = Upgraded::of(certificate);
        let algorithms: Vec<_> = self.algorithms.all.iter().map(|&inner| OfOriginal { inner, copy: &copy }).collect();
        let algorithms: Vec<&dyn SignatureVerificationAlgorithm> = algorithms.iter().map(|it| it as _).collect();
        let certificate = readable(certificate);
        let certificate = EndEntityCert::try_from(&certificate).map_err(refusal)?;
        let usage = KeyUsage::client_auth();
        let path = certificate.verify_for_usage(&algorithms, &self.roots.roots, intermediates, now, usage, None, None);
        path.map(|_| ClientCertVerified::assertion()).map_err(refusal)
    }

    fn verify_tls12_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls12_signature(message, &readable(certificate), signature, &self.algorithms)
    }

    fn verify_tls13_signature(
        &self,
        message: &[u8],
        certificate: &CertificateDer<'_>,
        signature: &DigitallySignedStruct,
    ) -> Result<HandshakeSignatureValid, Error> {
        verify_tls13_signature(message, &readable(certificate), signature, &self.algorithms)
    }

    fn supported_verify_schemes(&self) -> Vec<SignatureScheme> {
        self.algorithms.supported_schemes()
    }
}

/// This decides which alert the client gets.
fn refusal(error: webpki::Error) -> Error {
    match error {
        webpki::Error::UnknownIssuer => CertificateError::UnknownIssuer.into(),
        webpki::Error::CertExpired { .. } => CertificateError::Expired.into(),
        webpki::Error::CertNotValidYet { .. } => CertificateError::NotValidYet.into(),
        other => CertificateError::Other(OtherError(Arc::new(other))).into(),
    }
}

/// Checks the signature of a copy against its original, and any other as it is.
#[derive(Debug)]
struct OfOriginal<'a> {
    inner: &'a dyn SignatureVerificationAlgorithm,
    copy: &'a Option<Upgraded<'a>>,
}

impl SignatureVerificationAlgorithm for OfOriginal<'_> {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let copy = self.copy.as_ref().filter(|copy| copy.signed == message);
        self.inner.verify_signature(public_key, copy.map_or(message, |copy| copy.originally_signed), signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.inner.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.inner.signature_alg_id()
    }
}
