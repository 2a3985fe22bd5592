//! What a command may have left where no read can find it. Each keeps the verdict `unproven`.

use quittance_ledger::{Proof, fact};
use quittance_replay::{Resource, Step, shell_word};

use crate::context::{Halt, Kind, Lookup, Planner, Progress, Properties, all};
use crate::ownership::settling;
use crate::ownership::unseen::{cleanup_of, record, record_login};
use crate::teardown::cleanup;
use crate::world::Absence;
use crate::world::processes::{self, WENT_AROUND};

fn record_entries(p: &mut Planner, step: &Step) -> Progress {
    let state = p.state;
    let Some(first) = processes::of(state, step).next() else { return Ok(()) };
    if let Some(server) = processes::of(state, step).flat_map(|it| WENT_AROUND.of(it)).next() {
        record_login(p, first, server)?;
    }
    match state.is_torn_down() && cleanup::is_owed(state, step) {
        true => record(
            p,
            first,
            cleanup_of(step),
            "the cleanup has not passed, so what the step made untracked may be left; `teardown` tries it again",
        ),
        false => Ok(()),
    }
}

pub(crate) struct Unseen;

impl Kind for Unseen {
    fn properties(&self) -> Properties {
        Properties { lookup: Lookup::Nonce, is_read_once: true, ..Properties::default() }
    }

    fn settle_unread(&self, p: &mut Planner, entry: &Resource) -> Option<Progress> {
        Some(settle_entry(p, entry))
    }

    fn final_check(&self, p: &mut Planner) -> Progress {
        all(p.state.steps.iter().map(|step| record_entries(p, step)))
    }
}

fn settle_entry(p: &mut Planner, entry: &Resource) -> Progress {
    let step = entry.step.map(|step| p.state.step(step));
    if step
        .is_some_and(|step| entry.address == cleanup_of(step) && !cleanup::is_owed(p.state, step))
    {
        let absence = Absence::noting(Proof::Read, "the cleanup has passed since".into());
        return settling::absent(p, entry, &absence, p.now);
    }
    Err(Halt::unaccounted(format!(
        "{}; once you have checked by hand: `quittance waive {} {} --reason TEXT`",
        fact::WHY.of(entry).unwrap_or_default(),
        p.state.opening.run,
        shell_word(&entry.address.name)
    )))
}
