//! The local processes of one attempt of a command.

use quittance_ledger::{StepKind, Time};
use quittance_replay::Resource;

use crate::context::{DeletedBefore, Halt, Kind, Lookup, Planner, Progress, Properties, Rank};
use crate::world::Sighting;
use crate::world::processes::OnAnotherHost;

fn out_of_sight(sighting: &Sighting) -> Option<String> {
    let OnAnotherHost { host } = sighting.detail()?;
    Some(format!("they ran on {host}, which cannot be seen from here; they end with that machine"))
}

pub(crate) struct Processes;

impl Kind for Processes {
    fn properties(&self) -> Properties {
        Properties {
            rank: Rank::Processes,
            lookup: Lookup::Nonce,
            is_read_once: true,
            deleted_before: DeletedBefore::RetryOrRevision,
            ..Properties::default()
        }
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

    fn exception(
        &self,
        _: &Planner,
        _: &Resource,
        sighting: &Sighting,
        usual: Option<String>,
    ) -> Option<String> {
        out_of_sight(sighting).or(usual)
    }
}
