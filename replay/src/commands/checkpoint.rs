//! The arguments of `checkpoint`.

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::Args;

use super::{Connections, ReadOptions, write_output};
use crate::files::Readers;
use crate::trust::{checkpoint, read_key};
use crate::{Archive, Error};

#[derive(Args, Clone, Debug, Default)]
pub struct Options {
    /// Name this checkpoint as the one before, and refuse unless the ledger extends it
    #[arg(long, value_name = "FILE")]
    pub(super) after: Option<PathBuf>,
    /// Have this RFC 3161 authority say when it was signed; not in quittance-audit
    #[arg(long, value_name = "URL")]
    pub(super) timestamp: Option<String>,
    /// Write to a file instead of standard output
    #[arg(short, long, value_name = "FILE")]
    pub(super) output: Option<PathBuf>,
}

impl Options {
    pub(super) fn run(
        &self,
        archive: &Archive,
        options: &ReadOptions,
        connections: &dyn Connections,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        // `mktemp` leaves an empty file.
        let has_content =
            |path: &&Path| path.metadata().is_ok_and(|it| it.is_file() && it.len() > 0);
        if let Some(taken) = self.output.as_deref().filter(has_content) {
            return Err(Error::input(
                taken,
                "it already exists, and a checkpoint overwrites nothing; choose another name",
            ));
        }
        let key = options.key.as_deref().ok_or_else(|| {
            Error::Input(
                "this command signs, so it needs `--key KEY`; `keygen NAME` makes a key".into(),
            )
        })?;
        let key = read_key(key, |key| connections.agent_key(key))?;
        let authority = self.timestamp.as_deref().map(|url| (url, connections));
        let signed = checkpoint(archive, &key, self.after.as_deref(), authority)?;
        write_output(signed.as_bytes(), self.output.as_deref(), Readers::Anyone, out)
    }
}
