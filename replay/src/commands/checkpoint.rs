//! The arguments of `checkpoint`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use super::{Connections, ReadOptions, no_key, write_output};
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
        let real = |path: &Option<PathBuf>| path.as_ref()?.canonicalize().ok();
        if let Some(after) =
            real(&self.after).filter(|after| Some(after) == real(&self.output).as_ref())
        {
            return Err(Error::input(&after, "the chain needs this one too; choose another name"));
        }
        let key = options.key.as_deref().ok_or_else(no_key)?;
        let key = read_key(key, |key| connections.agent_key(key))?;
        let authority = self.timestamp.as_deref().map(|url| (url, connections));
        let signed = checkpoint(archive, &key, self.after.as_deref(), authority)?;
        write_output(&signed, self.output.as_deref(), out)
    }
}
