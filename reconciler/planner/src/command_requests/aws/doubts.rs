//! What a command may do to a resource of which no read can tell whose it is.
//!
//! If one of its own calls may have made the resource, the run is unproven anyway, and the command
//! must be able to go on. Otherwise the resource is someone else's.

use quittance_ledger::{Address, fact, kind};
use quittance_replay::Resource;

use super::subjects::Subject;
use crate::command_requests::Case;
use crate::context::Planner;
use crate::ownership::calls;
use crate::world::calls::{Call, MAKES, is_trusted};
use crate::world::{Sighting, Verb};

/// Lists the run's calls to the service that this request is for, each with its action.
fn calls_to_its_service<'a>(
    p: &Planner<'a>,
    case: &Case<'a>,
) -> impl Iterator<Item = (&'a Resource, &'a str)> {
    let call = case.request.hints.call.as_ref();
    let service = call.and_then(|it| it.action.split_inclusive(':').next());
    let calls = p.state.resources.iter().filter(|it| it.is(kind::CALL));
    let actions = calls.filter_map(|it| Some((it, fact::ACTION.of(it)?)));
    actions.filter(move |(_, action)| service.is_some_and(|it| action.starts_with(it)))
}

/// Without a date, only the name of an unknown call can tie it to the resource.
pub(super) fn may_be_of_an_unknown_call<'a>(
    p: &Planner<'a>,
    case: &Case<'a>,
    sighting: &Sighting,
) -> bool {
    let noun = sighting.address.kind.rsplit("::").next().unwrap_or_default();
    let entries = || p.state.resources.iter().filter(|it| it.is(kind::UNSEEN));
    !is_trusted(&sighting.address.kind)
        && calls_to_its_service(p, case).any(|(call, action)| {
            entries().any(|it| it.address.name.starts_with(action))
                && (sighting.created.is_some() || MAKES.of(call).is_some() || action.contains(noun))
                && calls::could_have_made(p, call, sighting)
        })
}

/// Says why a deletion is refused whose target no read has found, unless a call may have made that.
pub(super) fn refusal<'a>(
    p: &Planner<'a>,
    case: &Case<'a>,
    call: &Call,
    subjects: &[Subject],
) -> Option<String> {
    let is_unknown = |it: &Subject| matches!(it, Subject::Unknown);
    let target: Option<&Address> = match case.request.verb {
        Verb::Delete | Verb::Change if call.deletes_blindly => None,
        Verb::Delete if subjects.iter().any(is_unknown) => {
            call.changes.first().map(|it| &it.address)
        }
        Verb::Unknown if call.deletes_blindly && subjects.iter().all(is_unknown) => None,
        _ => return None,
    };
    let mut earlier = calls_to_its_service(p, case);
    (!earlier.any(|(it, _)| calls::may_have_made_unseen(it, target))).then(|| format!(
        "nothing shows that what {} would delete is this run's; `track: [kubernetes]` on a step leaves AWS untracked",
        call.action
    ))
}
