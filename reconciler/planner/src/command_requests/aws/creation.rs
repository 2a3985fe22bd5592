//! A call that creates. Many succeed on what is there already, so that is read first.

use quittance_ledger::{Address, Evidence, Outcome, fact, kind};

use quittance_replay::Resource;

use super::subjects::{self, Subject};
use super::{call_address, change, change_shared, missing_log_groups, send, unsent_claim};
use crate::command_requests::Case;
use crate::context::{Halt, Planner, Progress, all, is_holder};
use crate::keep_and_shared::discard::{discard_flag, discarding};
use crate::keep_and_shared::shared;
use crate::ownership::shared_writes::Write;
use crate::ownership::{calls, claims, settling};
use crate::teardown::removal;
use crate::world::Refusal;
use crate::world::calls::{
    By, Call, LOGS_TO, MAKES, Making, PROTECTED_BY_TOOL, STARTED_CODE, Sought,
};

pub(super) fn create<'a>(
    p: &mut Planner<'a>,
    case: &Case<'a>,
    call: &Call,
    making: &Making,
    changed: &[Subject<'a>],
) -> Progress<Refusal> {
    let address = call_address(case, call);
    if unsent_claim(p, case, &address).is_some() {
        return send(p, case, call, Evidence::new());
    }
    let traits = quittance_catalog::traits(&making.kind);
    if let Some(Subject::Ours(parent) | Subject::PartOf(parent)) = changed.first()
        && (making.is_a_part || traits.is_some_and(|it| it.part_of.is_some()))
        && (parent.step, parent.attempt) == (Some(case.step.id), case.step.attempt)
    {
        // It goes when its parent does, whatever comes of the request.
        return change(p, case, parent);
    }
    if let Some(same) = &making.same
        && let Some(shared) = shared_name(p, case, making, same)
    {
        let is_there = match p.observe(same.clone(), case.fresh(case.arrived), |_| same.clone()) {
            Err(Halt::Unreadable(_)) => true,
            found => !found?.is_empty(),
        };
        return change_shared(
            p,
            case,
            &shared,
            if is_there { Write::Change } else { Write::Creation },
        );
    }
    let mut facts = Evidence::from([MAKES.is(&making.kind)]);
    // AWS refuses a repeat whose tags differ from those of the first request.
    let mut mark = p.state.at(&address).last().map(|first| calls::marks(p, first).claim);
    if let Some(same) = &making.same {
        all(p
            .state
            .at(&same.address)
            .map(|it| settling::confirm_deletion(p, it, case.fresh(it.touched))))?;
        for there in subjects::find(p, case, same)? {
            match there {
                Subject::Missing { .. } | Subject::Unknown => match was_missed(p, same) {
                    Some(true) => facts.extend([calls::WAS_FREE.set()]),
                    // The marks would make the run's own of what may be someone else's.
                    Some(false) => mark = Some(String::new()),
                    None => {}
                },
                Subject::Ours(ours) if is_left_in_its_way(p, case, call, ours) => {
                    let address = &ours.address;
                    if discarding(p.state, address, ours).is_some() {
                        return removal::remove_for(p, case.step, ours).and(Err(Halt::Pending));
                    }
                    return Ok(Refusal::Taken(format!(
                        "{address} is from an interrupted attempt, and was kept for its data; {} lets it go",
                        discard_flag(address)
                    )));
                }
                Subject::Ours(ours) if ours.is_made_by_a_call() => {
                    mark = Some(crate::context::requests::marks(p, ours).claim)
                }
                Subject::Ours(_) | Subject::PartOf(_) => mark = Some(String::new()),
                Subject::Shared(address) => return change_shared(p, case, &address, Write::Change),
                Subject::Strangers(_) | Subject::OfAnotherRun(..) => {
                    return there.refusal(p.state, case).map(Refusal::Taken).ok_or(Halt::Pending);
                }
            }
        }
        facts
            .extend((!making.is_private).then(|| calls::facts_to_find(same)).into_iter().flatten());
    }
    let runs_code =
        making.kind == kind::STACK || traits.is_none_or(|it| it.runs_code || !it.is_checked);
    p.note(case.processes, runs_code.then(|| STARTED_CODE.set()))?;
    let is_marked = making.takes_marks && !case.request.hints.drops_marks;
    facts.extend(match mark {
        Some(mark) if is_marked && !mark.is_empty() => Some(fact::MARK.is(mark)),
        None if is_marked => None,
        _ => Some(claims::UNMARKED.set()),
    });
    facts.extend((making.needs_marks && !is_marked).then(|| calls::LEAVES_PARTS.set()));
    let log_groups = missing_log_groups(p, case, call)?;
    facts.extend((!log_groups.is_empty()).then(|| LOGS_TO.is(log_groups)));
    facts.extend(
        (!call.uses.is_empty()).then(|| fact::USES.is(call.uses.iter().map(String::as_str))),
    );
    facts.extend(call.protects.map(|it| PROTECTED_BY_TOOL.is(it)));
    send(p, case, call, facts)
}

/// Says whether `ours` is all that remains of an attempt which the tool may know nothing of.
fn is_left_in_its_way(p: &Planner, case: &Case, call: &Call, ours: &Resource) -> bool {
    let mut since = case
        .step
        .history
        .iter()
        .skip(ours.attempt.saturating_sub(1) as usize)
        .map(|it| it.outcome());
    ours.step == Some(case.step.id)
        && is_holder(p.kinds, &ours.address, ours)
        && since.next() == Some(Some(Outcome::Aborted))
        && since.all(|it| it != Some(Outcome::Passed))
        && calls::creation(&call.action).is_some_and(|it| it.taken.is_some())
}

/// `None` if the read has failed.
fn was_missed(p: &Planner, sought: &Sought) -> Option<bool> {
    Some(p.observations.latest::<Sought>(sought)?.result.as_ref().ok()?.is_empty())
}

/// Returns the address of what the call makes, if the step shares that.
fn shared_name(p: &Planner, case: &Case, making: &Making, same: &Sought) -> Option<Address> {
    let names = match &same.by {
        By::Lookup(_) if making.is_private => Vec::new(),
        By::Lookup(keys) => keys.values().collect(),
        _ => vec![&same.address.name],
    };
    let mut addresses =
        names.into_iter().map(|it| Address { name: it.clone(), ..same.address.clone() });
    addresses.find(|it| shared::covers(p, case.step, it))
}
