//! What holds for every kind, including one that has no rules of its own.

use quittance_ledger::fact;
use quittance_ledger::{Answer, Operation, Tie, kind};
use quittance_planner::Goal;
use quittance_planner::context::{Kind, Meaning};
use quittance_planner::world::*;

use crate::story::*;

const WIDGET: &str = "AWS::Example::Widget";

fn widget() -> Sighting {
    thing(WIDGET, "w")
}

#[test]
fn a_kind_without_rules_is_deleted_and_read_once_more_before_clean() {
    let mut story = Story::new();
    let id = story.own(widget());
    story.tear_down().expect(&["delete w"]);
    story.deleted(id).expect(&["absent w by Read", "waits for a last look"]);
    story.wait(1).expect(&["clean"]);
}

#[test]
fn a_name_that_comes_back_just_after_its_deletion_is_residue() {
    let mut story = Story::new();
    let id = story.own(widget());
    story.tear_down().deleted(id).expect(&["absent w", "waits"]);
    story.wait(1).put(Sighting { identity: "another".into(), ..widget() });
    story.expect(&["sighted w", "left w: it came back", "residue"]);
}

#[test]
fn a_namesake_is_left_alone() {
    let mut story = Story::new();
    story.own(widget());
    story.put(Sighting { identity: "a stranger's".into(), ..widget() });
    story.tear_down().expect(&["absent w by Replaced", "clean"]);
}

#[test]
fn what_may_not_be_ours_any_more_is_never_deleted() {
    let cases = [
        (marked("another", "x", widget()), "left w: it is marked for the run another"),
        (
            widget().with([fact::TAGGED_STACK.is("theirs")]),
            "left w: it is marked for the stack theirs",
        ),
        (
            Sighting { identity_in_doubt: true, ..widget() },
            "left w: neither a creation time nor a mark",
        ),
        (in_phase(Phase::Unconfirmed, widget()), "left w: nothing can confirm that it is there"),
    ];
    for (now, refusal) in cases {
        let mut story = Story::new();
        story.own(widget());
        story.put(now).tear_down().expect(&[refusal, "residue"]);
    }
}

#[test]
fn no_relation_grants_the_right_to_delete_unless_a_kind_says_so() {
    for relation in
        [Relation::Member, Relation::Dependant, Relation::ProvisionedFor, Relation::NamedAfter]
    {
        let mut story = Story::new();
        let id = story.own(widget());
        story.relate(id, relation, thing(WIDGET, "other"));
        story.tear_down().expect(&["sighted other", "delete w"]);
    }
}

struct Greedy;

impl Kind for Greedy {
    fn meaning(&self, _: &Relative) -> Meaning {
        Meaning::Own(Tie::Inside)
    }
}

#[test]
fn rules_registered_at_run_time_count_but_cannot_take_what_is_marked_for_another() {
    let cases = [
        (thing(WIDGET, "in"), &["inside in", "delete in"][..]),
        (
            marked("another", "x", thing(WIDGET, "in")),
            &["left w: AWS::Example::Widget in, which is not this run's, is inside it", "residue"],
        ),
    ];
    for (occupant, expected) in cases {
        let mut story = Story::new();
        story.kinds.register(WIDGET, Greedy);
        let id = story.own(widget());
        story.relate(id, Relation::Inside, occupant).tear_down().expect(expected);
    }
}

#[test]
fn a_read_that_fails_is_no_absence() {
    let mut story = Story::new();
    let id = story.own(widget());
    story.answer::<ReadPresence>(id, Err(Fault::invalid("no such API")));
    story.tear_down().expect(&["unaccounted w: it cannot be read: no such API", "unproven"]);
}

#[test]
fn a_proof_orders_nothing() {
    let mut story = Story::new();
    story.own(widget());
    story.attach(Goal::Prove);
    story.expect(&["left w: it is still there", "residue"]);
}

#[test]
fn a_deletion_that_never_shows_is_given_up_at_the_deadline() {
    let mut story = Story::new();
    let id = story.own(widget());
    story
        .tear_down()
        .sent(id, Operation::Delete, Answer::Accepted)
        .put(in_phase(Phase::Deleting, widget()));
    story.wait(599).expect(&["waits for AWS::Example::Widget w: Deleting"]);
    story.wait(1).expect(&["left w: time ran out waiting for Deleting", "residue"]);
}

#[test]
fn what_is_stuck_blocks_the_later_ranks() {
    let mut story = Story::new();
    story.own(widget());
    story.own(thing("ConfigMap", "ns/c"));
    story.put(marked("another", "x", thing("ConfigMap", "ns/c")));
    story.tear_down().expect(&["left ns/c", "left w: held back by ConfigMap ns/c", "residue"]);
}

#[test]
fn what_uses_a_resource_by_name_goes_first() {
    let mut story = Story::new();
    story.own(widget());
    story.own(thing(WIDGET, "user").with([fact::USES.is(["w"])]));
    story.tear_down().expect(&["delete user"]);
}

#[test]
fn a_later_writer_reads_again_what_was_proven_absent() {
    let mut story = Story::new();
    story.own(widget());
    story.take("w").tear_down().expect(&["absent w", "clean"]);
    story.put(widget()).attach(Goal::Teardown);
    story.expect(&["reappeared w", "delete w"]);
}

#[test]
fn a_name_that_is_masked_by_a_missing_secret_is_not_looked_up() {
    let mut story = Story::with(|opening| opening.secrets.push("TOKEN".into()));
    story.own(thing(kind::QUEUE_RECORD, "<secret:TOKEN#abcdef>"));
    story.take("<secret:TOKEN#abcdef>").tear_down();
    story.expect(&[
        "unaccounted <secret:TOKEN#abcdef>: it cannot be read: that needs the secret TOKEN",
        "unfinished scan",
        "unproven",
    ]);
}

#[test]
fn the_generic_part_names_no_resource_type() {
    let source = std::path::Path::new(env!("CARGO_MANIFEST_DIR")).join("src");
    let folders = [
        "context",
        "keep_and_shared",
        "ownership",
        "teardown",
        "proof",
        "pruning",
        "command_requests",
    ];
    let files = folders.iter().flat_map(|folder| source.join(folder).read_dir().unwrap());
    // The folder `aws` has that protocol's own rules.
    let files = files.map(|entry| entry.unwrap().path()).filter(|it| !it.ends_with("aws"));
    // These say under which other names, and as which of the run's own kinds, things are recorded.
    let files = files.filter(|it| {
        ["aliases.rs", "open_claims.rs", "unseen.rs"].iter().all(|name| !it.ends_with(name))
    });
    let texts = Vec::from_iter(files.map(|it| (std::fs::read_to_string(&it).unwrap(), it)));
    assert!(texts.len() > 10);
    for (text, file) in texts {
        for naming in [
            " kind::",
            "(kind::",
            "::KIND",
            "AWS::",
            "it.is(\"",
            "resource.is(\"",
            "address.kind ==",
            "Role::",
        ] {
            let mut code = text
                .lines()
                .filter(|line| !line.starts_with("use ") && !line.starts_with("pub use "));
            assert!(!code.any(|line| line.contains(naming)), "{} has `{naming}`", file.display());
        }
    }
}
