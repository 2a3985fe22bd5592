//! The record of a command's local processes, and its facts.

use std::fmt;
use std::str::FromStr;

use quittance_ledger::fact::{self, Family, Flag, List, Parsed, Text};
use quittance_ledger::{Address, Place, kind};
use quittance_replay::{Resource, State, Step};

use super::CommandWork;

/// The outputs that the command wrote, by name.
pub const OUTPUT: Family = Family("output.");
/// The digests of what the command produced, by path.
pub const PRODUCED: Family = Family("produced.");
/// The digest of the command as the run file has it, which shows that a step only has a new id.
pub(crate) const WRITTEN: Text = Text("command");
/// The same digest of its cleanup.
pub(crate) const CLEANUP: Text = Text("cleanup");
/// The command or its cleanup names a program whose work the gateway does not see.
pub(crate) const USES_AWS: Flag = Flag("uses_aws");
/// By path, the digests of the scripts that the command names.
pub const SCRIPT: Family = Family("script.");
/// The servers that the command added to its kubeconfig, and so could reach untracked.
pub const WENT_AROUND: List = List::words("went_around");
/// The dropped steps' objects that the command read, each as its own id or its step's.
pub const READ_FROM: List = List::words("read_from");
/// What stopped the command before its own end.
pub const CUT_SHORT: Parsed<CutShort> = Parsed::new("cut_short");

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CutShort {
    /// Quittance was interrupted, and passed the signal on.
    Signal,
    Timeout,
}

impl fmt::Display for CutShort {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Signal => "signal",
            Self::Timeout => "timeout",
        })
    }
}

impl FromStr for CutShort {
    type Err = ();

    fn from_str(word: &str) -> Result<Self, ()> {
        [Self::Signal, Self::Timeout].into_iter().find(|it| it.to_string() == word).ok_or(())
    }
}

/// Says where the command's requests go through the gateway, beyond what its step records.
pub(crate) fn tracking_facts(command: &CommandWork) -> impl Iterator<Item = fact::Pair> + use<> {
    let only = (command.tracks_aws && !command.track).then(|| fact::ONLY_IN_AWS.set());
    let around = command.names_a_kubeconfig.then(|| fact::OWN_KUBECONFIG.set());
    [command.tracks_aws.then(|| fact::TRACKED_IN_AWS.set()), only, around].into_iter().flatten()
}

/// Says whether every attempt of the step was tracked in AWS. A cleanup is tracked as its step is.
pub(crate) fn were_tracked_in_aws(state: &State, step: &Step) -> bool {
    of(state, step).filter(|it| step.is_of_an_attempt(it)).all(|it| fact::TRACKED_IN_AWS.of(it))
}

pub(crate) fn has_ended(processes: &Resource) -> bool {
    fact::EXIT_CODE.of(processes).is_some()
}

/// The sighting detail of processes that ran on another machine.
pub struct OnAnotherHost {
    pub host: String,
}

/// Returns the address of the processes of the step's latest attempt, on the writer's machine.
pub(crate) fn address(state: &State, step: &Step) -> Address {
    Address::new(kind::PROCESSES, &here(state), attempt_name(step))
}

pub(crate) fn are_here(state: &State, processes: &Resource) -> bool {
    processes.address.place == here(state)
}

fn here(state: &State) -> Place {
    Place::Host(state.actor.as_ref().map(|actor| actor.host.clone()).unwrap_or_default())
}

/// Lists the processes of all of the step's attempts.
pub(crate) fn of<'a>(state: &'a State, step: &'a Step) -> impl Iterator<Item = &'a Resource> {
    state.resources_of(step).filter(|it| it.is(kind::PROCESSES))
}

pub(crate) fn attempt_name(step: &Step) -> String {
    format!("{}#{}", step.spec.id, step.attempt)
}
