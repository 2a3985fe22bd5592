//! A command's log: masked, and within a limit that keeps its start and its end.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{self, Write};

use crate::Observer;
use crate::secrets::Secrets;

/// How much of its start, and of its end, a log keeps. It shares a disk with the journal.
const PART_BYTES: usize = 4 << 20;
/// A log that could not be written is cut to this size, so that the journal has room again.
const RESCUED_BYTES: u64 = 16 << 10;
/// A longer line is passed on in pieces.
const PIECE_BYTES: usize = 64 << 10;

pub(crate) struct Log<'a> {
    step: &'a str,
    secrets: &'a Secrets,
    observer: &'a dyn Observer,
    file: File,
    /// Output that is not masked or written yet, since the rest of a secret may follow.
    pending: Vec<u8>,
    written: usize,
    end: VecDeque<u8>,
    left_out: usize,
    failure: Option<io::Error>,
}

impl<'a> Log<'a> {
    pub fn new(
        step: &'a str,
        secrets: &'a Secrets,
        observer: &'a dyn Observer,
        file: File,
    ) -> Self {
        let (pending, end) = Default::default();
        Self { step, secrets, observer, file, pending, written: 0, end, left_out: 0, failure: None }
    }

    pub fn push(&mut self, printed: &[u8]) {
        for part in printed.split_inclusive(|byte| *byte == b'\n') {
            self.pending.extend(part);
            if part.ends_with(b"\n") {
                self.pass_on(self.pending.len());
            } else if self.pending.len() >= PIECE_BYTES {
                let mut length = self.secrets.maskable_prefix(&self.pending);
                // A cut inside a character would spoil it.
                if let Err(error) = str::from_utf8(&self.pending[..length])
                    && error.error_len().is_none()
                {
                    length = error.valid_up_to();
                }
                self.pass_on(length);
            }
        }
    }

    /// Writes the end. Fails if any of the log could not be written.
    pub fn finish(mut self) -> io::Result<()> {
        self.pass_on(self.pending.len());
        if self.left_out > 0 {
            self.write(
                format!("\n[{} bytes of this log are left out]\n", self.left_out).as_bytes(),
            );
        }
        let end = Vec::from(std::mem::take(&mut self.end));
        self.write(&end);
        self.failure.map_or(Ok(()), Err)
    }

    fn pass_on(&mut self, length: usize) {
        if length == 0 {
            return;
        }
        // Colours go first, since one in the middle of a secret would hide it from the mask.
        let printed = String::from_utf8_lossy(&self.pending[..length]);
        let line = self.secrets.mask(&console::strip_ansi_codes(&printed));
        self.pending.drain(..length);
        self.observer.output(self.step, line.trim_end());
        let (start, end) = line.as_bytes().split_at(line.len().min(PART_BYTES - self.written));
        self.written += start.len();
        self.write(start);
        self.end.extend(end);
        let excess = self.end.len().saturating_sub(PART_BYTES);
        self.end.drain(..excess);
        self.left_out += excess;
    }

    fn write(&mut self, bytes: &[u8]) {
        if self.failure.is_none()
            && let Err(error) = self.file.write_all(bytes)
        {
            let length = self.file.metadata().map_or(0, |file| file.len());
            _ = self.file.set_len(length.min(RESCUED_BYTES));
            self.failure = Some(error);
        }
    }
}
