//! The one interface between the loop and the world: questions, and durable intents.

mod fault;
mod request;
mod sighting;
mod work;

use std::collections::BTreeSet;
use std::sync::Arc;

use async_trait::async_trait;
use quittance_ledger::{Address, Change, ClusterPin, Evidence, Place, Rules, StepId, Time};

pub use fault::{Cause, Class, Fault};
pub use request::{Intent, Receipt, Request};
pub use sighting::{
    Absence, Bond, Contents, Detail, Ending, Marks, Phase, Presence, Record, Relative, Sighting,
    StackDetail, Stage, Target, fact,
};
pub use work::{CheckWork, CommandWork, ObjectWork, Role, Source, StackWork, Template, Turn, Work};

/// Looks and acts, and decides nothing.
#[async_trait]
pub trait Cloud: Send + Sync {
    /// Answers each question, in order. They all have the same [`Question::batch`].
    async fn ask(&self, questions: Vec<Question>) -> Vec<Result<Finding, Fault>>;

    /// Sends one request, once.
    async fn send(&self, intent: &Intent) -> Result<Receipt, Fault>;

    /// Passes a signal on to the commands that are running.
    fn interrupt(&self, signal: i32);

    /// Returns once a server says that some objects have changed. It is a cue to look, not a look.
    async fn changes(&self) -> Vec<Address> {
        std::future::pending().await
    }
}

#[derive(Clone, Debug)]
pub enum Question {
    Presence(Target),
    /// What the target holds, caused or is used by.
    Kin(Target),
    Survey(Survey),
    /// What descends from the run's objects in one cluster, of any kind. The answer is a `Survey`.
    Dependants(Search),
    /// A change set by ARN or name, and then its stack.
    ChangeSet {
        stack: Target,
        id: String,
    },
    /// The server's time and, for an open claim, the names that are there before it.
    Contact {
        place: Place,
        with_names: bool,
    },
    /// First contact with a cluster whose name comes from steps' outputs.
    Pin {
        cluster: String,
        outputs: Outputs,
    },
    Work(Attempt),
    Readback(Arc<CheckWork>),
    /// Why these did not get where they should.
    Diagnosis(Vec<Target>),
    Fingerprint(Address),
}

/// Each passed step's outputs, by its id.
pub type Outputs = std::collections::BTreeMap<String, Evidence>;

/// What a step's work depends on, besides the run file.
#[derive(Clone, Debug)]
pub struct Attempt {
    pub step: StepId,
    pub number: u32,
    pub rules: Rules,
    pub outputs: Outputs,
    /// Those of the attempt's open claim, if it has one.
    pub marks: Marks,
    /// Every input that the run has pinned so far.
    pub pins: Vec<(String, String)>,
}

impl Question {
    /// Questions with the same key can share one listing.
    pub fn batch(&self) -> Option<(bool, &Place, &str)> {
        let (Self::Presence(target) | Self::Kin(target)) = self else { return None };
        let shared = match target.address.place {
            Place::Cluster(_) => target.address.kind.as_str(),
            _ => target.fact(fact::STACK).filter(|_| target.fact(fact::UNFENCED).is_some())?,
        };
        Some((matches!(self, Self::Kin(_)), &target.address.place, shared))
    }
}

#[derive(Clone, Debug)]
pub enum Finding {
    Presence(Presence),
    Kin(Vec<Relative>),
    Survey(Inventory),
    ChangeSet(Box<(Option<ChangeSetView>, Presence)>),
    Contact(Contact),
    Pin(ClusterPin),
    Work(Arc<Work>),
    Readback(Vec<Assessment>),
    Diagnosis(Cause),
    Fingerprint(Evidence),
}

#[derive(Clone, Debug)]
pub struct Survey {
    pub place: Place,
    /// Kinds, each in one namespace or in all that the run may see. `None` is every kind.
    pub kinds: Option<BTreeSet<(String, Option<String>)>>,
    pub select: Select,
}

#[derive(Clone, Debug)]
pub struct Search {
    pub place: Place,
    pub owners: BTreeSet<String>,
    /// Where the owners are. `None` stands for an owner outside any namespace.
    pub namespaces: BTreeSet<Option<String>>,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Select {
    /// What carries this run's mark.
    Run(String),
    AnyRun,
    Everything,
}

impl Select {
    pub fn admits(&self, marks: &Marks) -> bool {
        match self {
            Self::Run(uid) => marks.run == *uid,
            Self::AnyRun => !marks.run.is_empty(),
            Self::Everything => true,
        }
    }
}

#[derive(Clone, Debug, Default)]
pub struct Inventory {
    pub sightings: Vec<Sighting>,
    pub covered: String,
    /// Kinds that this build has no reader for.
    pub blind_spots: Vec<String>,
    /// What could not be listed. The rest can be acted on, but the scan has not finished.
    pub gaps: Vec<String>,
    /// The same for whole API groups, each as `group/version`.
    pub unavailable: Vec<String>,
}

impl Inventory {
    /// All that could not be listed, but for the API groups that are `excused`.
    pub fn unlisted(&self, excused: impl Fn(&str) -> bool) -> Vec<String> {
        let groups = self.unavailable.iter().filter(|version| !excused(version));
        let groups = groups.map(|version| format!("the API group {version} (it is unavailable)"));
        groups.chain(self.gaps.clone()).collect()
    }

    /// Why a scan that could not list these has not finished.
    pub fn failure(unlisted: &[String]) -> Option<String> {
        let (first, more) = unlisted.split_first()?;
        let more =
            if more.is_empty() { String::new() } else { format!(" and {} more", more.len()) };
        Some(format!("cannot list {first}{more}; `kinds` in the run file narrows the scan"))
    }
}

#[derive(Clone, Debug)]
pub struct Contact {
    /// By the server's own clock.
    pub time: Time,
    /// For each kind that has no creation time, the [`name_token`] of everything there now.
    pub undated: Evidence,
}

/// Stands for a name in a list that must fit in one event.
pub fn name_token(name: &str) -> String {
    quittance_ledger::digest(name)[..8].to_owned()
}

#[derive(Clone, Debug)]
pub struct ChangeSetView {
    pub arn: String,
    pub stack_arn: String,
    pub phase: ChangeSetPhase,
    pub changes: Vec<Change>,
    pub reason: Cause,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ChangeSetPhase {
    Preparing,
    NoChanges,
    /// It failed to be prepared, or can no longer be executed.
    Unusable,
    Available,
    Executing,
    Executed,
    ExecutionFailed,
}

/// One assertion of a check.
#[derive(Clone, Debug)]
pub struct Assessment {
    pub assertion: String,
    pub passed: bool,
    pub saw: String,
}
