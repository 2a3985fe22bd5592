//! Reads the files that people give, and writes those that they ask for.

use std::fs::{self, File};
use std::io::Write;
use std::path::Path;

use quittance_ledger::{Register, private_folder};
use serde_json::Value;

use crate::Error;
use crate::trust::CHECKPOINT_TYPE;

pub fn read(path: &Path) -> Result<Vec<u8>, Error> {
    fs::read(path).map_err(|error| Error::input(path, error))
}

/// Decodes what a person may have saved, as UTF-8 or as its byte order mark says.
pub fn decode(bytes: &[u8]) -> String {
    encoding_rs::UTF_8.decode(bytes).0.into()
}

pub fn read_text(path: &Path) -> Result<String, Error> {
    Ok(decode(&read(path)?))
}

/// Writes the private file `name` under `folder`, and makes the folders that lead to it.
pub fn write_under(folder: &Path, name: &str, bytes: &[u8]) -> Result<(), Error> {
    let path = folder.join(name);
    let parent = path.parent().unwrap_or(folder);
    private_folder().create(parent).map_err(|error| Error::input(parent, error))?;
    refuse_evidence(&path)?;
    write(&path, bytes, Readers::Owner)
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Readers {
    Owner,
    Anyone,
}

pub fn write(path: &Path, bytes: &[u8], readers: Readers) -> Result<(), Error> {
    let written = File::create(path).and_then(|mut file| {
        #[cfg(unix)]
        if readers == Readers::Owner && file.metadata()?.is_file() {
            file.set_permissions(std::os::unix::fs::PermissionsExt::from_mode(0o600))?;
        }
        file.write_all(bytes)
    });
    written.map_err(|error| Error::input(path, error))
}

/// Fails if `path` holds something that cannot be made again.
pub fn refuse_evidence(path: &Path) -> Result<(), Error> {
    let Some(bytes) = path.is_file().then(|| fs::read(path).ok()).flatten() else { return Ok(()) };
    let (text, json) =
        (decode(&bytes), serde_json::from_slice::<Value>(&bytes).unwrap_or_default());
    let what = match text.trim_start() {
        text if text.starts_with("-----BEGIN ") || text.starts_with("ssh-") => "a key",
        _ if json["payloadType"] == CHECKPOINT_TYPE => "a checkpoint",
        _ if Register::read_sound_part(&bytes[..]).is_ok() => "a register",
        _ => return Ok(()),
    };
    Err(Error::input(path, format!("this would overwrite {what}; choose another name")))
}
