//! How something becomes the run's: by a bound claim, by a mark, or through a parent.

use quittance_ledger::{
    Address, Answer, Event, Evidence, Operation, Outcome, Purpose, Rules, Tie, Time, kind,
};
use quittance_replay::Standing;

use crate::events::*;
use crate::story::Story;

const NOT_COVERED: &str = "something is bound to a claim that is not open, or is younger";
const NEVER_OWNED: &str = "something is derived from what was never owned";
const TOO_OLD: &str = "a namesake is older than its parent";

const JUST_BEFORE_START: Time = Time(START.0 - 1);

fn with_open_claim() -> Story {
    Story::running().then(claim(kind::OPEN_CLAIM))
}

#[test]
fn an_event_names_only_a_resource_that_exists() {
    let why = "there is no such resource";
    for event in [
        intend(1, Operation::Create),
        answer(1, Operation::Create, Answer::Accepted),
        bind(1),
        find(marked(1), "a"),
        find(derived(1, Tie::Member), "a"),
        note(1),
        prepare(1, change_set(1, 0)),
        applied(1, 0),
        release(1),
        absent(1),
        reappear(1),
        unresolved(1, true),
        except(1),
    ] {
        Story::with_claim().rejects(event, why);
    }
    Story::with_claim().then(attach(Purpose::Waive)).rejects(waive(1, None), why);
}

#[test]
fn a_claim_binds_only_after_the_run_has_asked_for_it() {
    let story = Story::with_claim();
    story.rejects(bind(0), "something is adopted that the run never asked for");
    story.then(intend(0, Operation::Create)).accepts(bind(0));
}

#[test]
fn processes_are_bound_before_they_are_started() {
    Story::running().then(claim(kind::PROCESSES)).accepts(bind(0));
}

#[test]
fn a_claim_whose_intent_may_have_been_lost_binds_under_version_2() {
    let story = Story::with_claim().then(set_tail_aside());
    story.rejects(bind(0), "something is adopted that the run never asked for");
    let story = story.then(Event::RulesAdopted(Rules::CURRENT));
    story.then(set_tail_aside()).accepts(bind(0));
}

#[test]
fn a_claim_keeps_its_identity_even_after_the_resource_is_gone() {
    let story = Story::with_bucket();
    story.rejects(bind(0), "a claim binds twice");
    story.then(absent(0)).rejects(bind_to(0, "successor", Some(START)), "a claim binds twice");
}

#[test]
fn only_a_claim_binds() {
    Story::running().then(find(SIGHTED, "a")).rejects(bind(0), "a claim binds twice");
    // A waived place is the one resource that has neither a claim nor an identity.
    let story = Story::running().then(attach(Purpose::Waive)).then(waive_place(region()));
    story.then(attach(Purpose::Run)).rejects(bind(0), "a claim binds twice");
}

#[test]
fn a_late_arrival_binds_to_a_claim_that_was_released() {
    let story = Story::with_claim().then(intend(0, Operation::Create));
    let story = story.then(finish(0, Outcome::Aborted)).at(START + REQUEST_TIMEOUT + SETTLE);
    let story = story.then(release(0)).then(bind(0));
    assert_eq!(story.state.resources[0].standing, Standing::Owned);
}

#[test]
fn the_same_thing_is_not_found_twice() {
    let story = with_open_claim().then(find(SIGHTED, "a"));
    story.rejects(find(SIGHTED, "a"), "a resource is found twice");
    story.rejects(find(marked(0), "a"), "a resource is found twice");
    story
        .then(find(SIGHTED, "its successor"))
        .rejects(find(SIGHTED, "a"), "a resource is found twice");
}

#[test]
fn what_a_claim_is_bound_to_is_not_found_again() {
    let found = Event::Found {
        origin: SIGHTED,
        address: Address::new(BUCKET, &region(), "claimed"),
        identity: identity_of(0),
        created: None,
        facts: Evidence::new(),
    };
    Story::with_bucket().rejects(found, "a resource is found twice");
}

#[test]
fn a_mark_counts_only_if_it_is_that_of_an_open_claim() {
    with_open_claim().accepts(find(marked(0), "a"));
    Story::with_claim().rejects(find(marked(0), "a"), NOT_COVERED);
    Story::running().then(find(SIGHTED, "a")).rejects(find(marked(0), "b"), NOT_COVERED);
}

#[test]
fn a_mark_does_not_count_on_something_older_than_the_claim() {
    let found = find_in(marked(0), "a", &region(), Some(JUST_BEFORE_START));
    with_open_claim().rejects(found, NOT_COVERED);
}

#[test]
fn a_mark_does_not_count_on_something_of_unknown_age() {
    with_open_claim().rejects(find_in(marked(0), "a", &region(), None), NOT_COVERED);
}

#[test]
fn a_mark_counts_only_where_the_claim_was_opened() {
    let story = with_open_claim().then(pin(CLUSTER));
    story.rejects(find_in(marked(0), "a", &cluster(), Some(START)), NOT_COVERED);
}

#[test]
fn the_exact_claim_on_a_stack_marks_its_change_sets() {
    Story::running().then(claim(kind::STACK)).accepts(find_in(marked(0), "a", &region(), None));
}

#[test]
fn nothing_is_derived_from_an_unbound_claim() {
    Story::with_claim().rejects(find(derived(0, Tie::Dependant), "a"), NEVER_OWNED);
    Story::with_bucket().accepts(find(derived(0, Tie::Dependant), "a"));
}

#[test]
fn nothing_is_derived_from_a_sighting() {
    let story = Story::running().then(find(SIGHTED, "a"));
    story.rejects(find(derived(0, Tie::Dependant), "b"), NEVER_OWNED);
}

#[test]
fn a_dependant_is_still_derived_after_its_parent_is_gone() {
    Story::with_bucket().then(absent(0)).accepts(find(derived(0, Tie::Dependant), "a"));
}

#[test]
fn a_namesake_is_no_older_than_its_parent() {
    let found = |tie, created| find_in(derived(0, tie), "a", &region(), Some(created));
    Story::with_bucket().rejects(found(Tie::Named, JUST_BEFORE_START), TOO_OLD);
    Story::with_bucket().accepts(found(Tie::Named, START));
    Story::with_bucket().accepts(found(Tie::Dependant, JUST_BEFORE_START));
}

#[test]
fn a_namesake_and_its_parent_both_have_a_known_age() {
    let namesake = derived(0, Tie::Named);
    Story::with_bucket().rejects(find_in(namesake, "a", &region(), None), TOO_OLD);
    let story = Story::with_claim().then(intend(0, Operation::Create));
    story.then(bind_to(0, "parent", None)).rejects(find(namesake, "a"), TOO_OLD);
}
