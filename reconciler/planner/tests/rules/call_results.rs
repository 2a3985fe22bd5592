//! Whether what a call's reply names is the call's work.

use quittance_ledger::{Event, Evidence, Proof, ResourceId, fact};
use quittance_planner::world::*;
use quittance_planner::{Append, Goal, plan};
use quittance_replay::Standing;

use crate::call_story::Came::*;
use crate::call_story::*;
use crate::story::*;

/// It is dated when it becomes ready.
const DATABASE: Creates = ("rds:CreateDBInstance", "AWS::RDS::DBInstance");
/// Its row reads no tags.
const GROUP: Creates = ("iam:CreateGroup", "AWS::IAM::Group");
/// A second request with the same token gets the first one's result.
const VOLUME: Creates = ("ec2:CreateVolume", "AWS::EC2::Volume");
const INSTANCE: Creates = ("ec2:RunInstances", "AWS::EC2::Instance");

fn prove_absent(story: &mut Story, resource: ResourceId) {
    let (proof, ended, evidence) = (Proof::Read, story.now, Evidence::new());
    story.append(Event::Absent { resource, proof, ended, evidence });
}

#[test]
fn what_has_a_name_that_was_free_is_the_calls_unless_its_date_says_otherwise() {
    let [topic, database] = [TOPIC, DATABASE].map(|it| call(it).named().free());
    assert_cases(&[
        (&topic, Some(EARLIEST), 0, Owned),
        (&topic, Some(EARLIEST - 1), 0, Doubted),
        (&topic, Some(LATEST), SHOWN + 1, Owned),
        (&topic, Some(LATEST + 1), SHOWN + 1, Doubted),
        (&topic, None, SHOWN + 1, Owned),
        (&database, Some(LATEST + 1), SHOWN + 1, Owned),
        (&call(TARGET_GROUP).keyed().free(), Some(LATEST + 1), SHOWN + 1, Owned),
    ]);
}

#[test]
fn what_lacks_the_calls_marks_is_only_its_work_if_nobody_else_can_have_made_it() {
    let [role, topic, database, group] =
        [ROLE, TOPIC, DATABASE, GROUP].map(|it| call(it).named().free().marked());
    assert_cases(&[
        (&role, Some(5), 0, Owned),
        (&role, Some(5), SHOWN + 1, Owned),
        (&role, Some(6), SHOWN - 1, Undecided),
        (&role, Some(6), SHOWN, Doubted),
        (&role, None, SHOWN, Owned),
        (&role, None, SHOWN + 1, Doubted),
        (&topic, Some(0), 0, Undecided),
        (&topic, Some(0), SHOWN, Doubted),
        (&database, Some(6), 6, Owned),
        (&database, Some(6), SHOWN + 1, Doubted),
        (&group, None, SHOWN + 1, Owned),
    ]);
}

#[test]
fn a_later_writer_does_not_take_what_has_neither_marks_nor_a_date() {
    let role = call(ROLE).named().free().marked();
    let (mut story, _) = role.story(Ok(vec![role.result(None)]));
    story.attach(Goal::Run);
    assert_eq!(follow(story.wait(SHOWN)), Doubted);
}

#[test]
fn a_runs_mark_decides_whose_the_result_is() {
    let topic = call(TOPIC).named().marked();
    for (run, expected) in [(RUN, Owned), ("another-run", Nothing)] {
        assert_eq!(topic.finding(marked(run, "n1", topic.result(None)), 0), expected);
    }
}

#[test]
fn a_name_that_was_not_seen_free_takes_a_timely_date_and_a_call_that_fails_on_a_taken_one() {
    let role = call(ROLE).named();
    assert_cases(&[
        (&role, Some(LATEST), SHOWN, Owned),
        (&role, Some(LATEST + 1), SHOWN, Doubted),
        (&role, None, 0, Doubted),
        (&call(TOPIC).named(), Some(0), 0, Doubted),
        (&role.clone().marked(), Some(0), SHOWN, Doubted),
    ]);
}

#[test]
fn what_only_the_reply_names_takes_a_date_or_an_id_that_must_be_new() {
    let application = call(APPLICATION);
    assert_cases(&[
        (&application, Some(0), 0, Owned),
        (&application, Some(EARLIEST - 1), 0, Doubted),
        (&application, None, 0, Doubted),
        (&call(VPC).marked(), None, 0, Owned),
        (&call(VOLUME), None, 0, Owned),
        (&call(VOLUME).marked(), None, SHOWN, Doubted),
        (&call(TARGET_GROUP).marked(), None, SHOWN, Doubted),
    ]);
    let generated = application.result(None).with([fact::GENERATED_ID.set()]);
    assert_eq!(application.finding(generated, 0), Owned);
}

#[test]
fn a_result_that_does_not_show_is_awaited_and_then_doubted() {
    let (mut story, _) = call(VPC).story(Ok(Vec::new()));
    assert_eq!(follow(story.wait(SHOWN - 1)), Undecided);
    assert_eq!(follow(story.wait(1)), Doubted);
    assert!(doubt(&story).unwrap().ends_with("no read has found it"));
}

#[test]
fn only_a_generated_rows_lasting_failure_ends_the_search_for_a_result() {
    let cases = [
        (APPLICATION, Class::Invalid, Doubted),
        (APPLICATION, Class::OutOfScope, Undecided),
        (ROLE, Class::Invalid, Undecided),
    ];
    for (creates, class, expected) in cases {
        for sent in [call(creates), call(creates).named().lost()] {
            let (mut story, _) = sent.story(Err(Fault::new(class, "Failure", "")));
            assert_eq!(follow(&mut story), expected, "{sent:?}");
        }
    }
}

#[test]
fn a_result_that_is_on_record_only_reappears_if_it_had_gone_before_the_call() {
    let topic = call(TOPIC).named().marked();
    let cases = [
        (false, false, Standing::Owned),
        (true, false, Standing::Owned),
        (false, true, Standing::Absent),
    ];
    for (went_before, went_after, expected) in cases {
        let mut story = command();
        let known = story.own(topic.result(None));
        went_before.then(|| prove_absent(&mut story, known));
        let id = topic.record(&mut story);
        went_after.then(|| prove_absent(&mut story, known));
        topic.show(&mut story, id, Ok(vec![topic.result(None)]));
        assert_eq!(follow(&mut story), Nothing);
        assert_eq!(story.state.resource(known).standing, expected);
    }
}

#[test]
fn a_result_inherits_what_its_call_uses_logs_to_and_protects() {
    let inherited = [("uses", "key"), ("logs_to", "group"), ("protected_by_tool", "true")];
    let sent = inherited.iter().fold(call(VPC), |sent, (fact, value)| sent.with(fact, value));
    let (mut story, id) = sent.story(Ok(vec![sent.result(None)]));
    assert_eq!(follow(story.wait(3)), Owned);
    let (call, made) = (story.state.resource(id), story.state.resource(story.last()));
    let expected = quittance_ledger::evidence(inherited.into_iter().chain([("made_in", RUN)]));
    assert_eq!((&made.facts, made.created), (&expected, Some(call.recorded.at)));
    assert_eq!(call.reason.as_deref(), Some("all that came of it is on record"));
}

#[test]
fn a_refused_call_has_made_nothing() {
    let role = call(ROLE).named().free().refused();
    let (mut story, id) = role.story(Ok(vec![role.result(Some(0))]));
    assert_eq!(follow(&mut story), Nothing);
    assert_eq!(story.state.resource(id).reason.as_deref(), Some("it was not applied"));
}

#[test]
fn a_launch_that_could_not_mark_its_parts_is_doubted_although_its_instance_is_found() {
    let launch = call(INSTANCE).with("leaves_parts", "true");
    assert_eq!(launch.finding(launch.result(Some(0)), 0), OwnedAndDoubted);
}

#[test]
fn an_accepted_launch_owns_the_volumes_that_have_its_mark_and_date_from_it() {
    let launch = call(INSTANCE).marked().with("uses", "key");
    let cases = [
        (&launch, VOLUME, 600, true),
        (&launch, VOLUME, 601, false),
        (&launch, VOLUME, EARLIEST - 1, false),
        (&launch, VPC, 0, false),
        (&launch.clone().lost(), VOLUME, 0, false),
    ];
    for (sent, (_, kind), created, is_owned) in cases {
        let mut story = command();
        sent.record(&mut story);
        let part = marked(RUN, "n1", created_after(created, thing(kind, "part")));
        request_change(&mut story, "ec2:CreateTags", part);
        story.expect(if is_owned { &["sighted part", "update part"] } else { &["refuses"] });
        let last = story.state.resource(story.last());
        assert_eq!(last.is_made_by_a_call() && fact::USES.of(last).next().is_none(), is_owned);
    }
}

#[test]
fn a_tool_may_change_what_a_doubted_call_could_have_made() {
    const EXTENSION: Creates = ("appconfig:CreateExtension", "AWS::AppConfig::Extension");
    let nameless = || call(EXTENSION).without("made");
    let unknown = || nameless().without("makes");
    let cases = [
        (call(EXTENSION), 0, true),
        (call(EXTENSION).with("made", "y"), 0, false),
        (nameless(), LATEST, true),
        (nameless(), LATEST + 1, false),
        (nameless(), EARLIEST - 1, false),
        (nameless().named(), 0, true),
        (nameless().with("name", "y"), 0, false),
        (nameless().marked(), 0, false),
        (nameless().refused(), 0, false),
        (call(APPLICATION), 0, false),
        (unknown(), LATEST + 1, true),
        (unknown().with("idle", "true"), 0, false),
    ];
    for (sent, created, is_passed_on) in cases {
        let unreadable = || Err(Fault::invalid("denied"));
        let (mut story, _) = call(EXTENSION).with("made", "y").story(unreadable());
        let id = sent.record(&mut story);
        sent.show(&mut story, id, unreadable());
        assert_eq!(follow(&mut story), Doubted);
        let there = call(EXTENSION).result(Some(created));
        let plan = request_change(&mut story, "appconfig:UpdateExtension", there).ask(plan);
        let is_claimed = matches!(plan.appends[..], [Append::Claim { .. }]);
        assert_eq!(
            (is_claimed, plan.refusals.is_empty()),
            (is_passed_on, is_passed_on),
            "{sent:?}"
        );
    }
}
