//! Options, cleanups and shared objects.

use quittance_ledger::stored::{ExclusiveCluster, StepOptions};
use quittance_ledger::{Answer, Event, Operation, Origin, Outcome, StepId, evidence, kind};

use crate::events::*;
use crate::story::{Story, opening};

fn configure(set: impl FnOnce(&mut StepOptions)) -> Event {
    let mut options = StepOptions::new(StepId(0));
    set(&mut options);
    Event::StepConfigured(options.into())
}

fn exclusive(cluster: &str) -> Event {
    Event::ClusterExclusive(ExclusiveCluster { cluster: cluster.into(), ignore: Vec::new() }.into())
}

fn with_options(set: impl FnOnce(&mut StepOptions)) -> Story {
    Story::attached(opening([step("deploy")])).then(configure(set))
}

fn torn_down(set: impl FnOnce(&mut StepOptions)) -> Story {
    with_options(set).then(start(0)).then(finish(0, Outcome::Passed)).then(tear_down())
}

fn claim_shared() -> Event {
    let Event::Claimed { step, address, nonce, open_since, .. } = claim(BUCKET) else { panic!() };
    Event::Claimed { step, address, nonce, open_since, facts: evidence([("shared", "changed")]) }
}

#[test]
fn options_are_set_once_and_before_any_step_starts() {
    let story = with_options(|it| it.track = true).then(exclusive(CLUSTER));
    story.rejects(configure(|it| it.cleanup = true), "a step's options are set twice");
    story.rejects(configure(|it| it.step = StepId(1)), "there is no such step");
    for cluster in [CLUSTER, "unknown"] {
        story.rejects(exclusive(cluster), "the cluster is unknown or already exclusive");
    }
    for late in [configure(|it| it.track = true), exclusive(CLUSTER)] {
        Story::running().rejects(late, "an option is set after a step has started");
    }
}

#[test]
fn only_a_cleanup_claims_during_teardown_and_only_a_tracked_one_creates() {
    let not_running = "the step is not running";
    torn_down(|it| it.track = true).rejects(claim(kind::PROCESSES), not_running);
    with_options(|it| it.cleanup = true)
        .then(tear_down())
        .rejects(claim(kind::PROCESSES), not_running);
    let cleaning = |story: Story| {
        story.rejects(claim(BUCKET), not_running);
        story.then(claim(kind::PROCESSES)).then(bind(0)).then(intend(0, Operation::Run))
    };
    cleaning(torn_down(|it| it.cleanup = true)).rejects(claim(BUCKET), not_running);

    let tracked = cleaning(torn_down(|it| (it.cleanup, it.track) = (true, true))).then_own(BUCKET);
    let overlap = "a cleanup starts while its step's processes may be alive";
    tracked.rejects(claim(kind::PROCESSES), overlap);
    let ended = tracked.then(absent(0));
    ended.rejects(claim(BUCKET), not_running);
    ended.rejects(intend(1, Operation::Update), "something is changed outside a step");
    ended.accepts(claim(kind::PROCESSES));
}

#[test]
fn a_shared_object_can_be_changed_and_never_bound_or_deleted() {
    let unclaimed = "something is changed that the run has not claimed";
    Story::running().then(claim_shared()).rejects(intend(0, Operation::Update), unclaimed);
    let sharing = with_options(|it| it.shared = vec!["*".into()]).then(start(0));
    sharing.clone().then(claim(BUCKET)).rejects(intend(0, Operation::Update), unclaimed);

    let changed = sharing.then(claim_shared()).then(intend(0, Operation::Update));
    changed.rejects(bind(0), "a shared object becomes the run's");
    let listed = changed.then(answer(0, Operation::Update, Answer::Accepted)).then(except(0));
    listed.accepts(intend(0, Operation::Update));
    listed.rejects(intend(0, Operation::Delete), "something is deleted that the run does not own");
}

#[test]
fn a_region_joins_once_and_only_of_the_runs_account() {
    let join = |account: &str, region: &str| {
        let (partition, account, region) = ("aws".into(), account.into(), region.into());
        Event::RegionJoined { partition, account, region, time: START }
    };
    let mut without_aws = opening([step("deploy")]);
    without_aws.scope.aws = None;
    let story = Story::attached(without_aws).then(start(0)).then(join("111111111111", REGION));
    story.accepts(join("111111111111", "eu-north-1"));
    story.rejects(join("111111111111", REGION), "a region joins twice");
    story.rejects(join("999999999999", "eu-north-1"), "a region of another account joins");
}

#[test]
fn only_a_call_that_may_have_arrived_makes_something() {
    let made = || find(Origin::Created { call: quittance_ledger::ResourceId(0) }, "made");
    let why = "something is made by a call that was not applied";
    let claimed = |kind| with_options(|it| it.track = true).then(start(0)).then(claim(kind));
    let sent = |kind| claimed(kind).then(intend(0, Operation::Create));
    claimed(kind::CALL).rejects(made(), why);
    sent(BUCKET).rejects(made(), why);
    sent(kind::CALL)
        .then(answer(0, Operation::Create, Answer::Refused("no".into())))
        .rejects(made(), why);
    sent(kind::CALL).accepts(made());
}
