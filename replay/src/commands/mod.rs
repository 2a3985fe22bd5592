//! The read-only commands, shared by `quittance` and `quittance-audit`.

mod audit;
mod checkpoint;
mod history;
mod keygen;
mod list;
mod outputs;
mod verify;
mod who;

use std::io::Write;
use std::path::{Path, PathBuf};

use clap::{Args, Subcommand};
use quittance_ledger::{PublicKey, RunState, SigningKey, is_run_id};

use crate::archive::nearest_ledger;
use crate::files::{self, Readers, refuse_evidence};
use crate::{Archive, Error, Format, Run, Status, Style, report};

/// The global options that the read-only commands obey.
#[derive(Args, Clone, Debug)]
#[command(next_help_heading = "Global options")]
pub struct ReadOptions {
    /// The ledger folder [default: the nearest .quittance, here or above]
    #[arg(
        long,
        global = true,
        env = "QUITTANCE_LEDGER",
        default_value_os_t = nearest_ledger(),
        hide_default_value = true,
        value_name = "DIR"
    )]
    pub ledger: PathBuf,
    /// An Ed25519 key to sign with, in PEM or OpenSSH form
    #[arg(long, global = true, env = "QUITTANCE_KEY", value_name = "KEY")]
    pub key: Option<PathBuf>,
    /// Print the result as JSON
    #[arg(long, global = true)]
    pub json: bool,
    /// Also show each resource's events, the scans and the hashes
    #[arg(short, long, global = true)]
    pub verbose: bool,
}

impl ReadOptions {
    /// Returns `usual`, unless a flag asks for more.
    pub fn style(&self, usual: Style) -> Style {
        match (self.json, self.verbose) {
            (true, _) => Style::Json,
            (_, true) => Style::Verbose,
            _ => usual,
        }
    }
}

/// The commands that change no journal and need no access to the cloud.
#[derive(Subcommand, Clone, Debug)]
pub enum ReadCommand {
    /// Show what is leaking, and whose it is
    #[command(after_help = "Example: quittance list\n         quittance list -o runs.html")]
    List(list::Options),
    /// Show what a run owns now, its state and its verdict
    #[command(after_help = "Example: quittance status rc-42 --json")]
    Status {
        /// A run's id, an environment's name, or the path of a journal
        run: String,
    },
    /// Show a run's events in order, then what it owned at that point
    #[command(after_help = "Example: quittance replay rc-42 --until 2026-12-01T14:05:00Z")]
    Replay(history::Options),
    /// Show which run made something, and when
    #[command(after_help = "Example: quittance who checkout-rc-42")]
    Who {
        /// An ARN, a URL, an id, a name, or the value of a quittance tag or label
        identity: String,
    },
    /// Check the chain, the story, the register, the logs and the signatures
    #[command(after_help = "Example: quittance verify --trust ci.pub --checkpoint december.json")]
    Verify(verify::Options),
    /// Verify, test every control of a policy on every run, and write the workpaper
    #[command(
        after_help = "Example: quittance audit --policy policy.yaml --since 2026-10-01 --out q4\n         quittance audit rc-42 --policy policy.yaml"
    )]
    Audit(Box<audit::Options>),
    /// Write a run's sign-off report
    #[command(after_help = "Example: quittance report rc-42 --format html -o report.html")]
    Report {
        /// A run's id, an environment's name, or the path of a journal
        run: String,
        /// [default: from the extension of FILE, or md]
        #[arg(long)]
        format: Option<Format>,
        /// Leave out account ids, ARNs, endpoints and texts from the cloud
        #[arg(long)]
        public: bool,
        /// Write to a file instead of standard output
        #[arg(short, long, value_name = "FILE")]
        output: Option<PathBuf>,
    },
    /// Sign the register's head, to be kept somewhere else
    #[command(
        after_help = "Example: quittance checkpoint --key auditor.pem --after november.json -o december.json"
    )]
    Checkpoint(checkpoint::Options),
    /// Make an Ed25519 key pair, NAME.pem and NAME.pub
    #[command(after_help = "Example: quittance keygen ci")]
    Keygen {
        /// The path of both files, without their extensions
        name: String,
    },
    /// Show the outputs of a run's steps, or one bare value
    #[command(after_help = "Example: quittance outputs pr-7 app.url")]
    Outputs(outputs::Options),
}

/// The connections that a command can use. The caller makes them, since this crate opens none.
pub trait Connections {
    /// Returns the private half of `key`, if an SSH agent has it.
    fn agent_key(&self, _key: &PublicKey) -> Option<SigningKey> {
        None
    }

    /// Posts an RFC 3161 request, and returns the reply.
    fn timestamp(&self, _url: &str, _query: Vec<u8>) -> Result<Vec<u8>, String> {
        Err("this program has no network access; use `quittance checkpoint`".into())
    }
}

/// No agent and no network.
pub struct Offline;

impl Connections for Offline {}

/// The journals that a command reads, so that no others are pulled from a table.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Needs<'a> {
    /// None of the ledger's, although it may read one by its path.
    Nothing,
    Run(&'a str),
    /// Runs that are open or have approvals. The register has the rest.
    OpenRuns,
    Everything,
}

impl ReadCommand {
    pub fn needs(&self) -> Needs<'_> {
        let only = |run| if is_run_id(run) { Needs::Run(run) } else { Needs::Nothing };
        match self {
            Self::Keygen { .. } => Needs::Nothing,
            Self::List(list) => list.needs(),
            Self::Status { run }
            | Self::Report { run, .. }
            | Self::Replay(history::Options { run, .. })
            | Self::Outputs(outputs::Options { run, .. }) => only(run),
            Self::Verify(verify) => verify.only_run().map_or(Needs::Everything, only),
            Self::Audit(audit) => audit.only_run().map_or(Needs::Everything, only),
            Self::Who { .. } | Self::Checkpoint(_) => Needs::Everything,
        }
    }

    /// Returns the argument that names the run to be shown, so that a caller can resolve it.
    pub fn run_argument(&mut self) -> Option<&mut String> {
        match self {
            Self::Status { run }
            | Self::Report { run, .. }
            | Self::Replay(history::Options { run, .. })
            | Self::Outputs(outputs::Options { run, .. }) => Some(run),
            Self::Audit(audit) => audit.run.as_mut(),
            Self::Verify(verify) => verify.run.as_mut(),
            _ => None,
        }
    }

    pub fn run(
        &self,
        archive: &Archive,
        options: &ReadOptions,
        connections: &dyn Connections,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        let json = options.json;
        match self {
            Self::List(list) => list.run(archive, options, out),
            Self::Replay(history) => history.run(archive, json, out),
            Self::Outputs(outputs) => outputs.run(archive, json, out),
            Self::Who { identity } => {
                archive.require_folder().and_then(|()| who::run(archive, identity, json, out))
            }
            Self::Keygen { name } => keygen::run(name, json, out),
            Self::Status { run } => status(archive, run, options.style(Style::Full), out),
            Self::Audit(audit) => audit.run(archive, json, out),
            Self::Verify(verify) => verify.run(archive, json, out),
            Self::Report { run, format, public, output } => {
                let implied = output.as_deref().and_then(Format::from_extension);
                let format =
                    format.or(json.then_some(Format::Json)).or(implied).unwrap_or(Format::Md);
                let readers = if *public { Readers::Anyone } else { Readers::Owner };
                write_output(
                    report(archive, run, format, *public)?.as_bytes(),
                    output.as_deref(),
                    readers,
                    out,
                )
            }
            Self::Checkpoint(checkpoint) => checkpoint.run(archive, options, connections, out),
        }
    }
}

/// Shows a run's status. For a damaged run it shows what the sound part owns, and then fails.
fn status(archive: &Archive, run: &str, style: Style, out: &mut dyn Write) -> Result<(), Error> {
    let error = match archive.load(run) {
        Ok(Run { state, .. }) => {
            return Ok(Status::of(&state, archive.run_state(&state)).write(out, style)?);
        }
        Err(error) => error,
    };
    if let Some(sound) = archive.sound_part(run, &error) {
        let mut status = Status::of(&sound.state, RunState::Interrupted);
        // Events after the damage may have overturned the verdict, so none is shown. The error
        // already names the next command.
        status.withdraw_verdict();
        status.not_seen = vec![format!("whatever came after event {}", status.head.seq)];
        status.write(out, style)?;
    }
    Err(error)
}

fn write_output(
    text: &[u8],
    file: Option<&Path>,
    readers: Readers,
    out: &mut dyn Write,
) -> Result<(), Error> {
    match file {
        Some(path) if path.extension().is_some_and(|extension| extension == "journal") => {
            Err(Error::input(path, "this would overwrite a journal; choose another name"))
        }
        Some(path) => refuse_evidence(path).and_then(|()| files::write(path, text, readers)),
        None => Ok(out.write_all(text)?),
    }
}

/// Fails if any run could not be read. It is called last, so that such a run does not hide the
/// others.
fn fail_on(unreadable: Vec<Error>) -> Result<(), Error> {
    let lines: Vec<_> = unreadable.iter().map(Error::to_string).collect();
    if lines.is_empty() { Ok(()) } else { Err(Error::Broken(lines.join("; "))) }
}
