//! A table of queue records, and the worker that turns each into a Job.

use std::time::Duration;

use quittance_executor::cloud::{Fault, Marks};
use quittance_ledger::{Address, kind};
use quittance_planner::kinds::job;
use quittance_planner::kinds::queue_record::{Detail, Stage};

use super::{Happening, Thing, World, cluster, conflict};

impl World {
    pub(super) fn submit_record(&mut self, address: &Address, marks: &Marks) -> Thing {
        let wait = self.up_to(Duration::from_secs(30));
        self.schedule(wait, Happening::WorkerTakes(marks.claim.clone()));
        let spared = self.wishes.keep_record;
        let record = self.add(address, marks);
        (record.id, record.spared) = (marks.claim.clone(), spared);
        record.record = Some(Detail {
            status: String::new(),
            stage: Stage::Queued,
            times_taken: 0,
            job: Default::default(),
            workload_not_created: false,
        });
        record.clone()
    }

    fn record_in(&mut self, id: &str, stage: Stage) -> Option<&mut Detail> {
        self.with_id(id)?.record.as_mut().filter(|it| it.stage == stage)
    }

    pub(super) fn take_record(&mut self, id: &str) {
        let Some(detail) = self.record_in(id, Stage::Queued) else { return };
        (detail.stage, detail.times_taken) = (Stage::Active, detail.times_taken + 1);
        let copies_marks = self.wishes.worker_copies_marks;
        let marks = self.known(id).filter(|_| copies_marks).map(|it| it.marks.clone());
        let name = format!("work-{}", self.things.len());
        let address = Address::new(job::KIND, &cluster(), format!("ns/{name}"));
        let job = self.create_object(&address, &marks.unwrap_or_default(), Default::default());
        let (took, dies) = (self.up_to(Duration::from_secs(20)), self.chance(20));
        self.schedule(took, Happening::WorkerEnds(id.into()));
        let shelters = self.known(id).unwrap().shelters;
        let made = self.with_id(&job.id).unwrap();
        (made.worked_for, made.shelters) = (Some(id.into()), shelters);
        if dies {
            // Nothing names this Job, so only its marks or a person can find it.
            self.with_id(id).unwrap().needs_a_person = !copies_marks;
        } else {
            self.record_in(id, Stage::Active).unwrap().job = ["ns".into(), name, job.id].map(Some);
        }
    }

    pub(super) fn end_record(&mut self, id: &str) {
        let (requeued, wait) = (self.rng.bool(), self.up_to(Duration::from_secs(20)));
        let Some(detail) = self.record_in(id, Stage::Active) else { return };
        detail.stage = match (&detail.job[0], requeued) {
            (Some(_), _) => Stage::Succeeded,
            (None, true) => Stage::Queued,
            (None, false) => Stage::Failed,
        };
        self.schedule(wait, Happening::WorkerTakes(id.into()));
    }

    /// A stack's update that is cancelled ends as it would have.
    pub(super) fn cancel(&mut self, thing: &Thing) -> Result<(), Fault> {
        if thing.address.kind == kind::STACK {
            return Ok(());
        }
        let queued = self.record_in(&thing.id, Stage::Queued);
        queued.map_or_else(conflict, |detail| {
            detail.stage = Stage::Cancelled;
            Ok(())
        })
    }

    pub(super) fn delete_record(&mut self, record: &Thing) -> Result<(), Fault> {
        if record.record.iter().any(|it| matches!(it.stage, Stage::Queued | Stage::Active)) {
            return conflict();
        }
        self.remove(&record.id, Duration::ZERO);
        Ok(())
    }
}
