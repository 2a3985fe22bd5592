//! Claiming an address, creating what is claimed, and settling a claim that never bound.

use std::sync::Arc;

use quittance_ledger::{Address, Answer, Event, Evidence, Origin, Place, Tie, Time, fact};
use quittance_replay::{Resource, Standing, Step};
use serde_json::Value;

use super::{binding, derivation, shared_writes};
use crate::context::requests::{marks, not_refused, quiet_from, send};
use crate::context::{Append, Freshness, Halt, Planner, Progress, all, records};
use crate::keep_and_shared::shared;
use crate::ownership;
use crate::world::object;
use crate::world::{MakeContact, Request, Sighting};

/// What the claim creates gets no marks, so only the server's reply can bind it.
pub(crate) const UNMARKED: fact::Flag = fact::Flag("unmarked");
/// The names that were there before an open claim must fit in its event.
const MAX_NAME_BYTES: usize = quittance_ledger::MAX_BODY_BYTES * 3 / 4;

/// Returns the run's resource at `address`, and claims it for `step` if there is none.
pub(crate) fn claim<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    address: &Address,
    facts: &Evidence,
) -> Progress<&'a Resource> {
    claim_since(p, step, address, facts, Vec::new())
}

/// Claims `address` with a mark that others may use, from now on by each server's own clock.
pub(crate) fn claim_openly<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    address: &Address,
    mut facts: Evidence,
) -> Progress<&'a Resource> {
    let mut open_since = Vec::new();
    if p.state.at(address).all(|resource| resource.standing.is_settled()) {
        all(p.state.places().into_iter().map(|place| {
            let fresh = Freshness::after(step.started);
            let contact = p.observe(place.clone(), fresh, |_| MakeContact(place.clone()))?;
            for (kind, tokens) in &contact.undated {
                // A kind without its names is read in full, and nothing undated of it is bound.
                if facts.values().map(String::len).sum::<usize>() + tokens.len() < MAX_NAME_BYTES {
                    facts.extend([fact::BEFORE.is(&format!("{place}/{kind}"), tokens)]);
                }
            }
            open_since.push((place, contact.time));
            Ok(())
        }))?;
    }
    claim_since(p, step, address, &facts, open_since)
}

fn claim_since<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    address: &Address,
    facts: &Evidence,
    open_since: Vec<(Place, Time)>,
) -> Progress<&'a Resource> {
    for resource in p.state.at(address).filter(|it| !shared::is_record(it)) {
        let of_this_attempt = resource.step == Some(step.id) && resource.attempt == step.attempt;
        match resource.standing {
            Standing::Claimed | Standing::Owned => return p.idle(resource).map(|()| resource),
            Standing::Waived if resource.is_waived_object() => {
                return p.idle(resource).map(|()| resource);
            }
            Standing::Absent if of_this_attempt => {
                return Err(Halt::Failed(format!("{address} was deleted while the step ran")));
            }
            _ => {}
        }
    }
    add(p, step, address, facts, open_since)
}

/// Claims `address` anew, whatever is on record there.
pub(crate) fn add<T>(
    p: &mut Planner,
    step: &Step,
    address: &Address,
    facts: &Evidence,
    open_since: Vec<(Place, Time)>,
) -> Progress<T> {
    if p.added.insert((address.clone(), String::new())) {
        let (address, facts) = (address.clone(), facts.clone());
        p.plan.appends.push(Append::Claim { step: step.id, address, open_since, facts });
    }
    Err(Halt::Pending)
}

/// Says whether others may use the mark of the resource's claim.
pub(crate) fn is_open(resource: &Resource) -> bool {
    resource.claim.as_ref().is_some_and(|claim| !claim.open_since.is_empty())
}

/// Returns when the claim was opened, by the clock of `place`.
pub(crate) fn opened_in(claim: &Resource, place: &Place) -> Option<Time> {
    let open_since = &claim.claim.as_ref()?.open_since;
    open_since.iter().find(|(open, _)| open == place).map(|(_, time)| *time)
}

pub(crate) fn bind<T>(p: &mut Planner, claim: &Resource, sighting: &Sighting) -> Progress<T> {
    let (identity, created, facts) =
        (sighting.identity.clone(), sighting.created, sighting.facts.clone());
    p.record_on(claim, Event::Bound { resource: claim.id, identity, created, facts })
}

pub(crate) fn release<T>(p: &mut Planner, resource: &Resource, reason: &str) -> Progress<T> {
    p.record_on(resource, Event::Released { resource: resource.id, reason: reason.into() })
}

/// Creates what `claim` names, exactly once.
pub(crate) fn create(
    p: &mut Planner,
    step: &Step,
    claim: &Resource,
    body: &Arc<Value>,
) -> Progress {
    if claim.standing == Standing::Owned || claim.is_waived_object() {
        return Ok(());
    }
    not_refused(claim, step.started.seq)?;
    if claim.request.is_some() {
        // A workload may have run and been cleaned away since the request was lost.
        let unrepeatable =
            step.spec.once && claim.unanswered > 0 && object::is_workload(&claim.address);
        let quiet = if unrepeatable { quiet_from(p, claim) } else { Time::default() };
        match sight_claimed(p, claim, quiet)? {
            Some(stranger) => {
                take_in(p, step, stranger)?;
                return Err(name_taken(p, claim));
            }
            None if unrepeatable => {
                p.await_late_arrivals(quiet)?;
                let address = &claim.address;
                return Err(Halt::Failed(format!(
                    "{address} may have run already, and `once` forbids another try"
                )));
            }
            None => await_orphans(p, claim, Time::default())?,
        }
    }
    send(p, claim, Request::Create { body: body.clone(), marks: marks(p, claim) })
}

/// Binds what is at the claim's address if that is the claim's, and otherwise returns it. Once
/// `quiet` has passed, only a read from after that time counts.
pub(crate) fn sight_claimed<'a>(
    p: &mut Planner<'a>,
    claim: &Resource,
    quiet: Time,
) -> Progress<Option<&'a Sighting>> {
    let fresh = p.current(claim);
    let fresh = if p.now >= quiet { fresh.asked_from(quiet) } else { fresh };
    match p.presence(claim, fresh)?.sighting() {
        Some(sighting) if ownership::is_ours(p, claim, sighting) => bind(p, claim, sighting),
        other => Ok(other),
    }
}

/// The run can have caused an object that it has no record of, such as a StatefulSet's claim.
pub(crate) fn take_in(p: &mut Planner, step: &Step, sighting: &Sighting) -> Progress {
    if !matches!(sighting.address.place, Place::Cluster(_)) {
        return Ok(());
    }
    take_in_provided(p, sighting)?;
    match binding::account_for(p, sighting)? {
        None => derivation::derive_from_objects(p, sighting, step.started),
        Some(_) => Ok(()),
    }
}

/// What a service puts in an owned container goes with it, and may be updated until then.
fn take_in_provided(p: &mut Planner, sighting: &Sighting) -> Progress {
    let address = &sighting.address;
    if !object::is_provided(address) || !ownership::is_in_our_container(p, address)? {
        return Ok(());
    }
    match records::owned_container(p, address).filter(|_| !sighting.marks.show_a_run()) {
        Some(container) => ownership::found(
            p,
            Origin::Derived { parent: container.id, tie: Tie::Follower },
            sighting,
        ),
        None => Ok(()),
    }
}

pub(crate) fn name_taken(p: &Planner, claim: &Resource) -> Halt {
    let address = &claim.address;
    let last = p.state.at(address).find(|it| it.was_owned());
    if let Some(reason) =
        last.filter(|it| it.standing.is_exception()).and_then(|it| it.reason.as_ref())
    {
        return Halt::Failed(format!(
            "{address} stays as it is ({reason}), so no step can deploy it; give the new one another name"
        ));
    }
    let (place, advice) = (&address.place, object::name_advice(address));
    Halt::Failed(format!("{address} already exists in {place} and is not this run's; {advice}"))
}

/// Binds a claim whose request took effect, or releases it once nothing can come of it any more.
pub(crate) fn resolve<'a>(p: &mut Planner<'a>, claim: &'a Resource) -> Progress {
    let Some(request) = &claim.request else { return release(p, claim, "nothing was sent") };
    if shared::is_record(claim) {
        return shared_writes::settle(p, claim);
    }
    let (rules, quiet) = (p.rules(claim).as_stack(), quiet_from(p, claim));
    let other = sight_claimed(p, claim, quiet)?;
    p.await_late_arrivals(quiet)?;
    let just_accepted =
        request.answer == Some(Answer::Accepted) && p.now < claim.deadline + p.policy().settle;
    match rules {
        Some(rules) if rules.may_be_hidden(claim, other, just_accepted) => {
            return p.watch(claim, "its change set to become visible".into());
        }
        None if just_accepted && other.is_none() => {
            return p.watch(claim, "it to become visible".into());
        }
        _ => {}
    }
    await_orphans(p, claim, quiet)?;
    match other {
        Some(other) if p.state.known(&claim.address, &other.identity).is_some() => {
            release(p, claim, "what has the name is on record by itself")
        }
        Some(_) if UNMARKED.of(claim) && claim.unanswered > 0 => Err(Halt::unaccounted(
            "the reply to its creation was lost, and it has no marks that show whose it is; delete it yourself if it is this run's",
        )),
        Some(other) => {
            rules.map_or(Ok(()), |it| it.leave_to_stranger(p, claim, other))?;
            release(p, claim, "the name is a stranger's")
        }
        None => release(p, claim, "nothing was created"),
    }
}

/// Someone may have deleted our resource before we saw it. What it made cannot be bound, and so is
/// never deleted, but the claim stays open until that is gone.
fn await_orphans(p: &mut Planner, claim: &Resource, from: Time) -> Progress {
    let accepted = claim.request.as_ref().is_some_and(|request| request.accepted > 0);
    if !matches!(claim.address.place, Place::Cluster(_)) || claim.unanswered == 0 && !accepted {
        return Ok(());
    }
    let fresh = Freshness::after(claim.touched).asked_from(from);
    let Some(orphan) = p.relatives(claim, fresh)?.first() else { return Ok(()) };
    let reason = format!(
        "{} to go: someone deleted its owner, which may have been this run's",
        orphan.sighting.address
    );
    p.watch_relatives(claim, claim.touched.at.max(p.state.attached.at), reason)
}

/// Returns the sighting of a resource that a running step relies on, or fails the step.
pub(crate) fn still_there<'a>(
    p: &mut Planner<'a>,
    resource: &Resource,
    fresh: Freshness,
) -> Progress<&'a Sighting> {
    ownership::same(resource, p.presence(resource, fresh)?).ok_or_else(|| {
        Halt::Failed(format!("{} was deleted or replaced while the step ran", resource.address))
    })
}

/// The processes are known by their claim's nonce, so they are owned before the first one starts.
pub(crate) fn start_command<T>(p: &mut Planner, processes: &Resource, run: Request) -> Progress<T> {
    if processes.standing == Standing::Claimed {
        let nonce = marks(p, processes).claim;
        return bind(p, processes, &Sighting::new(processes.address.clone(), nonce, None));
    }
    send(p, processes, run)
}
