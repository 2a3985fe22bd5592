//! The local processes of one attempt of a command.

use quittance_ledger::{StepKind, Time};
use quittance_replay::{Resource, Step};

use crate::context::{Halt, Kind, Planner, Progress, Rank};
use crate::teardown::removal;
use crate::world::processes::OnAnotherHost;
use crate::world::{Request, Sighting};

fn out_of_sight(sighting: &Sighting) -> Option<String> {
    let OnAnotherHost { host } = sighting.detail()?;
    Some(format!("they ran on {host}, which cannot be seen from here; they end with that machine"))
}

pub(crate) struct Processes;

impl Kind for Processes {
    fn is_read_again(&self) -> bool {
        false
    }

    fn is_found_by_nonce(&self) -> bool {
        true
    }

    fn rank(&self, _: &Resource) -> Rank {
        Rank::Processes
    }

    fn goes_before_a_retry(&self, _: &Step, _: &Resource) -> bool {
        true
    }

    fn is_of_no_use_later(&self) -> bool {
        true
    }

    /// A command must not start again while its last attempt may be running somewhere else.
    fn before_settling<'a>(
        &self,
        p: &mut Planner<'a>,
        processes: &'a Resource,
        sighting: Option<&'a Sighting>,
        _: Time,
    ) -> Progress {
        let step = processes.step.map(|it| p.state.step(it));
        let may_run_again =
            step.is_some_and(|it| it.spec.kind == StepKind::Command && !it.dismantled);
        let unseen = sighting.and_then(out_of_sight).filter(|_| may_run_again);
        unseen.map_or(Ok(()), |why| Err(Halt::unaccounted(why)))
    }

    fn exception(&self, p: &Planner, processes: &Resource, sighting: &Sighting) -> Option<String> {
        out_of_sight(sighting).or_else(|| removal::common_exception(p, processes, sighting))
    }

    /// A command has its step's `timeout`.
    fn has_own_limit(&self, request: &Request) -> bool {
        matches!(request, Request::Run { .. })
    }
}
