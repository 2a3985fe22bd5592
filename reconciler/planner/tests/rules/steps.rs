//! How each kind of step advances.

use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::stored::StepSpec;
use quittance_ledger::*;
use quittance_planner::Goal;
use quittance_planner::kinds::queue_record::Stage;
use quittance_planner::steps::check::{Assessment, ReadBack};
use quittance_planner::world::processes::{CUT_SHORT, CutShort, OUTPUT};
use quittance_planner::world::stack::Detail;
use quittance_planner::world::*;
use quittance_planner::world::{
    CdkWork, ChangeSetPhase, ChangeSetView, CheckWork, CommandWork, Creation, KubernetesWork,
    ObjectWork, QueueWork, ReadChangeSet, Source, StackWork, Template, Turn, Work,
};

use crate::queue_record::{JOB, record};
use crate::stack::{OURS, built, placeholder};
use crate::story::*;

pub fn stack_work(name: &str) -> StackWork {
    let (output_prefix, after, template_digest, parameters, tags, capabilities, facts) =
        Default::default();
    let (address, template) = (address(kind::STACK, name), Template::Inline(String::new()));
    StackWork {
        address,
        output_prefix,
        after,
        template,
        template_digest,
        parameters,
        tags,
        capabilities,
        execution_role: None,
        notification_arns: Vec::new(),
        no_echo: Vec::new(),
        reviewed: false,
        policy: None,
        declared: Default::default(),
        facts,
    }
}

fn show_change_set(story: &mut Story, phase: ChangeSetPhase, action: &str, stack: Sighting) {
    let (logical_id, resource_type, replacement) = Default::default();
    let changes = vec![Change { action: action.into(), logical_id, resource_type, replacement }];
    let (arn, stack_arn) = (format!("id of {OURS}"), stack.identity.clone());
    let (policy_actions, unexplained, reason) = (Default::default(), Vec::new(), Cause::default());
    let view = ChangeSetView {
        arn,
        stack_arn,
        phase,
        changes,
        policy_actions,
        unexplained,
        attachments: vec![],
        reason,
    };
    story.answer::<ReadChangeSet>(
        (ResourceId(0), STEP),
        Ok((Some(view), Presence::read(Some(stack)))),
    );
}

fn preparing(change: impl FnOnce(&mut StepSpec)) -> Story {
    let mut story = Story::with_step(change);
    story.work(Work::Stack(stack_work("app").into()));
    story.expect(&["claimed app", "noted preparing: s/1", "prepare app"]);
    story.sent(ResourceId(0), Operation::Prepare, Answer::Accepted);
    story
}

#[test]
fn a_stack_is_prepared_recorded_executed_and_its_members_are_recorded() {
    let mut story = preparing(|_| {});
    show_change_set(&mut story, ChangeSetPhase::Available, "Add", placeholder(&[OURS]));
    story.expect(&["bound app", "prepared app", "execute app"]);
    story.sent(ResourceId(0), Operation::Execute, Answer::Accepted);
    show_change_set(&mut story, ChangeSetPhase::Executed, "Add", in_phase(Phase::Busy, built()));
    story.expect(&["waits for AWS::CloudFormation::Stack app: Busy"]);
    let done =
        built().with_detail(Detail { outputs: evidence([("Url", "u")]), ..Detail::default() });
    show_change_set(&mut story, ChangeSetPhase::Executed, "Add", done);
    story.relate(ResourceId(0), Relation::Member, thing("AWS::S3::Bucket", "m"));
    story.expect(&["member m", "applied app", "passed {Url: u}"]);
}

#[test]
fn a_change_set_is_not_executed_on_a_strangers_stack_or_with_an_import_or_without_approval() {
    let mut story = preparing(|_| {});
    show_change_set(&mut story, ChangeSetPhase::Available, "Add", placeholder(&["theirs", OURS]));
    story.expect(&["failed AWS::CloudFormation::Stack app already exists"]);

    let mut story = preparing(|_| {});
    show_change_set(&mut story, ChangeSetPhase::Available, "Import", placeholder(&[OURS]));
    story.expect(&["bound app", "failed the change set of AWS::CloudFormation::Stack app imports"]);

    let mut story = preparing(|step| step.approvers.push(PrivateKey::generate().public()));
    show_change_set(&mut story, ChangeSetPhase::Available, "Add", placeholder(&[OURS]));
    story.expect(&["bound app", "prepared app", "proposed"]);
}

#[test]
fn a_taken_stack_name_fails_the_step_before_anything_is_sent() {
    let mut story = Story::new();
    story.work(Work::Stack(stack_work("app").into())).put(placeholder(&[]));
    story.expect(&["claimed app", "failed AWS::CloudFormation::Stack app already exists"]);
}

fn program() -> Arc<CommandWork> {
    let (argv, timeout) = (vec!["tool".into()], Duration::from_secs(60));
    Arc::new(CommandWork { argv, timeout, ..CommandWork::default() })
}

fn ended(story: &mut Story, facts: impl IntoIterator<Item = (String, String)>) -> &mut Story {
    let resource = story.last();
    story.append(Event::Noted {
        resource,
        facts: evidence(facts.into_iter().chain([fact::EXIT_CODE.is("0")])),
    });
    story.sent(resource, Operation::Run, Answer::Accepted)
}

#[test]
fn a_cdk_step_excepts_and_publishes_its_assets_and_then_deploys_in_order() {
    let stacks =
        vec![stack_work("base").into(), StackWork { after: vec![0], ..stack_work("top") }.into()];
    let assets = vec![address("AWS::S3::Object", "asset")];
    let mut story = Story::new();
    story.work(Work::Cdk(CdkWork {
        stacks,
        publish: Some(program()),
        assets,
        pins: Evidence::new(),
    }));
    story.expect(&[
        "sighted asset",
        "excepted asset",
        "claimed s#1",
        "bound s#1",
        "run s#1",
        "waits for its command",
    ]);
    ended(&mut story, [OUTPUT.is("a", "b")]).expect(&[
        "absent s#1",
        "claimed base",
        "noted",
        "prepare base",
    ]);
}

fn running_command() -> Story {
    let mut story =
        Story::with_step(|step| (step.kind, step.open_claim) = (StepKind::Command, true));
    story.work(Work::Command(program()));
    story.expect(&[
        "claimed s#1",
        "claimed s#1",
        "bound s#1",
        "run s#1",
        "waits for its command to end",
    ]);
    story
}

#[test]
fn a_command_passes_once_its_processes_are_gone_and_what_it_marked_is_bound() {
    let mut story = running_command();
    ended(&mut story, [OUTPUT.is("a", "b")]).put(marked(RUN, "n0", thing("ConfigMap", "ns/c")));
    story.expect(&["absent s#1", "noted holder_ended", "marked ns/c", "passed {a: b}"]);
}

#[test]
fn a_command_that_timed_out_fails_and_one_that_was_interrupted_runs_again() {
    let cut_short = |by| [CUT_SHORT.is(by), fact::FAILURE.is("too slow")];
    ended(&mut running_command(), cut_short(CutShort::Timeout))
        .expect(&["absent s#1", "failed too slow"]);

    let mut story = running_command();
    ended(&mut story, cut_short(CutShort::Signal)).expect(&[
        "aborted it was interrupted",
        "absent s#1",
        "waits for requests that were cut off",
    ]);
    story.wait(SETTLE).expect(&[
        "released s#1",
        "started",
        "claimed s#2",
        "claimed s#2",
        "bound",
        "run s#2",
        "waits",
    ]);
}

fn objects(kinds: &[&str]) -> Work {
    let objects = kinds.iter().enumerate().map(|(wave, kind)| ObjectWork {
        address: address(kind, &format!("ns/{kind}")),
        body: Arc::default(),
        source: String::new(),
        turn: Turn { wave, ..Turn::default() },
    });
    Work::Kubernetes(KubernetesWork { objects: objects.collect(), wait: true })
}

#[test]
fn objects_are_created_wave_by_wave_and_a_job_must_succeed() {
    for (ending, expected) in [
        (Ok(()), &["noted succeeded_for: s/1", "passed"][..]),
        (Err(Cause::new("Backoff", "")), &["failed Job.batch ns/Job.batch failed: Backoff"]),
    ] {
        let (mut story, job) = (Story::new(), || thing("Job.batch", "ns/Job.batch"));
        story
            .work(objects(&["ConfigMap", "Job.batch"]))
            .expect(&["claimed ns/ConfigMap", "create ns/ConfigMap"]);
        story.create(story.last(), thing("ConfigMap", "ns/ConfigMap"));
        story.expect(&["claimed ns/Job.batch", "create ns/Job.batch"]);
        story.create(story.last(), in_phase(Phase::Busy, job()));
        story
            .expect(&["waits for Job.batch"])
            .put(Sighting { ending: Some(ending), ..job() })
            .expect(expected);
    }
}

#[test]
fn once_forbids_sending_a_lost_workload_again() {
    for (kind, expected) in
        [("Job.batch", "failed Job.batch ns/Job.batch may have run"), ("ConfigMap", "create")]
    {
        let mut story = Story::with_step(|step| step.once = true);
        story.work(objects(&[kind])).expect(&["claimed", "create"]);
        story.sent(ResourceId(0), Operation::Create, Answer::Lost(String::new()));
        story.wait(10 + SETTLE).expect(&[expected]);
    }
}

#[test]
fn a_queue_step_follows_its_record_and_gives_its_job_as_outputs() {
    let submission = Creation {
        address: address(kind::QUEUE_RECORD, "r"),
        body: Arc::default(),
        facts: Evidence::new(),
    };
    let mut story = Story::new();
    story.work(Work::Queue(QueueWork {
        record: submission,
        wait: true,
        worker_copies_marks: false,
        submit: None,
        cancel: None,
    }));
    story
        .expect(&["claimed r", "create r"])
        .create(ResourceId(0), record(Stage::Queued, 0, [None; 3]));
    story.expect(&["waits for AWS::DynamoDB::Item r: Queued"]).put(record(
        Stage::Succeeded,
        1,
        JOB,
    ));
    story.expect(&["noted claims", "inside ns/job", "noted terminal", "passed {job_name: job"]);
}

#[test]
fn a_check_is_read_back_until_it_holds_or_its_time_is_up() {
    let checking = |passed| {
        let source =
            Source::Http { url: String::new(), headers: Evidence::new(), sigv4: None, json: true };
        let mut story = Story::new();
        story.work(Work::Check(
            CheckWork { source, assertions: vec![], variables: [].into() }.into(),
        ));
        story.answer::<ReadBack>(
            STEP,
            Ok(vec![Assessment { assertion: "x".into(), passed, saw: "y".into() }]),
        );
        story
    };
    checking(true).expect(&["Checked", "passed"]);
    let mut story = checking(false);
    story.wait(299).expect(&["waits for the check: `x` does not hold"]);
    story.wait(1).expect(&["Checked", "failed `x` does not hold: saw y"]);
}

#[test]
fn an_engines_step_gets_an_open_claim_and_is_swept_when_it_finishes() {
    let mut story = Story::before_the_step(|opening| {
        (opening.steps[0].kind, opening.steps[0].open_claim) = (StepKind::External, true);
    });
    story.attach(Goal::Claim(STEP));
    story.expect(&["started", "claimed s#1"]).put(marked(RUN, "n0", thing("ConfigMap", "ns/c")));
    story.attach(Goal::Finish(STEP, Outcome::Passed));
    story.expect(&["noted holder_ended", "marked ns/c", "passed"]);
}

#[test]
fn a_run_that_was_given_up_goes_no_further_however_its_journal_says_so() {
    let cases = [
        ("in other words", evidence([("given_up", "true")]), "teardown"),
        ("it was given up", Evidence::new(), "teardown"),
        ("it was interrupted", Evidence::new(), "started"),
    ];
    for (reason, outputs, expected) in cases {
        let mut story = Story::new();
        story.append(Event::StepFinished {
            step: STEP,
            outcome: Outcome::Aborted,
            reason: reason.into(),
            outputs,
        });
        story.attach(Goal::Run);
        story.expect(&[expected]);
    }
    let mut story = Story::new();
    story.attach(Goal::Abort);
    story.expect(&["aborted it was given up{given_up: true}", "teardown"]);
}
