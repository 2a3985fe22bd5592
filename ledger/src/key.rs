//! Ed25519 keys, in the forms that OpenSSL and OpenSSH write.

use std::path::Path;
use std::sync::Arc;
use std::{fmt, fs};

use ed25519_dalek::pkcs8::spki::der::pem::LineEnding;
use ed25519_dalek::pkcs8::{
    DecodePrivateKey, DecodePublicKey, EncodePrivateKey, EncodePublicKey, KeypairBytes,
};
use ed25519_dalek::{Signer, VerifyingKey};
use serde::{Deserialize, Serialize};

use crate::frame::random_bytes;
use crate::{Error, Signature, Statement, ssh};

/// An Ed25519 public key, as its 32 bytes in hexadecimal.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub struct PublicKey(pub String);

impl PublicKey {
    /// Reads a public key from a PEM file, or from one such as `id_ed25519.pub`.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let text = read_text(path)?;
        let pem = VerifyingKey::from_public_key_pem(&text).ok();
        (pem.map(|key| Self(hex::encode(key.as_bytes()))).or_else(|| ssh::public_key(&text)))
            .ok_or_else(|| Error::Key { path: path.into(), expected: "public key" })
    }

    /// A malformed key or signature gives `false`.
    pub fn verifies(&self, message: &[u8], signature: &[u8]) -> bool {
        let key = hex::decode(&self.0).ok();
        let key = key.and_then(|bytes| VerifyingKey::try_from(&bytes[..]).ok());
        key.zip(ed25519_dalek::Signature::from_slice(signature).ok())
            .is_some_and(|(key, signature)| key.verify_strict(message, &signature).is_ok())
    }

    /// The first 16 digits, as shown beside a name.
    pub fn short(&self) -> &str {
        self.0.get(..16).unwrap_or(&self.0)
    }
}

impl fmt::Display for PublicKey {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

/// An Ed25519 private key. It has no `Debug`, so that it cannot be printed by accident.
#[derive(Clone)]
pub struct PrivateKey(ed25519_dalek::SigningKey);

impl PrivateKey {
    pub fn generate() -> Self {
        Self::from_seed(&random_bytes())
    }

    pub fn from_seed(seed: &[u8; 32]) -> Self {
        Self(ed25519_dalek::SigningKey::from_bytes(seed))
    }

    /// Reads a private key from a PEM file in PKCS #8 form. [`SigningKey::read`] takes more forms.
    pub fn read(path: &Path) -> Result<Self, Error> {
        let key = ed25519_dalek::SigningKey::from_pkcs8_pem(&read_text(path)?);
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

    pub fn public(&self) -> PublicKey {
        PublicKey(hex::encode(self.0.verifying_key().as_bytes()))
    }

    /// Signs `message` as it is, for formats such as DSSE that have their own framing.
    pub fn sign_bytes(&self, message: &[u8]) -> [u8; 64] {
        self.0.sign(message).to_bytes()
    }

    pub fn sign(&self, statement: &Statement) -> Signature {
        let value = hex::encode(self.sign_bytes(statement.as_str().as_bytes()));
        Signature { key: self.public(), value }
    }
}

type Sign = dyn Fn(&[u8]) -> Result<[u8; 64], Error> + Send + Sync;

/// A private key that is in memory or with an SSH agent.
#[derive(Clone)]
pub struct SigningKey {
    public: PublicKey,
    is_ssh: bool,
    sign: Arc<Sign>,
}

impl From<PrivateKey> for SigningKey {
    fn from(key: PrivateKey) -> Self {
        let public = key.public();
        Self { public, is_ssh: false, sign: Arc::new(move |message| Ok(key.sign_bytes(message))) }
    }
}

impl SigningKey {
    /// Reads a private key in PEM or OpenSSH form. For an OpenSSH key that has a passphrase, and
    /// for a public one, `agent` is asked first. `passphrase` is only called if that has no key.
    pub fn read(
        path: &Path,
        agent: impl FnOnce(&PublicKey) -> Option<Self>,
        passphrase: impl FnOnce() -> Option<String>,
    ) -> Result<Self, Error> {
        let text = read_text(path)?;
        let refused = |why: &str| Error::Signing(format!("{}: {why}", path.display()));
        if let Some(public) = ssh::public_key(&text) {
            let why = "this is a public key, and no SSH agent that this program can ask has the private one; `ssh-add` it, or name the private key";
            return agent(&public).ok_or_else(|| refused(why));
        }
        let Some(file) = ssh::PrivateFile::parse(&text) else {
            return PrivateKey::read(path).map(Self::from);
        };
        let key = match file.key() {
            Some(key) => key,
            None => match agent(&file.public) {
                Some(held) => return Ok(held),
                None => {
                    let why = "the key has a passphrase, and there is no terminal to ask at; run this in one, or `ssh-add` the key";
                    let passphrase = passphrase().ok_or_else(|| refused(why))?;
                    file.unlock(&passphrase).ok_or_else(|| refused("the passphrase is wrong"))?
                }
            },
        };
        Ok(Self { is_ssh: true, ..key.into() })
    }

    pub fn in_agent(
        public: PublicKey,
        sign: impl Fn(&[u8]) -> Result<[u8; 64], Error> + Send + Sync + 'static,
    ) -> Self {
        Self { public, is_ssh: true, sign: Arc::new(sign) }
    }

    pub fn public(&self) -> PublicKey {
        self.public.clone()
    }

    /// Signs `message` as it is, for formats such as DSSE that have their own framing.
    pub fn sign_bytes(&self, message: &[u8]) -> Result<[u8; 64], Error> {
        (self.sign)(message)
    }

    /// Signs `message` as `ssh-keygen -Y sign -n quittance` would. Returns `None` unless this is
    /// an SSH key.
    pub fn sign_as_ssh(&self, message: &[u8]) -> Result<Option<String>, Error> {
        self.is_ssh.then(|| ssh::sign(self, message)).transpose()
    }

    pub fn sign(&self, statement: &Statement) -> Result<Signature, Error> {
        let message = statement.as_str().as_bytes();
        let value = match self.sign_as_ssh(message)? {
            Some(armoured) => armoured,
            None => hex::encode(self.sign_bytes(message)?),
        };
        Ok(Signature { key: self.public(), value })
    }
}

fn read_text(path: &Path) -> Result<String, Error> {
    let text = fs::read_to_string(path).map_err(Error::file("read", path))?;
    Ok(text.trim_start_matches('\u{feff}').trim().to_owned())
}
