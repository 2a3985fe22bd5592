//! A `queue` step: submit a record, and follow its worker to the end.

use quittance_ledger::{Address, Evidence, evidence};
use quittance_replay::{Resource, Standing, Step};

use super::approval::{Details, detail, headers};
use super::{StepRules, reuse};
use crate::context::{Freshness, Halt, Planner, Progress};
use crate::keep_and_shared::keep;
use crate::kinds::queue_api;
use crate::kinds::queue_record::{self, Stage};
use crate::ownership::claims;
use crate::world::{Creation, QueueWork};

impl StepRules for QueueWork {
    fn advance<'a>(&'a self, p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence> {
        let Creation { address, body, facts } = &self.record;
        free_the_key(p, step, address)?;
        let record = match self.worker_copies_marks {
            true => claims::claim_openly(p, step, address, facts.clone())?,
            false => claims::claim(p, step, address, facts)?,
        };
        if record.step != Some(step.id) {
            let other = p.state.step_name(record);
            return Err(Halt::Failed(format!("step {other} has already submitted {address}")));
        }
        match &self.submit {
            Some(call) => queue_api::submit(p, step, record, call)?,
            None => claims::create(p, step, record, body)?,
        }
        if !self.wait {
            return Ok(Evidence::new());
        }
        let sighting = claims::still_there(p, record, Freshness::after(record.touched))?;
        let queue_record::Detail { stage, status, job, .. } =
            queue_record::follow(p, record, sighting)?;
        match stage {
            Stage::Queued | Stage::Active => p.watch(record, format!("{address}: {status}")),
            Stage::Succeeded => {
                let job = ["job_namespace", "job_name", "job_uid"].into_iter().zip(job);
                let job = job.filter_map(|(name, value)| Some((name, value.as_ref()?)));
                Ok(evidence(job.chain([("status", status)])))
            }
            Stage::Failed | Stage::Cancelled => {
                Err(Halt::Failed(format!("{address} ended as {status}")))
            }
        }
    }

    fn details(&self) -> Details {
        let Creation { address, body, .. } = &self.record;
        let mut details = vec![detail("record", &address.name)];
        let Some(call) = &self.submit else {
            details.push(detail("item", body));
            return details;
        };
        details.push(detail("request", format!("{} {}", call.method, call.url)));
        details.push(detail("body", &call.body));
        [details, headers(&call.headers)].concat()
    }
}

/// A revision submits the work again, so an earlier one's record under the same key must go first.
fn free_the_key(p: &mut Planner, step: &Step, address: &Address) -> Progress {
    let state = p.state;
    let is_of_earlier_revision = |record: &&Resource| {
        record.standing == Standing::Owned && state.revision_at(record.recorded) < state.revision()
    };
    let Some(record) = state.at(address).find(is_of_earlier_revision) else { return Ok(()) };
    require_replaceable(p, record).and_then(|()| reuse::replace(p, step, record))
}

pub(crate) fn require_replaceable(p: &Planner, record: &Resource) -> Progress {
    keep::kept_by(p, record).map_or(Ok(()), |key| {
        Err(Halt::Failed(format!(
            "an earlier revision's {} is kept by `{key}`; put a variable in the key, or set `once`",
            record.address
        )))
    })
}
