//! Runs that this run's commands started.

use quittance_ledger::{Address, Place, Proof, RunState, Time, evidence, fact, kind, salvage_id};
use quittance_planner::context::is_holder;
use quittance_planner::world::volumes::CLAIM_TEMPLATES;
use quittance_replay::Status;

use super::Drivers;
use crate::cloud::{Absence, Fault, Inventory, Marks, Phase, Presence, Receipt, Sighting, Target};

fn child(id: &str, uid: &str) -> Sighting {
    Sighting::new(Address::new(kind::CHILD_RUN, &Place::Ledger, id), uid, Some(Time::default()))
}

impl Drivers {
    pub(super) async fn child_runs(&self) -> Result<Inventory, Fault> {
        let store = self.host.runs.store().await?;
        let mut sightings = Vec::new();
        let mut children = store.children(&self.opening.run).await?;
        for salvaged in &self.salvaged {
            children.extend(store.children(salvaged).await?);
        }
        for (id, registered) in children {
            // One child that is damaged must not hide the others.
            let closed = match store.load(&id).await {
                Ok(run) => run.state.is_closed(),
                Err(_) => store.is_salvaged(&id).await?,
            };
            let claim = registered.parent.map(|parent| parent.claim).unwrap_or_default();
            let (marks, phase) = (
                Marks::new(&self.opening.uid, claim),
                if closed { Phase::Ended } else { Phase::Ready },
            );
            sightings.push(Sighting { marks, phase, ..child(&id, &registered.uid) });
        }
        Ok(Inventory { sightings, covered: "child runs".into(), ..Inventory::default() })
    }

    pub(super) async fn child_presence(&self, target: &Target) -> Result<Presence, Fault> {
        let (store, run) = (self.host.runs.store().await?, &target.address.name);
        let state = match store.load(run).await {
            // The salvage run that took it over is also a child, and is accounted for separately.
            Err(_) if store.is_salvaged(run).await? => {
                let note = format!("taken over by {}", salvage_id(run));
                return Ok(Presence::Absent(Absence::noting(Proof::Read, note)));
            }
            loaded => loaded?.state,
        };
        if !state.is_closed() {
            return Ok(Presence::read(Some(child(&state.opening.run, &state.opening.uid))));
        }
        let head = format!("{} {}", state.head.seq, state.head.hash);
        let untracked = Status::of(&state, RunState::Closed).untracked.join(", ");
        let caveat = if untracked.is_empty() { "" } else { "; its untracked steps: " };
        let note = format!(
            "closed clean, with {} exceptions, at event {head}{caveat}{untracked}",
            state.staying().count()
        );
        let evidence =
            evidence([("head", head), ("verdict", "clean".into()), (fact::NOTE.0, note)]);
        Ok(Presence::Absent(Absence { evidence, ..Absence::by(Proof::Read) }))
    }

    /// Says whether the child run has nothing that holds data, or could have made a holder unseen.
    pub(super) async fn child_is_empty(&self, run: &str) -> Result<bool, Fault> {
        let (state, kinds) = (
            self.host.runs.store().await?.load(run).await?.state,
            quittance_planner::kinds::built_in(),
        );
        let mut unsettled = state.resources.iter().filter(|it| !it.standing.is_settled());
        Ok(!unsettled.any(|resource| {
            is_holder(&kinds, &resource.address, resource)
                || CLAIM_TEMPLATES.of(resource).next().is_some()
        }))
    }

    pub(super) async fn tear_down_child(&self, target: &Target) -> Result<Receipt, Fault> {
        let status = self.host.runs.tear_down(&target.address.name).await?;
        let verdict = status.verdict.map(|verdict| verdict.to_string()).unwrap_or_default();
        if status.state != RunState::Closed {
            return Err(Fault::invalid(format!(
                "it ended {verdict} at event {}; see `quittance status {}`",
                status.head.seq, status.run
            )));
        }
        Ok(Receipt::default())
    }
}
