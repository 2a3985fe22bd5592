//! A tracked command's calls to AWS.

mod creation;
mod doubts;
mod stores;
mod subjects;

use std::collections::BTreeSet;
use std::time::Duration;

use quittance_ledger::fact::{self, Millis};
use quittance_ledger::{Address, Event, Evidence, Operation, Place, kind};
use quittance_replay::Resource;

use self::subjects::Subject;
use super::Case;
use crate::context::{Halt, Planner, Progress, all, at_rest, requests};
use crate::keep_and_shared::keep;
use crate::ownership::shared_writes::{self, Write};
use crate::ownership::{attachments, calls, claims, stacks, unseen};
use crate::world::aws::LOG_GROUP;
use crate::world::calls::{Call, LOGS_TO, PROTECTED_BY_TOOL, STARTED_CODE, Sought};
use crate::world::{Marks, Refusal, Verb};

const TIME_TO_SHOW: Duration = Duration::from_secs(3);

pub(super) fn serve<'a>(p: &mut Planner<'a>, case: &Case<'a>, call: &Call) -> Progress<Refusal> {
    let (address, verb) = (&case.request.address, case.request.verb);
    p.note(case.processes, call.starts_code.then(|| STARTED_CODE.set()))?;
    match verb {
        Verb::MoveData => return stores::add_to(p, case, address),
        Verb::DestroyData => return stores::destroy_in(p, case, call),
        // What it does in a cluster of the run's goes with that cluster.
        Verb::GoAround if is_in_our_cluster(p, case, call)? => return Ok(Refusal::Unwatched),
        Verb::GoAround => {
            unseen::record_of_step(p, case.processes, &call.action, &address.name)?;
            return Ok(Refusal::Unwatched);
        }
        _ => {}
    }
    let places = call.changes.iter().map(|it| &it.address.place).chain([&address.place]);
    places.into_iter().try_for_each(|place| join(p, call, place))?;
    all(call.attachments.iter().map(|it| stores::is_on_record(p, case, it).map(drop)))?;
    let fresh = case.fresh(case.arrived);
    attachments::require_leave(p, case.step, case.processes, &call.attachments, fresh)?;
    let mut subjects = Vec::new();
    all(call.changes.iter().map(|it| subjects::find(p, case, it).map(|it| subjects.extend(it))))?;
    let refusal = subjects.iter().find_map(|it| it.refusal(p.state, case));
    if let Some(why) = refusal.or_else(|| doubts::refusal(p, case, call, &subjects)) {
        return Ok(Refusal::Forbidden(why));
    }
    let is_missing = |it: &Subject| matches!(it, Subject::Missing { .. });
    let are_missing = !subjects.is_empty() && subjects.iter().all(is_missing);
    if are_missing && verb == Verb::Change {
        await_part(p, case, &call.changes[0])?;
    }
    if call.leaves_more && !are_missing {
        let why = format!(
            "the command called {} in {}, in a way that leaves more than the catalog can follow",
            call.action, address.place
        );
        unseen::record_of_step(p, case.processes, &call.action, &why)?;
    }
    if let Some(making) = &call.makes {
        return creation::create(p, case, call, making, &subjects);
    }
    let is_known =
        verb != Verb::Unknown && !subjects.iter().any(|it| matches!(it, Subject::Unknown));
    // An exception is only listed for the record that has the intent.
    let shared = subjects.iter().find(|it| matches!(it, Subject::Shared(_)));
    let ours = subjects.iter().find(|it| matches!(it, Subject::Ours(_) | Subject::PartOf(_)));
    match shared.or(ours).filter(|_| is_known) {
        Some(Subject::Shared(address)) => change_shared(p, case, address, Write::Change),
        Some(Subject::Ours(ours)) if verb == Verb::Delete => delete(p, case, ours, &subjects),
        Some(Subject::Ours(ours)) => {
            // An update may point a member at another log group, and leave the first one behind.
            if ["cloudformation:UpdateStack", "cloudformation:ExecuteChangeSet"]
                .contains(&&*call.action)
            {
                at_rest(stacks::record_members(p, ours, case.fresh(ours.touched)))?;
            }
            p.note(ours, call.protects.map(|it| PROTECTED_BY_TOOL.is(it)))?;
            let new = missing_log_groups(p, case, call)?;
            let groups = BTreeSet::from_iter(LOGS_TO.of(*ours).chain(new.iter().copied()));
            p.note(ours, (!new.is_empty()).then(|| LOGS_TO.is(groups)))?;
            change(p, case, ours)
        }
        Some(Subject::PartOf(parent)) => change(p, case, parent),
        _ => {
            let has_gone = |it: &Subject| matches!(it, Subject::Missing { was_ours: true });
            let is_idle = is_known
                && !subjects.is_empty()
                && (verb == Verb::Delete || subjects.iter().all(has_gone));
            send(p, case, call, Evidence::from_iter(is_idle.then(|| calls::IS_IDLE.set())))
        }
    }
}

/// Lists the log groups that the call's service would make. One that is there has another origin.
fn missing_log_groups<'c>(p: &mut Planner, case: &Case, call: &'c Call) -> Progress<Vec<&'c str>> {
    let mut missing = Vec::new();
    for name in &call.log_groups {
        let group = Sought::named(Address::new(LOG_GROUP, &case.request.address.place, name));
        match p.observe(group.clone(), case.fresh(case.arrived), |_| group) {
            // The date of what is being created will tell.
            Err(Halt::Unreadable(_)) if call.makes.is_some() => missing.push(name.as_str()),
            found => missing.extend(found?.is_empty().then_some(name.as_str())),
        }
    }
    Ok(missing)
}

/// A part has no record, so only a read can show whose it is, and a new one takes a while to show.
fn await_part(p: &mut Planner, case: &Case, part: &Sought) -> Progress {
    let is_a_part =
        quittance_catalog::traits(&part.address.kind).is_some_and(|it| it.part_of.is_some());
    match is_a_part && p.now < case.arrived.at + TIME_TO_SHOW {
        true => p.poll(
            part.clone(),
            case.arrived.at,
            |_| part.clone(),
            format!("{} to become visible", part.address),
        ),
        false => Ok(()),
    }
}

fn is_in_our_cluster<'a>(p: &mut Planner<'a>, case: &Case<'a>, call: &Call) -> Progress<bool> {
    match call.changes.first().filter(|it| p.state.places().contains(&it.address.place)) {
        Some(cluster) => Ok(matches!(subjects::find(p, case, cluster)?[..], [Subject::Ours(_)])),
        None => Ok(false),
    }
}

/// A region becomes part of the scope at the first write to it.
fn join(p: &mut Planner, call: &Call, place: &Place) -> Progress {
    let (state, account) = (p.state, &call.account);
    let scope = state.opening.scope.aws.as_ref();
    let region = match scope {
        _ if state.waived_places.contains(place) => {
            return Err(Halt::Failed(format!("{place} is waived")));
        }
        Some(scope) if scope.regions.contains(&place.to_string()) => return Ok(()),
        Some(scope) if !call.may_join || scope.exclusive => {
            return Err(Halt::Failed(format!(
                "{place} is not among the run's regions, which are {}; add it to `aws.regions`",
                scope.regions.join(", ")
            )));
        }
        Some(_) => place.to_string(),
        None => account.first_region.clone(),
    };
    let joining = Place::Region(region.clone());
    let time = p.server_time(&joining, p.now)?;
    if !p.added.insert((Address::new("", &joining, ""), String::new())) {
        return Err(Halt::Pending);
    }
    let (partition, account) = (account.partition.clone(), account.id.clone());
    p.record(Event::RegionJoined { partition, account, region, time })
}

fn change<T>(p: &mut Planner, case: &Case, ours: &Resource) -> Progress<T> {
    p.idle(ours)?;
    // The tags in an update of a stack replace all that it has.
    let keeps_marks = ours.is(kind::STACK) && ours.is_made_by_a_call();
    let marks = if keeps_marks { requests::marks(p, ours) } else { Marks::default() };
    case.relay(p, ours, Operation::Update, (ours.identity.clone(), marks))
}

fn change_shared<T>(p: &mut Planner, case: &Case, address: &Address, write: Write) -> Progress<T> {
    shared_writes::settle_at(p, address)?;
    let record = shared_writes::record(p, case.step, address, write)?;
    let operation = if write == Write::Creation { Operation::Create } else { Operation::Update };
    case.relay(p, record, operation, (None, Marks::default()))
}

/// What is in a deletion's way is left to the service, whose own refusal the tool expects.
fn delete<'a, T>(
    p: &mut Planner<'a>,
    case: &Case,
    first: &'a Resource,
    subjects: &[Subject<'a>],
) -> Progress<T> {
    for subject in subjects {
        let Subject::Ours(ours) = subject else { continue };
        if let Some(key) = keep::kept_by(p, ours) {
            return Err(Halt::Failed(format!("{} is kept by `{key}`", ours.address)));
        }
        // Once it has gone, it may no longer say what it has retained.
        if ours.is(kind::STACK) {
            stacks::record_members(p, ours, case.fresh(ours.touched))?;
        }
    }
    // Only `purge` lets the run itself delete a member, and to its stack this is a change.
    if first.parent().is_some() && !p.state.purges(first) {
        return change(p, case, first);
    }
    p.idle(first)?;
    case.relay(p, first, Operation::Delete, (first.identity.clone(), Marks::default()))
}

/// Claims the call with `facts`, and then passes it on.
fn send<T>(p: &mut Planner, case: &Case, call: &Call, mut facts: Evidence) -> Progress<T> {
    let address = call_address(case, call);
    if let Some(claim) = unsent_claim(p, case, &address) {
        p.idle(claim)?;
        let marks = if call.makes.is_some() { calls::marks(p, claim) } else { Marks::default() };
        return case.relay(p, claim, Operation::Create, (None, marks));
    }
    let now = p.server_time(&address.place, p.now)?;
    facts.extend([fact::ACTION.is(&call.action), calls::SINCE.is(Millis(now))]);
    claims::add(p, case.step, &address, &facts, Vec::new())
}

/// A request that changes something waits at that address, and any other has one of its own.
fn call_address(case: &Case, call: &Call) -> Address {
    let address = &case.request.address;
    match address.kind == kind::CALL {
        true => address.clone(),
        false => {
            Address::new(kind::CALL, &address.place, format!("{} {}", call.action, address.name))
        }
    }
}

fn unsent_claim<'a>(p: &Planner<'a>, case: &Case, address: &Address) -> Option<&'a Resource> {
    let latest = p.state.at(address).next();
    latest.filter(|it| {
        it.recorded.seq > case.arrived.seq && it.request.is_none() && !it.standing.is_settled()
    })
}
