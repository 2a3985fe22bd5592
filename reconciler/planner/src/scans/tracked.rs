//! When the gateway has seen all that the run's commands did in AWS, so that no scan could add to it.

use quittance_ledger::{Place, StepKind, kind};
use quittance_replay::{State, Step};

use crate::world::calls::{STARTED_CODE, has_called_aws};
use crate::world::processes;

pub(super) fn saw_all_in_aws(state: &State) -> bool {
    let asks_for_scans = state.opening.scope.aws.as_ref().is_some_and(|it| !it.kinds.is_empty());
    let mut holders = state.steps.iter().filter(|step| step.had_an_open_claim());
    !asks_for_scans
        && !state.lost_events
        && holders.all(|step| saw_all_of(state, step))
        && !state.resources.iter().any(|it| it.is(kind::UNSEEN))
}

fn saw_all_of(state: &State, step: &Step) -> bool {
    // Where the run file asks for AWS, a command that does not call it, or that deploys to a
    // cluster, may have handed its marks to something that does.
    let has_kept_its_marks = || {
        has_called_aws(state, step)
            && !state.resources_of(step).any(|it| matches!(it.address.place, Place::Cluster(_)))
    };
    step.definitions_run().all(|it| it.kind == StepKind::Command)
        && processes::were_tracked_in_aws(state, step)
        && !processes::of(state, step).any(|it| STARTED_CODE.of(it))
        && (state.joined_aws || has_kept_its_marks())
}
