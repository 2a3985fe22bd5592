//! The groups of flags and the values that commands take.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Args, ValueEnum};

use crate::runfile::OneLine;
use crate::session::{RunOptions, Signer};

pub const DEFAULT_FILE: &str = "quittance.yaml";

#[derive(Args)]
pub struct Source {
    /// The run file
    #[arg(default_value = DEFAULT_FILE)]
    file: PathBuf,
    /// The run's id [default: the file's name and a random suffix]
    #[arg(long)]
    id: Option<String>,
    /// Set a variable of the run file; may be repeated
    #[arg(long = "var", value_name = "K=V", value_parser = variable)]
    vars: Vec<(String, String)>,
}

impl Source {
    pub fn new(file: Option<String>, id: Option<String>, vars: Vec<(String, String)>) -> Self {
        Self { file: file.unwrap_or(DEFAULT_FILE.into()).into(), id, vars }
    }

    pub fn options(self) -> RunOptions {
        RunOptions {
            id: self.id,
            vars: self.vars.into_iter().collect(),
            ..RunOptions::new(self.file)
        }
    }
}

#[derive(Args)]
pub struct OneLineArgs {
    /// A command and its arguments, in place of a run file
    #[arg(last = true, conflicts_with_all = ["file", "vars"])]
    command: Vec<String>,
    /// The name of the command's release [default: the folder's]
    #[arg(long = "name", value_name = "RELEASE", requires = "command", value_parser = NonEmptyStringValueParser::new())]
    release: Option<String>,
    /// KIND or KIND/name that the command may change, and that is never deleted; may be repeated
    #[arg(long, value_name = "PATTERN", requires = "command")]
    shared: Vec<String>,
    /// When `reap` may take the command's run down, such as 7d or never [default: 24h]
    #[arg(long, value_name = "DURATION", requires = "command")]
    expires_after: Option<String>,
    /// Stop the command after this long [default: no limit]
    #[arg(long, value_name = "DURATION", requires = "command", value_parser = limit)]
    timeout: Option<Duration>,
}

impl OneLineArgs {
    pub fn is_given(&self) -> bool {
        !self.command.is_empty()
    }

    pub fn added_to(self, options: RunOptions) -> RunOptions {
        let Self { command: argv, release: name, shared, expires_after, timeout } = self;
        let command = OneLine { argv, name, shared, expires_after, timeout };
        RunOptions { command: Some(command).filter(|it| !it.argv.is_empty()), ..options }
    }
}

#[derive(Args)]
pub struct TeardownLimit {
    /// The limit for taking down each step, in place of the run's `teardown_timeout`
    #[arg(long, value_name = "DURATION", value_parser = limit)]
    pub timeout: Option<Duration>,
}

#[derive(Args)]
pub struct Discards {
    /// Let this holder of data be deleted or replaced, on the record; may be repeated
    #[arg(long, value_name = "KIND/name")]
    pub discard: Vec<String>,
}

#[derive(Args)]
pub struct SignerArgs {
    /// Who is giving their word [default: the user's login name]
    #[arg(long)]
    name: Option<String>,
    /// A reference to a change or incident record
    #[arg(long, default_value = "", hide_default_value = true)]
    ticket: String,
}

impl SignerArgs {
    pub fn signer(self) -> Signer {
        Signer {
            name: self.name.or_else(crate::session::login_name).unwrap_or_default(),
            ticket: self.ticket,
        }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, ValueEnum)]
pub enum Ending {
    Passed,
    Failed,
}

#[derive(Clone, Copy, ValueEnum)]
pub enum TableAction {
    Create,
    Pull,
}

pub fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

/// `None` stands for `never`.
#[derive(Clone, Copy)]
pub struct Lifetime(pub Option<Duration>);

pub fn lifetime(text: &str) -> Result<Lifetime, String> {
    (text != "never").then(|| crate::runfile::parse_duration(text)).transpose().map(Lifetime)
}

fn limit(text: &str) -> Result<Duration, String> {
    let span = Some(crate::runfile::parse_duration(text)?).filter(|it| it.as_secs() > 0);
    span.ok_or("give at least 1s".into())
}
