//! DSSE envelopes, which carry checkpoints and sign-offs.

use std::fs::File;
use std::io::Read;
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use quittance_ledger::{PublicKey, SigningKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::{Error, files};

const MAX_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Stored {
    payload_type: String,
    payload: String,
    signatures: [Seal; 1],
    #[serde(default, skip_serializing_if = "Option::is_none")]
    timestamp: Option<String>,
}

#[derive(Serialize, Deserialize)]
struct Seal {
    /// The public key itself, so that an envelope can be checked before its signer is trusted.
    keyid: PublicKey,
    sig: String,
}

/// The signature of an envelope always matches its payload.
pub struct Envelope {
    payload_type: &'static str,
    pub payload: Vec<u8>,
    pub signer: PublicKey,
    pub signature: Vec<u8>,
    /// An authority's reply to the request for a timestamp of the signature.
    pub timestamp: Option<Vec<u8>>,
}

/// DSSE's pre-authentication encoding.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    let prefix = format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len());
    [prefix.as_bytes(), payload].concat()
}

impl Envelope {
    pub fn sign(
        payload_type: &'static str,
        payload: &impl Serialize,
        key: &SigningKey,
    ) -> Result<Self, Error> {
        let payload = serde_json::to_vec(payload).map_err(std::io::Error::from)?;
        let signature = key.sign_bytes(&signed_bytes(payload_type, &payload));
        let signature = signature.map_err(|error| Error::Input(error.to_string()))?.into();
        Ok(Self { payload_type, payload, signer: key.public(), signature, timestamp: None })
    }

    pub fn to_json(&self) -> Result<String, Error> {
        let encode = |bytes| BASE64_STANDARD.encode(bytes);
        let stored = Stored {
            payload_type: self.payload_type.into(),
            payload: encode(&self.payload),
            signatures: [Seal { keyid: self.signer.clone(), sig: encode(&self.signature) }],
            timestamp: self.timestamp.as_ref().map(encode),
        };
        Ok(serde_json::to_string_pretty(&stored).map_err(std::io::Error::from)? + "\n")
    }

    /// Returns the envelope and its payload if its signature is sound and, when any keys are
    /// `trusted`, by one of them.
    pub fn open<T: DeserializeOwned>(
        path: &Path,
        payload_type: &'static str,
        trusted: &[PublicKey],
    ) -> Result<(Self, T), Error> {
        let mut bytes = Vec::new();
        (File::open(path).and_then(|file| file.take(MAX_BYTES).read_to_end(&mut bytes)))
            .map_err(|error| Error::input(path, error))?;
        let Stored { payload, signatures: [seal], payload_type: stated, timestamp } =
            serde_json::from_str(&files::decode(&bytes))
                .map_err(|error| Error::broken(path, format!("not a DSSE envelope: {error}")))?;
        let decode =
            |text| BASE64_STANDARD.decode(text).map_err(|error| Error::broken(path, error));
        let (payload, signature, signer) = (decode(payload)?, decode(seal.sig)?, seal.keyid);
        if stated != payload_type {
            return Err(Error::broken(path, format!("it holds {stated}, not {payload_type}")));
        }
        if !signer.verifies(&signed_bytes(payload_type, &payload), &signature) {
            return Err(Error::broken(path, "its signature does not match its content"));
        }
        if !trusted.is_empty() && !trusted.contains(&signer) {
            return Err(Error::broken(
                path,
                format!("it is signed by {signer}, which is not trusted"),
            ));
        }
        let content =
            serde_json::from_slice(&payload).map_err(|error| Error::broken(path, error))?;
        let timestamp = timestamp.map(decode).transpose()?;
        Ok((Self { payload_type, payload, signer, signature, timestamp }, content))
    }
}
