//! OpenSSH's forms of Ed25519 keys and signatures.

use ssh_key::public::{Ed25519PublicKey, KeyData};
use ssh_key::{Algorithm, HashAlg, LineEnding, SshSig};

use crate::{Error, PrivateKey, PublicKey, SigningKey};

/// A signature for this namespace cannot pass for one on a commit, a file or a login.
const NAMESPACE: &str = "quittance";

fn from_data(data: &KeyData) -> Option<PublicKey> {
    data.ed25519().map(|key| PublicKey(hex::encode(key.0)))
}

fn to_data(key: &PublicKey) -> Option<KeyData> {
    Some(Ed25519PublicKey(hex::decode(&key.0).ok()?.try_into().ok()?).into())
}

/// A file with several keys is refused, since all but the first would pass for its comment.
pub(crate) fn public_key(text: &str) -> Option<PublicKey> {
    let key = ssh_key::PublicKey::from_openssh(text).ok().filter(|_| text.lines().count() == 1)?;
    from_data(key.key_data())
}

pub(crate) struct PrivateFile {
    pub public: PublicKey,
    file: ssh_key::PrivateKey,
}

impl PrivateFile {
    pub fn parse(text: &str) -> Option<Self> {
        let file = ssh_key::PrivateKey::from_openssh(text).ok()?;
        Some(Self { public: from_data(file.public_key().key_data())?, file })
    }

    /// Returns `None` if the file has a passphrase.
    pub fn key(&self) -> Option<PrivateKey> {
        self.file.key_data().ed25519().map(|pair| PrivateKey::from_seed(&pair.private.to_bytes()))
    }

    pub fn unlock(self, passphrase: &str) -> Option<PrivateKey> {
        Self { file: self.file.decrypt(passphrase).ok()?, ..self }.key()
    }
}

pub(crate) fn sign(key: &SigningKey, message: &[u8]) -> Result<String, Error> {
    let failed = |error: ssh_key::Error| Error::Signing(error.to_string());
    let public = to_data(&key.public()).ok_or(ssh_key::Error::PublicKey).map_err(failed)?;
    let wrapped = SshSig::signed_data(NAMESPACE, HashAlg::Sha512, message).map_err(failed)?;
    ssh_key::Signature::new(Algorithm::Ed25519, key.sign_bytes(&wrapped)?)
        .and_then(|signature| SshSig::new(public, NAMESPACE, HashAlg::Sha512, signature))
        .and_then(|signature| signature.to_pem(LineEnding::LF))
        .map_err(failed)
}

pub(crate) fn verifies(key: &PublicKey, message: &[u8], armoured: &str) -> bool {
    SshSig::from_pem(armoured).ok().zip(to_data(key)).is_some_and(|(signature, key)| {
        ssh_key::PublicKey::from(key).verify(NAMESPACE, message, &signature).is_ok()
    })
}
