//! Reads a signing key, and asks for its passphrase if a person is there to give it.

use std::io::{IsTerminal, stdin};
use std::path::Path;

use quittance_ledger::{PublicKey, SigningKey};

use crate::Error;

/// Reads the key in `path`. `agent` finds one that an SSH agent holds.
pub fn read_key(
    path: &Path,
    agent: impl FnOnce(&PublicKey) -> Option<SigningKey>,
) -> Result<SigningKey, Error> {
    // A child run shares its parent's terminal, and would be stopped if it read from it.
    let prompt = || rpassword::prompt_password(format!("Passphrase for {}: ", path.display())).ok();
    let passphrase = || stdin().is_terminal().then(prompt).flatten();
    SigningKey::read(path, agent, passphrase).map_err(|error| Error::Input(error.to_string()))
}
