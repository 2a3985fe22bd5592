//! How a resource is released, proven absent, excepted or waived, and how it comes back.

use quittance_ledger::{
    Actor, Answer, Event, Operation, Place, Purpose, ResourceId, Rules, Statement, Tie, Time, kind,
};

use crate::events::*;
use crate::story::{Story, seconds};

const NOT_RELEASABLE: &str = "a resource is released while it is owned or could still arrive";
const NEVER_GONE: &str = "something reappears that was never gone";
const FORGED_WAIVER: &str = "the signature does not match the waiver";

fn unanswered() -> Story {
    Story::with_claim().then(intend(0, Operation::Create))
}

/// One story for each way in which resource 0, a stack, can be settled.
fn settled() -> [Story; 4] {
    let waived = Story::with_stack().then(attach(Purpose::Waive)).then(waive(0, None));
    [
        Story::with_stack().then(release(0)),
        Story::with_stack().then(absent(0)),
        Story::with_stack().then(except(0)),
        waived.then(attach(Purpose::Teardown)),
    ]
}

/// Asserts that resource 0 can be released once a request made at `sent` can no longer arrive.
#[track_caller]
fn assert_release_waits(story: Story, sent: Time) {
    let quiet = sent + REQUEST_TIMEOUT + SETTLE;
    story.clone().at(Time(quiet.0 - 1)).rejects(release(0), NOT_RELEASABLE);
    story.at(quiet).accepts(release(0));
}

#[test]
fn a_claim_with_no_request_in_flight_is_released_at_once() {
    Story::with_claim().accepts(release(0));
    let refusal = answer(0, Operation::Create, Answer::Refused("denied".into()));
    unanswered().then(refusal).accepts(release(0));
}

#[test]
fn a_claim_is_not_released_while_its_request_could_arrive() {
    assert_release_waits(unanswered(), START);
    let lost = answer(0, Operation::Create, Answer::Lost("timed out".into()));
    assert_release_waits(unanswered().then(lost), START);
}

#[test]
fn an_answer_to_a_repeat_does_not_account_for_the_first_request() {
    let refusal = answer(0, Operation::Create, Answer::Refused("denied".into()));
    assert_release_waits(unanswered().then(intend(0, Operation::Create)).then(refusal), START);
}

#[test]
fn the_wait_for_a_release_starts_again_on_another_machines_clock() {
    let later = START + seconds(600);
    let elsewhere = Actor { host: "another runner".into(), ..actor(Purpose::Teardown) };
    assert_release_waits(unanswered().at(later).then(Event::Attached(elsewhere.into())), later);
    assert_release_waits(unanswered().at(later).then(take_over()), later);
}

#[test]
fn a_lost_tail_counts_as_a_request_only_under_version_2() {
    Story::with_claim().then(set_tail_aside()).accepts(release(0));
    let story = Story::with_claim().then(Event::RulesAdopted(Rules::CURRENT));
    assert_release_waits(story.then(set_tail_aside()), START);
}

#[test]
fn of_what_is_owned_only_a_stack_or_a_namesake_is_released() {
    Story::with_bucket().rejects(release(0), NOT_RELEASABLE);
    Story::with_stack().accepts(release(0));
    let with_child = |tie| Story::with_bucket().then(find(derived(0, tie), "a"));
    with_child(Tie::Dependant).rejects(release(1), NOT_RELEASABLE);
    with_child(Tie::Named).accepts(release(1));
}

#[test]
fn residue_is_not_released() {
    Story::running().then(find(SIGHTED, "a")).rejects(release(0), NOT_RELEASABLE);
}

#[test]
fn what_is_settled_is_not_released() {
    for story in settled() {
        story.rejects(release(0), NOT_RELEASABLE);
    }
}

#[test]
fn what_is_absent_or_released_is_not_proven_absent() {
    let [released, gone, excepted, waived] = settled();
    gone.rejects(absent(0), "a resource is proven absent twice");
    released.rejects(absent(0), "a resource is proven absent twice");
    excepted.accepts(absent(0));
    waived.accepts(absent(0));
}

#[test]
fn what_is_settled_is_not_excepted() {
    for story in settled() {
        story.rejects(except(0), "a resource is settled twice");
    }
}

#[test]
fn what_is_settled_is_not_waived() {
    for story in settled() {
        story.then(attach(Purpose::Waive)).rejects(waive(0, None), "a resource is settled twice");
    }
}

#[test]
fn what_is_settled_is_not_unresolved() {
    Story::with_stack().accepts(unresolved(0, true));
    for story in settled() {
        story.rejects(unresolved(0, true), "a settled resource is unresolved");
    }
}

#[test]
fn only_what_was_absent_or_excepted_reappears() {
    let [released, gone, excepted, waived] = settled();
    gone.accepts(reappear(0));
    excepted.accepts(reappear(0));
    for story in [Story::with_stack(), released, waived] {
        story.rejects(reappear(0), NEVER_GONE);
    }
}

#[test]
fn a_claim_that_was_never_bound_does_not_reappear() {
    Story::with_claim().then(absent(0)).rejects(reappear(0), NEVER_GONE);
}

#[test]
fn a_signed_waiver_is_for_one_resource_of_one_run() {
    let signed = |uid, resource| {
        let statement = Statement::waiver(uid, ResourceId(resource), "it may stay", "Ada", "T-1");
        Some(key(1).sign(&statement))
    };
    let story = Story::with_bucket().then(attach(Purpose::Waive));
    story.accepts(waive(0, signed(UID, 0)));
    story.rejects(waive(0, signed(UID, 1)), FORGED_WAIVER);
    story.rejects(waive(0, signed("another run", 0)), FORGED_WAIVER);
}

#[test]
fn a_signed_waiver_is_for_one_place_of_one_run() {
    let signed = |uid, place| {
        let mut waiver = place_waiver(region());
        waiver.signature = Some(key(1).sign(&Statement::place_waiver(uid, &place_waiver(place))));
        Event::PlaceWaived(waiver.into())
    };
    let story = Story::running().then(attach(Purpose::Waive));
    story.accepts(signed(UID, region()));
    story.rejects(signed(UID, cluster()), FORGED_WAIVER);
    story.rejects(signed("another run", region()), FORGED_WAIVER);
}

#[test]
fn a_host_or_the_ledger_is_not_waived_as_a_place() {
    let story = Story::running().then(attach(Purpose::Waive));
    for place in [Place::Host("runner".into()), Place::Ledger] {
        story.rejects(waive_place(place), "only a region or a cluster is waived");
    }
}

#[test]
fn only_a_pinned_place_is_waived() {
    let story = Story::running().then(attach(Purpose::Waive));
    story.rejects(waive_place(cluster()), "the resource lies outside the pinned scope");
    let story = Story::running().then(pin(CLUSTER)).then(attach(Purpose::Waive));
    story.accepts(waive_place(cluster()));
}

#[test]
fn a_place_is_waived_once() {
    let story = Story::running().then(attach(Purpose::Waive)).then(waive_place(region()));
    story.rejects(waive_place(region()), "the place has been waived");
}

#[test]
fn nothing_is_claimed_or_found_in_a_waived_place() {
    let story = Story::running().then(attach(Purpose::Waive)).then(waive_place(region()));
    let story = story.then(attach(Purpose::Run));
    story.rejects(claim(kind::STACK), "the place has been waived");
    story.rejects(find(SIGHTED, "a"), "the place has been waived");
}
