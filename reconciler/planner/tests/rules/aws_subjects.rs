//! Whose the resources are that a tracked command's call to AWS names.

use quittance_ledger::*;
use quittance_planner::world::Verb::{Change, Delete};
use quittance_planner::world::aws::LOG_GROUP;
use quittance_planner::world::calls::LOGS_TO;
use quittance_planner::world::*;

use crate::aws_gateway::*;
use crate::story::*;

const GROUP: &str = "AWS::EC2::SecurityGroup";
const CLUSTER: &str = "AWS::EKS::Cluster";

/// Asserts what comes of a change to `sighting`, which is there.
#[track_caller]
fn change(gateway: &mut Gateway, sighting: &Sighting, expected: &str) {
    gateway.put(sighting.clone()).ask(calling(Change, &[sighting])).expect(expected);
}

fn in_a_strangers_stack(sighting: Sighting) -> Sighting {
    sighting.with([fact::TAGGED_STACK.is("theirs")])
}

#[test]
fn a_record_does_not_cover_a_namesake_or_what_another_run_has_marked() {
    for (there, expected) in [
        (None, "delete q"),
        (Some(namesake(queue())), FORBIDDEN),
        (Some(marked("other", "", queue())), FORBIDDEN),
        (Some(in_a_strangers_stack(queue())), FORBIDDEN),
    ] {
        let mut gateway = Gateway::new();
        gateway.own(queue());
        gateway.there = Vec::from_iter(there);
        gateway.ask(calling(Delete, &[&queue()])).expect(expected);
    }
}

#[test]
fn what_the_run_has_only_reported_is_not_its_to_change() {
    let mut gateway = Gateway::new();
    gateway.story.found(Origin::Sighted { step: None }, queue());
    change(&mut gateway, &queue(), FORBIDDEN);
}

#[test]
fn the_runs_own_is_sought_by_name_only_if_its_read_leaves_a_doubt() {
    for (there, is_sought) in [
        (queue(), false),
        (Sighting { identity_in_doubt: true, ..queue() }, true),
        (in_a_strangers_stack(queue()), true),
        (marked(RUN, "n1", in_a_strangers_stack(queue())), false),
    ] {
        let mut gateway = Gateway::new();
        gateway.own(queue());
        gateway.put(there.clone()).ask(calling(Change, &[&queue()])).decide();
        assert_eq!(!gateway.sought.is_empty(), is_sought, "{there:?}");
    }
}

#[test]
fn a_failed_read_holds_a_call_back_unless_it_lasts_and_the_row_is_unchecked() {
    for (kind, fault, expected) in [
        (API, Class::Denied, "claim(); create svc:Act x"),
        (API, Class::Unavailable, "Undecided.."),
        (QUEUE, Class::Denied, "Undecided.."),
    ] {
        let mut gateway = Gateway::new();
        gateway.fault = Some(fault);
        change(&mut gateway, &thing(kind, "x"), expected);
    }
}

#[test]
fn a_call_waits_for_an_earlier_creation_that_may_be_of_the_same_thing() {
    let (waits, deletion) = ("", || calling(Delete, &[&queue()]));
    for (makes, name, is_earlier, asking, expected) in [
        (QUEUE, "other", true, deletion(), waits),
        (QUEUE, "other", false, deletion(), "claim(idle).."),
        (FUNCTION, "q", true, deletion(), "claim(idle).."),
        (QUEUE, "q", true, creating(&queue()), waits),
        (QUEUE, "other", true, creating(&queue()), "claim(name=q, was_free).."),
    ] {
        let mut gateway = Gateway::new();
        let send = |gateway: &mut Gateway| {
            let resource = gateway.claim_call("under way", &[("makes", makes), ("name", name)]);
            let (operation, deadline) = (Operation::Create, gateway.story.now);
            let evidence = Evidence::new();
            gateway.story.append(Event::Intended { resource, operation, deadline, evidence });
        };
        if is_earlier {
            send(&mut gateway);
            gateway.ask(asking);
        } else {
            send(gateway.ask(asking));
        }
        gateway.expect(expected);
    }
}

#[test]
fn deleting_a_part_changes_the_runs_resource_that_it_goes_with() {
    let (balancer, theirs) = (thing(BALANCER, "lb"), thing(BALANCER, "theirs"));
    let (topic, network) = (thing("AWS::SNS::Topic", "topic"), thing("AWS::EC2::VPC", "vpc"));
    let listener = built_on(&balancer, thing(LISTENER, "listener"));
    let group = built_on(&network, thing(GROUP, "x"));
    for (part, expected) in [
        (listener.clone(), "update lb"),
        (built_on(&listener, thing("AWS::ElasticLoadBalancingV2::ListenerRule", "x")), "update lb"),
        (built_on(&theirs, thing(LISTENER, "x")), FORBIDDEN),
        (built_on(&topic, thing("AWS::SNS::Subscription", "x")), "update topic"),
        (built_on(&topic, queue()), FORBIDDEN),
        (group.clone().with([fact::IMPLICIT.set()]), "update vpc"),
        (group, FORBIDDEN),
    ] {
        let mut gateway = Gateway::new();
        for ours in [&balancer, &topic, &network] {
            gateway.own(ours.clone());
        }
        gateway.put(theirs.clone()).put(listener.clone()).put(part.clone());
        gateway.ask(calling(Delete, &[&part])).expect(expected);
    }
}

#[test]
fn a_new_member_or_what_a_service_made_for_the_run_is_recorded_and_may_be_changed() {
    for (kind, relation) in [(kind::STACK, Relation::Member), (CLUSTER, Relation::ProvisionedFor)] {
        let (mut gateway, group) = (Gateway::new(), thing(GROUP, "g"));
        let owner = gateway.own(thing(kind, "owner"));
        gateway.relatives.push((owner, Relative { relation, sighting: group.clone() }));
        change(&mut gateway, &group, "found g; update g");
    }
}

#[test]
fn only_living_owners_in_its_region_that_can_have_made_a_thing_are_asked_about_it() {
    for (owner, wanted, asked) in [
        (kind::STACK, QUEUE, &["here"][..]),
        (CLUSTER, GROUP, &["here"]),
        (CLUSTER, "AWS::EC2::Volume", &[]),
        (QUEUE, GROUP, &[]),
    ] {
        let mut gateway = Gateway::new();
        gateway.own(thing(owner, "here"));
        gateway.own(in_region(SECOND_REGION, thing(owner, "elsewhere")));
        let gone = gateway.own(thing(owner, "gone"));
        change(gateway.gone(gone), &thing(wanted, "theirs"), FORBIDDEN);
        assert_eq!(gateway.listed, asked, "{owner} and {wanted}");
    }
}

#[test]
fn a_log_group_is_the_runs_if_it_is_no_older_than_the_resource_that_it_is_named_for() {
    let group = |name| thing(LOG_GROUP, name);
    for (there, is_ours) in [
        (group("/aws/lambda/f"), true),
        (group("/custom"), true),
        (group("/aws/rds/instance/db/error"), true),
        (group("/aws/rds/instance/db2/error"), false),
        (group("/aws/lambda/f2"), false),
        (group("/aws/lambda/reported"), false),
        (created_after(-1, group("/aws/lambda/f")), false),
        (in_region(SECOND_REGION, group("/aws/lambda/f")), false),
        (in_a_strangers_stack(group("/aws/lambda/f")), false),
        (thing("AWS::SSM::Parameter", "/aws/lambda/f"), false),
        (created_after(SETTLE as i64, group("/aws/lambda/gone")), true),
        (created_after(SETTLE as i64 + 1, group("/aws/lambda/gone")), false),
    ] {
        let mut gateway = Gateway::new();
        gateway.own(thing(FUNCTION, "f").with([LOGS_TO.is(["/custom"])]));
        gateway.own(thing("AWS::RDS::DBInstance", "db"));
        gateway.story.found(Origin::Sighted { step: None }, thing(FUNCTION, "reported"));
        let gone = gateway.own(thing(FUNCTION, "gone"));
        gateway.gone(gone).story.wait(60);
        let recorded = format!("found {0}; update {0}", there.address.name);
        change(&mut gateway, &there, if is_ours { &recorded } else { FORBIDDEN });
    }
}

#[test]
fn a_command_may_go_on_with_what_its_unfollowed_call_to_the_same_service_may_have_made() {
    for (action, is_reported, there, expected) in [
        ("svc:Make", true, thing(API, "x"), "claim(); create svc:Act x"),
        ("svc:Make", false, thing(API, "x"), FORBIDDEN),
        ("other:Make", true, thing(API, "x"), FORBIDDEN),
        ("svc:Make", true, created_after(-60, thing(API, "x")), FORBIDDEN),
        ("svc:Make", true, queue(), FORBIDDEN),
    ] {
        let mut gateway = Gateway::new();
        let call = gateway.claim_call("earlier", &[("action", action)]);
        gateway.story.sent(call, Operation::Create, Answer::Accepted);
        match is_reported {
            true => _ = gateway.expect(&format!("sighted {action}-of-s; Released..")),
            false => gateway.release(call),
        }
        change(&mut gateway, &there, expected);
    }
}
