//! What a scan makes of the things that it lists.

use quittance_ledger::fact::{self, Policy};
use quittance_ledger::{Event, Evidence, Place, StepKind, Time, evidence, kind};
use quittance_planner::Goal;
use quittance_planner::ownership::snapshots::ListSnapshots;
use quittance_planner::world::*;

use crate::members::{member, stack_with};
use crate::story::*;

const ROLE: &str = "AWS::IAM::Role";

fn command() -> Story {
    Story::with_step(|step| (step.kind, step.open_claim) = (StepKind::Command, true))
}

const DATABASE: &str = "AWS::RDS::DBInstance";

/// The role `old` was there before the claim, and the cluster's clock is far behind the region's.
fn after_a_command() -> Story {
    let mut story = command();
    story.append(Event::Claimed {
        step: STEP,
        address: address(kind::OPEN_CLAIM, "s#1"),
        nonce: "n0".into(),
        open_since: vec![(cluster(), Time(0)), (region(), story.now), (Place::Ledger, Time(0))],
        facts: evidence(
            [ROLE, DATABASE]
                .map(|kind| fact::BEFORE.is(&format!("{}/{kind}", region()), name_token("old"))),
        ),
    });
    story.tear_down().wait(SETTLE);
    story
}

fn undated(name: &str) -> Sighting {
    Sighting { created: None, ..marked(RUN, "n0", thing(ROLE, name)) }
}

fn listing(sightings: Vec<Sighting>) -> Result<Inventory, Fault> {
    Ok(Inventory { sightings, ..Inventory::default() })
}

#[test]
fn an_open_claim_records_the_undated_names_that_fit_in_its_event() {
    let mut story = command();
    let undated = evidence([("few", "a b".into()), ("too many", "a".repeat(300_000))]);
    story.answer::<MakeContact>(region(), Ok(Contact { time: story.now, undated }));
    story.expect(&["claimed s#1"]);
    let recorded: Evidence = fact::BEFORE.all(&story.state.resources[0]);
    assert_eq!(recorded, evidence([(format!("{}/few", region()), "a b")]));
}

#[test]
fn what_has_no_date_is_bound_if_its_name_is_new_and_the_claim_has_not_long_been_closed() {
    after_a_command().put(undated("new")).expect(&["marked new", "released s#1", "delete new"]);
    after_a_command().put(undated("old")).expect(&[
        "released s#1",
        "sighted old",
        "left old",
        "residue",
    ]);

    let mut story = after_a_command();
    story.expect(&["released s#1", "clean"]).attach(Goal::Teardown);
    story.put(undated("new")).expect(&["sighted new", "left new", "residue"]);
}

#[test]
fn an_open_claim_binds_nothing_that_a_stack_made_or_that_only_an_index_lists() {
    let cases = [
        (fact::LISTING_STACK.is("theirs"), "left r: it has the run's mark from the stack theirs"),
        (
            fact::INDEXED.set(),
            "left r: it carries the run's mark, and no row shows both that and its age",
        ),
    ];
    for (fact, reason) in cases {
        let role = marked(RUN, "n0", thing(ROLE, "r")).with([fact]);
        after_a_command().put(role).expect(&["released s#1", "sighted r", reason, "residue"]);
    }
}

#[test]
fn the_members_of_a_marked_stack_are_not_taken_for_the_commands_own() {
    let mut story = after_a_command();
    let stack = quittance_ledger::ResourceId(1);
    story.put(marked(RUN, "n0", thing(kind::STACK, "app")));
    story.relate(stack, Relation::Member, marked(RUN, "n0", member(ROLE, Policy::Retain)));
    story.expect(&["marked app", "member m", "released s#1", "delete app"]);
}

#[test]
fn a_copy_is_residue_while_the_original_is_still_there() {
    let mut story = Story::new();
    story.own(thing("ConfigMap", "ns/c"));
    story.put(marked(RUN, "n0", thing("ConfigMap", "ns/copy"))).attach(Goal::Prove);
    story.expect(&["left ns/c", "sighted ns/copy", "left ns/copy", "residue"]);
}

#[test]
fn a_dependant_that_only_a_scan_lists_is_deleted() {
    let mut story = Story::new();
    story.own(thing("Job.batch", "ns/j"));
    story.take("ns/j").put(marked(RUN, "n0", owned_by(&["ns/j"], thing("Pod", "ns/p"))));
    story.tear_down().expect(&["absent ns/j", "dependant ns/p", "delete ns/p"]);
}

#[test]
fn what_cannot_be_read_is_residue_unless_the_run_accounts_for_its_name() {
    let reported = ["absent r", "sighted r", "left r: a scan could not read its marks", "residue"];
    for (goal, expected) in
        [(Goal::Run, &reported[..]), (Goal::Prove, &["left r: it is still", "residue"])]
    {
        let mut story = Story::new();
        story.own(thing(ROLE, "r"));
        let unreadable = vec![namesake(thing(ROLE, "r"))];
        story.answer::<Survey>(
            region(),
            Ok(Inventory { unreadable: unreadable.clone(), ..Inventory::default() }),
        );
        story.tear_down().attach(goal);
        (goal == Goal::Run).then(|| story.put(unreadable[0].clone()));
        story.expect(expected);
    }
}

#[test]
fn a_scan_that_goes_on_listing_what_is_absent_gets_settle_and_then_proves_nothing() {
    let mut story = Story::new();
    story.own(thing(ROLE, "r"));
    story.answer::<Survey>(region(), listing(vec![thing(ROLE, "r")])).take("r");
    story.tear_down().expect(&["absent r", "reappeared r", "absent r"]);
    story.wait(SETTLE).expect(&["unfinished scan: time ran out", "unproven"]);
}

#[test]
fn a_search_that_was_denied_is_named_in_the_scan_of_its_own_place() {
    let (mut story, stack) = stack_with(member("AWS::RDS::DBCluster", Policy::Delete), |_| {});
    story.answer::<ListSnapshots>(story.last(), Err(Fault::invalid("denied")));
    story.deleted(stack).take("m").expect(&["absent app", "absent m", "clean"]);
    let blind = story.state.scans.iter().filter(|(_, scan)| !scan.blind_spots.is_empty());
    assert_eq!(Vec::from_iter(blind.map(|(_, scan)| scan.place.clone())), [region()]);
}

#[test]
fn a_scan_counts_what_is_still_there_and_spends_no_calls_on_the_members_of_a_steps_stack() {
    let mut story = Story::new();
    let stack = story.own(crate::stack::built());
    story.relate(stack, Relation::Member, member(ROLE, Policy::Delete)).attach(Goal::Prove);
    story.expect(&["left app: it is still there", "residue"]);
    assert_eq!(story.state.scans.iter().map(|(_, scan)| scan.found).sum::<u64>(), 1);
}

#[test]
fn a_database_that_is_still_being_made_long_after_the_command_is_a_copy() {
    let unready = || Sighting { created: None, ..marked(RUN, "n0", thing(DATABASE, "db")) };
    after_a_command().put(unready()).expect(&["marked db", "released s#1", "delete db"]);
    let copy = "left db: it carries the run's mark, but no claim explains it";
    after_a_command().wait(1200).put(unready()).expect(&[
        "released s#1",
        "sighted db",
        copy,
        "residue",
    ]);
}
