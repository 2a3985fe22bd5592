//! A change to a stack under `protect`. It is residue until the stack is as it was.
//!
//! The identity of such a resource is the list of the stack's parts that differ.

use quittance_ledger::{Address, Evidence, Proof, kind};
use quittance_replay::{Resource, Standing};

use crate::context::{Freshness, Halt, Kind, Planner, Progress, Properties, all, at_rest, secrets};
use crate::ownership::{self, settling};
use crate::world::{Absence, Cause, Query, Sighting};

/// Asks for a digest of each part of the stack at this address. A missing stack has no parts.
#[derive(Debug)]
pub struct ReadFingerprint(pub Address);

impl Query for ReadFingerprint {
    type Subject = Address;
    type Answer = Evidence;

    fn messages(_: &mut Evidence) -> Vec<&mut Cause> {
        Vec::new()
    }
}

pub(crate) struct ProtectedStack;

impl Kind for ProtectedStack {
    fn properties(&self) -> Properties {
        Properties { is_read_once: true, ..Properties::default() }
    }

    fn settle_unread(&self, p: &mut Planner, change: &Resource) -> Option<Progress> {
        Some(settle_change(p, change))
    }

    fn final_check(&self, p: &mut Planner) -> Progress {
        let state = p.state;
        let stacks = state.protected.keys().filter(|it| !state.waived_places.contains(&it.place));
        all(stacks.map(|stack| {
            let compared = compare(p, stack);
            at_rest(settling::tolerate(p, stack, compared))
        }))
    }
}

fn settle_change(p: &mut Planner, change: &Resource) -> Progress {
    let stack = Address { kind: kind::STACK.into(), ..change.address.clone() };
    match changed_parts(p, &stack)? {
        parts if change.identity.as_ref() == Some(&parts) => {
            Err(Halt::Failed(format!("it is under `protect`, and these have changed: {parts}")))
        }
        _ => settling::absent(p, change, &Absence::by(Proof::Read), p.now),
    }
}

fn compare(p: &mut Planner, stack: &Address) -> Progress {
    let parts = changed_parts(p, stack)?;
    let address = Address { kind: kind::PROTECTED_STACK.into(), ..stack.clone() };
    match p.state.known(&address, &parts) {
        _ if parts.is_empty() => Ok(()),
        Some(known) if known.standing == Standing::Absent => settling::reappeared(p, known),
        _ => ownership::report(p, None, &Sighting::new(address, parts, None), ""),
    }
}

fn changed_parts(p: &mut Planner, stack: &Address) -> Progress<String> {
    secrets::require_secrets_for(&stack.name)?;
    let fresh = Freshness::after(p.state.changed);
    let now = p.observe(stack.clone(), fresh, |_| ReadFingerprint(stack.clone()))?;
    let then = p.state.protected.get(stack).into_iter().flatten();
    let changed = then.filter(|(part, digest)| now.get(*part) != Some(digest));
    Ok(Vec::from_iter(changed.map(|(part, _)| part.as_str())).join(", "))
}
