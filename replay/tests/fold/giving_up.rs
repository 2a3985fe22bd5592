//! How a finished attempt says that the whole run was given up.

use quittance_ledger::{Event, Evidence, Outcome, StepId, evidence, fact};

use crate::story::Story;

// Journals hold these two texts, so they are spelt out here and not taken from the crate.
const KEY: &str = "given_up";
const OLD_REASON: &str = "it was given up";

/// Whether the fold takes the attempt as given up, and the outputs that the step is left with.
fn fold(outcome: Outcome, reason: &str, outputs: Evidence) -> (bool, Evidence) {
    let event = Event::StepFinished { step: StepId(0), outcome, reason: reason.into(), outputs };
    let step = Story::running().then(event).state.steps.remove(0);
    (step.finish.unwrap().given_up, step.outputs)
}

#[test]
fn the_key_marks_an_aborted_attempt_as_given_up_and_is_no_output() {
    assert_eq!(fact::GIVEN_UP.0, KEY);
    for reason in ["", "someone ran teardown", OLD_REASON] {
        let outputs = evidence([(KEY, "true"), ("url", "here")]);
        assert_eq!(fold(Outcome::Aborted, reason, outputs), (true, evidence([("url", "here")])));
    }
}

#[test]
fn an_old_journal_says_given_up_with_its_reason_alone() {
    assert_eq!(fold(Outcome::Aborted, OLD_REASON, Evidence::new()), (true, Evidence::new()));
}

#[test]
fn other_aborted_attempts_are_not_given_up() {
    for reason in ["", "it was interrupted", "it was given up on"] {
        let outputs = evidence([("url", "here")]);
        assert_eq!(fold(Outcome::Aborted, reason, outputs.clone()), (false, outputs));
    }
}

#[test]
fn a_step_that_passed_or_failed_keeps_an_output_named_like_the_key() {
    for outcome in [Outcome::Passed, Outcome::Failed] {
        let outputs = evidence([(KEY, "3 retries")]);
        assert_eq!(fold(outcome, OLD_REASON, outputs.clone()), (false, outputs));
    }
}
