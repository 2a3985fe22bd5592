//! The queries that apply to any resource or place. A kind or a step declares its own.

use std::hash::Hash;

use quittance_ledger::{Address, ClusterPin, Evidence, Place, ResourceId, StepId, Time, fact};
use quittance_replay::Outputs;

use super::{Cause, Presence, Relative, Target};

/// A query reads the world and changes nothing. Its type names its answer.
pub trait Query: Send + Sync + 'static {
    /// The latest answer is kept for each subject, and one query on it is under way at a time.
    type Subject: Clone + Eq + Hash + Send + Sync;
    type Answer: Send + Sync;

    /// Lists the servers' free text in an answer, all of which must be masked before it is shown.
    fn messages(answer: &mut Self::Answer) -> Vec<&mut Cause>;

    /// Queries with the same key are handed to the driver together, so that one listing can serve.
    fn batch_key(&self) -> Option<(&Place, &str)> {
        None
    }

    /// Says whether the server will report changes, so that there is little need to poll.
    fn is_watched(_answer: &Self::Answer) -> bool {
        false
    }

    /// Says whether the answer came from a service whose rate limit a whole account shares.
    fn is_rationed(_answer: &Self::Answer) -> bool {
        false
    }
}

/// Objects of one kind share a listing, and unidentified members share their stack's events.
fn batch_key(target: &Target) -> Option<(&Place, &str)> {
    let shared = match target.address.place {
        Place::Cluster(_) => target.address.kind.as_str(),
        _ => fact::UNIDENTIFIED.of(target).and(fact::STACK.of(target))?,
    };
    Some((&target.address.place, shared))
}

/// Asks what is at the target's address.
#[derive(Debug)]
pub struct ReadPresence(pub Target);

impl Query for ReadPresence {
    type Subject = ResourceId;
    type Answer = Presence;

    fn messages(presence: &mut Presence) -> Vec<&mut Cause> {
        let (note, ending) = match presence {
            Presence::Present(sighting) => (Some(&mut sighting.note), &mut sighting.ending),
            Presence::Absent(absence) => (None, &mut absence.ending),
        };
        note.into_iter().chain(ending.as_mut().and_then(|it| it.as_mut().err())).collect()
    }

    fn batch_key(&self) -> Option<(&Place, &str)> {
        batch_key(&self.0)
    }

    fn is_watched(presence: &Presence) -> bool {
        presence.sighting().is_some_and(|sighting| sighting.watched)
    }

    fn is_rationed(presence: &Presence) -> bool {
        presence.sighting().is_some_and(|it| matches!(it.address.place, Place::Region(_)))
    }
}

/// Asks what is at an address, whether or not the run has a record of it.
#[derive(Debug)]
pub struct ReadAddress(pub Target);

impl Query for ReadAddress {
    type Subject = Address;
    type Answer = Presence;

    fn messages(presence: &mut Presence) -> Vec<&mut Cause> {
        ReadPresence::messages(presence)
    }

    fn batch_key(&self) -> Option<(&Place, &str)> {
        batch_key(&self.0)
    }
}

/// Asks what the target holds, has caused or is used by.
#[derive(Debug)]
pub struct ListRelatives(pub Target);

impl Query for ListRelatives {
    type Subject = ResourceId;
    type Answer = Vec<Relative>;

    fn messages(relatives: &mut Vec<Relative>) -> Vec<&mut Cause> {
        relatives.iter_mut().map(|relative| &mut relative.sighting.note).collect()
    }

    fn batch_key(&self) -> Option<(&Place, &str)> {
        batch_key(&self.0)
    }
}

/// Asks for the time by the clock of a place.
#[derive(Debug)]
pub struct ReadClock(pub Place);

impl Query for ReadClock {
    type Subject = Place;
    type Answer = Time;

    fn messages(_: &mut Time) -> Vec<&mut Cause> {
        Vec::new()
    }
}

/// Asks for what is needed to tell later whether something in a place is younger than now.
#[derive(Debug)]
pub struct MakeContact(pub Place);

#[derive(Clone, Debug)]
pub struct Contact {
    /// By the server's clock.
    pub time: Time,
    /// For each kind that is listed without a date, the token of every name there now.
    pub undated: Evidence,
}

impl Query for MakeContact {
    type Subject = Place;
    type Answer = Contact;

    fn messages(_: &mut Contact) -> Vec<&mut Cause> {
        Vec::new()
    }
}

/// Asks for the identity of a cluster that an earlier step has made.
#[derive(Debug)]
pub struct PinCluster {
    /// The cluster's name in the run file.
    pub cluster: String,
    /// The cluster's real name may come from an output.
    pub outputs: Outputs,
}

impl Query for PinCluster {
    type Subject = String;
    type Answer = ClusterPin;

    fn messages(_: &mut ClusterPin) -> Vec<&mut Cause> {
        Vec::new()
    }
}

/// Asks why the resources of a failed step did not become ready.
#[derive(Debug)]
pub struct Diagnose(pub Vec<Target>);

impl Query for Diagnose {
    type Subject = StepId;
    type Answer = Cause;

    fn messages(cause: &mut Cause) -> Vec<&mut Cause> {
        vec![cause]
    }
}
