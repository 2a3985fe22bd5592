//! What to do next with a run that has stopped.

use quittance_ledger::{Address, Answer, Operation, Place, fact, kind, stored};

use crate::pending::PendingChange;
use crate::{Resource, RunStanding, State};

/// Names the command that moves the run on. One that has made no progress twice gets a way out.
pub(crate) fn next(
    state: &State,
    standing: RunStanding,
    awaiting_approval: &[PendingChange],
) -> Option<String> {
    use RunStanding::*;
    let run = &state.opening.run;
    Some(match (standing, awaiting_approval.first(), &state.environment) {
        (Running | Closed(_), ..) => return None,
        (Unresolved(_), ..) => advice_for_unresolved(state),
        _ if !state.waived_places.is_empty() => format!("quittance teardown {run}"),
        (AwaitingApproval, Some(first), _) => first.advice(run, awaiting_approval),
        (Interrupted | Stalled(_) | HalfTornDown, ..) if state.stalls > 1 => format!(
            "mend the cause and run `quittance resume {run}`, or give up with `quittance teardown {run}`"
        ),
        (Interrupted, ..) if state.opening.is_one_line() => format!(
            "`quittance teardown {run}` removes what it made, and `quittance resume {run}` runs the command again"
        ),
        (AwaitingApproval | Approved | Interrupted | Stalled(_) | HalfTornDown, ..) => {
            format!("quittance resume {run}")
        }
        (StuckPruning, _, Some(name)) => format!(
            "mend the cause and run `quittance resume {run}`, or accept what stays with `quittance waive {run} NAME --reason TEXT`, or give up with `quittance down {name}`"
        ),
        (Held(_), _, Some(name)) => format!("quittance down {name}"),
        (Held(_) | StuckPruning, _, None) => format!("quittance teardown {run}"),
    })
}

pub(crate) fn hints(state: &State, standing: RunStanding) -> Vec<String> {
    let has_failed = matches!(standing, RunStanding::Held(_)) && !standing.has_passed();
    let revisable = state.environment.as_ref().filter(|_| has_failed);
    let command = if state.opening.is_one_line() { " -- COMMAND" } else { "" };
    let revise = revisable.map(|name| {
        format!(
            "to keep the environment, mend the cause and run `quittance up {name}{command}` again"
        )
    });
    let waits = standing == RunStanding::AwaitingApproval;
    let sign = (!state.run_keys.is_empty() && !waits).then(|| {
        "the run is signed, and stays so only if each command gets its `--key` or QUITTANCE_KEY"
            .into()
    });
    revise.into_iter().chain(sign).collect()
}

/// The command that lets a spared resource go.
pub(crate) fn discard(state: &State, resource: &Resource) -> Option<String> {
    let name = state.environment.as_ref().filter(|_| resource.spared)?;
    let discard = format!("--discard {}", shell_word(&pattern_of(&resource.address)));
    Some(match state.is_pruning() || state.can_prune_again() {
        true => format!("quittance resume {} {discard}", state.opening.run),
        false if state.opening.is_one_line() => format!("quittance up {name} {discard} -- COMMAND"),
        false => format!("quittance up {name} {discard}"),
    })
}

pub fn pattern_of(address: &Address) -> String {
    format!("{}/{}", address.kind.split('.').next().unwrap_or_default(), address.name)
}

/// Quotes `text` where a shell needs it. Only a NUL cannot be quoted, and no name has one.
pub fn shell_word(text: &str) -> String {
    shlex::try_quote(text).unwrap_or_default().into()
}

/// Advises how to close an unresolved run. A failed scan is not a resource that could be waived, so
/// for one the advice is to waive its place.
fn advice_for_unresolved(state: &State) -> String {
    let run = &state.opening.run;
    if state.actor.as_ref().is_some_and(|actor| actor.purpose.is_clerical()) {
        return format!("quittance teardown {run}");
    }
    let failed = state.scans.iter().filter(|(_, scan)| scan.failure.is_some());
    // Waiving the place would be bad advice: it can be reached, and all that is there would stay.
    if is_stopped_by_a_secret(state) {
        return format!(
            "set the secret that is named above, and run `quittance teardown {run}`; if it is lost, `quittance waive {run}` accepts what stays"
        );
    }
    let stuck = state.resources.iter().filter(|it| needs_abandoning(state, it));
    let flags = String::from_iter(stuck.map(|it| format!(" --abandon {}", it.address.name)));
    if !flags.is_empty() {
        return format!("quittance teardown {run}{flags}");
    }
    let lost = failed.into_iter().find_map(|(_, scan)| match &scan.place {
        Place::Region(name) | Place::Cluster(name) => Some((&scan.place, name)),
        Place::Host(_) | Place::Ledger => None,
    });
    let waiver = match lost {
        Some((place, name)) => {
            let name = shell_word(name);
            format!("that {place} cannot be looked at with `quittance waive {run} --place {name}")
        }
        None => format!(
            "what stays with `quittance waive {run} {}",
            sole_unseen_resource(state).unwrap_or("NAME".into())
        ),
    };
    format!("mend the cause and run `quittance teardown {run}`, or accept {waiver} --reason TEXT`")
}

fn sole_unseen_resource(state: &State) -> Option<String> {
    let mut unsettled = state.resources.iter().filter(|it| !it.standing.is_settled());
    let only = unsettled.next().filter(|it| it.is(kind::UNSEEN) && unsettled.next().is_none())?;
    Some(shell_word(&only.address.name))
}

fn is_stopped_by_a_secret(state: &State) -> bool {
    let failures = state.scans.iter().filter_map(|(_, scan)| scan.failure.as_ref());
    let unread = state
        .resources
        .iter()
        .filter(|resource| state.current_problem(resource).is_some_and(|problem| !problem.remains));
    let mut reasons = failures.chain(unread.filter_map(|it| it.reason.as_ref()));
    match state.actor.as_ref().and_then(|actor| fact::LACKS_A_SECRET.of(actor)) {
        Some(lacks) => lacks && reasons.next().is_some(),
        None => reasons.any(|reason| stored::blames_a_secret(reason)),
    }
}

/// Abandoning is of no use while something else is in the stack's way, so the latest writer must
/// have got as far as deleting it.
fn needs_abandoning(state: &State, stack: &Resource) -> bool {
    let was_deleted = stack.request.as_ref().is_some_and(|request| {
        request.operation == Operation::Delete
            && request.sent > state.attached
            && request.answer == Some(Answer::Accepted)
    });
    fact::CAN_ABANDON.of(stack) && was_deleted && state.current_problem(stack).is_some()
}
