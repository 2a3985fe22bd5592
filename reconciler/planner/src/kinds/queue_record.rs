//! A record in a job queue. It only goes once it is known what work came of it, and that is gone.

use quittance_ledger::fact::{Parsed, Text};
use quittance_ledger::{Address, Operation, Origin, Place, Tie, Time};
use quittance_replay::{Resource, Standing, State};

use super::{job, queue_api};
use crate::context::requests::{not_refused, send, sent_since};
use crate::context::{
    DeletedBefore, Freshness, Halt, Kind, Planner, Progress, Properties, Rank, Reach, all,
};
use crate::ownership::{self, claims};
use crate::scans;
use crate::teardown::removal;
use crate::world::{Request, Sighting};

/// The record's table, key and attribute names, as JSON.
pub const SHAPE: Text = Text("shape");
/// The status that the record ended in.
pub const TERMINAL: Text = Text("terminal");
/// The most times that any read has shown workers to have taken the record.
const TIMES_TAKEN: Parsed<u64> = Parsed::new("claims");
/// The grounds on which it is known what work came of the record.
const ACCOUNTED: Text = Text("accounted");

#[derive(Clone, Debug)]
pub struct Detail {
    /// The queue's own word for the stage.
    pub status: String,
    pub stage: Stage,
    pub times_taken: u64,
    /// The namespace, name and UID of the worker's Job, as far as they are written.
    pub job: [Option<String>; 3],
    /// The worker says that it made no Job.
    pub workload_not_created: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stage {
    /// It waits for a worker, and can still be cancelled.
    Queued,
    /// A worker has it.
    Active,
    Succeeded,
    Failed,
    Cancelled,
}

pub(crate) struct QueueRecord;

impl Kind for QueueRecord {
    fn properties(&self) -> Properties {
        Properties {
            rank: Rank::QueueRecord,
            decisive_facts: &[SHAPE.0],
            deleted_before: DeletedBefore::Retry,
            reach: Reach::Objects(job::KIND),
            ..Properties::default()
        }
    }

    /// An API may store no mark, but the key was free just before it accepted the submission.
    fn was_made_for(&self, claim: &Resource, nonce: &str, sighting: &Sighting) -> bool {
        sighting.marks.claim == nonce
            || queue_api::was_accepted(claim) && queue_api::is_unmarked(sighting)
    }

    fn settle_unread(&self, p: &mut Planner, record: &Resource) -> Option<Progress> {
        let is_in_doubt =
            record.standing == Standing::Claimed && queue_api::may_have_arrived(record);
        is_in_doubt.then(|| queue_api::resolve(p, record))
    }

    fn before_settling<'a>(
        &self,
        p: &mut Planner<'a>,
        record: &'a Resource,
        sighting: Option<&'a Sighting>,
        deadline: Time,
    ) -> Progress {
        if record.standing != Standing::Owned {
            return Ok(());
        }
        let is_marked = sighting.is_some_and(|it| !queue_api::lacks_marks(record, it));
        let grounds = match sighting.map(|it| follow(p, record, it)).transpose()? {
            None if ACCOUNTED.of(record).is_some() => Ok(""),
            None => Err("it vanished or changed owner before its work was accounted for"),
            Some(_) if !p.may_delete() => return Ok(()),
            Some(Detail { stage: Stage::Queued, .. }) => return cancel(p, record, is_marked),
            Some(Detail { stage: Stage::Active, status, .. }) => {
                return p.watch(record, format!("its worker: it is {status}"));
            }
            Some(ended) => grounds(ended, TIMES_TAKEN.of(record).unwrap_or(0)),
        };
        let grounds = grounds.or_else(|doubt| search_for_jobs(p, record, doubt));
        all(jobs(p.state, record).map(|job| removal::remove(p, job, deadline)))?;
        match (grounds?, ACCOUNTED.of(record)) {
            (grounds, None) => p.note(record, [ACCOUNTED.is(grounds)]),
            _ => Ok(()),
        }
    }

    fn kept_by(&self, state: &State, record: &Resource) -> Option<&'static str> {
        state.keepers(record).any(|step| step.keep_record).then_some("keep_record")
    }

    /// A retry needs its record's key, and a proof has not wound up the record's work.
    fn exception(
        &self,
        p: &Planner,
        record: &Resource,
        sighting: &Sighting,
        usual: Option<String>,
    ) -> Option<String> {
        if p.may_delete() && queue_api::lacks_marks(record, sighting) {
            return Some("its work is over, and the API stored no mark to delete it by".into());
        }
        let in_teardown = p.may_delete() && p.state.teardown.is_some();
        usual.filter(|_| in_teardown)
    }
}

/// Records what the worker has done so far, since the record may not show it for ever.
pub(crate) fn follow<'s>(
    p: &mut Planner,
    record: &Resource,
    sighting: &'s Sighting,
) -> Progress<&'s Detail> {
    let detail: &Detail =
        sighting.detail().ok_or_else(|| Halt::unaccounted("it is not a queue record"))?;
    let times_taken = detail.times_taken.max(u64::from(detail.stage == Stage::Active));
    if times_taken > TIMES_TAKEN.of(record).unwrap_or(0) {
        p.note(record, [TIMES_TAKEN.is(times_taken)])?;
    }
    if let [Some(namespace), Some(name), Some(uid)] = &detail.job {
        let cluster = record.step.and_then(|step| p.state.step(step).spec.cluster.clone());
        let cluster = cluster
            .ok_or_else(|| Halt::unaccounted("it names a Job, and the step has no cluster"))?;
        let address =
            Address::new(job::KIND, &Place::Cluster(cluster), format!("{namespace}/{name}"));
        let origin = Origin::Derived { parent: record.id, tie: Tie::Inside };
        ownership::found(p, origin, &Sighting::new(address, uid, None))?;
    }
    match (TERMINAL.of(record), detail.stage) {
        (Some(was), _) if was != detail.status => Err(Halt::Failed(format!(
            "its status changed from {was}, which is terminal, to {}",
            detail.status
        ))),
        (_, Stage::Queued | Stage::Active) => Ok(detail),
        _ => p.note(record, [TERMINAL.is(&detail.status)]).map(|()| detail),
    }
}

fn cancel(p: &mut Planner, record: &Resource, is_marked: bool) -> Progress {
    let sent = sent_since(record, Operation::Cancel, p.state.attached.seq);
    if sent.is_some() {
        not_refused(record, p.state.attached.seq)?;
    }
    match queue_api::cancellation(p, record)? {
        Some(_) if sent.is_some_and(|it| it.accepted > 0) => {
            p.watch(record, "its cancellation to show in the table".into())
        }
        Some(request) => send(p, record, request),
        None if is_marked => send(p, record, Request::Cancel),
        None => Err(Halt::Failed(
            "it is queued and has no mark, so only the run file's `cancel` can withdraw it".into(),
        )),
    }
}

/// Lists the Jobs that the record names, and those that carry its mark.
fn jobs<'a>(state: &'a State, record: &'a Resource) -> impl Iterator<Item = &'a Resource> {
    let of_its_step = record.step.into_iter().flat_map(|step| state.resources_of(state.step(step)));
    let marked = of_its_step.filter(|it| it.origin == Some(Origin::Marked { claim: record.id }));
    state.children(record).chain(marked)
}

/// Says why a terminal record tells all that came of it, or why it does not.
fn grounds(record: &Detail, times_taken: u64) -> Result<&'static str, &'static str> {
    let written = record.job.iter().flatten().count();
    match (times_taken, written) {
        (_, 1 | 2) => Err("it has only part of a Job's identity"),
        (2.., _) => Err("it was claimed more than once"),
        (_, 3) => Ok("it names its Job"),
        _ if record.workload_not_created => Ok("the worker created no workload"),
        (0, _) if record.stage == Stage::Cancelled => Ok("it was cancelled and never claimed"),
        _ if record.stage == Stage::Cancelled => Err("it was requeued after a claim"),
        _ => Err("it ended without naming a Job"),
    }
}

/// Where the worker copies our marks, a scan can stand in for what the record does not say.
fn search_for_jobs(p: &mut Planner, record: &Resource, doubt: &str) -> Progress<&'static str> {
    if !claims::is_open(record) {
        return Err(Halt::unaccounted(format!(
            "{doubt}, so a Job may exist; look for it, then `waive` the record"
        )));
    }
    let since = p.phase_began().max(record.touched);
    let quiet = since.at + p.policy().settle;
    p.pause_until(quiet)?;
    scans::sweep(p, Freshness::after(since).asked_from(quiet)).map(|()| "a scan for marked Jobs")
}
