//! A failure to write the output keeps the operating system's error as its source.

use std::error::Error as _;
use std::io::{self, ErrorKind};

use quittance_replay::Error;

#[test]
fn an_output_error_keeps_its_cause() {
    let error = Error::from(io::Error::new(ErrorKind::StorageFull, "the disk is full"));
    let cause = error.source().and_then(|source| source.downcast_ref::<io::Error>());
    assert_eq!(cause.map(io::Error::kind), Some(ErrorKind::StorageFull));
    assert_eq!(error.to_string(), "cannot write the output: the disk is full");
}
