//! A CloudFormation stack.
//!
//! Its first change set makes a placeholder, which has no tags and which anyone can build in. So
//! the names of our change sets are our mark, and a placeholder is ours only while it has no other.

use std::collections::BTreeSet;
use std::fmt::Display;

use quittance_ledger::{Address, Answer, Operation, Origin, Outcome, Tie, Time, fact, kind};
use quittance_replay::{Preparation, Resource, State, Step};

use crate::context::{
    DeletedBefore, Freshness, Halt, Kind, Lookup, Meaning, Namesakes, Planner, Progress,
    Properties, Rank, StackKind, requests,
};
use crate::ownership::{self, claims};
use crate::world::stack::{
    ABANDONED, CHANGE_SET_START, Detail, FindRootCause, NamedChangeSet, SSM_PATHS,
    change_sets_in_review, is_bare_placeholder, is_placeholder, never_came_up, to_abandon,
    undeleted,
};
use crate::world::{Cause, Phase, Relation, Relative, Request, Sighting};

pub(crate) struct Stack;

impl Kind for Stack {
    fn properties(&self) -> Properties {
        Properties {
            rank: Rank::Stack,
            lookup: Lookup::UniqueId,
            decisive_facts: &[SSM_PATHS.name],
            deleted_before: DeletedBefore::RetryOrRevision,
            ..Properties::default()
        }
    }

    fn as_stack(&self) -> Option<&dyn StackKind> {
        Some(self)
    }

    /// Nothing is executed before it is bound, so a built stack is never an unbound claim's.
    fn was_made_for(&self, _: &Resource, nonce: &str, sighting: &Sighting) -> bool {
        let oldest = change_sets_in_review(sighting).and_then(<[_]>::first);
        oldest.is_some_and(|it| it.name.starts_with(&change_set_prefix(nonce)))
    }

    fn meaning(&self, relative: &Relative) -> Meaning {
        match relative.relation {
            Relation::Member => Meaning::Own(Tie::Member),
            _ => Meaning::usual(Namesakes::Owned, relative),
        }
    }

    fn before_settling<'a>(
        &self,
        p: &mut Planner<'a>,
        stack: &'a Resource,
        sighting: Option<&'a Sighting>,
        _: Time,
    ) -> Progress {
        match sighting {
            Some(sighting) if self.is_still_ours(p.state, stack, sighting) => {
                // No `purge` helps against a handler that fails, so the status offers another way.
                if undeleted(sighting)
                    .iter()
                    .any(|(_, kind)| quittance_replay::is_custom_resource(kind))
                {
                    p.note(stack, [fact::CAN_ABANDON.set()])?;
                }
                self.leave_to_stranger(p, stack, sighting)
            }
            Some(_) => claims::release(p, stack, "someone else built a stack in the placeholder"),
            None => Ok(()),
        }
    }

    fn protection(&self, sighting: &Sighting) -> Option<String> {
        let protected = sighting.detail::<Detail>()?.termination_protection;
        protected.then(|| "it has termination protection; turn that off".into())
    }
}

impl StackKind for Stack {
    /// A stack keeps its ARN when a stranger builds in our placeholder.
    fn is_still_ours(&self, state: &State, stack: &Resource, sighting: &Sighting) -> bool {
        let (Some(detail), Some(_)) = (sighting.detail::<Detail>(), exact_claim(state, stack))
        else {
            return true;
        };
        let marked = stack.claim.as_ref().is_some_and(|it| it.nonce == sighting.marks.claim);
        let was_executed = |preparation: &Preparation| {
            preparation.outputs.is_some()
                || detail.last_change_set.as_ref() == Some(&preparation.change_set.arn)
        };
        detail.in_review.is_some() || marked || stack.preparations.iter().any(was_executed)
    }

    fn may_be_hidden(
        &self,
        claim: &Resource,
        other: Option<&Sighting>,
        just_accepted: bool,
    ) -> bool {
        let accepted = claim.request.as_ref().is_some_and(|it| it.answer == Some(Answer::Accepted));
        match other {
            Some(other) if is_bare_placeholder(other) => accepted || claim.unanswered > 0,
            other => just_accepted && other.is_none_or(is_placeholder),
        }
    }

    fn leave_to_stranger(&self, p: &mut Planner, stack: &Resource, other: &Sighting) -> Progress {
        match exact_claim(p.state, stack) {
            Some(claim) if record_if_shared(p, claim, other)? => claims::release(
                p,
                stack,
                "the placeholder has a stranger's change set on it, and is left alone",
            ),
            _ => Ok(()),
        }
    }

    /// If someone deleted our stack, a late copy of our request can have made a new placeholder, or
    /// have joined a stranger's.
    fn record_successor(
        &self,
        p: &mut Planner,
        stack: &Resource,
        successor: &Sighting,
    ) -> Progress {
        let has_change_sets = change_sets_in_review(successor).is_some_and(|it| !it.is_empty());
        match exact_claim(p.state, stack) {
            Some(claim) if has_change_sets && !record_if_shared(p, claim, successor)? => {
                ownership::found(p, Origin::Marked { claim: claim.id }, successor)
            }
            _ => Ok(()),
        }
    }

    /// A stack whose creation failed cannot be updated. One that was only given up on may be sound.
    fn goes_before_a_retry(&self, step: &Step, stack: &Resource) -> bool {
        never_came_up(stack) && step.last_finish().is_none_or(|it| it.outcome != Outcome::Aborted)
    }

    /// A creation can hang for hours, and its deletion ends it. What it makes meanwhile is recorded
    /// from its events afterwards.
    fn is_too_busy(&self, sighting: &Sighting) -> bool {
        sighting.phase == Phase::Busy && !sighting.detail::<Detail>().is_some_and(|it| it.creating)
    }

    fn cut_short(&self, p: &mut Planner, stack: &Resource, sighting: &Sighting) -> Progress {
        cancel_update(p, stack, sighting, p.phase_began().seq)
    }

    fn deletion(
        &self,
        p: &mut Planner,
        stack: &Resource,
        sighting: &Sighting,
    ) -> Progress<Request> {
        let abandon = to_abandon(stack, sighting);
        if !abandon.is_empty() {
            let all =
                BTreeSet::from_iter(ABANDONED.of(stack).chain(abandon.iter().map(String::as_str)));
            p.note(stack, [ABANDONED.is(all)])?;
        }
        Ok(Request::Delete { token: Some(token(p, stack, stack.touched.seq)), abandon })
    }

    fn why_deletion_failed(&self, p: &mut Planner, stack: &Resource) -> Progress<String> {
        let remedy = match p.state.purges(stack) || fact::CAN_ABANDON.of(stack) {
            // That teardown would take the whole environment down.
            _ if p.state.is_pruning() => "delete the stack yourself, or `waive` it".into(),
            true => {
                format!("`teardown --abandon {}` leaves what fails as residue", stack.address.name)
            }
            false => "mend that yourself; in a new run, `purge: true` on the step empties and unlinks its members".into(),
        };
        Ok(format!("{}; {remedy}", root_cause(p, stack)?))
    }
}

/// Cancels the update that is under way, unless that was asked for and answered after `seq`.
pub(crate) fn cancel_update(
    p: &mut Planner,
    stack: &Resource,
    sighting: &Sighting,
    seq: u64,
) -> Progress {
    let answer =
        requests::sent_since(stack, Operation::Cancel, seq).and_then(|it| it.answer.as_ref());
    let answered = matches!(answer, Some(Answer::Accepted | Answer::Refused(_)));
    match sighting.detail::<Detail>().is_some_and(|it| it.updating) && !answered {
        true => requests::send(p, stack, Request::Cancel),
        false => Ok(()),
    }
}

fn change_set_prefix(nonce: &str) -> String {
    format!("{CHANGE_SET_START}{nonce}-")
}

/// Returns a name or request token that carries the stack's mark, and is unique by `suffix`.
pub(crate) fn token(p: &Planner, stack: &Resource, suffix: impl Display) -> String {
    format!("{}{suffix}", change_set_prefix(&requests::marks(p, stack).claim))
}

/// Returns the claim whose change set made the stack, if one did.
fn exact_claim<'a>(state: &'a State, stack: &'a Resource) -> Option<&'a Resource> {
    let claim = match stack.origin {
        Some(Origin::Marked { claim }) => state.resource(claim),
        _ => stack,
    };
    (claim.claim.is_some() && claim.is(kind::STACK)).then_some(claim)
}

/// Says whether a placeholder has a stranger's change set. If so, ours on it are first put on
/// record, since they must go while the placeholder stays.
fn record_if_shared(p: &mut Planner, claim: &Resource, placeholder: &Sighting) -> Progress<bool> {
    let prefix = token(p, claim, "");
    let change_sets = change_sets_in_review(placeholder).unwrap_or_default();
    let (ours, theirs): (Vec<_>, Vec<_>) =
        change_sets.iter().partition(|it| it.name.starts_with(&prefix));
    if theirs.is_empty() {
        return Ok(false);
    }
    for NamedChangeSet { name, arn } in ours {
        let address = Address::new(kind::CHANGE_SET, &claim.address.place, name);
        ownership::found(
            p,
            Origin::Marked { claim: claim.id },
            &Sighting::new(address, arn, None),
        )?;
    }
    Ok(true)
}

/// Explains the stack's latest failure. If the query fails, only the explanation is lost.
pub(crate) fn root_cause(p: &mut Planner, stack: &Resource) -> Progress<String> {
    let query = |p: &Planner| FindRootCause(requests::target(p, stack));
    match p.observe(stack.id, Freshness::after(stack.touched), query) {
        Err(Halt::Unreadable(fault)) => Ok(format!("its events cannot be read: {fault}")),
        cause => cause.map(Cause::to_string),
    }
}
