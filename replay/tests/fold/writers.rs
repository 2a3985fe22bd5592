//! Who may append which events, and when a head is signed.

use quittance_ledger::{Event, Hash, Operation, Purpose, Rules, Statement};

use crate::events::*;
use crate::story::{Story, opening};

const WRONG_PURPOSE: &str = "the writer attached for another purpose";

fn sign_head(story: &Story) -> Event {
    Event::Signed(key(1).sign(&Statement::head(&story.state.head.hash)))
}

#[test]
fn nothing_is_written_before_a_writer_attaches() {
    let story = Story::blank().then(open(opening([step("deploy")])));
    story.rejects(start(0), "no writer is attached");
}

#[test]
fn nothing_is_written_between_a_stop_and_the_next_writer() {
    let story = Story::running().then(interrupt());
    story.rejects(claim(BUCKET), "no writer is attached");
    story.rejects(interrupt(), "no writer is attached");
    story.then(attach(Purpose::Run)).accepts(claim(BUCKET));
}

#[test]
fn only_a_writer_that_came_to_approve_approves() {
    for purpose in [Purpose::Run, Purpose::Teardown, Purpose::Prove, Purpose::Waive] {
        let story = Story::running().then(attach(purpose));
        story.rejects(approve(&change_set(0, 0), &key(1)), WRONG_PURPOSE);
    }
}

#[test]
fn only_a_writer_that_came_to_waive_waives() {
    for event in [waive(0, None), waive_place(region())] {
        for purpose in [Purpose::Run, Purpose::Teardown, Purpose::Prove, Purpose::Approve] {
            Story::with_bucket().then(attach(purpose)).rejects(event.clone(), WRONG_PURPOSE);
        }
        Story::with_bucket().then(attach(Purpose::Waive)).accepts(event);
    }
}

#[test]
fn only_a_run_or_a_teardown_sends_requests() {
    let delete = || intend(0, Operation::Delete);
    for purpose in [Purpose::Prove, Purpose::Approve, Purpose::Waive] {
        Story::with_bucket().then(attach(purpose)).rejects(delete(), WRONG_PURPOSE);
    }
    for purpose in [Purpose::Run, Purpose::Teardown] {
        Story::with_bucket().then(attach(purpose)).accepts(delete());
    }
}

#[test]
fn a_writer_that_does_not_look_records_no_observation() {
    for event in [absent(0), scan(region()), find(SIGHTED, "a")] {
        for purpose in [Purpose::Approve, Purpose::Waive] {
            Story::with_bucket().then(attach(purpose)).rejects(event.clone(), WRONG_PURPOSE);
        }
        Story::with_bucket().then(attach(Purpose::Prove)).accepts(event);
    }
}

#[test]
fn any_writer_keeps_the_journal_itself_in_order() {
    for event in [set_tail_aside(), take_over(), Event::RulesAdopted(Rules::CURRENT), interrupt()] {
        Story::running().then(attach(Purpose::Approve)).accepts(event);
    }
}

#[test]
fn the_rules_are_not_adopted_twice() {
    let why = "the rules go back, or are adopted twice";
    Story::running().rejects(Event::RulesAdopted(Rules::default()), why);
    let story = Story::running().then(Event::RulesAdopted(Rules::CURRENT));
    story.rejects(Event::RulesAdopted(Rules::CURRENT), why);
}

#[test]
fn the_rules_do_not_go_back() {
    let story = Story::running().then(Event::RulesAdopted(Rules::CURRENT));
    story.rejects(Event::RulesAdopted(Rules::default()), "the rules go back, or are adopted twice");
}

#[test]
fn a_head_is_not_signed_while_the_writer_works() {
    let story = Story::running();
    story.rejects(sign_head(&story), "a head is signed only when the run stops");
}

#[test]
fn a_stop_is_signed_once() {
    let story = Story::running().then(interrupt());
    let signature = sign_head(&story);
    let story = story.then(signature);
    story.rejects(sign_head(&story), "a head is signed only when the run stops");
}

#[test]
fn a_signature_covers_the_hash_of_the_stop() {
    let (story, why) = (Story::running(), "the signature does not match the head");
    let too_early = sign_head(&story);
    let story = story.then(interrupt());
    story.rejects(too_early, why);
    story.rejects(Event::Signed(key(1).sign(&Statement::head(&Hash::default()))), why);
}
