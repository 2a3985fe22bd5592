//! DSSE envelopes, which carry checkpoints and sign-offs.

use std::fs::File;
use std::io::{BufReader, Read};
use std::path::Path;

use base64::prelude::{BASE64_STANDARD, Engine};
use quittance_ledger::{PrivateKey, PublicKey};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use crate::Error;

const MAX_BYTES: u64 = 16 << 20;

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Envelope {
    payload_type: String,
    payload: String,
    signatures: [Seal; 1],
}

#[derive(Serialize, Deserialize)]
struct Seal {
    /// This is the public key itself, so that an envelope can be checked before its signer is
    /// trusted.
    keyid: PublicKey,
    sig: String,
}

/// Returns the bytes that are signed, in DSSE's pre-authentication encoding.
fn signed_bytes(payload_type: &str, payload: &[u8]) -> Vec<u8> {
    let prefix = format!("DSSEv1 {} {payload_type} {} ", payload_type.len(), payload.len());
    [prefix.as_bytes(), payload].concat()
}

pub fn sign(
    payload_type: &str,
    payload: &impl Serialize,
    key: &PrivateKey,
) -> Result<String, Error> {
    let payload = serde_json::to_vec(payload).map_err(std::io::Error::from)?;
    let sig = BASE64_STANDARD.encode(key.sign_bytes(&signed_bytes(payload_type, &payload)));
    let envelope = Envelope {
        payload_type: payload_type.into(),
        payload: BASE64_STANDARD.encode(payload),
        signatures: [Seal { keyid: key.public(), sig }],
    };
    Ok(serde_json::to_string_pretty(&envelope).map_err(std::io::Error::from)? + "\n")
}

/// Returns the payload if its signature is sound and, when any keys are `trusted`, by one of them.
pub fn open<T: DeserializeOwned>(
    path: &Path,
    payload_type: &str,
    trusted: &[PublicKey],
) -> Result<T, Error> {
    let file = File::open(path).map_err(|error| Error::input(path, error))?;
    let Envelope { payload, signatures: [seal], payload_type: stated } =
        serde_json::from_reader(BufReader::new(file.take(MAX_BYTES)))
            .map_err(|error| Error::broken(path, format!("not a DSSE envelope: {error}")))?;
    let decode = |text| BASE64_STANDARD.decode(text).map_err(|error| Error::broken(path, error));
    let (payload, signature) = (decode(payload)?, decode(seal.sig)?);
    if stated != payload_type {
        return Err(Error::broken(path, format!("it holds {stated}, not {payload_type}")));
    }
    if !seal.keyid.verifies(&signed_bytes(payload_type, &payload), &signature) {
        return Err(Error::broken(path, "its signature does not match its content"));
    }
    if !trusted.is_empty() && !trusted.contains(&seal.keyid) {
        return Err(Error::broken(
            path,
            format!("it is signed by {}, which is not trusted", seal.keyid),
        ));
    }
    serde_json::from_slice(&payload).map_err(|error| Error::broken(path, error))
}
