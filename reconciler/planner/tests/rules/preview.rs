//! `plan` and `teardown --dry-run` say what the loop then does.

use std::sync::Arc;

use quittance_ledger::fact::{self, Policy};
use quittance_ledger::kind;
use quittance_ledger::stored::StepSpec;
use quittance_planner::preview::{Action, DryRun, Next};
use quittance_planner::world::stack::Detail;
use quittance_planner::world::{DeclaredMember, Relation, Work};

use crate::members::{bucket, stack_with};
use crate::stack::built;
use crate::steps::stack_work;
use crate::story::*;

/// What `plan` says of a retained member of this type.
fn planned(change: impl FnOnce(&mut StepSpec), kind: &str) -> Action {
    let story = Story::before_the_step(|opening| change(&mut opening.steps[0]));
    let mut work = stack_work("app");
    let member = DeclaredMember { kind: kind.into(), deletion_policy: Policy::Retain };
    work.declared.members.insert("Member".into(), member);
    let works = [(STEP, Arc::new(Work::Stack(work.into())))].into();
    let Ok(Next::Done(forecast)) = DryRun::of_steps(story.state, works, true).advance(story.now)
    else {
        panic!()
    };
    forecast.steps[&STEP][1].0
}

#[test]
fn both_previews_agree_with_the_teardown_on_every_retained_member() {
    for case in 0..8 {
        let [purge, kept, identifiable] = [1, 2, 4].map(|bit| case & bit != 0);
        let change = |step: &mut StepSpec| {
            (step.purge, step.keep) = (purge, Vec::from_iter(kept.then(|| "Member".into())))
        };
        let member =
            bucket(Policy::Retain).with((!identifiable).then(|| fact::UNIDENTIFIED.is("unread")));
        let (mut story, stack) = stack_with(member, change);
        let planned =
            planned(change, if identifiable { "AWS::S3::Bucket" } else { "Custom::Thing" });
        let teardown: &[&str] = match (planned, story.fates()[1]) {
            (Action::Keep, Action::Keep) => &["absent app", "excepted m", "clean"],
            (Action::Purge, Action::Delete) => &["absent app", "delete m"],
            (Action::Retain, Action::Retain) => &["absent app", "left m", "residue"],
            differing => panic!("in case {case} the previews say {differing:?}"),
        };
        story.deleted(stack).expect(teardown);
    }
}

#[test]
fn a_dry_run_shows_what_the_teardown_would_refuse_to_delete() {
    let (mut story, _) = stack_with(bucket(Policy::Delete), |_| {});
    assert_eq!(story.fates(), [Action::Delete; 2]);
    story.put(built().with_detail(Detail { termination_protection: true, ..Detail::default() }));
    assert_eq!(story.fates(), [Action::Blocked; 2]);
    story.expect(&["left app: it has termination protection", "residue"]);
}

#[test]
fn a_strangers_importer_blocks_a_stack_in_the_dry_run_too() {
    let (mut story, stack) = stack_with(bucket(Policy::Delete), |_| {});
    story.relate(stack, Relation::User, thing(kind::STACK, "importer"));
    assert_eq!(story.fates(), [Action::Blocked; 2]);
    story.expect(&[
        "left app: AWS::CloudFormation::Stack importer, which is not this run's",
        "residue",
    ]);
}

#[test]
fn what_a_stuck_resource_would_hold_back_is_blocked_too() {
    let mut story = Story::new();
    story.own(thing("AWS::Example::Widget", "w"));
    story.own(thing("ConfigMap", "ns/c"));
    assert_eq!(story.fates(), [Action::Delete; 2]);
    story.put(marked("another", "x", thing("ConfigMap", "ns/c")));
    assert_eq!(story.fates(), [Action::Blocked; 2]);
}
