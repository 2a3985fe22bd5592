//! An error that began in the operating system keeps that error as its source.

use std::error::Error as _;
use std::io::{self, ErrorKind, Read};
use std::path::Path;

use quittance_ledger::{Error, PublicKey, Register};

fn io_source(error: &Error) -> &io::Error {
    error.source().and_then(|source| source.downcast_ref()).expect("the source is an io::Error")
}

#[test]
fn a_file_error_keeps_its_cause() {
    let path = Path::new(env!("CARGO_TARGET_TMPDIR")).join("no-such-key.pub");
    let error = PublicKey::read(&path).unwrap_err();
    let cause = io_source(&error);
    assert_eq!(cause.kind(), ErrorKind::NotFound);
    assert_eq!(error.to_string(), format!("cannot read {}: {cause}", path.display()));
}

#[test]
fn a_failed_read_keeps_its_cause() {
    struct Unplugged;
    impl Read for Unplugged {
        fn read(&mut self, _: &mut [u8]) -> io::Result<usize> {
            Err(io::Error::new(ErrorKind::TimedOut, "the disk is gone"))
        }
    }
    let error = Register::read(Unplugged).unwrap_err();
    assert_eq!(io_source(&error).kind(), ErrorKind::TimedOut);
    assert_eq!(error.to_string(), "cannot read it: the disk is gone");
}
