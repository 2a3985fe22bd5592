//! Ed25519 keys, and the statements that they sign.

use std::fmt;
use std::fs;
use std::path::Path;

use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{
    DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes,
};
use ed25519_dalek::{Signer, SigningKey, VerifyingKey};
use serde::{Deserialize, Serialize};

use crate::frame::random_bytes;
use crate::{ChangeSet, Error, Hash, PlaceWaiver, ResourceId};

/// This is an Ed25519 public key, as its 32 bytes in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PublicKey(pub String);

impl PublicKey {
    /// Reads a public key from a PEM file, such as `quittance keygen` or OpenSSL writes.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let key = VerifyingKey::from_public_key_pem(&read_pem(path)?);
        let key = key.map_err(|_| Error::Key { path: path.into(), expected: "public key" })?;
        Ok(Self(hex::encode(key.as_bytes())))
    }

    /// Tells whether this key signed `message`. A malformed key or signature gives `false`.
    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        let key = hex::decode(&self.0).ok();
        let key = key.and_then(|bytes| VerifyingKey::try_from(&bytes[..]).ok());
        key.zip(ed25519_dalek::Signature::from_slice(signature).ok())
            .is_some_and(|(key, signature)| key.verify_strict(message, &signature).is_ok())
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// This is an Ed25519 private key. It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone)]
pub struct PrivateKey(SigningKey);

impl PrivateKey {
    /// Makes a new key from the operating system's random bytes.
    pub fn generate() -> Self {
        Self::from_seed(&random_bytes())
    }

    /// Makes the key whose secret is `seed`. The same seed always gives the same key.
    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    /// Reads a private key from a PEM file in PKCS #8 form.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let key = SigningKey::from_pkcs8_pem(&read_pem(path)?);
        key.map(Self).map_err(|_| Error::Key { path: path.into(), expected: "private key" })
    }

    /// Returns the private and the public key, in the forms that OpenSSL writes.
    pub fn to_pem_pair(&self) -> (String, String) {
        // OpenSSL 3.0 rejects the newer form that also holds the public key.
        let private = KeypairBytes { secret_key: self.0.to_bytes(), public_key: None };
        let private = private.to_pkcs8_pem(LineEnding::LF).expect("32 bytes always encode");
        let public = self.0.verifying_key().to_public_key_pem(LineEnding::LF);
        (private.to_string(), public.expect("32 bytes always encode"))
    }

    /// Returns the key that verifies this one's signatures.
    pub fn public(&self) -> PublicKey {
        PublicKey(hex::encode(self.0.verifying_key().as_bytes()))
    }

    /// Signs `message` as it is, for formats such as DSSE that have their own framing.
    pub fn sign_bytes(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }

    /// Signs a statement, in the form that an event records.
    pub fn sign(&self, statement: &Statement) -> Signature {
        Signature { key: self.public(), value: hex::encode(self.sign_bytes(&statement.0)) }
    }
}

fn read_pem(path: &Path) -> Result<String, Error> {
    let text = fs::read_to_string(path).map_err(Error::file("read", path))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

/// A signature carries its key, so it can be checked before anyone decides to trust the signer.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// The signature claims to be by this key.
    pub key: PublicKey,
    /// These are the signature's 64 bytes in hexadecimal.
    pub value: String,
}

impl Signature {
    /// Tells whether `key` signed `statement`. Whether to trust that key is for the caller to
    /// decide.
    pub fn vouches_for(&self, statement: &Statement) -> bool {
        hex::decode(&self.value).is_ok_and(|value| self.key.verifies(&statement.0, &value))
    }
}

/// A statement is the bytes that a signature covers. Each sort starts with its own name, so that no
/// signature can pass for another.
pub struct Statement(Vec<u8>);

impl Statement {
    /// States that a journal had this hash, which covers every event so far.
    pub fn head(hash: &Hash) -> Self {
        Self::of(&["quittance head 1", &hash.to_string()])
    }

    /// States that `name` approves this change set, with this template, in this run.
    pub fn approval(run_uid: &str, change_set: &ChangeSet, name: &str, ticket: &str) -> Self {
        let ChangeSet { arn, template_digest, .. } = change_set;
        Self::of(&["quittance approval 1", run_uid, arn, template_digest, name, ticket])
    }

    /// States that `name` accepts that the resource `of` this run stays.
    pub fn waiver(run_uid: &str, of: ResourceId, reason: &str, name: &str, ticket: &str) -> Self {
        Self::of(&["quittance waiver 1", run_uid, &of.0.to_string(), reason, name, ticket])
    }

    /// States that a place of this run is waived. The waiver's own signature is not part of it.
    pub fn place_waiver(run_uid: &str, waiver: &PlaceWaiver) -> Self {
        let PlaceWaiver { place, reason, name, ticket, .. } = waiver;
        Self::of(&["quittance place waiver 1", run_uid, &place.to_string(), reason, name, ticket])
    }

    fn of(fields: &[&str]) -> Self {
        Self(
            fields
                .iter()
                .flat_map(|field| format!("{}:{field},", field.len()).into_bytes())
                .collect(),
        )
    }
}
