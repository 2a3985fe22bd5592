//! Reads a chain front to back, checking each link. It never writes.

use std::io::Read;
use std::marker::PhantomData;
use std::ops::Range;

use serde::de::DeserializeOwned;

use crate::frame::{HASH_BYTES, HEADER_BYTES, PREFIX_BYTES, Prefix, decode};
use crate::{Chain, Damage, Entry, Error, Event, Hash, Head, Header, Series};

const READ_AHEAD_BYTES: usize = 128 * 1024;

#[derive(Clone, Debug)]
pub struct Record<E = Event> {
    /// The chain's head once the entry was added.
    pub head: Head,
    /// The byte at which its frame starts.
    pub offset: u64,
    pub entry: Entry<E>,
}

/// Yields records until the bytes end or the first error. It holds one frame at a time.
pub struct Reader<R, E = Event> {
    source: R,
    buffer: Vec<u8>,
    consumed: usize,
    header: Header,
    chain: Chain,
    failed: bool,
    entries: PhantomData<fn() -> E>,
}

impl<R: Read, E: DeserializeOwned> Reader<R, E> {
    /// Reads the header, and fails unless it is that of `series` in a known format.
    pub fn new(mut source: R, series: Series) -> Result<Self, Error> {
        let mut bytes = [0; HEADER_BYTES];
        source.read_exact(&mut bytes).map_err(|error| match error.kind() {
            std::io::ErrorKind::UnexpectedEof => series.foreign(),
            _ => Error::Read(error),
        })?;
        Ok(Self {
            source,
            buffer: Vec::with_capacity(READ_AHEAD_BYTES),
            consumed: 0,
            header: Header::parse(series, &bytes)?,
            chain: Chain::after_header(&bytes),
            failed: false,
            entries: PhantomData,
        })
    }

    pub fn header(&self) -> &Header {
        &self.header
    }

    /// The chain up to the last frame whose hash was right.
    pub fn verified(&self) -> &Chain {
        &self.chain
    }

    /// The next `wanted` bytes, or as many as are left.
    fn peek(&mut self, wanted: usize) -> Result<&[u8], Error> {
        if self.buffer.len() - self.consumed < wanted {
            self.buffer.drain(..std::mem::take(&mut self.consumed));
            let room = wanted.max(READ_AHEAD_BYTES) - self.buffer.len();
            let mut more = self.source.by_ref().take(room as u64);
            more.read_to_end(&mut self.buffer).map_err(Error::Read)?;
        }
        let rest = &self.buffer[self.consumed..];
        Ok(&rest[..wanted.min(rest.len())])
    }

    /// Checks the next frame, and returns where its body lies in the buffer.
    fn read_frame(&mut self) -> Result<Option<Frame>, Error> {
        let prefix = match self.peek(PREFIX_BYTES)? {
            [] => return Ok(None),
            bytes if bytes.len() < PREFIX_BYTES => return Err(self.cut_short()),
            bytes => Prefix::parse(bytes),
        };
        let Some(Prefix { body_bytes, .. }) = prefix else {
            return Err(self.corrupt("its length fails its check"));
        };
        let previous = self.chain.head;
        let frame_bytes = PREFIX_BYTES + body_bytes + HASH_BYTES;
        let frame = self.peek(frame_bytes)?;
        if frame.len() < frame_bytes {
            return Err(self.cut_short());
        }
        let (body, stored) = frame[PREFIX_BYTES..].split_at(body_bytes);
        let head = Head { seq: previous.seq + 1, hash: previous.hash.link(body) };
        if head.hash.0 != stored {
            return Err(self.corrupt("its hash does not follow from its bytes and the chain"));
        }
        let start = self.consumed + PREFIX_BYTES;
        let frame = Frame { head, offset: self.chain.end, body: start..start + body_bytes };
        self.consumed += frame_bytes;
        self.chain.head = head;
        self.chain.end += frame_bytes as u64;
        Ok(Some(frame))
    }

    fn next_frame(&mut self) -> Option<Result<Frame, Error>> {
        if self.failed {
            return None;
        }
        let next = self.read_frame();
        self.failed = next.is_err();
        next.transpose()
    }

    /// Checks the next frames without decoding them, so that another thread can do that.
    pub fn next_batch(&mut self) -> Option<Batch<E>> {
        let mut bodies = Vec::with_capacity(2 * READ_AHEAD_BYTES);
        let mut frames = Vec::with_capacity(READ_AHEAD_BYTES / 32);
        while bodies.len() < READ_AHEAD_BYTES
            && let Some(frame) = self.next_frame()
        {
            frames.push(frame.map(|frame| {
                let start = bodies.len();
                bodies.extend_from_slice(&self.buffer[frame.body.clone()]);
                Frame { body: start..bodies.len(), ..frame }
            }));
        }
        (!frames.is_empty()).then(|| Batch {
            bodies,
            frames: frames.into_iter(),
            entries: PhantomData,
        })
    }

    fn cut_short(&self) -> Error {
        self.damage("it is cut short", true)
    }

    /// Reports a bad frame, after searching the rest for the start of another commit. A power cut
    /// can only spoil the last commit, so a later one shows that this is no torn write.
    fn corrupt(&mut self, what: &'static str) -> Error {
        loop {
            self.consumed += 1;
            let later = match self.peek(PREFIX_BYTES) {
                Ok(bytes) if bytes.len() == PREFIX_BYTES => Prefix::parse(bytes),
                Ok(_) => return self.damage(what, true),
                Err(error) => return error,
            };
            if later.is_some_and(|prefix| prefix.starts_commit) {
                return self.damage(what, false);
            }
        }
    }

    fn damage(&self, what: &'static str, in_last_commit: bool) -> Error {
        Damage { seq: self.chain.head.seq + 1, offset: self.chain.end, what, in_last_commit }.into()
    }
}

impl<R: Read, E: DeserializeOwned> Iterator for Reader<R, E> {
    type Item = Result<Record<E>, Error>;

    fn next(&mut self) -> Option<Self::Item> {
        let record = self.next_frame()?.and_then(|frame| frame.decode(&self.buffer));
        self.failed = record.is_err();
        Some(record)
    }
}

struct Frame {
    head: Head,
    offset: u64,
    body: Range<usize>,
}

impl Frame {
    /// An event is large, so each call that it is moved through costs a copy unless it is inlined.
    #[inline(always)]
    fn decode<E: DeserializeOwned>(self, bytes: &[u8]) -> Result<Record<E>, Error> {
        let Self { head, offset, body } = self;
        match decode(&bytes[body]) {
            Some(entry) => Ok(Record { head, offset, entry }),
            None => Err(Error::Newer { seq: head.seq, offset }),
        }
    }
}

pub struct Batch<E = Event> {
    bodies: Vec<u8>,
    frames: std::vec::IntoIter<Result<Frame, Error>>,
    entries: PhantomData<fn() -> E>,
}

impl<E: DeserializeOwned> Iterator for Batch<E> {
    type Item = Result<Record<E>, Error>;

    #[inline(always)]
    fn next(&mut self) -> Option<Self::Item> {
        Some(self.frames.next()?.and_then(|frame| frame.decode(&self.bodies)))
    }
}

/// Returns the entries from `offset` on whose hash follows from the hash stored just before them.
/// Nothing ties them to the start of their chain, and their numbers are unknown.
pub fn intact_entries<E: DeserializeOwned>(bytes: &[u8], mut offset: usize) -> Vec<Entry<E>> {
    let frame_at = |offset: usize| {
        let previous = Hash(*bytes[..offset].last_chunk()?);
        let length = Prefix::parse(&bytes[offset..])?.body_bytes;
        let (body, rest) = bytes[offset + PREFIX_BYTES..].split_at_checked(length)?;
        rest.starts_with(&previous.link(body).0).then_some(body)
    };
    let mut entries = Vec::new();
    while offset < bytes.len() {
        let body = frame_at(offset);
        entries.extend(body.and_then(decode));
        offset += body.map_or(1, |body| PREFIX_BYTES + body.len() + HASH_BYTES);
    }
    entries
}
