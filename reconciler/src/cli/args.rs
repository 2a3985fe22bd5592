//! The command line.

use std::path::PathBuf;
use std::time::Duration;

use clap::builder::NonEmptyStringValueParser;
use clap::{Parser, Subcommand};
use quittance_replay::{ReadCommand, ReadOptions};

use super::flags::{
    DEFAULT_FILE, Discards, Ending, Lifetime, OneLineArgs, SignerArgs, Source, TableAction,
    TeardownLimit, lifetime, variable,
};

/// Runs your command against Kubernetes and AWS, deletes what it made, and proves that nothing is left
#[derive(Parser)]
#[command(name = "quittance", version)]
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
    /// Write a run file for the project in this folder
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
    /// Run a command or a run file, delete what it made, and prove that nothing is left
    #[command(
        after_help = "Example: quittance run -- pytest\n         quittance run release.yaml --id rc-42 --var version=1.4"
    )]
    Run {
        #[command(flatten)]
        source: Source,
        #[command(flatten)]
        one_line: OneLineArgs,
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
    /// Deploy an environment and leave it up, or bring it up to date
    #[command(
        after_help = "Example: quittance up pr-7 -- ./deploy.sh\n         quittance up pr-7 --var version=1.5"
    )]
    Up {
        /// The environment's name. Its runs are NAME-1, NAME-2 and so on
        #[arg(id = "environment", value_name = "NAME")]
        name: String,
        /// The run file
        #[arg(default_value = DEFAULT_FILE)]
        file: String,
        /// Set a variable of the run file; may be repeated
        #[arg(long = "var", value_name = "K=V", value_parser = variable)]
        vars: Vec<(String, String)>,
        #[command(flatten)]
        one_line: OneLineArgs,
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
        limit: TeardownLimit,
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
    /// Go on with a run that was interrupted
    #[command(after_help = "Example: quittance resume rc-42")]
    Resume {
        /// The run's id, or its environment's name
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
        /// The run's id, or its environment's name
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
        limit: TeardownLimit,
        #[command(flatten)]
        discards: Discards,
    },
    /// Look again and record the new verdict; delete nothing
    #[command(
        after_help = "Example: quittance prove rc-42\n         quittance prove --account release.yaml"
    )]
    Prove {
        /// The run's id or its environment's name, or with --account a run file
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
    /// Open a run whose steps a workflow engine chooses
    #[command(after_help = "Example: quittance open scope.yaml --id flow-7")]
    Open(Source),
    /// Prove an engine step's last attempt gone, and print fresh marks
    #[command(after_help = "Example: eval \"$(quittance claim flow-7 migrate)\"")]
    Claim {
        /// The run's id, or its environment's name
        run: String,
        /// The step's id
        step: String,
    },
    /// Record what an engine's step made, and its outcome
    #[command(after_help = "Example: quittance finish flow-7 migrate --outcome passed")]
    Finish {
        /// The run's id, or its environment's name
        run: String,
        /// The step's id
        step: String,
        /// How the attempt ended
        #[arg(long)]
        outcome: Ending,
    },
    /// Find the runs that have expired or died, and with --yes tear them down
    #[command(after_help = "Example: quittance reap --dead --yes")]
    Reap {
        /// Tear them down
        #[arg(long)]
        yes: bool,
        /// Also take the runs whose process died before it could tear them down
        #[arg(long)]
        dead: bool,
        /// Only the runs of releases with such a name, where * matches anything
        #[arg(long, value_name = "PATTERN", value_parser = NonEmptyStringValueParser::new())]
        name: Option<String>,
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
        /// The run's id, or its environment's name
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
        /// The run's id, or its environment's name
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
        /// The run's id, or its environment's name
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

    pub fn teardown_timeout(&self) -> Option<Duration> {
        match self {
            Self::Down { limit, .. } | Self::Teardown { limit, .. } => limit.timeout,
            _ => None,
        }
    }

    pub fn is_one_line(&self) -> bool {
        matches!(self, Self::Run { one_line, .. } | Self::Up { one_line, .. } if one_line.is_given())
    }

    /// Returns the argument that may be an environment's name in place of a run's id.
    pub fn run_argument(&mut self) -> Option<&mut String> {
        match self {
            Self::Extend { run, .. }
            | Self::Approve { run, .. }
            | Self::Teardown { run, .. }
            | Self::Waive { run, .. }
            | Self::Signoff { run, .. }
            | Self::Claim { run, .. }
            | Self::Finish { run, .. } => Some(run),
            Self::Resume { run, .. } | Self::Salvage { run, .. } => run.as_mut(),
            Self::Prove { subject, account: false, .. } => subject.as_mut(),
            Self::Read(command) => command.run_argument(),
            _ => None,
        }
    }
}
