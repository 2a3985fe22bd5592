//! A tracked command's calls that change or delete something in AWS.

use quittance_ledger::*;
use quittance_planner::world::Verb::{Change, Delete, GoAround, Unknown};
use quittance_planner::world::*;

use crate::aws_gateway::*;
use crate::story::*;

const CLAIMED: &str = "claim(); create svc:Act q";
const IDLE: &str = "claim(idle); create svc:Act q";

#[test]
fn a_call_on_what_is_the_runs_goes_under_its_record_if_its_effect_is_known() {
    for (verb, expected) in [(Change, "update q"), (Delete, "delete q"), (Unknown, CLAIMED)] {
        let mut gateway = Gateway::new();
        gateway.own(queue());
        gateway.ask(calling(verb, &[&queue()])).expect(expected);
    }
}

#[test]
fn what_is_not_the_runs_is_only_changed_if_it_is_shared_and_no_other_runs() {
    let not_deleted = "Forbidden(AWS::SQS::Queue q is not this run's, so it is not deleted..";
    let of_another = "Forbidden(AWS::SQS::Queue q is marked for the run other..";
    for (shared, run, verb, expected) in [
        (&[][..], "", Change, "Forbidden(AWS::SQS::Queue q exists and is not this run's.."),
        (&[], "", Delete, not_deleted),
        (&["Queue/q"], "", Change, "claim(shared=changed); update q"),
        (&["Queue/q"], "", Delete, not_deleted),
        (&["Queue/q"], "other", Change, of_another),
        (&[], "other", Delete, of_another),
    ] {
        let mut gateway = Gateway::sharing(shared);
        gateway.put(marked(run, "", queue())).ask(calling(verb, &[&queue()])).expect(expected);
    }
}

#[test]
fn each_resource_that_a_call_names_counts() {
    for (other, is_there, expected) in [
        (thing(QUEUE, "theirs"), true, FORBIDDEN),
        (thing(QUEUE, "common"), true, "claim(shared=changed); update common"),
        (thing(QUEUE, "missing"), false, "update q"),
        (thing(API, "unfound"), false, CLAIMED),
    ] {
        let mut gateway = Gateway::sharing(&["Queue/common"]);
        gateway.own(queue());
        gateway.there.extend(is_there.then(|| other.clone()));
        gateway.ask(calling(Change, &[&queue(), &other])).expect(expected);
    }
}

#[test]
fn a_call_is_idle_if_it_deletes_what_is_surely_missing_or_changes_what_the_run_has_lost() {
    for (kind, was_ours, verb, expected) in [
        (QUEUE, false, Delete, IDLE),
        (API, false, Delete, FORBIDDEN),
        (QUEUE, true, Change, IDLE),
        (QUEUE, false, Change, CLAIMED),
        (QUEUE, true, Unknown, CLAIMED),
    ] {
        let (mut gateway, named) = (Gateway::new(), thing(kind, "q"));
        if was_ours {
            let ours = gateway.own(named.clone());
            gateway.gone(ours);
        }
        gateway.ask(calling(verb, &[&named])).expect(expected);
    }
    Gateway::new().ask(calling(Delete, &[])).expect("claim(); create call");
}

#[test]
fn a_call_that_leaves_more_is_reported_unless_all_that_it_names_is_missing() {
    let (ours, missing) = (thing(QUEUE, "ours"), queue());
    for (named, expected) in [
        (&[&ours][..], "sighted svc:Act-of-s; delete ours"),
        (&[&missing, &ours], "sighted svc:Act-of-s; delete ours"),
        (&[], "sighted svc:Act-of-s; claim(); create call"),
        (&[&missing], IDLE),
    ] {
        let mut gateway = Gateway::new();
        gateway.own(ours.clone());
        gateway.ask(calling(Delete, named).with(|it| it.leaves_more = true)).expect(expected);
    }
}

#[test]
fn a_change_gives_a_missing_part_three_seconds_to_show() {
    for (kind, verb, seconds, waits) in [
        (LISTENER, Change, 2, true),
        (LISTENER, Change, 3, false),
        (LISTENER, Delete, 0, false),
        (QUEUE, Change, 0, false),
    ] {
        let mut gateway = Gateway::new();
        let before = gateway.ask(calling(verb, &[&thing(kind, "x")])).story.wait(seconds).now;
        gateway.expect("claim(..");
        assert_eq!(gateway.story.now > before, waits, "{verb:?} of {kind} after {seconds}s");
    }
}

#[test]
fn going_around_the_gateway_is_reported_unless_it_leads_into_the_runs_cluster() {
    let (ours, reported) = (thing("AWS::EKS::Cluster", "ours"), "sighted svc:Act-of-s; Unwatched");
    for (cluster, expected) in [
        (ours.clone(), "Unwatched"),
        (thing("AWS::EKS::Cluster", "theirs"), reported),
        (in_region("ap-south-1", ours.clone()), reported),
    ] {
        let mut gateway = Gateway::new();
        gateway.own(ours.clone());
        gateway.put(cluster.clone()).ask(calling(GoAround, &[&cluster])).expect(expected);
    }
}

#[test]
fn a_region_joins_at_the_first_write_if_the_regions_are_open_and_not_exclusive() {
    let refused = "Forbidden(ap-south-1 is not among the run's regions..";
    let deletion = |may_join| {
        calling(Delete, &[&in_region("ap-south-1", queue())]).with(|it| it.may_join = may_join)
    };
    for (may_join, exclusive, expected) in [
        (true, false, "joined ap-south-1; claim(idle).."),
        (false, false, refused),
        (true, true, refused),
    ] {
        let mut gateway =
            Gateway::with(&[], |it| it.scope.aws.as_mut().unwrap().exclusive = exclusive);
        gateway.ask(deletion(may_join)).expect(expected);
    }
    let mut gateway = Gateway::with(&[], |it| it.scope.aws = None);
    gateway.ask(deletion(true)).expect("joined us-east-1; joined ap-south-1; claim(idle)..");
}

#[test]
fn nothing_is_written_to_a_waived_region() {
    let mut gateway = Gateway::new();
    gateway.story.state.waived_places.extend([region()]);
    gateway.ask(calling(Delete, &[&queue()])).expect("Forbidden(eu-west-1 is waived)");
}

#[test]
fn only_the_update_of_a_stack_that_a_call_made_carries_its_marks_again() {
    for (kind, by_a_call, expected) in [
        (kind::STACK, true, "update x as first"),
        (kind::STACK, false, "update x"),
        (QUEUE, true, "update x"),
    ] {
        let (mut gateway, ours) = (Gateway::new(), thing(kind, "x"));
        let make = if by_a_call { Gateway::made_by_a_call } else { Gateway::own };
        make(&mut gateway, ours.clone());
        gateway.ask(calling(Change, &[&ours])).expect(expected);
    }
}

#[test]
fn deletion_protection_and_started_code_are_noted_before_the_change() {
    let mut gateway = Gateway::new();
    gateway.own(queue());
    let change = || calling(Change, &[&queue()]);
    gateway.ask(change().with(|it| it.starts_code = true)).expect("tool(started_code); update q");
    gateway.ask(change().with(|it| it.protects = Some(true)));
    gateway.expect("q(protected_by_tool); update q");
}

#[test]
fn a_members_deletion_counts_as_a_change_without_purge_and_is_refused_if_it_is_kept() {
    for (purge, keep, expected) in [
        (true, None, "delete q"),
        (false, None, "update q"),
        (true, Some("Jobs"), "Forbidden(AWS::SQS::Queue q is kept by `keep`)"),
    ] {
        let mut gateway = Gateway::with(&[], |it| {
            it.steps[0].purge = purge;
            it.steps[0].keep.extend(keep.map(String::from));
        });
        let parent = gateway.own(thing(kind::STACK, "stack"));
        let member = queue().with([fact::LOGICAL_ID.is("Jobs")]);
        gateway.put(queue()).story.found(Origin::Derived { parent, tie: Tie::Member }, member);
        gateway.ask(calling(Delete, &[&queue()])).expect(expected);
    }
}

#[test]
fn a_stacks_members_are_recorded_before_it_is_deleted() {
    let (mut gateway, stack) = (Gateway::new(), thing(kind::STACK, "stack"));
    let id = gateway.made_by_a_call(stack.clone());
    gateway.relatives.push((id, Relative { relation: Relation::Member, sighting: queue() }));
    gateway.ask(calling(Delete, &[&stack])).expect("found q; delete stack");
}

#[test]
fn a_call_does_not_go_under_a_claim_that_is_older_than_it_or_has_been_released() {
    let mut gateway = Gateway::new();
    gateway.claim_call("call", &[]);
    gateway.ask(calling(Unknown, &[])).expect("claim(); create call");

    let claim = gateway.ask(calling(Unknown, &[])).claim_call("call", &[]);
    gateway.expect("create call").release(claim);
    gateway.expect("claim(); create call");
}

#[test]
fn a_deletion_of_what_no_read_finds_needs_an_earlier_call_that_may_have_made_it() {
    let unknown = [("action", "svc:Make")];
    let making = |kind, name| [("action", "svc:Make"), ("makes", kind), ("name", name)];
    for (earlier, by_its_type, blindly) in [
        (&unknown[..], true, true),
        (&[("action", "other:Make")], false, false),
        (&[("action", "svc:Delete"), ("idle", "true")], false, false),
        (&making(API, "x"), true, true),
        (&making(API, "y"), false, true),
        (&making("AWS::Unheard::Of", "x"), false, true),
        (&making(QUEUE, "x"), false, false),
    ] {
        let blind = calling(Unknown, &[]).with(|it| it.deletes_blindly = true);
        for (asking, passes) in
            [(calling(Delete, &[&thing(API, "x")]), by_its_type), (blind, blindly)]
        {
            let mut gateway = Gateway::new();
            let call = gateway.claim_call("earlier", earlier);
            gateway.story.sent(
                call,
                quittance_ledger::Operation::Create,
                quittance_ledger::Answer::Accepted,
            );
            gateway.release(call);
            assert_eq!(!gateway.ask(asking).decide().contains("Forbidden"), passes, "{earlier:?}");
        }
    }
}
