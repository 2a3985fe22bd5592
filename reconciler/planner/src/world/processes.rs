//! The record of a command's local processes, and its facts.

use std::fmt;
use std::str::FromStr;

use quittance_ledger::fact::{self, Family, Flag, List, Parsed, Text};
use quittance_ledger::{Address, Place, kind};
use quittance_replay::{Resource, State, Step};

/// By name, these are the outputs that the command wrote.
pub const OUTPUT: Family = Family("output.");
/// By path, these are the digests of what the command produced.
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
/// The command read these objects of dropped steps, or an object of each of these steps.
pub const READ_FROM: List = List::words("read_from");
/// This stopped the command before its own end.
pub const CUT_SHORT: Parsed<CutShort> = Parsed::new("cut_short");

/// A command can be stopped by one of these.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum CutShort {
    /// Quittance was interrupted, and passed the signal on.
    Signal,
    /// Its time was up.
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

pub(crate) fn has_ended(processes: &Resource) -> bool {
    fact::EXIT_CODE.of(processes).is_some()
}

/// The driver adds this to the sighting if the processes ran on another machine than this one.
pub struct OnAnotherHost {
    /// They ran on the machine of this name.
    pub host: String,
}

/// Returns the address of the processes of the step's latest attempt, on the writer's machine.
pub(crate) fn address(state: &State, step: &Step) -> Address {
    Address::new(kind::PROCESSES, &here(state), attempt_name(step))
}

/// Says whether the processes ran on the writer's machine.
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
