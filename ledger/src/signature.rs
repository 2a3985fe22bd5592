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

/// The key's 32 bytes in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PublicKey(pub String);

impl PublicKey {
    pub fn read(path: &Path) -> Result<Self, Error> {
        let key = VerifyingKey::from_public_key_pem(&read_pem(path)?);
        let key = key.map_err(|_| Error::Key { path: path.into(), expected: "public key" })?;
        Ok(Self(hex::encode(key.as_bytes())))
    }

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

#[derive(Clone)]
pub struct PrivateKey(SigningKey);

impl PrivateKey {
    pub fn generate() -> Self {
        Self::from_seed(&random_bytes())
    }

    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(SigningKey::from_bytes(seed))
    }

    pub fn read(path: &Path) -> Result<Self, Error> {
        let key = SigningKey::from_pkcs8_pem(&read_pem(path)?);
        key.map(Self).map_err(|_| Error::Key { path: path.into(), expected: "private key" })
    }

    /// The private and the public key, in the forms that OpenSSL writes.
    pub fn to_pem_pair(&self) -> (String, String) {
        // OpenSSL 3.0 rejects the newer form that also holds the public key.
        let private = KeypairBytes { secret_key: self.0.to_bytes(), public_key: None };
        let private = private.to_pkcs8_pem(LineEnding::LF).expect("32 bytes always encode");
        let public = self.0.verifying_key().to_public_key_pem(LineEnding::LF);
        (private.to_string(), public.expect("32 bytes always encode"))
    }

    pub fn public(&self) -> PublicKey {
        PublicKey(hex::encode(self.0.verifying_key().as_bytes()))
    }

    pub fn sign_bytes(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }

    pub fn sign(&self, statement: &Statement) -> Signature {
        Signature { key: self.public(), value: hex::encode(self.sign_bytes(&statement.0)) }
    }
}

fn read_pem(path: &Path) -> Result<String, Error> {
    let text = fs::read_to_string(path).map_err(Error::file("read", path))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    pub key: PublicKey,
    /// 64 bytes in hexadecimal.
    pub value: String,
}

impl Signature {
    pub fn vouches_for(&self, statement: &Statement) -> bool {
        hex::decode(&self.value).is_ok_and(|value| self.key.verifies(&statement.0, &value))
    }
}

/// The bytes that a signature covers. Each sort starts with its own name, so that no signature
/// can pass for another.
pub struct Statement(Vec<u8>);

impl Statement {
    pub fn head(hash: &Hash) -> Self {
        Self::of(&["quittance head 1", &hash.to_string()])
    }

    pub fn approval(run_uid: &str, change_set: &ChangeSet, name: &str, ticket: &str) -> Self {
        let ChangeSet { arn, template_digest, .. } = change_set;
        Self::of(&["quittance approval 1", run_uid, arn, template_digest, name, ticket])
    }

    pub fn waiver(run_uid: &str, of: ResourceId, reason: &str, name: &str, ticket: &str) -> Self {
        Self::of(&["quittance waiver 1", run_uid, &of.0.to_string(), reason, name, ticket])
    }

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
