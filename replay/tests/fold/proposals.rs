//! How a step that has approvers comes to start, and how a run is signed off.

use quittance_ledger::stored::StepSpec;
use quittance_ledger::{
    Consent, Event, Outcome, PrivateKey, Proposal, Purpose, Statement, StepId, StepKind, kind,
};

use crate::events::*;
use crate::story::{Story, opening};

const UNAPPROVED: &str = "a step starts without its approval";

fn gated(kind: StepKind) -> StepSpec {
    StepSpec { kind, approvers: vec![key(1).public()], ..step("deploy") }
}

fn propose(step: u32, change_set: Option<&str>, detail: &str) -> Event {
    let details = vec![("run".into(), detail.into())];
    Event::Proposed(Proposal::new(StepId(step), change_set.map(String::from), details).into())
}

fn proposed(detail: &str) -> Story {
    Story::attached(opening([gated(StepKind::Command)])).then(propose(0, None, detail))
}

fn approval(story: &Story, key: &PrivateKey) -> Event {
    let digest = story.state.reviews.last().unwrap().digest.clone();
    let signature = key.sign(&Statement::step_approval(UID, &digest, "name", ""));
    Event::StepApproved { digest, consent: Consent::new("name", "", signature).into() }
}

fn then_approve(story: Story) -> Story {
    let approval = approval(&story, &key(1));
    story.then(attach(Purpose::Approve)).then(approval).then(attach(Purpose::Run))
}

#[test]
fn a_step_starts_only_under_its_latest_proposal_once_that_is_approved() {
    Story::attached(opening([gated(StepKind::Command)])).rejects(start(0), UNAPPROVED);
    proposed("a").rejects(start(0), UNAPPROVED);
    then_approve(proposed("a")).accepts(start(0));
    then_approve(proposed("a")).then(propose(0, None, "a")).rejects(start(0), UNAPPROVED);
}

#[test]
fn an_approval_is_of_one_proposal_and_by_an_approver() {
    let story = proposed("a").then(attach(Purpose::Approve));
    story.rejects(approval(&proposed("b"), &key(1)), "an unknown proposal is approved");
    story.rejects(approval(&story, &key(2)), "the key is not among the step's approvers");
    let Event::StepApproved { digest, mut consent } = approval(&story, &key(1)) else { panic!() };
    consent.name = "another".into();
    story.rejects(
        Event::StepApproved { digest, consent },
        "the signature does not match the approval",
    );
}

#[test]
fn an_approval_lapses_when_a_step_that_it_needs_ends_again() {
    let second = StepSpec { needs: vec![StepId(0)], ..gated(StepKind::Kubernetes) };
    let story = Story::attached(opening([step("first"), second]))
        .then(start(0))
        .then(propose(1, None, "a"));
    then_approve(story).then(finish(0, Outcome::Passed)).rejects(start(1), UNAPPROVED);
}

#[test]
fn only_what_needs_approval_is_proposed() {
    let why = "something is proposed that needs no approval now";
    Story::attached(opening([step("deploy")])).rejects(propose(0, None, "a"), why);
    Story::running_step(gated(StepKind::Stack)).rejects(propose(0, Some(CHANGE_SET), "a"), why);
}

#[test]
fn a_change_set_is_not_approved_apart_from_what_was_proposed_with_it() {
    let story = Story::running_step(gated(StepKind::Stack))
        .then_own(kind::STACK)
        .then(prepare(0, change_set(0, 0)));
    let story = story.then(propose(0, Some(CHANGE_SET), "a")).then(attach(Purpose::Approve));
    let of_the_change_set = approve(&change_set(0, 0), &key(1));
    story.rejects(
        of_the_change_set.clone(),
        "a change set is approved without what was proposed with it",
    );
    story.clone().then(approval(&story, &key(1))).accepts(of_the_change_set);
}

#[test]
fn only_a_writer_with_a_key_seals_and_only_a_run_that_passed_clean_is_signed_off() {
    let seal = Event::Sealed { signature: String::new() };
    Story::running().rejects(seal, "a commit is sealed by no writer with a key");
    let signature =
        key(1).sign(&Statement::sign_off(UID, &Story::running().state.head.hash, "", ""));
    let sign_off = Event::SignedOff(Consent::new("", "", signature).into());
    let story = Story::running().then(attach(Purpose::Approve));
    story.rejects(sign_off, "a run is signed off that has not passed clean");
}
