//! Whether a member that no checked row has identified is still there. Its stack's report counts only
//! where nothing better can be had.

use quittance_ledger::{Proof, Time, fact};

use super::cloud_control::{Resolved, lingers};
use crate::world::{Absence, Cause, Fault, Phase, Presence, Sighting, Target};

/// What the member's stack says of it.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum StackReport {
    Deleted(Option<Time>),
    NotDeleted,
    /// CloudFormation forgets a stack 90 days after its deletion.
    Forgotten,
}

/// What came of asking the member's own service.
pub enum Reading {
    NotAsked,
    ByName(Result<Option<Box<Sighting>>, Fault>),
    Resolved {
        found: Result<Option<Resolved>, Fault>,
        /// How the run's latest deletion of it stands.
        deletion: Result<(Phase, Cause), Fault>,
    },
}

pub fn presence(member: &Target, report: StackReport, reading: Reading) -> Result<Presence, Fault> {
    let is_deleted = matches!(report, StackReport::Deleted(_));
    let was_resolved = fact::RESOLVED.of(member).is_some();
    let (found, deletion) = match reading {
        Reading::ByName(Ok(None)) => return Ok(Presence::read(None)),
        // CloudFormation reports a key as deleted as soon as its deletion is scheduled.
        Reading::ByName(Ok(Some(key))) if key.phase == Phase::DeletionScheduled => {
            return Ok(Presence::read(Some(Sighting { identity: member.id().into(), ..*key })));
        }
        Reading::ByName(Err(fault)) if !fault.is_lasting() => return Err(fault),
        Reading::Resolved { found: Ok(Some(found)), deletion } => (found, deletion),
        Reading::Resolved { found: Ok(None), .. } if was_resolved => {
            return Ok(report.absence(Proof::Read));
        }
        Reading::Resolved { found: Err(fault), .. }
            if was_resolved && !(is_deleted && fault.is_lasting()) =>
        {
            return Err(fault);
        }
        _ => return report.on_trust(member),
    };
    let is_same = found.is_same_as(member);
    if is_deleted && (is_same != Some(true) || lingers(&member.address.kind)) {
        return report.on_trust(member);
    }
    let ((phase, note), identity_in_doubt) = (deletion?, is_same == Some(false));
    let sighting = found.add_to(Sighting { phase, note, identity_in_doubt, ..as_recorded(member) });
    Ok(Presence::read(Some(sighting.with(is_deleted.then(|| fact::REPORTED_DELETED.set())))))
}

impl StackReport {
    fn on_trust(self, member: &Target) -> Result<Presence, Fault> {
        match self {
            Self::Deleted(_) => Ok(self.absence(Proof::StackEvent)),
            Self::NotDeleted => Ok(Presence::read(Some(as_recorded(member)))),
            Self::Forgotten => {
                Err(Fault::invalid("CloudFormation no longer has its stack's events"))
            }
        }
    }

    fn absence(self, proof: Proof) -> Presence {
        let ended = if let Self::Deleted(time) = self { time } else { None };
        Presence::Absent(Absence { ended, ..Absence::by(proof) })
    }
}

fn as_recorded(member: &Target) -> Sighting {
    Sighting::new(member.address.clone(), member.id(), member.created)
}
