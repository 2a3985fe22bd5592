//! The order in which AWS resources go, and the undoing of their links.

use quittance_ledger::{Event, ResourceId, fact};
use quittance_planner::world::aws::{Detail, Link, ListLinks, use_key};
use quittance_planner::world::*;

use crate::story::*;

const VPC: &str = "AWS::EC2::VPC";
const GATEWAY: &str = "AWS::EC2::InternetGateway";

pub fn link(name: &str, other: Option<(&str, &str)>) -> Link {
    let other = other.map(|(kind, name)| address(kind, name));
    Link {
        name: name.into(),
        other,
        takes_other_along: false,
        after_its_users: false,
        is_going: false,
    }
}

fn built_on(kind: &str, name: &str, user: Sighting) -> Sighting {
    user.with([fact::BUILT_ON.is([&*use_key(kind, name)])])
}

fn gateway_with(links: Vec<Link>, purge: bool) -> (Story, ResourceId) {
    let mut story = Story::with_step(|step| step.purge = purge);
    let id = story.own(thing(GATEWAY, "igw"));
    story.answer::<ListLinks>(id, Ok(links));
    (story, id)
}

#[test]
fn what_is_built_on_a_resource_goes_first_and_a_namesake_of_another_type_does_not_count() {
    for (used, expected) in [(VPC, &["delete user"][..]), (GATEWAY, &["delete vpc", "delete user"])]
    {
        let mut story = Story::new();
        story.own(thing(VPC, "vpc"));
        story.own(built_on(used, "vpc", thing("AWS::EC2::Subnet", "user")));
        story.tear_down().expect(expected);
    }
}

#[test]
fn a_volume_that_our_own_instance_holds_waits_for_it() {
    let (mut story, volume) = (Story::new(), thing("AWS::EC2::Volume", "vol"));
    let in_use = Some("it is attached to i".into());
    story.own(volume.clone().with_detail(Detail { in_use, ..Detail::default() }));
    let instance = story.own(built_on("AWS::EC2::Volume", "vol", thing("AWS::EC2::Instance", "i")));
    story.tear_down().expect(&["delete i"]);
    story.deleted(instance).put(volume).expect(&["absent i", "delete vol"]);
}

#[test]
fn links_are_undone_before_the_deletion_and_one_that_is_going_is_awaited() {
    gateway_with(vec![link("part", None)], false).0.tear_down().expect(&["unlink igw"]);
    gateway_with(vec![], false).0.tear_down().expect(&["delete igw"]);
    let going = Link { is_going: true, ..link("part", None) };
    let (mut story, _) = gateway_with(vec![going], false);
    story.tear_down().expect(&["waits for AWS::EC2::InternetGateway igw: its part to go"]);
}

#[test]
fn a_link_to_a_stranger_takes_purge_and_no_other_is_undone_without() {
    let links = || vec![link("part", None), link("attachment", Some((VPC, "theirs")))];
    let (mut story, _) = gateway_with(links(), false);
    story.tear_down().expect(&["left igw: it is linked to AWS::EC2::VPC theirs", "residue"]);
    gateway_with(links(), true).0.tear_down().expect(&["unlink igw"]);
}

#[test]
fn a_link_to_what_stays_is_kept_even_with_purge() {
    let (mut story, _) = gateway_with(vec![link("attachment", Some((VPC, "vpc")))], true);
    let resource = story.own(thing(VPC, "vpc"));
    story.tear_down().append(Event::Excepted { resource, reason: "kept".into() });
    story.expect(&["excepted igw: AWS::EC2::VPC vpc stays, and needs it", "clean"]);
}

#[test]
fn what_a_deletion_takes_along_is_not_unlinked_and_holds_it_back_if_it_must_stay() {
    let along = || vec![Link { takes_other_along: true, ..link("part", Some((VPC, "vpc"))) }];
    gateway_with(along(), false).0.tear_down().expect(&["delete igw"]);
    let (mut story, _) = gateway_with(along(), true);
    let resource = story.own(thing(VPC, "vpc"));
    story.tear_down().append(Event::Excepted { resource, reason: "waived".into() });
    story.expect(&["excepted igw: AWS::EC2::VPC vpc stays, and needs it", "clean"]);
}

#[test]
fn a_gateway_is_only_detached_once_all_in_its_network_has_gone() {
    let attachment = Link { after_its_users: true, ..link("attachment", Some((VPC, "vpc"))) };
    let (mut story, _) = gateway_with(vec![attachment], true);
    let nat = story.own(built_on(VPC, "vpc", thing("AWS::EC2::NatGateway", "nat")));
    story.tear_down().expect(&["delete nat"]);
    story.deleted(nat).expect(&["absent nat", "unlink igw"]);
}

#[test]
fn a_busy_resource_is_awaited_only_if_its_service_would_refuse() {
    let cases = [("AWS::RDS::DBCluster", "waits for"), ("AWS::SQS::Queue", "delete x")];
    for (kind, expected) in cases {
        let mut story = Story::new();
        story.own(in_phase(Phase::Busy, thing(kind, "x")));
        story.tear_down().expect(&[expected]);
    }
}
