//! Why a command that is tracked in AWS may have failed.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;

use super::hosts::STAND_IN;

const TAIL_BYTES: u64 = 64 << 10;
const WAY_OUT: &str =
    "`track: [kubernetes]` on the step gives it your own credentials, and leaves AWS untracked";

/// How AWS's services refuse a key that they do not know.
pub const UNKNOWN_KEY: [&str; 6] = [
    "InvalidClientTokenId",
    "UnrecognizedClient",
    "InvalidAccessKeyId",
    "AuthFailure",
    "security token included in the request is invalid",
    "Access Key Id you provided does not exist",
];
const NO_SUCH_HOST: [&str; 6] =
    ["resolve", "ENOTFOUND", "EAI_AGAIN", "no such host", "UnknownHost", "Could not connect"];

pub fn distrust_of(host: &str) -> String {
    format!(
        "a client did not trust the gateway's certificate for {host}; make it use the bundle in AWS_CA_BUNDLE, or else {WAY_OUT}"
    )
}

pub fn ended_login(why: impl std::fmt::Display) -> String {
    format!("the AWS login has ended or is missing ({why}); log in again")
}

/// Says from a failed command's log whether a client seems to have ignored the proxy.
pub fn hint_from(log: &Path) -> Option<String> {
    let (mut file, mut tail) = (File::open(log).ok()?, Vec::new());
    file.seek(SeekFrom::Start(file.metadata().ok()?.len().saturating_sub(TAIL_BYTES))).ok()?;
    file.read_to_end(&mut tail).ok()?;
    let tail = String::from_utf8_lossy(&tail);
    if tail.contains("unable to add custom RootCAs") {
        return Some("a Go program with an HTTP client of its own cannot take AWS_CA_BUNDLE; unset that in the command, and it trusts SSL_CERT_FILE".into());
    }
    let says = |words: [&str; 6]| words.iter().any(|it| tail.contains(it));
    (says(UNKNOWN_KEY) || tail.contains(STAND_IN) && says(NO_SUCH_HOST)).then(|| {
        format!("a client seems to have gone to AWS without the proxy in HTTPS_PROXY, and the command's keys only work through that; make it use the proxy, or else {WAY_OUT}")
    })
}
