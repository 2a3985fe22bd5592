//! RFC 3161 timestamps, by which an authority says when a checkpoint was signed.

use std::path::Path;
use std::time::Duration;

use cms::cert::x509::Certificate;
use cms::cert::x509::ext::pkix::ExtendedKeyUsage;
use cms::cert::x509::spki::AlgorithmIdentifierOwned;
use cms::content_info::ContentInfo;
use cms::signed_data::{EncapsulatedContentInfo, SignerInfos};
use der::asn1::{ObjectIdentifier, OctetString};
use der::{Any, Decode, Encode, Reader, Sequence, SliceReader, Tag, TagNumber, Tagged};
use quittance_ledger::Time;
use rustls_pki_types::pem::PemObject;
use rustls_pki_types::{CertificateDer, SignatureVerificationAlgorithm, UnixTime};
use webpki::{EndEntityCert, KeyUsage, anchor_from_trusted_cert};

use super::algorithms::{self, Hash};
use crate::Error;
use crate::files::read_text;

const SHA_256: ObjectIdentifier = ObjectIdentifier::new_unwrap("2.16.840.1.101.3.4.2.1");
const TST_INFO: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.16.1.4");
const MESSAGE_DIGEST: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.2.840.113549.1.9.4");
static TIME_STAMPING: ObjectIdentifier = ObjectIdentifier::new_unwrap("1.3.6.1.5.5.7.3.8");
const CERTIFICATES: Tag = Tag::ContextSpecific { constructed: true, number: TagNumber::N0 };

type Parsed<T> = Result<T, Box<dyn std::error::Error>>;

#[derive(Sequence)]
struct Query {
    version: u8,
    imprint: Imprint,
    wants_certificate: bool,
}

#[derive(Sequence)]
struct Imprint {
    algorithm: AlgorithmIdentifierOwned,
    digest: OctetString,
}

#[derive(Sequence)]
struct Reply {
    status: Vec<Any>,
    token: Option<ContentInfo>,
}

/// Returns the request for a timestamp of `data`. It needs no nonce, since `data` is a signature
/// that has never been made before.
pub fn query(data: &[u8]) -> der::Result<Vec<u8>> {
    let algorithm = AlgorithmIdentifierOwned { oid: SHA_256, parameters: Some(Any::null()) };
    let imprint = Imprint { algorithm, digest: OctetString::new(Hash::Sha256.of(data))? };
    Query { version: 1, imprint, wants_certificate: true }.to_der()
}

/// A timestamp of the right data, signed by its own certificate. Whose certificate that is remains
/// to be checked.
pub struct Timestamp {
    pub time: Time,
    pub authority: String,
    signer: CertificateDer<'static>,
    certificates: Vec<CertificateDer<'static>>,
}

impl Timestamp {
    /// Reads an authority's reply to the [`query`] for `data`.
    pub fn read(reply: &[u8], data: &[u8]) -> Result<Self, String> {
        let reply =
            Reply::from_der(reply).map_err(|it| format!("it is not in RFC 3161 form: {it}"))?;
        let token = reply.token.ok_or("the authority refused the request")?;
        Self::from_token(&token, data).map_err(|error| error.to_string())
    }

    /// The two outer sequences are taken field by field. Their strict types would refuse what
    /// authorities really send: fractions of a second, and a certificate that is there twice.
    fn from_token(token: &ContentInfo, data: &[u8]) -> Parsed<Self> {
        let fields: Vec<Any> = token.content.decode_as()?;
        let [_, _, content, optional @ .., signers] = &fields[..] else {
            return Err("it is not signed data".into());
        };
        let content: EncapsulatedContentInfo = content.decode_as()?;
        let info = content.econtent.filter(|_| content.econtent_type == TST_INFO);
        let info = info.ok_or("it holds no timestamp")?;
        let [_, _, imprint, _, time, ..] = &Vec::<Any>::from_der(info.value())?[..] else {
            return Err("it has no time".into());
        };
        let imprint: Imprint = imprint.decode_as()?;
        if hash_named(&imprint.algorithm)?.of(data) != imprint.digest.as_bytes() {
            return Err("it is a timestamp of something else".into());
        }
        let time = jiff::civil::DateTime::strptime("%Y%m%d%H%M%S%.fZ", time.value())?;
        let time = Time(jiff::tz::Offset::UTC.to_timestamp(time)?.as_millisecond());

        let listed = optional.iter().find(|field| field.tag() == CERTIFICATES);
        let mut listed = SliceReader::new(listed.ok_or("it has no certificate")?.value())?;
        let mut certificates = Vec::new();
        while !listed.is_finished() {
            certificates.push(CertificateDer::from(listed.tlv_bytes()?.to_vec()));
        }
        let signer =
            signer(&SignerInfos::from_der(&signers.to_der()?)?, info.value(), &certificates)?;
        let authority = Certificate::from_der(&signer)?.tbs_certificate.subject.to_string();
        Ok(Self { time, authority, signer, certificates })
    }
}

fn hash_named(algorithm: &AlgorithmIdentifierOwned) -> Parsed<Hash> {
    Ok(Hash::named(&algorithm.oid.to_string()).ok_or("its hash is not SHA-256, -384 or -512")?)
}

/// Finds the certificate for timestamps whose key signed `content`.
fn signer(
    signers: &SignerInfos,
    content: &[u8],
    certificates: &[CertificateDer<'static>],
) -> Parsed<CertificateDer<'static>> {
    let signer = signers.0.get(0).ok_or("it has no signer")?;
    let attributes = signer.signed_attrs.as_ref().ok_or("it has no signed attributes")?;
    let hash = hash_named(&signer.digest_alg)?;
    let digest =
        attributes.iter().find(|it| it.oid == MESSAGE_DIGEST).and_then(|it| it.values.get(0));
    if digest.is_none_or(|digest| digest.value() != hash.of(content)) {
        return Err("its content is not what was signed".into());
    }
    let (message, signature) = (attributes.to_der()?, signer.signature.as_bytes());
    let has_signed = |certificate: &&CertificateDer| {
        Certificate::from_der(certificate).is_ok_and(
            |Certificate { tbs_certificate: fields, .. }| {
                let key = fields.subject_public_key_info.subject_public_key.raw_bytes();
                let mut algorithms = algorithms::all().into_iter().filter(|it| it.hash == hash);
                let usage = fields.get::<ExtendedKeyUsage>().ok().flatten();
                usage.is_some_and(|(_, usage)| usage.0.contains(&TIME_STAMPING))
                    && algorithms.any(|it| it.verify_signature(key, &message, signature).is_ok())
            },
        )
    };
    let why = "none of its certificates for timestamps signed it with RSA, P-256 or P-384";
    Ok(certificates.iter().find(has_signed).ok_or(why)?.clone())
}

pub struct Authorities(Vec<CertificateDer<'static>>);

impl Authorities {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = read_text(path)?;
        let roots = Result::<Vec<_>, _>::from_iter(CertificateDer::pem_slice_iter(text.as_bytes()));
        let roots = roots.ok().filter(|roots| !roots.is_empty());
        roots.map(Self).ok_or_else(|| Error::input(path, "it holds no certificate in PEM form"))
    }

    /// Says why the timestamp is not by one of these, if it is not. Its certificates are judged as
    /// of its own time, so that it stays good after they expire.
    pub fn objection(&self, timestamp: &Timestamp) -> Option<String> {
        if self.0.contains(&timestamp.signer) {
            return None;
        }
        let anchors = Vec::from_iter(self.0.iter().flat_map(anchor_from_trusted_cert));
        let known = algorithms::all();
        let known =
            Vec::from_iter(known.iter().map(|it| it as &dyn SignatureVerificationAlgorithm));
        let time =
            UnixTime::since_unix_epoch(Duration::from_millis(timestamp.time.0.max(0) as u64));
        let usage = KeyUsage::required_if_present(TIME_STAMPING.as_bytes());
        let verified = EndEntityCert::try_from(&timestamp.signer).and_then(|signer| {
            let chain = &timestamp.certificates;
            signer.verify_for_usage(&known, &anchors, chain, time, usage, None, None).map(drop)
        });
        verified.err().map(|error| error.to_string())
    }
}
