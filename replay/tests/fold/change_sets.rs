//! How a change set is prepared, approved, executed and applied.

use quittance_ledger::stored::StepSpec;
use quittance_ledger::{ChangeSet, Operation, Outcome, PrivateKey, Purpose, kind};

use crate::events::*;
use crate::story::{Story, opening};

const NOT_OUR_STACK: &str = "a change set is prepared on a stack that the run does not own";
const NOT_PREPARED: &str = "a change set is executed that was not prepared";
const NOT_APPROVED: &str = "a change set is executed without its approval";
const NOT_EXECUTED: &str = "a change is applied that was not executed";

fn approver() -> PrivateKey {
    key(1)
}

fn prepared() -> Story {
    Story::with_stack().then(prepare(0, change_set(0, 0)))
}

/// A prepared change set whose step lists the approver.
fn gated() -> Story {
    let spec = StepSpec { approvers: vec![approver().public()], ..step("deploy") };
    Story::running_step(spec).then_own(kind::STACK).then(prepare(0, change_set(0, 0)))
}

fn approved() -> Story {
    gated().then(attach(Purpose::Approve)).then(approve(&change_set(0, 0), &approver()))
}

fn another_change_set() -> ChangeSet {
    ChangeSet { arn: "arn:another".into(), ..change_set(0, 0) }
}

#[test]
fn a_change_set_is_recorded_only_while_its_stack_is_owned() {
    let unbound = Story::running().then(claim(kind::STACK));
    unbound.rejects(prepare(0, change_set(0, 0)), NOT_OUR_STACK);
    Story::with_stack().then(release(0)).rejects(prepare(0, change_set(0, 0)), NOT_OUR_STACK);
}

#[test]
fn a_change_set_is_on_the_very_stack_that_was_bound() {
    let on_a_successor = ChangeSet { stack_arn: "arn:successor".into(), ..change_set(0, 0) };
    Story::with_stack().rejects(prepare(0, on_a_successor), NOT_OUR_STACK);
}

#[test]
fn an_execution_names_a_prepared_change_set() {
    Story::with_stack().rejects(execute(0, CHANGE_SET), NOT_PREPARED);
    prepared().rejects(execute(0, "arn:another"), NOT_PREPARED);
    prepared().rejects(intend(0, Operation::Execute), NOT_PREPARED);
    prepared().accepts(execute(0, CHANGE_SET));
}

#[test]
fn a_change_set_is_executed_only_on_its_own_stack() {
    prepared().then_own(kind::STACK).rejects(execute(1, CHANGE_SET), NOT_PREPARED);
}

#[test]
fn a_step_with_approvers_executes_only_after_an_approval() {
    gated().rejects(execute(0, CHANGE_SET), NOT_APPROVED);
    approved().then(attach(Purpose::Run)).accepts(execute(0, CHANGE_SET));
}

#[test]
fn an_approval_does_not_carry_over_to_the_next_change_set() {
    let story = approved().then(attach(Purpose::Run)).then(prepare(0, another_change_set()));
    story.rejects(execute(0, &another_change_set().arn), NOT_APPROVED);
}

#[test]
fn only_a_prepared_change_set_is_approved() {
    let story = gated().then(attach(Purpose::Approve));
    story.rejects(approve(&another_change_set(), &approver()), "an unknown change set is approved");
}

#[test]
fn only_a_key_that_the_step_lists_approves() {
    let story = gated().then(attach(Purpose::Approve));
    story.rejects(approve(&change_set(0, 0), &key(2)), "the key is not among the step's approvers");
}

#[test]
fn a_key_that_has_signed_for_the_run_does_not_approve() {
    let story = gated().then(attach_with_key(Purpose::Run, &approver()));
    let story = story.then(attach(Purpose::Approve));
    story.rejects(approve(&change_set(0, 0), &approver()), "the run's own key approves");
}

#[test]
fn a_key_that_has_approved_does_not_sign_for_the_run() {
    let why = "the run signs with a key that approved one of its changes";
    for purpose in [Purpose::Run, Purpose::Teardown, Purpose::Prove] {
        approved().rejects(attach_with_key(purpose, &approver()), why);
        approved().accepts(attach_with_key(purpose, &key(2)));
    }
}

#[test]
fn an_approver_attaches_with_their_own_key() {
    let story = gated().then(attach_with_key(Purpose::Approve, &approver()));
    let story = story.then(approve(&change_set(0, 0), &approver()));
    story.accepts(attach_with_key(Purpose::Waive, &approver()));
}

#[test]
fn an_approval_is_of_the_template_that_was_prepared() {
    let other_template = ChangeSet { template_digest: "another".into(), ..change_set(0, 0) };
    let story = gated().then(attach(Purpose::Approve));
    story.rejects(
        approve(&other_template, &approver()),
        "the signature does not match the approval",
    );
}

#[test]
fn a_change_is_applied_only_after_its_execution() {
    Story::with_stack().rejects(applied(0, 0), NOT_EXECUTED);
    prepared().rejects(applied(0, 0), NOT_EXECUTED);
    prepared().then(execute(0, CHANGE_SET)).accepts(applied(0, 0));
}

#[test]
fn only_the_steps_latest_change_set_counts_as_applied() {
    let story = prepared().then(execute(0, CHANGE_SET)).then(prepare(0, another_change_set()));
    story.rejects(applied(0, 0), NOT_EXECUTED);
}

#[test]
fn one_steps_execution_does_not_apply_another_steps_change() {
    let story = Story::attached(opening([step("a"), step("b")])).then(start(0)).then(start(1));
    let story = story.then_own(kind::STACK).then(prepare(0, change_set(0, 0)));
    story.then(execute(0, CHANGE_SET)).rejects(applied(0, 1), NOT_EXECUTED);
}

#[test]
fn a_change_set_without_changes_needs_no_execution() {
    let empty = ChangeSet { changes: Vec::new(), ..change_set(0, 0) };
    Story::with_stack().then(prepare(0, empty)).accepts(applied(0, 0));
}

#[test]
fn only_an_unapproved_change_set_of_a_running_attempt_is_pending() {
    let pending = |story: Story| story.state.pending_approvals().count();
    let aborted = || gated().then(finish(0, Outcome::Aborted));
    let stories = [gated(), approved(), prepared(), aborted(), aborted().then(start(0))];
    assert_eq!(stories.map(pending), [1, 0, 0, 0, 0]);
}
