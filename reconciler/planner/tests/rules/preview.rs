//! `plan` and `teardown --dry-run` say what the loop then does.

use quittance_ledger::fact::{self, Policy};
use quittance_ledger::stored::StepSpec;
use quittance_planner::preview::{Action, DeclaredMember, declared_fate};
use quittance_planner::world::stack::Detail;

use crate::members::{bucket, stack_with};
use crate::stack::built;
use crate::steps::stack_work;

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
        let declared =
            DeclaredMember { logical_id: "Member", policy: Policy::Retain, identifiable };
        let planned = declared_fate(&story.state.steps[0].spec, &stack_work("app"), &declared);
        let teardown: &[&str] = match (planned, story.fates()[1]) {
            (Some(Action::Keep), Action::Keep) => &["absent app", "excepted m", "clean"],
            (Some(Action::Purge), Action::Delete) => &["absent app", "delete m"],
            (Some(Action::Retain), Action::Retain) => &["absent app", "left m", "residue"],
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
