//! Reads what webpki passes over in a certificate, and gives webpki a copy without what it would refuse needlessly.
//!
//! webpki judges the copy, and only the issuer's signature is checked against the bytes as they were. The copy differs so:
//!
//! - It is of X.509 version 3. `openssl x509 -req` makes version 1 by default, which only lacks the field and the extensions.
//! - It has no `certificatePolicies`, which may be critical but bind nobody who asks for no policy (RFC 5280, section 6.1).
//! - That of a client has no `basicConstraints`, which say only what it may issue.

use der::asn1::{AnyRef, BitStringRef, GeneralizedTime, UtcTime};
use der::{Decode, Encode, Reader, SliceReader, Tag, Tagged};
use tokio_rustls::rustls::pki_types::{
    AlgorithmIdentifier, CertificateDer, InvalidSignature, SignatureVerificationAlgorithm, UnixTime,
};

/// The explicit tag 0 around the integer 2.
const VERSION_3: &[u8] = &[0xa0, 3, 2, 1, 2];
/// The explicit tag 3.
const EXTENSIONS: u8 = 0xa3;
const TRUE: &[u8] = &[1, 1, 0xff];

/// Object identifiers, with their tag and length.
const COMMON_NAME: &[u8] = &[6, 3, 0x55, 4, 3];
const KEY_USAGE: &[u8] = &[6, 3, 0x55, 0x1d, 15];
const BASIC_CONSTRAINTS: &[u8] = &[6, 3, 0x55, 0x1d, 19];
const POLICIES: &[u8] = &[6, 3, 0x55, 0x1d, 32];
const EXTENDED_KEY_USAGE: &[u8] = &[6, 3, 0x55, 0x1d, 37];
const NETSCAPE_TYPE: &[u8] = &[6, 9, 0x60, 0x86, 0x48, 1, 0x86, 0xf8, 0x42, 1, 1];

/// The purposes `clientAuth` and `anyExtendedKeyUsage`, without their tag and length.
pub const CLIENT_PURPOSES: [&[u8]; 2] = [&[0x2b, 6, 1, 5, 5, 7, 3, 2], &[0x55, 0x1d, 37, 0]];

/// Bits of `keyUsage`, and one of `nsCertType`.
const DIGITAL_SIGNATURE: usize = 0;
const KEY_CERT_SIGN: usize = 5;
const SSL_CLIENT: usize = 0;

/// Each part is encoded.
pub struct Certificate<'a> {
    signed: &'a [u8],
    /// The algorithm and the value.
    signature: [&'a [u8]; 2],
    is_version_1: bool,
    /// All that is signed but the version and the extensions.
    fields: Vec<&'a [u8]>,
    validity: &'a [u8],
    subject: &'a [u8],
    extensions: Vec<Extension<'a>>,
}

struct Extension<'a> {
    whole: &'a [u8],
    id: &'a [u8],
    value: &'a [u8],
}

#[derive(Clone, Copy, PartialEq)]
pub enum Role {
    Holder,
    Issuer,
}

#[derive(Debug)]
pub struct Copy<'a> {
    pub certificate: CertificateDer<'static>,
    /// The part that a signature covers, in the copy and in the original.
    signed: Vec<u8>,
    originally_signed: &'a [u8],
}

impl<'a> Certificate<'a> {
    pub fn parse(encoded: &'a [u8]) -> Option<Certificate<'a>> {
        let [signed, algorithm, signature] = elements(encoded)?[..] else { return None };
        let mut fields = elements(signed)?;
        let is_version_1 = fields.first()?[0] != VERSION_3[0];
        if !is_version_1 && fields.remove(0) != VERSION_3 {
            return None;
        }
        let extensions = match fields.pop_if(|field| field[0] == EXTENSIONS && !is_version_1) {
            Some(field) => elements(content(field)?)?.into_iter().map(Extension::parse).collect::<Option<_>>()?,
            None => Vec::new(),
        };
        let [_serial, _algorithm, _issuer, validity, subject, _key, ref unique_ids @ ..] = fields[..] else {
            return None;
        };
        if unique_ids.iter().any(|field| field[0] == EXTENSIONS) {
            return None;
        }
        let signature = [algorithm, signature];
        Some(Certificate { signed, signature, is_version_1, fields, validity, subject, extensions })
    }

    pub fn copy(&self, role: Role) -> Option<Copy<'a>> {
        let is_left_out = |id| id == POLICIES || id == BASIC_CONSTRAINTS && role == Role::Holder;
        let kept: Vec<_> = self.extensions.iter().filter(|it| !is_left_out(it.id)).map(|it| it.whole).collect();
        let extensions = AnyRef::new(Tag::from_der(&[EXTENSIONS]).ok()?, &sequence(&kept)?).ok()?.to_der().ok()?;
        let signed = sequence(&[VERSION_3, &self.fields.concat(), &extensions])?;
        let certificate = sequence(&[&signed, &self.signature.concat()])?.into();
        Some(Copy { certificate, signed, originally_signed: self.signed })
    }

    /// Why it is not meant for a TLS client, if so.
    pub fn unfit_for_client(&self) -> Option<&'static str> {
        let is_for_client = |purpose: &&[u8]| content(purpose).is_some_and(|id| CLIENT_PURPOSES.contains(&id));
        let names_client = |purposes| elements(purposes).is_some_and(|it| it.iter().any(is_for_client));
        if !self.allows(KEY_USAGE, DIGITAL_SIGNATURE) {
            Some("its keyUsage lacks digitalSignature")
        } else if !self.allows(NETSCAPE_TYPE, SSL_CLIENT) {
            Some("its nsCertType lacks client")
        } else if !self.values(EXTENDED_KEY_USAGE).all(names_client) {
            Some("its extendedKeyUsage lacks clientAuth")
        } else {
            None
        }
    }

    /// Version 1 cannot say so, and is taken at the word of whoever lists it.
    pub fn may_issue(&self) -> bool {
        let says_so = |constraints| elements(constraints).is_some_and(|it| it.first() == Some(&TRUE));
        self.is_version_1 || self.values(BASIC_CONSTRAINTS).any(says_so) && self.allows(KEY_USAGE, KEY_CERT_SIGN)
    }

    pub fn is_valid_at(&self, now: UnixTime) -> bool {
        let seconds = |time: &[u8]| {
            let short = UtcTime::from_der(time).map(|it| it.to_unix_duration());
            Some(short.or_else(|_| GeneralizedTime::from_der(time).map(|it| it.to_unix_duration())).ok()?.as_secs())
        };
        let Some(&[start, end]) = elements(self.validity).as_deref() else { return false };
        seconds(start).zip(seconds(end)).is_some_and(|(start, end)| (start..=end).contains(&now.as_secs()))
    }

    /// For the log.
    pub fn common_name(&self) -> Option<String> {
        elements(self.subject)?.into_iter().find_map(|set| match elements(content(set)?)?[..] {
            [COMMON_NAME, name] => Some(String::from_utf8_lossy(content(name)?).chars().take(64).collect()),
            _ => None,
        })
    }

    /// An extension that is absent allows everything.
    fn allows(&self, id: &[u8], bit: usize) -> bool {
        self.values(id).all(|value| BitStringRef::from_der(value).is_ok_and(|it| it.bits().nth(bit) == Some(true)))
    }

    fn values(&self, id: &[u8]) -> impl Iterator<Item = &'a [u8]> {
        self.extensions.iter().filter(move |extension| extension.id == id).map(|extension| extension.value)
    }
}

impl Extension<'_> {
    fn parse(whole: &[u8]) -> Option<Extension<'_>> {
        let ([id, value] | [id, _, value]) = elements(whole)?[..] else { return None };
        Some(Extension { whole, id, value: content(value)? })
    }
}

fn content(encoded: &[u8]) -> Option<&[u8]> {
    Some(AnyRef::from_der(encoded).ok()?.value())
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
    let copy = Certificate::parse(certificate).and_then(|it| it.copy(Role::Holder));
    copy.map_or_else(|| certificate.clone(), |copy| copy.certificate)
}

/// Checks the signature of a copy against its original.
#[derive(Debug)]
pub struct OfOriginal<'a> {
    pub inner: &'a dyn SignatureVerificationAlgorithm,
    /// The client's own comes first, so that another certificate with the same copy cannot vouch for it.
    pub copies: &'a [Copy<'a>],
}

impl SignatureVerificationAlgorithm for OfOriginal<'_> {
    fn verify_signature(&self, public_key: &[u8], message: &[u8], signature: &[u8]) -> Result<(), InvalidSignature> {
        let copy = self.copies.iter().find(|copy| copy.signed == message).ok_or(InvalidSignature)?;
        self.inner.verify_signature(public_key, copy.originally_signed, signature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        self.inner.public_key_alg_id()
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        self.inner.signature_alg_id()
    }
}
