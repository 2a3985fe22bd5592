//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::{Args, Parser, Subcommand, ValueEnum};
use quittance_replay::{ReadCommand, ReadOptions};

use crate::session::{RunOptions, Signer};

pub const DEFAULT_FILE: &str = "quittance.yaml";
const EXIT_CODES: &str = "\
Exit codes: 0 done, 1 a step failed, 2 bad input, 3 residue or unproven, 4 ledger trouble,
5 held by another process, 6 waiting for approval, 7 a control of the policy failed,
130 interrupted";

/// Deploys a release, tears it down, and proves that nothing is left
#[derive(Parser)]
#[command(name = "quittance", version, after_help = EXIT_CODES)]
pub struct Cli {
    #[command(subcommand)]
    pub command: Command,
    #[command(flatten)]
    pub options: ReadOptions,
    /// Keep the ledger in this DynamoDB table
    #[arg(long, global = true, env = "QUITTANCE_TABLE", value_name = "NAME|ARN")]
    pub table: Option<String>,
}

#[derive(Subcommand)]
pub enum Command {
    /// Write a commented starter run file
    #[command(after_help = "Example: quittance init")]
    Init {
        #[arg(default_value = DEFAULT_FILE)]
        file: PathBuf,
    },
    /// Validate a run file, check its scope, and show what it would do
    #[command(after_help = "Example: quittance plan release.yaml --var version=1.4")]
    Plan {
        #[command(flatten)]
        source: Source,
        /// Only validate; contact nothing
        #[arg(long)]
        offline: bool,
    },
    /// Run the steps, tear down, and prove that nothing is left
    #[command(after_help = "Example: quittance run --id rc-42 --var version=1.4")]
    Run {
        #[command(flatten)]
        source: Source,
        /// Hold the run after its steps instead of tearing it down
        #[arg(long)]
        keep: bool,
        /// Hold the run if a step fails
        #[arg(long)]
        keep_on_failure: bool,
        #[command(flatten)]
        discards: Discards,
        /// Save the logs of a failed step's pods in this folder
        #[arg(long, value_name = "DIR")]
        pod_logs: Option<PathBuf>,
    },
    /// Deploy an environment and hold it, or bring it up to date with the files
    #[command(after_help = "Example: quittance up pr-7 --var version=1.5")]
    Up {
        /// The environment's name. Its runs are NAME-1, NAME-2 and so on
        name: String,
        /// The run file
        #[arg(default_value = DEFAULT_FILE)]
        file: String,
        /// Set a variable of the run file; may be repeated
        #[arg(long = "var", value_name = "K=V", value_parser = variable)]
        vars: Vec<(String, String)>,
        /// Show what would be created, changed, replaced and deleted; change nothing
        #[arg(long)]
        dry_run: bool,
        #[command(flatten)]
        discards: Discards,
        /// Save the logs of a failed step's pods in this folder
        #[arg(long, value_name = "DIR")]
        pod_logs: Option<PathBuf>,
    },
    /// Tear down the open run of an environment, if it has one
    #[command(after_help = "Example: quittance down pr-7")]
    Down {
        /// The environment's name
        name: String,
        /// Exit 0 if the ledger has never had the name, or is not there
        #[arg(long)]
        if_exists: bool,
        #[command(flatten)]
        discards: Discards,
    },
    /// Move a run's expiry to that long from now
    #[command(after_help = "Example: quittance extend pr-7 3d")]
    Extend {
        /// The run's id, or its environment's name
        run: String,
        /// Such as 6h or 7d, or never
        #[arg(value_parser = lifetime)]
        duration: Lifetime,
    },
    /// Go on from where a run's journal ends
    #[command(after_help = "Example: quittance resume rc-42")]
    Resume {
        /// The run's id
        #[arg(required_unless_present = "all")]
        run: Option<String>,
        /// Every run that was interrupted and has no live writer
        #[arg(long, conflicts_with_all = ["run", "file", "discard"])]
        all: bool,
        /// Run a held run's failed steps again, and then the rest
        #[arg(long, conflicts_with = "all")]
        retry: bool,
        #[command(flatten)]
        discards: Discards,
        /// The run file, if it has moved
        #[arg(long)]
        file: Option<PathBuf>,
        /// Save the logs of a failed step's pods in this folder
        #[arg(long, value_name = "DIR")]
        pod_logs: Option<PathBuf>,
    },
    /// Give up a run's remaining steps, delete what it owns, and prove it
    #[command(after_help = "Example: quittance teardown rc-42 --dry-run")]
    Teardown {
        /// The run's id
        run: String,
        /// Only this step and what depends on it
        #[arg(long, value_name = "ID")]
        step: Option<String>,
        /// Show what would be deleted; change nothing
        #[arg(long)]
        dry_run: bool,
        /// Leave the members that fail this stack's deletion behind, as residue; may be repeated
        #[arg(long, value_name = "STACK", conflicts_with_all = ["step", "dry_run"])]
        abandon: Vec<String>,
        /// Delete a stack under this role, in place of its own; may be repeated
        #[arg(long = "role", value_name = "STACK=ARN", value_parser = variable, conflicts_with_all = ["step", "dry_run"])]
        roles: Vec<(String, String)>,
        #[command(flatten)]
        discards: Discards,
    },
    /// Look again and record the new verdict; delete nothing
    #[command(
        after_help = "Example: quittance prove rc-42\n         quittance prove --account release.yaml"
    )]
    Prove {
        /// The run's id, or with --account a run file
        #[arg(required_unless_present = "account", value_name = "RUN|FILE")]
        subject: Option<String>,
        /// Search the run file's whole scope for any run's marks
        #[arg(long)]
        account: bool,
        /// The id to record that search under
        #[arg(long, requires = "account")]
        id: Option<String>,
        /// Set a variable of the run file; may be repeated
        #[arg(long = "var", requires = "account", value_name = "K=V", value_parser = variable)]
        vars: Vec<(String, String)>,
    },
    /// Pin a run file's scope for a workflow engine that chooses its own steps
    #[command(after_help = "Example: quittance open scope.yaml --id flow-7")]
    Open(Source),
    /// Prove an engine step's last attempt gone, and print fresh marks
    #[command(after_help = "Example: eval \"$(quittance claim flow-7 migrate)\"")]
    Claim {
        /// The run's id
        run: String,
        /// The step's id
        step: String,
    },
    /// Bind what an engine's step made, and record its outcome
    #[command(after_help = "Example: quittance finish flow-7 migrate --outcome passed")]
    Finish {
        /// The run's id
        run: String,
        /// The step's id
        step: String,
        /// How the attempt ended
        #[arg(long)]
        outcome: Ending,
    },
    /// List the runs past their expiry that have no live writer
    #[command(after_help = "Example: quittance reap --yes")]
    Reap {
        /// Tear them down
        #[arg(long)]
        yes: bool,
    },
    /// Take over a run whose journal is damaged and tear it down, or rebuild a damaged register
    #[command(
        after_help = "Example: quittance salvage rc-42\n         quittance salvage --register"
    )]
    Salvage {
        /// The damaged run's id
        #[arg(required_unless_present = "register")]
        run: Option<String>,
        /// Set the register aside, and start a new one from the journals
        #[arg(long, conflicts_with_all = ["run", "file"])]
        register: bool,
        /// The run file, for its scope, if not even the journal's opening is sound
        #[arg(long)]
        file: Option<PathBuf>,
        /// A variable that the run was given, since it may set the scope; may be repeated
        #[arg(long = "var", value_name = "K=V", value_parser = variable, requires = "file")]
        vars: Vec<(String, String)>,
    },
    /// Record who accepts that a resource stays, or that a place can no longer be looked at
    #[command(
        after_help = "Example: quittance waive rc-42 audit-bucket --reason 'legal hold' --ticket OPS-7"
    )]
    Waive {
        /// The run's id
        run: String,
        /// Its name or identity, as `status` shows it
        #[arg(required_unless_present = "place")]
        resource: Option<String>,
        /// A region, or a cluster's name in the run file, with all that the run has there
        #[arg(long, value_name = "NAME", conflicts_with = "resource")]
        place: Option<String>,
        /// Why it may stay
        #[arg(long, value_name = "TEXT")]
        reason: String,
        #[command(flatten)]
        signer: SignerArgs,
    },
    /// Sign what a step is waiting to do, as `status` shows it
    #[command(
        after_help = "Example: quittance approve rc-42 data --key manager.pem --expect DIGEST"
    )]
    Approve {
        /// The run's id
        run: String,
        /// The step's id
        step: String,
        /// The digest that you reviewed, once for each change set; without it, a terminal asks
        #[arg(long, value_name = "DIGEST")]
        expect: Vec<String>,
        #[command(flatten)]
        signer: SignerArgs,
    },
    /// Record the sign-off of a run that passed clean, and write its evidence bundle
    #[command(
        after_help = "Example: quittance signoff rc-42 --key manager.pem --out evidence/rc-42"
    )]
    Signoff {
        /// The run's id
        run: String,
        /// The folder to write to
        #[arg(long, value_name = "DIR")]
        out: PathBuf,
        #[command(flatten)]
        signer: SignerArgs,
    },
    /// Create the shared DynamoDB table, or copy it into the ledger folder
    #[command(after_help = "Example: quittance table create --table quittance")]
    Table { action: TableAction },
    #[command(flatten)]
    Read(ReadCommand),
    /// List the AWS types that Quittance knows, and how each is found and deleted
    #[command(after_help = "Example: quittance types ec2")]
    Types {
        /// A part of the type's name, or all of it with `*`; may be repeated
        #[arg(value_name = "PATTERN")]
        patterns: Vec<String>,
        /// Leave out the types that only have a generated row
        #[arg(long)]
        checked: bool,
        /// Print an IAM policy that allows reading and deleting these types
        #[arg(long)]
        permissions: bool,
    },
    /// Print the JSON Schema of the run file, for editors
    #[command(after_help = "Example: quittance schema > quittance.schema.json")]
    Schema,
    /// Print a completion script
    #[command(after_help = "Example: source <(quittance completions bash)")]
    Completions { shell: clap_complete::Shell },
    /// The credential plugin of the kubeconfig that commands get for an EKS cluster
    #[command(hide = true)]
    EksToken {
        cluster: String,
        #[arg(long)]
        region: String,
    },
}

impl Command {
    pub fn discards(&self) -> Vec<String> {
        match self {
            Self::Run { discards, .. }
            | Self::Up { discards, .. }
            | Self::Down { discards, .. }
            | Self::Resume { discards, .. }
            | Self::Teardown { discards, .. } => discards.discard.clone(),
            _ => Vec::new(),
        }
    }

    /// Returns the argument that may be an environment's name in place of a run's id.
    pub fn run_argument(&mut self) -> Option<&mut String> {
        match self {
            Self::Extend { run, .. } | Self::Approve { run, .. } => Some(run),
            Self::Resume { run, .. } => run.as_mut(),
            Self::Read(command) => command.run_argument(),
            _ => None,
        }
    }
}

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
pub struct Discards {
    /// Let this holder of data be deleted or replaced, on the record; may be repeated
    #[arg(long, value_name = "KIND/name")]
    discard: Vec<String>,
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

fn variable(text: &str) -> Result<(String, String), &'static str> {
    text.split_once('=')
        .map(|(name, value)| (name.into(), value.into()))
        .ok_or("write it as NAME=VALUE")
}

/// `None` stands for `never`.
#[derive(Clone, Copy)]
pub struct Lifetime(pub Option<Duration>);

fn lifetime(text: &str) -> Result<Lifetime, String> {
    (text != "never").then(|| crate::runfile::parse_duration(text)).transpose().map(Lifetime)
}
