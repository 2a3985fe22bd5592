//! What the run may ask a server to make, change or remove, and the answers that it records.

use quittance_ledger::stored::StepSpec;
use quittance_ledger::{Answer, Event, Operation, Outcome, Purpose, Rules, Tie, kind};

use crate::events::*;
use crate::story::{Story, opening};

const NOT_OWNED: &str = "something is deleted that the run does not own";
const NO_PURGE: &str = "data is deleted without `purge`";
const NOT_CLAIMED: &str = "something is changed that the run has not claimed";
const NO_INTENT: &str = "an answer is recorded without its intent";

const REMOVALS: [Operation; 3] = [Operation::Cancel, Operation::Empty, Operation::Delete];

/// A running step with `purge`, so that only ownership stands in the way of a removal.
fn purging() -> Story {
    Story::running_step(StepSpec { purge: true, ..step("deploy") })
}

#[track_caller]
fn assert_not_removed(story: &Story, resource: u32, why: &'static str) {
    for operation in REMOVALS {
        story.rejects(intend(resource, operation), why);
    }
}

#[test]
fn what_is_bound_marked_or_derived_may_be_removed() {
    let story = purging().then_own(BUCKET).then(find(derived(0, Tie::Dependant), "a"));
    let story = story.then(claim(kind::OPEN_CLAIM)).then(find(marked(2), "b"));
    let story = story.then(finish(0, Outcome::Passed));
    for resource in [0, 1, 3] {
        REMOVALS.into_iter().for_each(|operation| story.accepts(intend(resource, operation)));
    }
}

#[test]
fn an_unbound_claim_is_not_removed_even_if_its_request_was_accepted() {
    let story = purging().then(claim(BUCKET));
    assert_not_removed(&story, 0, NOT_OWNED);
    let story = story.then(intend(0, Operation::Create));
    assert_not_removed(&story.then(answer(0, Operation::Create, Answer::Accepted)), 0, NOT_OWNED);
}

#[test]
fn a_sighting_is_not_removed_even_after_it_reappears() {
    let story = purging().then(find(SIGHTED, "a"));
    assert_not_removed(&story, 0, NOT_OWNED);
    assert_not_removed(&story.then(absent(0)).then(reappear(0)), 0, NOT_OWNED);
}

#[test]
fn what_is_settled_is_not_removed() {
    let story = purging().then_own(kind::STACK);
    for settlement in [absent(0), except(0), release(0)] {
        assert_not_removed(&story.clone().then(settlement), 0, NOT_OWNED);
    }
    let waived = story.then(attach(Purpose::Waive)).then(waive(0, None));
    assert_not_removed(&waived.then(attach(Purpose::Teardown)), 0, NOT_OWNED);
}

#[test]
fn nothing_is_emptied_without_purge() {
    Story::with_bucket().rejects(intend(0, Operation::Empty), NO_PURGE);
    Story::with_bucket().accepts(intend(0, Operation::Delete));
}

#[test]
fn a_member_of_a_stack_is_not_deleted_without_purge() {
    let member = || find(derived(0, Tie::Member), "a");
    Story::with_stack().then(member()).rejects(intend(1, Operation::Delete), NO_PURGE);
    purging().then_own(kind::STACK).then(member()).accepts(intend(1, Operation::Delete));
}

#[test]
fn purge_on_an_update_counts_once_it_is_executed_and_only_under_version_2() {
    let steps = [step("deploy"), StepSpec { purge: true, ..step("update") }];
    let prepared = Story::attached(opening(steps))
        .then(start(0))
        .then_own(kind::STACK)
        .then(find(derived(0, Tie::Member), "a"))
        .then(start(1))
        .then(prepare(0, change_set(0, 1)));
    let (adopt, delete) = (Event::RulesAdopted(Rules::CURRENT), intend(1, Operation::Delete));
    prepared.clone().then(adopt.clone()).rejects(delete.clone(), NO_PURGE);
    let executed = prepared.then(execute(0, CHANGE_SET));
    executed.rejects(delete.clone(), NO_PURGE);
    executed.then(adopt).accepts(delete);
}

#[test]
fn a_follower_is_left_to_its_own_service() {
    let story = purging().then_own(BUCKET).then(find(derived(0, Tie::Follower), "a"));
    assert_not_removed(&story, 1, "a follower is deleted");
}

#[test]
fn nothing_is_made_or_changed_while_no_step_runs() {
    let story = Story::with_bucket().then(claim(BUCKET)).then(finish(0, Outcome::Passed));
    story.rejects(intend(0, Operation::Update), "something is changed outside a step");
    story.rejects(intend(1, Operation::Create), "something is changed outside a step");
}

#[test]
fn only_an_unbound_claim_is_created() {
    let create = || intend(0, Operation::Create);
    Story::with_claim().accepts(create());
    Story::with_bucket().rejects(create(), NOT_CLAIMED);
    Story::with_claim().then(release(0)).rejects(create(), NOT_CLAIMED);
}

#[test]
fn a_change_set_is_asked_for_only_on_a_claimed_or_owned_stack() {
    let ask = || intend(0, Operation::Prepare);
    Story::running().then(claim(kind::STACK)).accepts(ask());
    Story::with_stack().accepts(ask());
    Story::with_stack().then(release(0)).rejects(ask(), NOT_CLAIMED);
    Story::running().then(find(SIGHTED, "a")).rejects(ask(), NOT_CLAIMED);
}

#[test]
fn only_what_is_owned_is_updated_executed_or_run() {
    for operation in [Operation::Update, Operation::Execute, Operation::Run] {
        Story::with_claim().rejects(intend(0, operation), NOT_CLAIMED);
        Story::running().then(find(SIGHTED, "a")).rejects(intend(0, operation), NOT_CLAIMED);
    }
    Story::with_bucket().accepts(intend(0, Operation::Update));
}

#[test]
fn an_answer_follows_an_intent() {
    Story::with_claim().rejects(answer(0, Operation::Create, Answer::Accepted), NO_INTENT);
}

#[test]
fn an_answer_is_to_the_latest_intent() {
    let story = Story::with_bucket().then(intend(0, Operation::Update));
    let story = story.then(intend(0, Operation::Delete));
    story.rejects(answer(0, Operation::Update, Answer::Accepted), NO_INTENT);
    story.accepts(answer(0, Operation::Delete, Answer::Accepted));
}

#[test]
fn an_intent_is_answered_once() {
    let story = Story::with_claim().then(intend(0, Operation::Create));
    let story = story.then(answer(0, Operation::Create, Answer::Lost("timed out".into())));
    story.rejects(answer(0, Operation::Create, Answer::Accepted), NO_INTENT);
}
