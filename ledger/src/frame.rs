//! The byte layout that journals and the register share. `ledger/FORMAT.md` specifies it.

use std::fmt;

use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize, Serializer};
use sha2::{Digest, Sha256};

use crate::Error;

/// The only format that this version reads and writes.
pub const FORMAT: u32 = 1;
/// A frame must fit in one DynamoDB item of 400 KB.
pub const MAX_BODY_BYTES: usize = 380_000;

pub(crate) const HEADER_BYTES: usize = 44;
pub(crate) const PREFIX_BYTES: usize = 8;
pub(crate) const HASH_BYTES: usize = 32;
const STARTS_COMMIT: u32 = 1 << 31;

/// SHA-256, in lower-case hexadecimal.
pub fn digest(bytes: impl AsRef<[u8]>) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// 128 random bits in hexadecimal, for a run's unique id or a claim's nonce.
pub fn random_id() -> String {
    hex::encode(random_bytes::<16>())
}

pub(crate) fn random_bytes<const N: usize>() -> [u8; N] {
    let mut bytes = [0; N];
    getrandom::fill(&mut bytes).expect("the operating system supplies random bytes");
    bytes
}

/// The SHA-256 of the previous hash and a frame's body, which covers the whole chain so far.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
pub struct Hash(pub [u8; HASH_BYTES]);

impl Hash {
    pub(crate) fn link(&self, body: &[u8]) -> Self {
        Self(Sha256::new().chain_update(self.0).chain_update(body).finalize().into())
    }
}

impl fmt::Display for Hash {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&hex::encode(self.0))
    }
}

impl Serialize for Hash {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        if serializer.is_human_readable() {
            serializer.collect_str(self)
        } else {
            self.0.serialize(serializer)
        }
    }
}

/// The last link of a chain, which identifies everything before it too.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Head {
    /// Counted from 1, so also the number of events.
    pub seq: u64,
    /// Of the last frame, or of the header if there is no frame yet.
    pub hash: Hash,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Series {
    Run,
    Register,
}

impl Series {
    fn magic(self) -> &'static [u8; 8] {
        match self {
            Self::Run => b"QUITTRUN",
            Self::Register => b"QUITTREG",
        }
    }

    pub(crate) fn foreign(self) -> Error {
        Error::Foreign(if self == Self::Run { "journal" } else { "register" })
    }
}

/// The start of every chain. The first hash covers it, so frames cannot move between chains.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Header {
    pub series: Series,
    /// Exactly 32 characters, as from [`random_id`].
    pub uid: String,
}

impl Header {
    pub(crate) fn parse(series: Series, bytes: &[u8; HEADER_BYTES]) -> Result<Self, Error> {
        if !bytes.starts_with(series.magic()) {
            return Err(series.foreign());
        }
        match u32::from_le_bytes([bytes[8], bytes[9], bytes[10], bytes[11]]) {
            FORMAT => Ok(Self { series, uid: String::from_utf8_lossy(&bytes[12..]).into() }),
            other => Err(Error::Format(other)),
        }
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        [self.series.magic(), &FORMAT.to_le_bytes()[..], self.uid.as_bytes()].concat()
    }
}

/// The end of a chain, where the next frame goes.
#[derive(Clone, Debug)]
pub struct Chain {
    pub head: Head,
    /// The chain's length in bytes.
    pub end: u64,
    unwritten_header: Vec<u8>,
}

impl Chain {
    /// Starts a chain with no bytes yet. Its first frame comes with the header.
    pub fn start(header: &Header) -> Self {
        let bytes = header.to_bytes();
        Self { end: 0, unwritten_header: bytes.clone(), ..Self::after_header(&bytes) }
    }

    pub fn resume(head: Head, end: u64) -> Self {
        Self { head, end, unwritten_header: Vec::new() }
    }

    pub(crate) fn after_header(bytes: &[u8]) -> Self {
        Self::resume(Head { seq: 0, hash: Hash(Sha256::digest(bytes).into()) }, bytes.len() as u64)
    }

    /// Links `entry` on, and returns the bytes to store.
    pub fn extend(
        &mut self,
        entry: &impl Serialize,
        starts_commit: bool,
    ) -> Result<Vec<u8>, Error> {
        let body = bincode::serde::encode_to_vec(entry, bincode::config::standard())
            .map_err(|error| Error::Unwritable(error.to_string()))?;
        if body.len() > MAX_BODY_BYTES {
            return Err(Error::Oversized(body.len()));
        }
        let word = body.len() as u32 | if starts_commit { STARTS_COMMIT } else { 0 };
        self.head = Head { seq: self.head.seq + 1, hash: self.head.hash.link(&body) };
        let header = std::mem::take(&mut self.unwritten_header);
        let (length, check) = (word.to_le_bytes(), length_check(word).to_le_bytes());
        let frame = [&header[..], &length, &check, &body, &self.head.hash.0].concat();
        self.end += frame.len() as u64;
        Ok(frame)
    }
}

pub(crate) struct Prefix {
    pub body_bytes: usize,
    pub starts_commit: bool,
}

impl Prefix {
    pub fn parse(bytes: &[u8]) -> Option<Self> {
        let word = u32::from_le_bytes(*bytes.first_chunk()?);
        let check = u32::from_le_bytes(*bytes.get(4..)?.first_chunk()?);
        let body_bytes = (word & !STARTS_COMMIT) as usize;
        (check == length_check(word) && body_bytes <= MAX_BODY_BYTES)
            .then_some(Self { body_bytes, starts_commit: word & STARTS_COMMIT != 0 })
    }
}

/// Maps each length to a different check, so that any change to the length alone shows. The
/// complement keeps a run of zeros from passing as a frame.
fn length_check(word: u32) -> u32 {
    !word.wrapping_mul(0x9E37_79B1)
}

#[inline(always)]
pub(crate) fn decode<T: DeserializeOwned>(body: &[u8]) -> Option<T> {
    // The limit keeps a forged length inside a body from reserving memory.
    let config = bincode::config::standard().with_limit::<{ 16 * MAX_BODY_BYTES }>();
    let (value, used) = bincode::serde::borrow_decode_from_slice(body, config).ok()?;
    (used == body.len()).then_some(value)
}
