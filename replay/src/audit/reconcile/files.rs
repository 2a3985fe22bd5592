//! Opens the files of a log one at a time, since together they can be far larger than memory.

use std::fs::File;
use std::io::{BufRead, BufReader, Read};
use std::path::{Path, PathBuf};

use flate2::bufread::MultiGzDecoder;
use walkdir::{DirEntry, WalkDir};

use crate::Error;

/// Lists the files at or under `paths`. Hidden ones are left out, since archivers add those.
/// So are CloudTrail's aggregates, which only count events that its other files have.
pub fn list(paths: &[PathBuf]) -> Result<Vec<PathBuf>, Error> {
    let is_wanted = |entry: &DirEntry| {
        let name = entry.file_name();
        entry.depth() == 0
            || !name.as_encoded_bytes().starts_with(b".") && name != "CloudTrail-Aggregated"
    };
    let mut files = Vec::new();
    for path in paths {
        for entry in WalkDir::new(path)
            .follow_links(true)
            .sort_by_file_name()
            .into_iter()
            .filter_entry(is_wanted)
        {
            let entry =
                entry.map_err(|error| Error::Input(format!("cannot read the log: {error}")))?;
            files.extend((!entry.file_type().is_dir()).then(|| entry.into_path()));
        }
    }
    Ok(files)
}

/// Opens a file as UTF-8 text, and unpacks it if its name ends in `.gz`.
pub fn open(path: &Path) -> Result<impl BufRead, Error> {
    let file = BufReader::new(File::open(path).map_err(|error| Error::input(path, error))?);
    let bytes: Box<dyn Read> = match path.extension().is_some_and(|it| it == "gz") {
        true => Box::new(MultiGzDecoder::new(file)),
        false => Box::new(file),
    };
    Ok(BufReader::new(encoding_rs_io::DecodeReaderBytes::new(bytes)))
}
