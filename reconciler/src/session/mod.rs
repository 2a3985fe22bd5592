//! What a user can ask for. Each call locks the run, drives the one loop, and registers the stop.

mod actor;
mod approval;
mod attaching;
mod attestations;
mod beyond_damage;
mod bulk;
mod checkout;
mod discards;
mod dry_runs;
mod engine;
mod environment;
mod held;
mod keep;
mod opening;
mod preflight;
mod preview;
mod reload;
mod revision;
mod salvage;
mod secrets;
mod sign_off;
mod stuck_stacks;
mod tampering;
mod writer;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::{Delegation, Evidence, Purpose, SigningKey};
use quittance_planner::Goal;
use quittance_replay::{Archive, DEFAULT_LEDGER, Needs, State, Status, read_key};
use tokio::sync::{OnceCell, watch};

use crate::Error;
use crate::drivers::{Host, Runs};
use crate::executor::Observer;
use crate::process::CHILD_KEY;
use crate::runfile::OneLine;
use crate::store::Store;
pub(crate) use actor::login_name;
pub use attestations::Signer;
pub use bulk::{Outcomes, Reaping};
pub use engine::StepMarks;
pub(crate) use preview::Preview;
pub use stuck_stacks::Remedies;

/// Starts, resumes and tears down the runs of one ledger.
#[derive(Clone)]
pub struct Quittance {
    pub(crate) ledger: PathBuf,
    pub(crate) table: Option<String>,
    store: Arc<OnceCell<Store>>,
    pub(crate) key: Option<SigningKey>,
    /// How the key came from a parent run, if it did.
    pub(crate) delegation: Option<Delegation>,
    pub(crate) key_path: Option<PathBuf>,
    pub(crate) observer: Arc<dyn Observer>,
    pub(crate) pod_logs: Option<PathBuf>,
    discards: Vec<String>,
    teardown_timeout: Option<Duration>,
    signal: watch::Sender<Option<i32>>,
}

/// Options for starting a run.
#[derive(Clone, Debug, Default)]
pub struct RunOptions {
    /// The run file's path.
    pub file: PathBuf,
    /// A command to run in the current folder, in place of the run file.
    pub command: Option<OneLine>,
    /// The run's id. Defaults to the file's `name` and a random suffix.
    pub id: Option<String>,
    /// Overrides for the run file's `vars`.
    pub vars: Evidence,
    /// Whether the run stays up after its steps, until it is torn down.
    pub keep: bool,
    /// Whether the run stays up if a step fails.
    pub keep_on_failure: bool,
}

impl RunOptions {
    /// Options for the run file `file`, with defaults for the rest.
    pub fn new(file: impl Into<PathBuf>) -> Self {
        Self { file: file.into(), ..Self::default() }
    }
}

impl Quittance {
    /// Works on the ledger in this folder, which the first run creates. Within a command of a signed
    /// run, it signs with the key that the command was given for child runs.
    pub fn new(ledger: impl Into<PathBuf>) -> Self {
        let file = std::env::var_os(CHILD_KEY).and_then(|path| std::fs::read_to_string(path).ok());
        let delegation = file.and_then(|text| Delegation::from_text(&text));
        Self {
            ledger: ledger.into(),
            table: None,
            store: Arc::default(),
            key: delegation.as_ref().map(Delegation::key),
            delegation,
            key_path: None,
            observer: Arc::new(()),
            pod_logs: None,
            discards: Vec::new(),
            teardown_timeout: None,
            signal: watch::Sender::new(None),
        }
    }

    /// Stores the runs in a DynamoDB table, which is given by name or ARN.
    pub fn with_table(self, table: impl Into<String>) -> Self {
        Self { table: Some(table.into()), store: Arc::default(), ..self }
    }

    /// Signs all that is recorded, with a key in PEM or OpenSSH form. For an SSH key that has a
    /// passphrase it asks the agent, and then the terminal.
    pub fn with_key(self, file: &Path) -> Result<Self, Error> {
        let key = read_key(file, crate::ssh_agent::find)?;
        Ok(Self { key: Some(key), delegation: None, key_path: Some(file.into()), ..self })
    }

    fn required_key(&self, what: &str) -> Result<&SigningKey, Error> {
        let missing = || Error::Input(format!("{what} is signed, so it needs `--key KEY`"));
        self.persons_key().ok_or_else(missing)
    }

    /// A key for child runs stands for no person.
    fn persons_key(&self) -> Option<&SigningKey> {
        self.key.as_ref().filter(|_| self.delegation.is_none())
    }

    /// Tells `observer` about each run as it goes.
    pub fn with_observer(self, observer: Arc<dyn Observer>) -> Self {
        Self { observer, ..self }
    }

    /// Saves the logs of a failed step's pods in `folder`.
    pub fn with_pod_logs(self, folder: impl Into<PathBuf>) -> Self {
        Self { pod_logs: Some(folder.into()), ..self }
    }

    /// Limits the teardown of each step, in place of the run's own `teardown_timeout`.
    pub fn with_teardown_timeout(self, limit: Duration) -> Self {
        Self { teardown_timeout: Some(limit), ..self }
    }

    /// Acts as a first SIGINT, SIGTERM or SIGHUP would, on this value and its clones.
    pub fn interrupt(&self, signal: i32) {
        self.signal.send_replace(Some(signal));
    }

    pub(crate) fn was_interrupted(&self) -> bool {
        self.signal.borrow().is_some()
    }

    /// Returns a `quittance` command that works on the same ledger, quoted for a shell.
    pub(crate) fn command_line(&self, arguments: &str) -> String {
        let (flag, value) = match &self.table {
            Some(table) => ("--table", table.into()),
            None if self.ledger == Path::new(DEFAULT_LEDGER) => {
                return format!("quittance {arguments}");
            }
            None => ("--ledger", self.ledger.to_string_lossy()),
        };
        // Only a NUL cannot be quoted, and no path or name has one.
        format!("quittance {arguments} {flag} {}", shlex::try_quote(&value).unwrap_or_default())
    }

    pub(crate) async fn store(&self) -> Result<&Store, Error> {
        self.store.get_or_try_init(|| Store::open(&self.ledger, self.table.as_deref())).await
    }

    /// Opens the ledger for reading, once what is needed has been pulled from any table.
    pub(crate) async fn archive(&self, needs: Needs<'_>) -> Result<Archive, Error> {
        if needs == Needs::Nothing {
            return Ok(Archive::new(&self.ledger));
        }
        let store = self.store().await?;
        match store.table() {
            Some(table) => table.pull(store.folder(), needs).await,
            None => Ok(Archive::new(&self.ledger)),
        }
    }

    fn host(&self) -> Host {
        let Self { ledger, observer, pod_logs, key, key_path, delegation, .. } = self.clone();
        Host { ledger, runs: Box::new(self.clone()), observer, pod_logs, key, key_path, delegation }
    }

    /// Runs preflight, the baseline, the steps, teardown and proof. Given the id of an interrupted
    /// run, it resumes that run.
    pub async fn run(&self, options: &RunOptions) -> Result<Status, Error> {
        self.start(options, opening::Mode::Steps).await
    }

    /// Records, as a run of its own, whether anything in the file's scope carries any run's mark.
    pub async fn prove_account(&self, options: &RunOptions) -> Result<Status, Error> {
        self.start(options, opening::Mode::Account).await
    }

    /// Goes on from where the journal ends. `file` is the run file, if it has moved.
    pub async fn resume(&self, run: &str, file: Option<&Path>) -> Result<Status, Error> {
        let state =
            self.with_run(run, async |lock, state| self.go_on_from(lock, state, file).await);
        Ok(writer::status(&state.await?))
    }

    /// Gives up the remaining steps, deletes, and proves.
    pub async fn teardown(&self, run: &str) -> Result<Status, Error> {
        let closed = |state: &State| state.is_closed();
        self.continue_run(run, |state| {
            Ok((!closed(state)).then_some((Purpose::Teardown, Goal::Teardown)))
        })
        .await
    }

    /// Takes down one step and what depends on it. The rest of the run is kept.
    pub async fn teardown_step(&self, run: &str, step: &str) -> Result<Status, Error> {
        self.continue_run(run, |state| {
            Ok(Some((Purpose::Teardown, Goal::TeardownStep(step_called(state, step)?.id))))
        })
        .await
    }

    /// Reads everything again, deletes nothing, and records the new verdict.
    pub async fn prove(&self, run: &str) -> Result<Status, Error> {
        self.continue_run(run, |_| Ok(Some((Purpose::Prove, Goal::Prove)))).await
    }
}

#[async_trait::async_trait]
impl Runs for Quittance {
    async fn store(&self) -> Result<&Store, Error> {
        self.store().await
    }

    /// A child has its own signal, and no observer, since its progress would read as the parent's
    /// own. A discard is for one run alone.
    async fn tear_down(&self, run: &str) -> Result<Status, Error> {
        let (observer, signal) = (Arc::new(()), watch::Sender::new(None));
        Self { observer, signal, discards: Vec::new(), ..self.clone() }.teardown(run).await
    }
}

fn step_called<'a>(state: &'a State, id: &str) -> Result<&'a quittance_replay::Step, Error> {
    let known = state.steps.iter().map(|step| step.spec.id.as_str());
    let unknown = || {
        Error::Input(format!(
            "run {} has no step `{id}`; {}",
            state.opening.run,
            crate::runfile::suggest(id, known)
        ))
    };
    state.step_named(id).ok_or_else(unknown)
}
