//! Signs through the user's SSH agent, which never gives the key away.

use std::error::Error;
use std::io::{Read, Write};
use std::os::unix::net::UnixStream;
use std::path::{Path, PathBuf};

use quittance_ledger::{PublicKey, SigningKey};
use ssh_encoding::{Decode, Decoder, Encode};

const REQUEST_IDENTITIES: u8 = 11;
const IDENTITIES_ANSWER: u8 = 12;
const SIGN_REQUEST: u8 = 13;
const SIGN_RESPONSE: u8 = 14;
const ALGORITHM: &str = "ssh-ed25519";
/// OpenSSH has the same limit.
const MAX_REPLY_BYTES: u32 = 256 << 10;

type Result<T> = std::result::Result<T, Box<dyn Error>>;

/// Returns the private half of `key`, if the agent of `SSH_AUTH_SOCK` has it.
pub(crate) fn find(key: &PublicKey) -> Option<SigningKey> {
    let socket = PathBuf::from(std::env::var_os("SSH_AUTH_SOCK")?);
    let bytes = hex::decode(&key.0).ok()?;
    let blob = [ALGORITHM.encode_vec().ok()?, bytes.encode_vec().ok()?].concat();
    holds_key(&socket, &blob).ok()?.then(|| {
        SigningKey::in_agent(key.clone(), move |message| {
            let failed =
                |why| quittance_ledger::Error::Signing(format!("the SSH agent failed: {why}"));
            sign(&socket, &blob, message).map_err(failed)
        })
    })
}

fn holds_key(socket: &Path, blob: &[u8]) -> Result<bool> {
    let reply = ask(socket, &[REQUEST_IDENTITIES], IDENTITIES_ANSWER)?;
    let reply = &mut Decoder::from_bytes(&reply)?;
    for _ in 0..u32::decode(reply)? {
        let (key, _comment) = (Vec::<u8>::decode(reply)?, Vec::<u8>::decode(reply)?);
        if key == blob {
            return Ok(true);
        }
    }
    Ok(false)
}

fn sign(socket: &Path, blob: &[u8], message: &[u8]) -> Result<[u8; 64]> {
    let no_flags = 0_u32.encode_vec()?;
    let request = [vec![SIGN_REQUEST], blob.encode_vec()?, message.encode_vec()?, no_flags];
    let reply = ask(socket, &request.concat(), SIGN_RESPONSE)?;
    // The reply names the algorithm, and ends with the signature.
    Ok(*reply.last_chunk().ok_or("its signature is too short")?)
}

fn ask(socket: &Path, request: &[u8], expected: u8) -> Result<Vec<u8>> {
    let (mut stream, mut length) = (UnixStream::connect(socket)?, [0; 4]);
    stream.write_all(&request.encode_vec()?)?;
    stream.read_exact(&mut length)?;
    let mut reply = vec![0; u32::from_be_bytes(length).min(MAX_REPLY_BYTES) as usize];
    stream.read_exact(&mut reply)?;
    match reply.split_first() {
        Some((kind, rest)) if *kind == expected => Ok(rest.into()),
        _ => Err("it refused".into()),
    }
}
