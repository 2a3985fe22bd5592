//! What is undone, lifted or removed before an AWS resource is deleted.

use quittance_ledger::fact::{self, Policy};
use quittance_ledger::*;
use quittance_planner::world::aws::{Detail, Link, ListLinks};
use quittance_planner::world::*;
use quittance_planner::{Append, Observations, Situation, plan};
use quittance_replay::Stamp;

use crate::aws_gateway::built_on;
use crate::links::link;
use crate::stack::built;
use crate::story::*;

const VPC: &str = "AWS::EC2::VPC";
const SUBNET: &str = "AWS::EC2::Subnet";
const GATEWAY: &str = "AWS::EC2::InternetGateway";
const BALANCER: &str = "AWS::ElasticLoadBalancingV2::LoadBalancer";

fn vpc() -> Sighting {
    thing(VPC, "vpc")
}

fn attachment() -> Link {
    link("attachment", Some((VPC, "vpc")))
}

fn own_gateway(story: &mut Story, link: Link) -> ResourceId {
    let id = story.own(thing(GATEWAY, "igw"));
    story.answer::<ListLinks>(id, Ok(vec![link]));
    id
}

/// The first of two independent steps has made `first`, and the second is running.
fn after_a_step_that_made(first: Sighting) -> Story {
    let mut story = Story::with(|it| steps(it, &[(StepKind::Command, &[][..]); 2]));
    story.own(first);
    story.finish(Outcome::Passed).start(1);
    story
}

fn take_down(story: &mut Story, only: &[u32]) {
    let only = Some(only.iter().copied().map(StepId).collect());
    story.finish(Outcome::Passed).append(Event::TeardownStarted { only });
}

fn unlinked(story: &mut Story, resource: ResourceId, link: &str, answer: Answer) {
    let deadline = story.now + story.state.opening.policy.request_timeout;
    let (operation, evidence) = (Operation::Unlink, evidence([fact::LINK.is(link)]));
    story.append(Event::Intended { resource, operation, deadline, evidence });
    story.append(Event::Answered { resource, operation, answer, evidence: Evidence::new() });
}

fn prove_absent(story: &mut Story, resource: ResourceId) {
    let (proof, ended, evidence) = (Proof::Read, story.now, Evidence::new());
    story.deleted(resource).append(Event::Absent { resource, proof, ended, evidence });
}

#[test]
fn a_type_that_has_no_links_is_deleted_without_a_look_at_them() {
    let mut story = Story::new();
    let id = story.own(vpc());
    story.answer::<ListLinks>(id, Err(Fault::invalid("denied")));
    story.tear_down().expect(&["delete vpc"]);
}

#[test]
fn a_link_to_what_has_gone_is_only_the_runs_if_that_had_an_id_that_is_never_used_again() {
    let left = &["left igw: it is linked to", "residue"][..];
    let cases = [
        ("vpc-12345678", true, &["unlink igw"][..]),
        ("vpc-12345678", false, left),
        ("x", true, left),
    ];
    for (name, was_ours, expected) in cases {
        let mut story = Story::new();
        own_gateway(&mut story, link("attachment", Some((VPC, name))));
        if was_ours {
            let other = story.own(thing(VPC, name));
            prove_absent(&mut story, other);
        }
        story.tear_down().wait(SETTLE * 2).expect(expected);
    }
}

#[test]
fn a_link_to_another_steps_resource_stays_unless_that_step_goes_too() {
    for (only, expected) in [(&[1][..], &["Spared"][..]), (&[0, 1], &["unlink igw", "delete vpc"])]
    {
        let mut story = after_a_step_that_made(vpc());
        own_gateway(&mut story, attachment());
        take_down(&mut story, only);
        story.expect(expected);
    }
}

#[test]
fn before_the_end_of_the_run_what_a_deletion_takes_along_is_read_first() {
    for (takes_other_along, expected) in [(true, &[][..]), (false, &["unlink igw"])] {
        let mut story = Story::new();
        own_gateway(&mut story, Link { takes_other_along, ..attachment() });
        let other = story.own(vpc());
        story.answer::<ReadPresence>(other, Err(Fault::new(Class::Unavailable, "Busy", "")));
        take_down(&mut story, &[0]);
        story.expect(expected);
    }
}

#[test]
fn a_link_that_still_shows_is_awaited_only_while_its_accepted_undoing_may_take_effect() {
    let cases = [
        ("part", Answer::Accepted, 9, "waits for AWS::EC2::InternetGateway igw: its part to go"),
        ("part", Answer::Accepted, 10, "unlink igw"),
        ("another", Answer::Accepted, 9, "unlink igw"),
        ("part", Answer::Lost("no reply".into()), 9, "unlink igw"),
    ];
    for (undone, answer, seconds, expected) in cases {
        let mut story = Story::new();
        let id = own_gateway(&mut story, link("part", None));
        unlinked(story.tear_down(), id, undone, answer);
        story.wait(seconds).expect(&[expected]);
    }
}

fn protected() -> Sighting {
    thing(BALANCER, "lb").with_detail(Detail { has_deletion_protection: true, ..Detail::default() })
}

fn with_protection(by_tool: bool) -> (Story, ResourceId) {
    let mut story = Story::new();
    let id = story.own(protected().with(evidence([("protected_by_tool", by_tool.to_string())])));
    story.tear_down();
    (story, id)
}

#[test]
fn protection_is_only_lifted_if_the_tool_set_it_and_the_resource_is_surely_the_runs() {
    let in_doubt = Sighting { identity_in_doubt: true, ..protected() };
    let cases = [
        (true, protected(), &["unlink lb"][..]),
        (true, thing(BALANCER, "lb"), &["unlink lb"]),
        (false, protected(), &["left lb: it has deletion protection", "residue"]),
        (true, in_doubt, &["left lb: neither a creation time nor a mark", "residue"]),
        (true, marked("another-run", "n", protected()), &["left lb: it is marked for", "residue"]),
    ];
    for (by_tool, there, expected) in cases {
        with_protection(by_tool).0.put(there).expect(expected);
    }
}

#[test]
fn protection_is_lifted_once_and_has_until_the_requests_deadline_to_go() {
    let noted = "noted protected_by_tool: false";
    let cases = [
        (thing(BALANCER, "lb"), 0, &[noted, "delete lb"][..]),
        (protected(), 9, &["waits for"]),
        (protected(), 10, &[noted, "left lb: it has deletion protection", "residue"]),
    ];
    for (there, seconds, expected) in cases {
        let (mut story, id) = with_protection(true);
        unlinked(&mut story, id, "deletion protection", Answer::Accepted);
        story.put(there).wait(seconds).expect(expected);
    }
}

#[test]
fn a_resource_that_refers_to_itself_does_not_wait_for_itself() {
    let (mut story, group) = (Story::new(), thing("AWS::EC2::SecurityGroup", "sg"));
    story.own(built_on(&group, group.clone()));
    story.tear_down().expect(&["delete sg"]);
}

#[test]
fn a_resource_that_stays_only_holds_back_what_it_is_still_built_on() {
    let user = |used: &Sighting| built_on(used, thing(SUBNET, "user"));
    let cases = [
        (vpc(), "left vpc: AWS::EC2::Subnet user of step s0 still uses it"),
        (thing(VPC, "another"), "delete vpc"),
    ];
    for (used_now, expected) in cases {
        let mut story = after_a_step_that_made(user(&vpc()));
        story.own(vpc());
        take_down(story.put(user(&used_now)), &[1]);
        story.expect(&[expected]);
    }
}

#[test]
fn retained_members_are_left_to_their_stack_until_it_fails_and_then_go_users_first() {
    let retained = |it: Sighting| {
        let logical_id = fact::LOGICAL_ID.is(&it.address.name);
        it.with([logical_id, fact::DELETION_POLICY.is(Policy::Retain)])
    };
    let resolved = [fact::UNIDENTIFIED.is("no row"), fact::RESOLVED.is("vpc"), fact::MARK.is("n0")];
    let mut story = Story::with_step(|step| step.purge = true);
    let stack = story.own(built());
    for member in [vpc().with(resolved), built_on(&vpc(), thing(SUBNET, "user"))].map(retained) {
        story.found(Origin::Derived { parent: stack, tie: Tie::Member }, member.clone());
        story.relate(stack, Relation::Member, member);
    }
    story.tear_down().expect(&["delete app"]);
    story.put(in_phase(Phase::DeleteFailed, built())).expect(&["delete user"]);
}

#[test]
fn what_a_tool_has_built_its_resource_on_since_is_noted_until_the_run_touches_that() {
    let moved = || built_on(&vpc(), thing(SUBNET, "user"));
    let made_by_a_call = || {
        let mut story = Story::new();
        let call = story.claim(address(kind::CALL, "call"), false);
        story.sent(call, Operation::Create, Answer::Accepted);
        story.found(Origin::Created { call }, thing(SUBNET, "user"));
        story.append(Event::Released { resource: call, reason: "it is on record".into() });
        story.tear_down();
        story
    };
    made_by_a_call().expect(&["delete user"]);
    made_by_a_call().put(moved()).expect(&["noted built_on: AWS::EC2::VPC/vpc", "delete user"]);

    let mut story = made_by_a_call();
    story.sent(story.last(), Operation::Delete, Answer::Accepted);
    story.put(moved()).expect(&["waits for"]);

    let mut story = Story::new();
    let id = story.own(thing(SUBNET, "user"));
    story.relayed(id, Operation::Update).put(moved()).tear_down().expect(&["delete user"]);
}

#[test]
fn a_volume_is_only_given_up_as_in_use_by_a_read_from_after_its_user_went() {
    let in_use = Some("it is attached".into());
    let volume =
        thing("AWS::EC2::Volume", "vol").with_detail(Detail { in_use, ..Detail::default() });
    let mut story = Story::new();
    let id = story.own(volume.clone());
    let user = story.own(built_on(&volume, thing("AWS::EC2::Instance", "i")));
    let before = story.tear_down().state.head.seq;
    prove_absent(&mut story, user);
    let after = Stamp { seq: story.state.head.seq, at: story.now };
    for (seq, is_given_up) in [(before, false), (after.seq, true)] {
        let mut seen = Observations::default();
        seen.begin::<ReadPresence>(id, Stamp { seq, ..after });
        seen.end::<ReadPresence>(id, Ok(Presence::read(Some(volume.clone()))), after.at);
        seen.begin::<ListRelatives>(user, after);
        seen.end::<ListRelatives>(user, Ok(Vec::new()), after.at);
        let appends = story.ask(|it| plan(Situation { observations: &seen, ..it })).appends;
        assert_eq!(matches!(appends[..], [Append::Event(Event::Unresolved { .. })]), is_given_up);
    }
}

#[test]
fn a_link_stays_from_the_first_plan_if_its_other_end_is_needed_by_what_is_kept() {
    let mut story = Story::new();
    own_gateway(&mut story, attachment());
    story.own(vpc());
    let resource = story.own(built_on(&vpc(), thing(SUBNET, "kept")));
    story.tear_down().append(Event::Excepted { resource, reason: "kept".into() });
    assert_eq!(story.ask(plan).orders.len(), 0);
}
