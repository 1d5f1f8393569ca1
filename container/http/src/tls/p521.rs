//! ECDSA on the curve P-521, which ring lacks: for the server's key, and for the keys of clients and their authorities.

use std::sync::{Arc, OnceLock};

use p521::SecretKey;
use p521::ecdsa::signature::Signer as _;
use p521::ecdsa::signature::hazmat::PrehashVerifier;
use p521::ecdsa::{DerSignature, Signature, VerifyingKey};
use p521::pkcs8::{DecodePrivateKey, EncodePublicKey};
use ring::digest::{self, SHA256, SHA384, SHA512};
use tokio_rustls::rustls::crypto::{CryptoProvider, WebPkiSupportedAlgorithms};
use tokio_rustls::rustls::pki_types::{
    AlgorithmIdentifier, InvalidSignature, PrivateKeyDer, SignatureVerificationAlgorithm, SubjectPublicKeyInfoDer,
    alg_id,
};
use tokio_rustls::rustls::sign::{Signer, SigningKey};
use tokio_rustls::rustls::{Error, SignatureAlgorithm, SignatureScheme};

type Algorithms = &'static [&'static dyn SignatureVerificationAlgorithm];

const SCHEME: SignatureScheme = SignatureScheme::ECDSA_NISTP521_SHA512;

static WITH_SHA256: Verification = Verification(&SHA256, alg_id::ECDSA_SHA256);
static WITH_SHA384: Verification = Verification(&SHA384, alg_id::ECDSA_SHA384);
static WITH_SHA512: Verification = Verification(&SHA512, alg_id::ECDSA_SHA512);
static OF_SCHEME: [&dyn SignatureVerificationAlgorithm; 1] = [&WITH_SHA512];

pub fn add_to(provider: CryptoProvider) -> CryptoProvider {
    static ALGORITHMS: OnceLock<WebPkiSupportedAlgorithms> = OnceLock::new();
    let WebPkiSupportedAlgorithms { all, mapping } = provider.signature_verification_algorithms;
    let extended = ALGORITHMS.get_or_init(|| WebPkiSupportedAlgorithms {
        all: [all, &[&WITH_SHA256, &WITH_SHA384, &WITH_SHA512]].concat().leak(),
        mapping: mapping.iter().map(with_curve).chain([(SCHEME, &OF_SCHEME[..])]).collect::<Vec<_>>().leak(),
    });
    CryptoProvider { signature_verification_algorithms: *extended, ..provider }
}

/// In TLS 1.2 a scheme fixes only the hash. TLS 1.3 takes the first of its algorithms, so that stays.
fn with_curve(&(scheme, algorithms): &(SignatureScheme, Algorithms)) -> (SignatureScheme, Algorithms) {
    let added = match scheme {
        SignatureScheme::ECDSA_NISTP256_SHA256 => &WITH_SHA256,
        SignatureScheme::ECDSA_NISTP384_SHA384 => &WITH_SHA384,
        _ => return (scheme, algorithms),
    };
    (scheme, [algorithms, &[added]].concat().leak())
}

/// `None` for any other kind of key.
pub fn load_key(key: &PrivateKeyDer) -> Option<Arc<dyn SigningKey>> {
    let secret = match key {
        PrivateKeyDer::Pkcs8(key) => SecretKey::from_pkcs8_der(key.secret_pkcs8_der()).ok()?,
        PrivateKeyDer::Sec1(key) => SecretKey::from_sec1_der(key.secret_sec1_der()).ok()?,
        _ => return None,
    };
    Some(Arc::new(Key(secret.into())))
}

#[derive(Debug, Clone)]
struct Key(p521::ecdsa::SigningKey);

impl SigningKey for Key {
    fn choose_scheme(&self, offered: &[SignatureScheme]) -> Option<Box<dyn Signer>> {
        if offered.contains(&SCHEME) { Some(Box::new(self.clone())) } else { None }
    }

    fn public_key(&self) -> Option<SubjectPublicKeyInfoDer<'_>> {
        Some(p521::PublicKey::from(self.0.verifying_key()).to_public_key_der().ok()?.into_vec().into())
    }

    fn algorithm(&self) -> SignatureAlgorithm {
        SignatureAlgorithm::ECDSA
    }
}

impl Signer for Key {
    fn sign(&self, message: &[u8]) -> Result<Vec<u8>, Error> {
        let signature: DerSignature = self.0.try_sign(message).map_err(|error| Error::General(error.to_string()))?;
        Ok(signature.as_bytes().to_vec())
    }

    fn scheme(&self) -> SignatureScheme {
        SCHEME
    }
}

/// With this hash, which has this name in certificates.
#[derive(Debug)]
struct Verification(&'static digest::Algorithm, AlgorithmIdentifier);

impl SignatureVerificationAlgorithm for Verification {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let key = VerifyingKey::from_sec1_bytes(public_key).map_err(|_| InvalidSignature)?;
        let signature = Signature::from_der(signature).map_err(|_| InvalidSignature)?;
        // The crate takes no hash of under half the curve's size. Zeros in front leave its value as it is.
        let hash = digest::digest(self.0, message);
        let mut padded = [0; digest::SHA512_OUTPUT_LEN];
        padded[digest::SHA512_OUTPUT_LEN - hash.as_ref().len()..].copy_from_slice(hash.as_ref());
        key.verify_prehash(&padded, &signature).map_err(|_| InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        alg_id::ECDSA_P521
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.1
    }
}
