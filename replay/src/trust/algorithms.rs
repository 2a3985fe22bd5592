//! The signatures that timestamp authorities and their certificates use, in pure Rust.
//!
//! That way `quittance-audit` needs no C library on Windows or macOS.

use p256::ecdsa::signature::hazmat::PrehashVerifier;
use rsa::pkcs1::DecodeRsaPublicKey;
use rsa::{Pkcs1v15Sign, Pss};
use rustls_pki_types::{
    AlgorithmIdentifier, InvalidSignature, SignatureVerificationAlgorithm, alg_id,
};
use sha2::{Digest, Sha256, Sha384, Sha512};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Hash {
    Sha256,
    Sha384,
    Sha512,
}

impl Hash {
    pub fn named(oid: &str) -> Option<Self> {
        match oid.strip_prefix("2.16.840.1.101.3.4.2.")? {
            "1" => Some(Self::Sha256),
            "2" => Some(Self::Sha384),
            "3" => Some(Self::Sha512),
            _ => None,
        }
    }

    pub fn of(self, bytes: &[u8]) -> Vec<u8> {
        match self {
            Self::Sha256 => Sha256::digest(bytes).to_vec(),
            Self::Sha384 => Sha384::digest(bytes).to_vec(),
            Self::Sha512 => Sha512::digest(bytes).to_vec(),
        }
    }
}

#[derive(Clone, Copy, Debug)]
enum Key {
    Rsa,
    /// RSA with PSS padding, and a salt of any length.
    RsaPss,
    P256,
    P384,
}

#[derive(Clone, Copy, Debug)]
pub struct Algorithm {
    key: Key,
    pub hash: Hash,
}

pub fn all() -> Vec<Algorithm> {
    let hashes =
        |key| [Hash::Sha256, Hash::Sha384, Hash::Sha512].map(|hash| Algorithm { key, hash });
    [Key::Rsa, Key::RsaPss, Key::P256, Key::P384].into_iter().flat_map(hashes).collect()
}

impl Algorithm {
    fn verify(self, key: &[u8], digest: &[u8], signature: &[u8]) -> Option<()> {
        match self.key {
            Key::Rsa => {
                let padding = match self.hash {
                    Hash::Sha256 => Pkcs1v15Sign::new::<Sha256>(),
                    Hash::Sha384 => Pkcs1v15Sign::new::<Sha384>(),
                    Hash::Sha512 => Pkcs1v15Sign::new::<Sha512>(),
                };
                rsa::PublicKey::from_pkcs1_der(key).ok()?.verify(padding, digest, signature).ok()
            }
            Key::RsaPss => {
                let key = rsa::PublicKey::from_pkcs1_der(key).ok()?;
                let verified = match self.hash {
                    Hash::Sha256 => key.verify(
                        Pss::<Sha256> { salt_len: None, ..Pss::new() },
                        digest,
                        signature,
                    ),
                    Hash::Sha384 => key.verify(
                        Pss::<Sha384> { salt_len: None, ..Pss::new() },
                        digest,
                        signature,
                    ),
                    Hash::Sha512 => key.verify(
                        Pss::<Sha512> { salt_len: None, ..Pss::new() },
                        digest,
                        signature,
                    ),
                };
                verified.ok()
            }
            Key::P256 => (p256::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?)
                .verify_prehash(digest, &p256::ecdsa::Signature::from_der(signature).ok()?)
                .ok(),
            Key::P384 => (p384::ecdsa::VerifyingKey::from_sec1_bytes(key).ok()?)
                .verify_prehash(digest, &p384::ecdsa::Signature::from_der(signature).ok()?)
                .ok(),
        }
    }
}

impl SignatureVerificationAlgorithm for Algorithm {
    fn verify_signature(
        &self,
        key: &[u8],
        message: &[u8],
        signature: &[u8],
    ) -> Result<(), InvalidSignature> {
        self.verify(key, &self.hash.of(message), signature).ok_or(InvalidSignature)
    }

    fn public_key_alg_id(&self) -> AlgorithmIdentifier {
        match self.key {
            Key::Rsa | Key::RsaPss => alg_id::RSA_ENCRYPTION,
            Key::P256 => alg_id::ECDSA_P256,
            Key::P384 => alg_id::ECDSA_P384,
        }
    }

    fn signature_alg_id(&self) -> AlgorithmIdentifier {
        match (self.key, self.hash) {
            (Key::Rsa, Hash::Sha256) => alg_id::RSA_PKCS1_SHA256,
            (Key::Rsa, Hash::Sha384) => alg_id::RSA_PKCS1_SHA384,
            (Key::Rsa, Hash::Sha512) => alg_id::RSA_PKCS1_SHA512,
            (Key::RsaPss, Hash::Sha256) => alg_id::RSA_PSS_SHA256,
            (Key::RsaPss, Hash::Sha384) => alg_id::RSA_PSS_SHA384,
            (Key::RsaPss, Hash::Sha512) => alg_id::RSA_PSS_SHA512,
            (_, Hash::Sha256) => alg_id::ECDSA_SHA256,
            (_, Hash::Sha384) => alg_id::ECDSA_SHA384,
            (_, Hash::Sha512) => alg_id::ECDSA_SHA512,
        }
    }
}
