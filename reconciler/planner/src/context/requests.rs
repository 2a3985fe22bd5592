//! Sending a request, and reading from the journal what came of the last one.

use quittance_ledger::{Answer, Operation, Origin, Rules, Time};
use quittance_replay::{Request as Sent, Resource, Standing};

use super::{Halt, Order, Planner, Progress};
use crate::world::stack::{DEPLOY_ROLE, ROLE_IS_OPTIONAL};
use crate::world::{Marks, Request, Target};

const MAX_SENDS: u32 = 15;

pub(crate) fn target(p: &Planner, resource: &Resource) -> Target {
    let mut facts = resource.facts.clone();
    // An earlier release deployed without a role that was denied, and such a run must still end.
    if p.state.is_torn_down()
        && p.state.opened_under() < Rules::SAFE_DEFAULTS
        && DEPLOY_ROLE.of(resource).is_some()
    {
        facts.extend([ROLE_IS_OPTIONAL.set()]);
    }
    // What a failed attempt made must also give up its name, which a scheduled deletion would keep.
    let step = resource.step.map(|it| p.state.step(it)).filter(|_| resource.is_made_by_a_call());
    let is_going = p.state.teardown.is_some()
        || step.is_some_and(|it| p.replacing.is_some() || !it.is_running() && !it.passed());
    Target {
        address: resource.address.clone(),
        identity: resource.identity.clone(),
        created: resource.created,
        facts,
        purge: is_going && p.state.purges(resource),
        awaited: p.state.teardown.is_none()
            && p.may_delete()
            && resource.identity.is_some()
            && sent_since(resource, Operation::Delete, 0).is_none(),
        is_absent: resource.standing == Standing::Absent,
    }
}

/// Sends `request`, or sends it again after a pause if the last try settled nothing.
pub(crate) fn send<T>(p: &mut Planner, resource: &Resource, request: Request) -> Progress<T> {
    let operation = request.operation();
    if let Some(last) = sent_since(resource, operation, p.state.attached.seq)
        && let Some(Answer::Deferred(cause) | Answer::Lost(cause)) = &last.answer
    {
        let failures = last.tries - last.accepted;
        if failures >= MAX_SENDS + last.accepted {
            let address = &resource.address;
            return Err(Halt::Failed(format!(
                "cannot {operation} {address} in {failures} tries: {cause}"
            )));
        }
        p.pause_until(resource.touched.at + p.backoff(failures))?;
    }
    order(p, resource, request)
}

/// Sends `request` at once.
pub(crate) fn order<T>(p: &mut Planner, resource: &Resource, request: Request) -> Progress<T> {
    if p.handled.insert(resource.id) {
        // A command has its step's `timeout`.
        let has_own_limit = matches!(request, Request::Run { .. })
            || p.rules(resource).properties().has_own_time_limit;
        let target = target(p, resource);
        p.plan.orders.push(Order { resource: resource.id, target, request, has_own_limit });
    }
    Err(Halt::Pending)
}

/// Fails if the server refused the resource's latest request, and that was sent after `seq`.
pub(crate) fn not_refused(resource: &Resource, seq: u64) -> Progress {
    match own_request(resource, seq) {
        Some(Sent { operation, answer: Some(Answer::Refused(cause)), .. }) => {
            Err(Halt::Failed(format!("cannot {operation} {}: {cause}", resource.address)))
        }
        _ => Ok(()),
    }
}

/// What came of a tool's request says nothing about our own, which may be quite different.
fn own_request(resource: &Resource, seq: u64) -> Option<&Sent> {
    resource.request.as_ref().filter(|it| !it.by_tool && it.sent.seq > seq)
}

/// Returns the latest request, if it was our own, for `operation`, and sent after `seq`.
pub(crate) fn sent_since(resource: &Resource, operation: Operation, seq: u64) -> Option<&Sent> {
    own_request(resource, seq).filter(|it| it.operation == operation)
}

/// Returns when no request that went unanswered can take effect any more.
pub(crate) fn quiet_from(p: &Planner, resource: &Resource) -> Time {
    match resource.unanswered {
        0 => Time::default(),
        _ => resource.deadline + p.policy().settle,
    }
}

/// Returns the marks of the claim that the resource goes back to.
pub(crate) fn marks(p: &Planner, resource: &Resource) -> Marks {
    let claim = match (&resource.claim, resource.origin) {
        (Some(claim), _) => claim.nonce.as_str(),
        (
            _,
            Some(
                Origin::Marked { claim: source }
                | Origin::Derived { parent: source, .. }
                | Origin::Created { call: source },
            ),
        ) => return marks(p, p.state.resource(source)),
        _ => "",
    };
    Marks::new(&p.state.opening.uid, claim)
}
