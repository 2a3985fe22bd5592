//! Reads the files that people give, and writes those that they ask for.

use std::fs;
use std::path::Path;

use crate::Error;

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

/// Writes the file `name` under `folder`, and makes the folders that lead to it.
pub fn write_under(folder: &Path, name: &str, bytes: &[u8]) -> Result<(), Error> {
    let path = folder.join(name);
    (fs::create_dir_all(path.parent().unwrap_or(folder)).and_then(|()| fs::write(&path, bytes)))
        .map_err(|error| Error::input(&path, error))
}
