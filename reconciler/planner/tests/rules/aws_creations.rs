//! A tracked command's calls that create something in AWS.

use quittance_ledger::*;
use quittance_planner::world::calls::{By, Sought};
use quittance_planner::world::*;

use crate::aws_gateway::*;
use crate::story::*;

const TABLE: &str = "AWS::DynamoDB::Table";
const FREE: &str = "claim(name=q, was_free); create call as new";
const REPEATED: &str = "claim(mark=first, name=q); create call as first";

/// Makes a creation of the queue that is found by the key `q`.
fn by_lookup(is_private: bool) -> Asking {
    let same = Sought { address: address(QUEUE, "by"), by: By::Lookup(evidence([("k", "q")])) };
    creating(&queue()).making(|it| (it.same, it.is_private) = (Some(same), is_private))
}

/// The attempt ends, and the command runs again.
fn retry(gateway: &mut Gateway, outcome: Outcome) {
    let processes = thing(kind::PROCESSES, "tool");
    let last = gateway.story.state.at(&processes.address).next().unwrap().id;
    gateway.gone(last).story.finish(outcome).start(0).own(processes);
}

#[test]
fn a_name_only_counts_as_free_if_a_read_has_missed_it() {
    Gateway::new().ask(creating(&queue())).expect(FREE);
    for (fault, expected) in [
        (None, "tool(started_code); claim(name=a, was_free).."),
        (Some(Class::Denied), "tool(started_code); claim(name=a).."),
    ] {
        let mut gateway = Gateway::new();
        gateway.fault = fault;
        gateway.ask(creating(&thing(API, "a"))).expect(expected);
    }
}

#[test]
fn a_name_that_is_someone_elses_is_taken() {
    for (run, expected) in [
        ("", "Taken(AWS::SQS::Queue q exists and is not this run's.."),
        ("other", "Taken(AWS::SQS::Queue q is marked for the run other.."),
    ] {
        Gateway::new().put(marked(run, "", queue())).ask(creating(&queue())).expect(expected);
    }
}

#[test]
fn the_name_of_something_of_the_runs_that_has_gone_is_free() {
    let mut gateway = Gateway::new();
    let ours = gateway.made_by_a_call(queue());
    gateway.there.clear();
    gateway.ask(creating(&queue())).expect(FREE);
    gateway.story.relayed(ours, Operation::Delete);
    gateway.ask(creating(&queue())).expect("absent q; claim(..");
}

#[test]
fn a_lookup_is_repeated_if_what_it_found_has_gone_since() {
    let mut gateway = Gateway::new();
    let ours = gateway.made_by_a_call(queue());
    gateway.ask(by_lookup(false)).turn();
    assert_eq!(gateway.sought, ["by"]);
    gateway.gone(ours).expect("claim(key.k=q, lookup=by, was_free); create call as new");
}

#[test]
fn a_repeat_has_the_marks_of_the_first_call_or_none() {
    let unmarked = "claim(name=q, unmarked); create call";
    for (by_a_call, drops_marks, expected) in
        [(true, false, REPEATED), (true, true, unmarked), (false, false, unmarked)]
    {
        let mut gateway = Gateway::new();
        let make = if by_a_call { Gateway::made_by_a_call } else { Gateway::own };
        make(&mut gateway, queue());
        gateway.ask(Asking { drops_marks, ..creating(&queue()) }).expect(expected);
    }
    let mut gateway = Gateway::new();
    let first = gateway.claim_call("call", &[]);
    gateway.release(first);
    gateway.ask(creating(&queue()));
    gateway.expect("claim(mark=first, name=q, was_free); create call as first");
}

#[test]
fn a_claim_says_if_the_marks_are_missing_and_if_parts_needed_them() {
    for (takes, drops_marks, needs, expected) in [
        (true, false, true, "claim(); create call as new"),
        (false, false, false, "claim(unmarked); create call"),
        (false, false, true, "claim(leaves_parts, unmarked); create call"),
        (true, true, true, "claim(leaves_parts, unmarked); create call"),
    ] {
        let asking = creating(&queue())
            .making(|it| (it.same, it.takes_marks, it.needs_marks) = (None, takes, needs));
        Gateway::new().ask(Asking { drops_marks, ..asking }).expect(expected);
    }
}

#[test]
fn a_claim_has_what_the_result_inherits_and_no_private_key() {
    let asking = by_lookup(true)
        .with(|it| it.log_groups = vec!["/logs".into()])
        .with(|it| (it.uses, it.protects) = (vec!["role".into()], Some(true)));
    let expected = "claim(logs_to=/logs, protected_by_tool, uses=role, was_free)..";
    Gateway::new().ask(asking).expect(expected);
}

#[test]
fn a_creation_counts_as_starting_code_unless_its_type_is_known_to_run_none() {
    for kind in [kind::STACK, FUNCTION, API, "AWS::Unheard::Of"] {
        Gateway::new().ask(creating(&thing(kind, "x"))).expect("tool(started_code); claim..");
    }
    Gateway::new().ask(creating(&queue())).expect("claim..");
}

#[test]
fn making_a_part_of_what_this_attempt_made_is_a_change_to_that() {
    for (kind, is_a_part, is_retried, expected) in [
        (LISTENER, false, false, "update lb"),
        (QUEUE, true, false, "update lb"),
        (QUEUE, false, false, FREE),
        (LISTENER, false, true, FREE),
    ] {
        let (mut gateway, parent) = (Gateway::new(), thing(BALANCER, "lb"));
        gateway.made_by_a_call(parent.clone());
        if is_retried {
            retry(&mut gateway, Outcome::Failed);
        }
        let asking = creating(&thing(kind, "q")).making(|it| it.is_a_part = is_a_part);
        gateway.ask(asking.with(|it| it.changes = vec![Sought::named(parent.address)]));
        gateway.expect(expected);
    }
}

#[test]
fn a_shared_name_is_only_listed_as_created_if_a_read_has_missed_it() {
    let (created, changed) = ("claim(shared=created); create q", "claim(shared=changed); update q");
    for (asking, there, fault, expected) in [
        (creating(&queue()), None, None, created),
        (creating(&queue()), Some(queue()), None, changed),
        (creating(&queue()), None, Some(Class::Denied), changed),
        (by_lookup(false), None, None, created),
        (by_lookup(true), Some(queue()), None, changed),
        // A key that may be a secret must not become the name of a record.
        (by_lookup(true), None, None, "claim(was_free); create call as new"),
    ] {
        let mut gateway = Gateway::sharing(&["Queue/q"]);
        (gateway.there, gateway.fault) = (Vec::from_iter(there), fault);
        gateway.ask(asking).expect(expected);
    }
}

/// Earlier attempts have ended so, and the first made what `action` now makes again.
fn made_again(kind: &str, action: &str, outcomes: &[Outcome]) -> Gateway {
    let (mut gateway, ours) = (Gateway::new(), thing(kind, "q"));
    gateway.made_by_a_call(ours.clone());
    outcomes.iter().for_each(|it| retry(&mut gateway, *it));
    gateway.ask(creating(&ours).with(|it| it.action = action.into()));
    gateway
}

#[test]
fn data_that_an_interrupted_attempt_left_in_a_creations_way_is_kept() {
    use Outcome::{Aborted, Failed};
    let kept = "Taken(AWS::DynamoDB::Table q is from an interrupted attempt..";
    for (kind, action, outcomes, expected) in [
        (TABLE, "dynamodb:CreateTable", &[Aborted][..], kept),
        (TABLE, "dynamodb:CreateTable", &[Aborted, Failed], kept),
        (TABLE, "dynamodb:CreateTable", &[Failed], REPEATED),
        (TABLE, "dynamodb:CreateTable", &[], REPEATED),
        ("AWS::IAM::Role", "iam:CreateRole", &[Aborted], REPEATED),
        (QUEUE, "sqs:CreateQueue", &[Aborted], REPEATED),
    ] {
        made_again(kind, action, outcomes).expect(expected);
    }
}

#[test]
fn discard_clears_what_an_interrupted_attempt_left_in_a_creations_way() {
    for (pattern, expected) in
        [("Table/q", "q(discarded=Table/q); delete q"), ("Table/other", "Taken..")]
    {
        let mut gateway = made_again(TABLE, "dynamodb:CreateTable", &[Outcome::Aborted]);
        gateway.story.append(Event::Discarded { patterns: vec![pattern.into()] });
        gateway.expect(expected);
    }
}
