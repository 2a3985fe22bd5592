//! The snapshots that outlive a member. They are reported, and never deleted.

use quittance_ledger::fact::{self, Policy};
use quittance_ledger::{Address, Proof, ResourceId};
use quittance_replay::{Resource, Standing};

use super::derivation::CLOCK_SLACK;
use super::settling;
use crate::context::{Freshness, Halt, Planner, Progress, all, requests, secrets};
use crate::keep_and_shared::keep::is_kept;
use crate::ownership;
use crate::world::{Absence, Cause, Query, Sighting, Target, members};

/// Asks for the snapshots of the target's name that do not expire by themselves.
#[derive(Debug)]
pub struct ListSnapshots(pub Target);

impl Query for ListSnapshots {
    type Subject = ResourceId;
    type Answer = Vec<Sighting>;

    fn messages(snapshots: &mut Vec<Sighting>) -> Vec<&mut Cause> {
        snapshots.iter_mut().map(|snapshot| &mut snapshot.note).collect()
    }
}

/// Reports the snapshots of a member that is gone. If they cannot be read, its policies decide.
pub(super) fn report_all(p: &mut Planner, member: &Resource) -> Progress {
    if fact::LOGICAL_ID.of(member).is_none() {
        return Ok(());
    }
    if !p.rules(member).properties().has_snapshots {
        return report_from_policies(p, member, "its snapshots cannot be listed");
    }
    secrets::require_secrets_of(p, member)?;
    let settled = member.settled.unwrap_or_default();
    let query = |p: &Planner| ListSnapshots(requests::target(p, member));
    let snapshots = match p.observe(member.id, Freshness::after(settled), query) {
        Err(Halt::Unreadable(fault)) => {
            report_from_policies(p, member, &fault.in_brief())?;
            return settling::overlook_refusal(p, member, "snapshots", fault);
        }
        read => read?,
    };
    let latest =
        p.server_time(&member.address.place, settled.at)? + p.policy().settle + CLOCK_SLACK;
    // One that is still being taken has no date yet. Any outside the lifetime is a namesake's.
    let is_from_its_lifetime = |snapshot: &&Sighting| {
        snapshot
            .created
            .zip(member.created)
            .is_none_or(|(taken, born)| taken.no_earlier_than(born) && taken <= latest)
    };
    let why = format!("it is a snapshot of {}; delete it yourself", member.address);
    all(snapshots
        .iter()
        .filter(is_from_its_lifetime)
        .map(|snapshot| report(p, member, snapshot, &why)))?;
    let assumed = assumed(member);
    match p.state.known(&assumed.address, &assumed.identity) {
        Some(assumed) if assumed.standing == Standing::Residue => {
            settling::absent(p, assumed, &Absence::by(Proof::Read), p.now)
        }
        _ => Ok(()),
    }
}

fn report_from_policies(p: &mut Planner, member: &Resource, obstacle: &str) -> Progress {
    let Some(stack) = member.parent() else { return Ok(()) };
    let is_replacement = |other: &&Resource| {
        other.id > member.id && fact::LOGICAL_ID.of(other) == fact::LOGICAL_ID.of(member)
    };
    // The template that brought its replacement is the one that said what became of it.
    let next = members::of(p.state, p.state.resource(stack)).find(is_replacement);
    let policies =
        [fact::DELETION_POLICY.of(member), next.and_then(|it| fact::REPLACE_POLICY.of(it))];
    let grounds = if policies.contains(&Some(Policy::Snapshot)) {
        "its stack took it on deletion"
    } else if policies.contains(&Some(Policy::Unknown))
        && p.rules(member).properties().has_snapshots
    {
        "its stack may have taken it, since the template's policy could not be read"
    } else {
        return Ok(());
    };
    let why = format!(
        "{grounds}, and it cannot be looked for ({obstacle}); delete it yourself, then `waive` it"
    );
    report(p, member, &assumed(member), &why)
}

/// Makes the sighting that stands for a snapshot which nobody has seen.
fn assumed(member: &Resource) -> Sighting {
    let Address { kind, place, name } = &member.address;
    let name = format!("snapshot of {name}");
    Sighting::new(Address::new(format!("{kind}::Snapshot"), place, &name), name, None)
}

fn report(p: &mut Planner, member: &Resource, snapshot: &Sighting, why: &str) -> Progress {
    let snapshot = (snapshot.clone())
        .with(fact::LOGICAL_ID.of(member).map(|it| fact::LOGICAL_ID.is(it)))
        .with(is_kept(p.state, member).then(|| fact::EXCEPTION.is("kept by `keep`")));
    ownership::report(p, Some(member), &snapshot, why)
}
