//! Finding the work of a call whose reply was lost, or named nothing.

use quittance_ledger::{Answer, Event, Operation, Origin, evidence, kind};
use quittance_planner::world::calls::{By, Call, Making, Sought};
use quittance_planner::world::*;
use quittance_planner::{Append, plan};
use quittance_replay::Standing;

use crate::call_story::Came::*;
use crate::call_story::*;
use crate::story::*;

#[test]
fn a_lost_call_is_looked_for_in_the_way_that_showed_its_name_free() {
    let keys = By::Lookup(evidence([("Name", "x")]));
    for ((action, kind), name, by) in [(TOPIC, "x", By::Name), (TARGET_GROUP, "name", keys)] {
        let (mut story, same) = (command(), Sought { address: address(kind, name), by });
        story.answer::<Sought>(same.clone(), Ok(Vec::new()));
        let makes = Making { kind: kind.into(), same: Some(same.clone()), ..Making::default() };
        let call = Call { action: action.into(), makes: Some(makes), ..Call::default() };
        let claim = request(&mut story, Verb::Create, call).ask(plan).appends.pop();
        let Some(Append::Claim { step, address, open_since, facts }) = claim else {
            panic!("{action} is not claimed");
        };
        story.tool_request = None;
        story.append(Event::Claimed { step, address, nonce: "n1".into(), open_since, facts });
        story.sent(story.last(), Operation::Create, Answer::Lost("no reply".into()));
        assert_eq!(follow(story.answer::<Sought>(same, Ok(vec![thing(kind, "x")]))), Owned);
    }
}

#[test]
fn without_a_reply_an_unmarked_thing_takes_a_free_name_and_a_timely_date_or_free_keys() {
    let role = call(ROLE).named().free().lost();
    let stack = call(("cloudformation:CreateChangeSet", kind::STACK)).named().free().lost();
    assert_cases(&[
        (&role, Some(0), 0, Owned),
        (&role, Some(LATEST), SHOWN, Owned),
        (&role, Some(LATEST + 1), SHOWN, Doubted),
        (&role, Some(EARLIEST - 1), SHOWN, Nothing),
        (&role, None, 0, Doubted),
        (&role.clone().without("was_free"), Some(0), 0, Doubted),
        (&role.clone().marked(), Some(0), 0, Doubted),
        (&stack.marked(), Some(0), 0, Owned),
        (&call(TARGET_GROUP).keyed().free().lost(), None, 0, Owned),
        (&call(ROLE).named().free().without("made"), Some(0), 0, Owned),
    ]);
}

#[test]
fn a_call_without_a_name_is_found_by_its_mark_or_else_doubted() {
    let found = |sent: &Sent| Ok(vec![marked(RUN, "n1", sent.result(None))]);
    let vpc = call(VPC).marked().lost();
    assert_eq!(follow(&mut vpc.story(found(&vpc)).0), Owned);
    let cases = [
        (call(VPC).lost(), "its reply was lost"),
        (call(APPLICATION).marked().lost(), "its reply was lost"),
        (call(VPC).without("made"), "its reply has no name for the result"),
    ];
    for (sent, why) in cases {
        let (mut story, _) = sent.story(found(&sent));
        assert_eq!(follow(&mut story), Doubted, "{sent:?}");
        assert!(doubt(&story).unwrap().contains(why), "{sent:?}");
    }
}

#[test]
fn a_miss_only_clears_a_lost_call_with_a_checked_row_once_it_can_no_longer_arrive() {
    let cases = [
        (call(ROLE).lost(), SHOWN - 1, Undecided),
        (call(ROLE).lost(), SHOWN, Nothing),
        (call(APPLICATION).lost(), SHOWN - 1, Undecided),
        (call(APPLICATION).lost(), SHOWN, Doubted),
        (call(ROLE).without("made"), 0, Doubted),
    ];
    for (sent, seconds, expected) in cases {
        let (mut story, _) = sent.clone().named().story(Ok(Vec::new()));
        assert_eq!(follow(story.wait(seconds)), expected, "{sent:?} after {seconds}");
    }
}

#[test]
fn a_lost_call_stays_open_after_a_find_and_is_not_doubted_if_that_goes() {
    let role = call(ROLE).named().free().lost();
    let (mut story, id) = role.story(Ok(vec![role.result(Some(0))]));
    assert_eq!(follow(story.wait(SHOWN - 1)), Owned);
    assert_eq!(story.state.resource(id).standing, Standing::Claimed);
    role.show(&mut story, id, Ok(Vec::new()));
    assert_eq!(follow(story.wait(1)), Owned);
    assert_eq!(story.state.resource(id).standing, Standing::Released);
}

#[test]
fn what_is_too_young_for_a_lost_call_goes_to_its_repeat() {
    let role = call(ROLE).named().free();
    let (mut story, _) = role.clone().lost().story(Ok(vec![role.result(Some(20))]));
    let call = role.record(story.wait(20));
    assert_eq!(follow(&mut story), Owned);
    assert_eq!(story.state.resource(story.last()).origin, Some(Origin::Created { call }));
}
