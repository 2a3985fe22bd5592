//! The requests of tracked commands. Each is passed on under an intent, or turned down.

mod aws;
mod belonging;
mod deletion;

use std::sync::Arc;

use foldhash::HashSet;
use quittance_ledger::{Address, Event, Evidence, Operation, Place};
use quittance_replay::{Resource, Stamp, Standing, Step};

use crate::context::requests::{self, order, quiet_from};
use crate::context::{Freshness, Halt, Planner, Progress, all, at_rest};
use crate::deletion_guard::volume_claims::spare_from_change;
use crate::keep_and_shared::shared;
use crate::ownership::shared_writes::{self, Write};
use crate::ownership::{self, calls, claims, settling, stacks, unseen};
use crate::world::{Marks, Refusal, Relay, Request, Sighting, ToolRequest, Verb};

/// One request while it is being decided.
struct Case<'a> {
    request: &'a Arc<ToolRequest>,
    /// The processes that sent it, and their step.
    processes: &'a Resource,
    step: &'a Step,
    /// The tool may have seen anything up to this moment, so no older read will do.
    arrived: Stamp,
}

impl Case<'_> {
    fn fresh(&self, after: Stamp) -> Freshness {
        Freshness::after(after.max(self.arrived)).asked_from(self.arrived.at)
    }

    fn relay<T>(
        &self,
        p: &mut Planner,
        resource: &Resource,
        operation: Operation,
        (identity, marks): (Option<String>, Marks),
    ) -> Progress<T> {
        let request = self.request.clone();
        order(
            p,
            resource,
            Request::Relay(Relay {
                request,
                step: self.step.spec.id.clone(),
                operation,
                identity,
                marks,
            }),
        )
    }
}

/// Moves each waiting request on. Those for one object take turns.
pub(crate) fn serve_all(p: &mut Planner) {
    // While a command runs, nothing else follows its calls.
    if !p.busy.is_empty() {
        _ = calls::settle_sent(p);
    }
    let mut served = HashSet::default();
    let waiting = p.observations.tool_requests.iter();
    for (arrived, request) in waiting.filter(|(_, it)| served.insert(&it.address)) {
        let refusal = match serve(p, request, *arrived) {
            Ok(refusal) => refusal,
            Err(Halt::Failed(why) | Halt::Stuck { what: why, .. }) => Refusal::Forbidden(why),
            Err(Halt::Unreadable(fault)) => Refusal::Undecided(fault.to_string()),
            Err(Halt::Pending | Halt::Waiting(_) | Halt::Approval) => continue,
        };
        p.plan.refusals.push((request.clone(), refusal));
    }
}

fn serve<'a>(
    p: &mut Planner<'a>,
    request: &'a Arc<ToolRequest>,
    arrived: Stamp,
) -> Progress<Refusal> {
    let (state, address) = (p.state, &request.address);
    let processes = state.at(&request.processes).find(|it| p.busy.contains(&it.id));
    let Some((processes, step)) = processes.and_then(|it| Some((it, it.step?))) else {
        return Err(Halt::Failed("the command that asked has ended".into()));
    };
    if request.verb == Verb::LogIn {
        return unseen::record_login(p, processes, &address.name).map(|()| Refusal::Unwatched);
    }
    let case = Case { request, processes, step: state.step(step), arrived };
    if let Some(call) = &request.hints.call {
        return aws::serve(p, &case, call);
    }
    join_cluster(p, request)?;
    if !state.places().contains(&address.place) {
        return Err(Halt::Failed(format!("{} is waived, or is not pinned", address.place)));
    }
    state.at(address).try_for_each(|record| p.idle(record))?;
    shared_writes::settle_at(p, address)?;
    if request.verb == Verb::Unknown {
        return unseen::record_call(p, processes, address).map(|()| Refusal::Unwatched);
    }
    match (request.verb, read_and_reconcile(p, &case)?) {
        (Verb::Create, _) | (Verb::Put { .. }, None) => create(p, &case),
        (_, None) => Ok(Refusal::NotFound),
        (_, Some(sighting)) => change_or_delete(p, &case, sighting),
    }
}

/// A cluster becomes part of the scope at the first write to it.
fn join_cluster(p: &mut Planner, request: &ToolRequest) -> Progress {
    let place = &request.address.place;
    let (Place::Cluster(name), Some((cluster, time))) = (place, &request.hints.new_cluster) else {
        return Ok(());
    };
    if p.state.opening.scope.clusters.contains_key(name) {
        return Ok(());
    }
    match p.added.insert((Address::new("", place, ""), String::new())) {
        true => p.record(Event::ClusterJoined {
            name: name.clone(),
            cluster: cluster.clone().into(),
            time: *time,
        }),
        false => Err(Halt::Pending),
    }
}

/// Returns what is at the address, once the records there agree with it. A creation fails
/// harmlessly if the name is taken, so it needs no read unless a record is in question.
fn read_and_reconcile<'a>(p: &mut Planner<'a>, case: &Case) -> Progress<Option<&'a Sighting>> {
    let (state, address) = (p.state, &case.request.address);
    let in_question = |it: &&Resource| it.standing == Standing::Owned || it.unanswered > 0;
    let records: Vec<_> = state.at(address).filter(in_question).collect();
    let creates = match case.request.verb {
        Verb::Put { expects_none } => expects_none && !shared::covers(p, case.step, address),
        verb => verb == Verb::Create,
    };
    if creates && records.is_empty() {
        return Ok(None);
    }
    let changed = state.at(address).map(|it| it.touched).max().unwrap_or_default();
    let presence = p.presence_at(address, case.fresh(changed))?;
    for record in records {
        let ours = presence.sighting().filter(|it| ownership::is_ours(p, record, it));
        match (record.standing, ours) {
            (Standing::Claimed, Some(sighting)) => claims::bind(p, record, sighting)?,
            // While a late copy of its creation may arrive, it is not gone for good.
            (Standing::Owned, None) if p.now >= quiet_from(p, record) => {
                settling::gone(p, record, presence)?
            }
            _ => {}
        }
    }
    Ok(presence.sighting())
}

fn create<T>(p: &mut Planner, case: &Case) -> Progress<T> {
    let (step, address) = (case.step, &case.request.address);
    if shared::covers(p, step, address) {
        let record = shared_writes::record(p, step, address, Write::Creation)?;
        return case.relay(p, record, Operation::Create, (None, Marks::default()));
    }
    let unbound = |it: &&Resource| it.standing == Standing::Claimed && !shared::is_record(it);
    match p.state.at(address).find(unbound) {
        Some(claim) => case.relay(p, claim, Operation::Create, (None, requests::marks(p, claim))),
        None => {
            let facts =
                Evidence::from_iter(case.request.hints.drops_marks.then(|| claims::UNMARKED.set()));
            claims::add(p, step, address, &facts, Vec::new())
        }
    }
}

/// Relays the request if the run may make it, and otherwise refuses it.
fn change_or_delete(p: &mut Planner, case: &Case, sighting: &Sighting) -> Progress<Refusal> {
    let (address, deletes) = (&sighting.address, case.request.verb == Verb::Delete);
    let (may_be_idle, pattern) =
        (case.request.hints.may_be_idle, quittance_replay::pattern_of(address));
    match ownership::marked_for_another(p, sighting) {
        Some(_) if may_be_idle => return Ok(Refusal::Untried),
        Some(other) => {
            return Err(Halt::Failed(format!(
                "{address} is marked for {other}, which will delete it; an object for both runs must be under `shared` in both, as `{pattern}`"
            )));
        }
        None => {}
    }
    let fence = (Some(sighting.identity.clone()), sighting.marks.clone());
    match belonging::owned_record(p, case, sighting)? {
        Some(ours) if deletes => {
            deletion::prepare(p, case, ours, sighting)?;
            case.relay(p, ours, Operation::Delete, fence)
        }
        Some(ours) => {
            let sets_policy = case.request.hints.deletes_when_scaled;
            spare_from_change(p, ours, sighting, sets_policy, case.arrived)?;
            case.relay(p, ours, Operation::Update, fence)
        }
        None if deletes => Err(Halt::Failed(format!(
            "{address} is not this run's, so it is not deleted; `shared` only lets a step create or change such an object"
        ))),
        None if may_be_idle => Ok(Refusal::Untried),
        None if shared::covers(p, case.step, address) => {
            let record = shared_writes::record(p, case.step, address, Write::Change)?;
            case.relay(p, record, Operation::Update, fence)
        }
        None => Err(Halt::Failed(format!(
            "{address} is not this run's; to let step {} change it, {}",
            case.step.spec.id,
            shared::how_to_share(p.state, address)
        ))),
    }
}

/// Settles what a command's requests have left open, once it has ended: claims that never bound,
/// and deletions that have taken effect. Teardown takes up whatever cannot be read now.
pub(crate) fn conclude<'a>(p: &mut Planner<'a>, step: &'a Step, ended: Stamp) -> Progress {
    let state = p.state;
    let unbound = state.resources_of(step).filter(|claim| {
        let is_of_a_request =
            matches!(claim.address.place, Place::Cluster(_)) || shared::is_record(claim);
        claim.standing == Standing::Claimed && is_of_a_request
    });
    let resolved = all(unbound.map(|it| p.idle(it).and_then(|()| at_rest(claims::resolve(p, it)))));
    // An attempt that was interrupted never got to confirm its own deletions.
    let confirmed = all(state.resources.iter().map(|object| {
        at_rest(settling::confirm_deletion(
            p,
            object,
            Freshness::after(object.touched.max(step.started)),
        ))
    }));
    let called = conclude_calls(p, step);
    let made = state
        .resources_of(step)
        .filter(|it| it.is_made_by_a_call() && it.standing == Standing::Owned);
    let kinds = p.kinds;
    let listed = all(made.filter(|it| kinds.of(&it.address).is_stack()).map(|stack| {
        at_rest(stacks::record_members(p, stack, Freshness::after(stack.touched.max(ended))))
    }));
    all([resolved, confirmed, called, listed])
}

/// Settles the calls to AWS of a step whose command has ended.
pub(crate) fn conclude_calls(p: &mut Planner, step: &Step) -> Progress {
    let open = calls::open(p.state).filter(|it| it.step == Some(step.id));
    all(open.map(|call| at_rest(calls::settle(p, call))))
}
