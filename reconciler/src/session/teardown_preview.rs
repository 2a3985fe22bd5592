//! `teardown --dry-run`: what a teardown would do. It never writes anything, anywhere.

use std::sync::Arc;

use async_trait::async_trait;
use quittance_ledger::{Address, Entry, Event, Head, Purpose, Time, random_id};
use quittance_planner::Goal;
use quittance_planner::preview::Action;
use quittance_planner::teardown::cleanup::cleanup_is_due;
use quittance_replay::{Resource, Standing, Teardown};

use super::forecast::{Fates, foretell};
use super::preflight::confirm_scope;
use super::preview::{Preview, ResourcePreview, order, step_preview};
use super::writer::adopt_rules;
use super::{Quittance, step_called};
use crate::Error;
use crate::executor::{Log, Masking, Recorder, drive};

impl Quittance {
    /// Runs a proof against a log that keeps nothing, and lists what it finds still owned.
    pub(crate) async fn dry_run(&self, run: &str, only: Option<&str>) -> Result<Preview, Error> {
        let state = self.store().await?.load(run).await?.state;
        let only = only.map(|step| step_called(&state, step).map(|step| step.id)).transpose()?;
        let drivers = self.drivers(&state, None, false).await?;
        confirm_scope(&drivers, &state).await?;
        let discards = self.discards_for(&state, &drivers).await?;
        let masking = Masking::new(&state.opening, drivers.secrets.clone());
        let log = Arc::new(Nowhere(state.head.seq.into()));
        let mut recorder =
            Recorder::new(state, log, Arc::new(()), Time::now(), Box::new(random_id))
                .with_masking(masking);
        let actor = quittance_ledger::Actor {
            key: None,
            ..self.actor(Purpose::Prove, Default::default(), None)
        };
        recorder.append(Event::Attached(actor.into()))?;
        adopt_rules(&mut recorder)?;
        let drivers = Arc::new(drivers);
        let observations =
            drive(&mut recorder, drivers.clone(), Goal::Prove, self.signal.subscribe()).await?;
        let (state, kinds) = (recorder.state(), &quittance_planner::kinds::built_in());
        let specs: Vec<_> = state.steps.iter().map(|step| step.spec.clone()).collect();
        let affected = |index: &usize| {
            only.is_none_or(|only| {
                state.steps[*index].id == only || state.depends_on(state.steps[*index].id, only)
            })
        };
        let cleanups = (0..specs.len()).filter(affected).map(|index| &state.steps[index]);
        let cleanups = cleanups.filter(|step| cleanup_is_due(state, step)).map(|step| {
            format!("step {}: its `cleanup` would run first, and may delete more", step.spec.id)
        });
        let mut ending = state.clone();
        ending.discarding.extend(discards);
        (0..specs.len()).filter(affected).for_each(|index| ending.steps[index].dismantled = true);
        if only.is_none() {
            ending.teardown = Some((Teardown::Full, state.attached));
        }
        let Fates { actions: fates, contents, notes } =
            foretell(drivers.clone(), ending, observations).await?;
        let unpruned = |index: &usize| !state.steps[*index].pruned;
        let steps =
            order(&specs).into_iter().rev().filter(affected).filter(unpruned).map(|index| {
                // The proof has just excepted what the run file keeps, and that must be listed too.
                let open = |it: &&Resource| {
                    !it.standing.is_settled()
                        || it.standing == Standing::Excepted && it.settled > Some(state.attached)
                };
                let preview = |it: &Resource| {
                    ResourcePreview::of(
                        kinds,
                        fates[it.id.0 as usize],
                        &recorder.recorded().resource(it.id).address,
                    )
                };
                let resources = state.resources_of(&state.steps[index]).filter(open).map(preview);
                let inside = contents.iter().filter(|(container, _)| {
                    state.resource(*container).step == Some(state.steps[index].id)
                });
                let inside = inside.map(|(_, holder)| {
                    let name = drivers.secrets.mask_name(&holder.name);
                    ResourcePreview::of(kinds, Action::Delete, &Address { name, ..holder.clone() })
                });
                step_preview(&specs, index, resources.chain(inside).collect())
            });
        Ok(Preview {
            run: run.into(),
            scope: Vec::new(),
            steps: steps.collect(),
            notes: cleanups.chain(notes).collect(),
        })
    }
}

struct Nowhere(std::sync::atomic::AtomicU64);

#[async_trait]
impl Log for Nowhere {
    fn append(&self, _: &Entry) -> Result<Head, Error> {
        Ok(Head {
            seq: self.0.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1,
            ..Head::default()
        })
    }

    async fn sync(&self, _: u64) -> Result<(), Error> {
        Ok(())
    }
}
