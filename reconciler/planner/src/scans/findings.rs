//! What the things that a scan finds mean for the run.

use quittance_ledger::{Origin, Proof, Time, fact};
use quittance_replay::{Resource, Standing, State};

use super::churn::Listed;
use super::exclusive::{self, is_ignored};
use super::survey_of;
use crate::context::records::owned;
use crate::context::{Freshness, Planner, Progress, all, at_rest};
use crate::ownership::binding::{account_for, stack_of};
use crate::ownership::{self, calls, claims, derivation, settling, stacks};
use crate::world::aws::use_key;
use crate::world::{Inventory, Phase, Sighting};

/// Binds what a claim or an owner explains.
pub(super) fn bind_marked(p: &mut Planner, inventory: &Inventory) -> Progress {
    bind_stacks(p, inventory)?;
    let there = inventory.sightings.iter();
    all(there.map(|sighting| match account_for(p, sighting)? {
        Some(known) => note_new_mark(p, known, sighting),
        None => Ok(()),
    }))
}

/// A command that puts its own mark on another step's resource uses it, so a pruning must leave it.
fn note_new_mark(p: &mut Planner, known: &Resource, sighting: &Sighting) -> Progress {
    if p.state.revision() == 1 || known.standing != Standing::Owned {
        return Ok(());
    }
    match p.index().by_nonce.get(sighting.marks.claim.as_str()).copied() {
        Some(claim) if claims::is_open(claim) && claim.step != known.step => {
            p.note(known, [fact::UPDATED_BY.is(p.state.step_name(claim), claim.attempt)])
        }
        _ => Ok(()),
    }
}

/// A stack passes its marks on to its members, so those are put on record before anything else can
/// be taken for a command's own work.
fn bind_stacks(p: &mut Planner, inventory: &Inventory) -> Progress {
    let kinds = p.kinds;
    let stacks = inventory.sightings.iter().filter(|it| kinds.of(&it.address).is_stack());
    all(stacks.map(|sighting| match account_for(p, sighting)? {
        Some(stack) if stack.standing == Standing::Owned && is_a_commands(stack) => {
            at_rest(stacks::record_members(p, stack, Freshness::after(stack.recorded)))
        }
        _ => Ok(()),
    }))
}

fn is_a_commands(resource: &Resource) -> bool {
    matches!(resource.origin, Some(Origin::Marked { .. } | Origin::Created { .. }))
}

/// Says whether `sighting` came with something of the run's that is still there.
fn goes_with_its_owner(p: &Planner, sighting: &Sighting) -> bool {
    let named = sighting.owners.iter().map(String::as_str).chain(stack_of(sighting));
    let marking = p.index().by_nonce.get(sighting.marks.claim.as_str()).copied();
    let marking = marking.filter(|it| p.rules(it).is_stack() && it.was_owned());
    let marking = marking.filter(|_| !p.kinds.of(&sighting.address).is_stack());
    named.filter_map(|it| owned(p, it)).chain(marking).any(|it| it.standing != Standing::Absent)
}

/// Something new that cannot be read may be the run's, so it stands in the way of a clean verdict.
fn report_unreadable(p: &mut Planner, sighting: &Sighting) -> Progress {
    let state = p.state;
    let gone = |it: &&Resource| it.absence.is_some_and(|(proof, _)| proof != Proof::Replaced);
    if let Some(known) = state.known(&sighting.address, &sighting.identity) {
        return Some(known).filter(gone).map_or(Ok(()), |it| resolve_contradiction(p, it));
    }
    let accounts_for_it =
        |it: &Resource| !matches!(it.standing, Standing::Absent | Standing::Released);
    if state.at(&sighting.address).any(accounts_for_it) || is_ignored(state, sighting) {
        return Ok(());
    }
    ownership::report(p, None, sighting, "a scan could not read its marks")
}

/// Takes in a scan for a verdict, and counts what concerns the run and is still there.
pub(crate) fn take_in(p: &mut Planner, inventory: &Inventory) -> Progress<u64> {
    bind_stacks(p, inventory)?;
    let (mut found, listed) = (0, Listed::of(inventory));
    all(inventory.sightings.iter().filter(|it| it.phase != Phase::Ended).map(|sighting| {
        if let Some(known) = account_for(p, sighting)? {
            found += u64::from(!known.standing.is_settled());
            let back = known.standing == Standing::Absent && sighting.phase != Phase::Unconfirmed;
            return if back { resolve_contradiction(p, known) } else { Ok(()) };
        }
        match why_residue(p.state, sighting).or_else(|| exclusive::why_new(p, sighting, &listed)) {
            Some(why)
                if !goes_with_its_owner(p, sighting)
                    && sighting.phase != Phase::DeletionScheduled =>
            {
                // A teardown that was held back has yet to ask what an absent stack has left.
                if let Some(stack) = stack_of(sighting).and_then(|it| owned(p, it)) {
                    at_rest(derivation::record_remains(p, stack, Time::default()))?;
                }
                ask_what_holds(p, sighting)?;
                ask_the_calls(p, sighting)?;
                ownership::report(p, None, sighting, &why)
            }
            _ => Ok(()),
        }
    }))?;
    all(inventory.unreadable.iter().map(|sighting| report_unreadable(p, sighting)))?;
    Ok(found)
}

/// A teardown that was held back has yet to look for the work of a call whose reply was lost.
fn ask_the_calls(p: &mut Planner, sighting: &Sighting) -> Progress {
    let makers =
        Vec::from_iter(calls::open(p.state).filter(|it| calls::marks(p, it) == sighting.marks));
    all(makers.into_iter().map(|call| at_rest(calls::record_results(p, call))))
}

/// What has the run's mark and lies inside something of the run's is the run's, whatever its age.
fn ask_what_holds(p: &mut Planner, sighting: &Sighting) -> Progress {
    let (state, uses) = (p.state, Vec::from_iter(fact::BUILT_ON.of(sighting)));
    if uses.is_empty() || sighting.marks.run != state.opening.uid {
        return Ok(());
    }
    let holders = state.resources.iter().filter(|it| {
        it.standing == Standing::Owned
            && uses.contains(&&*use_key(&it.address.kind, &it.address.name))
    });
    all(holders.map(|it| at_rest(derivation::record_relatives(p, it, p.current(it)).map(drop))))
}

/// A scan lists what a direct read found absent. It is read again once, and then the scan gets
/// `settle` to catch up before it counts as unfinished.
fn resolve_contradiction(p: &mut Planner, known: &Resource) -> Progress {
    if known.reappeared < p.state.attached {
        return settling::reappeared(p, known);
    }
    let (place, absent) = (&known.address.place, known.settled.unwrap_or_default().at);
    let doubt = format!("{} to leave the scan, since a direct read finds it absent", known.address);
    if p.now < absent + p.policy().settle {
        return p.poll(place.clone(), absent, |p| survey_of(p, place), doubt);
    }
    p.doubts.insert(place.clone(), format!("time ran out waiting for {doubt}"));
    Ok(())
}

fn lacks_a_baseline(state: &State, Sighting { address, created, .. }: &Sighting) -> bool {
    let key = format!("{}/{}", address.place, address.kind);
    created.is_none()
        && quittance_catalog::checked(&address.kind).is_some_and(|row| row.can_be_listed())
        && state.resources.iter().all(|claim| fact::BEFORE.of(claim, &key).is_none())
}

fn why_residue(state: &State, sighting: &Sighting) -> Option<String> {
    let opening = &state.opening;
    if sighting.marks.run == opening.uid {
        return Some(match stack_of(sighting) {
            _ if fact::INDEXED.of(sighting) => {
                "it carries the run's mark, and no row shows both that and its age".into()
            }
            Some(stack) => format!("it has the run's mark from the stack {stack}; delete it yourself"),
            None if fact::IMPLICIT.of(sighting) => {
                "it carries the run's mark, but comes and goes with something else".into()
            }
            None if lacks_a_baseline(state, sighting) => format!(
                "it carries the run's mark, but has no date to show that it is new; delete it yourself; in a new run, `{}` among `aws.kinds` lets it be deleted",
                sighting.address.kind
            ),
            None => "it carries the run's mark, but no claim explains it: a copy, or older than the claim".into(),
        });
    }
    let run_by_id = || fact::RUN_ID.of(sighting).map(|id| format!("the run {id}"));
    let run = || run_by_id().unwrap_or_else(|| sighting.marks.describe_run());
    opening.policy.account_wide.then(|| format!("it carries the mark of {}", run()))
}
