//! The rules of queue records.

use quittance_ledger::{Outcome, kind};
use quittance_planner::kinds::queue_record::{Detail, Stage};
use quittance_planner::world::Sighting;

use crate::story::*;

pub const JOB: [Option<&str>; 3] = [Some("ns"), Some("job"), Some("id of ns/job")];

pub fn record(stage: Stage, times_taken: u64, job: [Option<&str>; 3]) -> Sighting {
    let (status, job) = (format!("{stage:?}"), job.map(|part| part.map(String::from)));
    let detail = Detail { status, stage, times_taken, job, workload_not_created: false };
    thing(kind::QUEUE_RECORD, "r").with_detail(detail)
}

fn submitted(record: Sighting) -> Story {
    let mut story = Story::new();
    story.own(record);
    story.tear_down();
    story
}

#[test]
fn a_queued_record_is_cancelled_and_then_deleted() {
    let mut story = submitted(record(Stage::Queued, 0, [None; 3]));
    story.expect(&["cancel r"]).put(record(Stage::Cancelled, 0, [None; 3]));
    story.expect(&[
        "noted terminal",
        "noted accounted: it was cancelled and never claimed",
        "delete r",
    ]);
}

#[test]
fn a_worker_is_waited_for_and_its_job_goes_before_the_record() {
    let mut story = submitted(record(Stage::Active, 1, [None; 3]));
    story.expect(&["noted claims: 1", "waits for its worker: it is Active"]);
    story.put(record(Stage::Succeeded, 1, JOB)).put(thing("Job.batch", "ns/job"));
    story.expect(&["inside ns/job", "noted terminal", "delete ns/job"]);
    story.take("ns/job").expect(&[
        "absent ns/job",
        "noted accounted: it names its Job",
        "delete r",
    ]);
}

#[test]
fn a_record_that_may_hide_a_job_is_never_deleted() {
    let cases = [
        (record(Stage::Failed, 1, [None; 3]), "unaccounted r: it ended without naming a Job"),
        (record(Stage::Failed, 1, [Some("ns"), None, None]), "unaccounted r: it has only part"),
        (record(Stage::Cancelled, 1, [None; 3]), "unaccounted r: it was requeued after a claim"),
        (record(Stage::Succeeded, 2, [None; 3]), "unaccounted r: it was claimed more than once"),
    ];
    for (record, expected) in cases {
        submitted(record).expect(&["noted claims", "noted terminal", expected, "unproven"]);
    }
}

#[test]
fn a_record_that_vanishes_is_not_proven_absent() {
    let mut story = submitted(record(Stage::Queued, 0, [None; 3]));
    story.take("r").expect(&["unaccounted r: it vanished", "unproven"]);
}

#[test]
fn a_scan_stands_in_for_the_record_where_the_worker_copies_marks() {
    let mut story = Story::new();
    let claim = story.claim(address(kind::QUEUE_RECORD, "r"), true);
    story.create(claim, record(Stage::Failed, 1, [None; 3]));
    story.put(marked(RUN, "n0", thing("Job.batch", "ns/job"))).tear_down();
    story.expect(&["noted claims", "noted terminal"]);
    story.wait(SETTLE).expect(&["marked ns/job", "delete ns/job"]);
}

#[test]
fn keep_record_counts_at_teardown_and_not_before_a_retry() {
    let kept = || {
        let mut story = Story::with_step(|step| (step.keep_record, step.retries) = (true, 1));
        story.own(record(Stage::Cancelled, 0, [None; 3]));
        story
    };
    kept().tear_down().expect(&["noted", "noted", "excepted r: kept by `keep_record`", "clean"]);
    kept().finish(Outcome::Failed).expect(&["noted", "noted", "delete r"]);
}
