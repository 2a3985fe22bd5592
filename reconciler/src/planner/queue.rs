//! Queue records: submitting one, following the worker, and accounting for its Job.

use quittance_ledger::{Address, Evidence, Operation, Origin, Place, Tie, evidence};
use quittance_replay::{Resource, Step};

use super::looks::Fresh;
use super::progress::all;
use super::requests::sent_since;
use super::{Halt, Planner, Progress};
use crate::cloud::{Detail, ObjectWork, Record, Request, Sighting, Stage, fact};

/// The most claims by workers that any look has shown.
const CLAIMS: &str = "claims";
/// Why it is known what work came of the record.
const ACCOUNTED: &str = "accounted";

impl<'a> Planner<'a> {
    pub(super) fn submit(
        &mut self,
        step: &'a Step,
        work: &ObjectWork,
        wait: bool,
        copies: bool,
    ) -> Progress<Evidence> {
        let resource = match copies {
            true => self.claim_openly(step, &work.address, work.facts.clone())?,
            false => self.claim(step, &work.address, &work.facts, Vec::new())?,
        };
        if resource.step != Some(step.id) {
            let other = self.state.step_name(resource);
            return Err(Halt::Failed(format!(
                "step {other} has already submitted {}",
                work.address
            )));
        }
        self.create(step, resource, work)?;
        if !wait {
            return Ok(Evidence::new());
        }
        let sighting = self.still_there(resource, Fresh::after(resource.touched))?;
        let record = self.follow(resource, sighting)?;
        match record.stage {
            Stage::Queued | Stage::Active => {
                self.watch(resource, format!("{}: {}", work.address, record.status))
            }
            Stage::Succeeded => {
                let job =
                    ["job_namespace", "job_name", "job_uid"].into_iter().zip(record.job.clone());
                let job = job.filter_map(|(name, value)| Some((name, value?)));
                Ok(evidence(job.chain([("status", record.status.clone())])))
            }
            Stage::Failed | Stage::Cancelled => {
                Err(Halt::Failed(format!("{} ended as {}", work.address, record.status)))
            }
        }
    }

    /// Records what the worker has done so far, since the record may not show it for ever.
    fn follow(&mut self, resource: &'a Resource, sighting: &'a Sighting) -> Progress<&'a Record> {
        let Detail::Record(record) = &sighting.detail else {
            return Err(unaccounted("it is not a queue record"));
        };
        let claims = record.claims.max(u64::from(record.stage == Stage::Active));
        if claims > claims_seen(resource) {
            self.note(resource, [(CLAIMS, &claims.to_string())])?;
        }
        if let [Some(namespace), Some(name), Some(uid)] = &record.job {
            let cluster = resource.step.and_then(|step| self.state.step(step).spec.cluster.clone());
            let cluster = cluster
                .ok_or_else(|| unaccounted("it names a Job, and the step has no cluster"))?;
            let address =
                Address::new("Job.batch", &Place::Cluster(cluster), format!("{namespace}/{name}"));
            self.found(
                Origin::Derived { parent: resource.id, tie: Tie::Inside },
                &Sighting::new(address, uid, None),
            )?;
        }
        match (resource.fact(fact::TERMINAL), record.stage) {
            (Some(was), _) if was != record.status => Err(Halt::Failed(format!(
                "its status changed from {was}, which is terminal, to {}",
                record.status
            ))),
            (_, Stage::Queued | Stage::Active) => Ok(record),
            _ => self.note(resource, [(fact::TERMINAL, &record.status)]).map(|()| &**record),
        }
    }

    /// Brings the record to a terminal status and proves its work gone. It can then be deleted.
    pub(super) fn wind_up(
        &mut self,
        resource: &'a Resource,
        sighting: Option<&'a Sighting>,
    ) -> Progress {
        let grounds = match sighting {
            None if resource.fact(ACCOUNTED).is_some() => Ok(""),
            None => Err("it vanished or changed owner before its work was accounted for"),
            Some(sighting) => {
                let record = self.follow(resource, sighting)?;
                match record.stage {
                    _ if !self.may_delete() => return Ok(()),
                    Stage::Queued => {
                        if sent_since(resource, Operation::Cancel, self.state.attached.seq)
                            .is_some()
                        {
                            Self::not_refused(resource, self.state.attached.seq)?;
                        }
                        return self.send(resource, Request::Cancel);
                    }
                    Stage::Active => {
                        return self
                            .watch(resource, format!("its worker: it is {}", record.status));
                    }
                    _ => grounds(record, claims_seen(resource)),
                }
            }
        };
        let grounds = grounds.or_else(|doubt| self.search_for_jobs(resource, doubt));
        let jobs: Vec<_> = self.state.children(resource).chain(self.marked_by(resource)).collect();
        all(jobs.into_iter().map(|job| self.remove(job)))?;
        match (grounds?, resource.fact(ACCOUNTED)) {
            (grounds, None) => self.note(resource, [(ACCOUNTED, grounds)]),
            _ => Ok(()),
        }
    }

    fn marked_by(&self, claim: &'a Resource) -> impl Iterator<Item = &'a Resource> + use<'a> {
        let state = self.state;
        let siblings =
            claim.step.into_iter().flat_map(move |step| state.resources_of(state.step(step)));
        siblings.filter(move |it| it.origin == Some(Origin::Marked { claim: claim.id }))
    }

    /// Where the worker copies our marks, a scan can stand in for what the record does not say.
    fn search_for_jobs(&mut self, resource: &'a Resource, doubt: &str) -> Progress<&'static str> {
        if resource.claim.as_ref().is_none_or(|claim| claim.open_since.is_empty()) {
            return Err(unaccounted(&format!(
                "{doubt}, so a Job may exist; look for it, then `waive` the record"
            )));
        }
        let since = self.phase_began().max(resource.touched);
        let quiet = since.at + self.state.opening.policy.settle;
        self.pause_until(quiet)?;
        self.sweep(Fresh::after(since).asked_from(quiet)).map(|()| "a scan for marked Jobs")
    }
}

fn claims_seen(resource: &Resource) -> u64 {
    resource.fact(CLAIMS).and_then(|claims| claims.parse().ok()).unwrap_or(0)
}

/// Why a terminal record tells all that came of it, or why it does not.
fn grounds(record: &Record, claims: u64) -> Result<&'static str, &'static str> {
    let written = record.job.iter().flatten().count();
    match (claims, written) {
        (_, 1 | 2) => Err("it has only part of a Job's identity"),
        (2.., _) => Err("it was claimed more than once"),
        (_, 3) => Ok("it names its Job"),
        _ if record.workload_not_created => Ok("the worker created no workload"),
        (0, _) if record.stage == Stage::Cancelled => Ok("it was cancelled and never claimed"),
        _ if record.stage == Stage::Cancelled => Err("it was requeued after a claim"),
        _ => Err("it ended without naming a Job"),
    }
}

fn unaccounted(why: &str) -> Halt {
    Halt::Stuck { what: why.into(), remains: false }
}
