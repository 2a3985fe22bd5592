//! What must hold before a stack is updated, and the settings that no change set carries.

use quittance_ledger::fact::{self, Text};
use quittance_ledger::{Answer, Change, Operation, digest};
use quittance_replay::{Preparation, Resource, Standing, Step};

use crate::context::requests::{not_refused, send, sent_since};
use crate::context::{Freshness, Halt, Planner, Progress, all, records};
use crate::deletion_guard::{self, Along, Scope, members_along, promises};
use crate::keep_and_shared::discard;
use crate::kinds::stack;
use crate::ownership::derivation::record_relatives;
use crate::ownership::stacks::{is_strangers, nested_stacks};
use crate::pruning;
use crate::teardown::removal;
use crate::world::members::is_retained;
use crate::world::stack::IMPORTS;
use crate::world::{Relation, Request, Sighting, StackWork};
use quittance_ledger::Evidence;

/// The digest of the policy that the run last set on the stack, and the attempt that set it.
const POLICY: Text = Text("stack_policy");
/// A policy cannot be taken off a stack, and this one is as good as none.
const NO_POLICY: &str =
    r#"{"Statement":[{"Effect":"Allow","Action":"Update:*","Principal":"*","Resource":"*"}]}"#;

/// What a change set says that it would do.
#[derive(Clone, Copy)]
pub(crate) struct Changes<'a> {
    pub changes: &'a [Change],
    pub policy_actions: &'a Evidence,
    pub unexplained: &'a [String],
}

/// Fails if executing the change set would delete or replace data, or something that is to stay.
pub(crate) fn refuse_losses<'a>(
    p: &mut Planner<'a>,
    stack: &'a Resource,
    view: Changes,
) -> Progress {
    let (mut holders, mut flags) = (Vec::new(), Vec::new());
    for (Along { sighting, record, .. }, change) in find_losses(p, stack, "", view)? {
        let (address, verb) = (&sighting.address, verb(change));
        let is_waived = record.is_some_and(|it| it.standing == Standing::Waived);
        let action = view.policy_actions.get(&change.logical_id).map_or("", String::as_str);
        let survives = action.ends_with("Retain") || action.ends_with("Snapshot") && !is_waived;
        if let Some(promise) =
            record.and_then(|it| promises::promise_of(p, it)).filter(|_| !survives)
        {
            return Err(Halt::Failed(format!(
                "the change set of {} {verb} {address}, which {promise}; undo that change, or have the template retain the old one with `DeletionPolicy` and `UpdateReplacePolicy`",
                stack.address
            )));
        }
        if deletion_guard::would_lose_data(p, record, sighting)?
            && discard::discarding(p.state, &stack.address, stack).is_none()
        {
            holders.push(format!("{verb} {address}"));
            flags.push(discard::discard_flag(address));
        }
    }
    match holders.is_empty() {
        true => Ok(()),
        false => Err(Halt::Failed(format!(
            "the change set of {} {}, and data would be lost; undo that change, or allow it with {}",
            stack.address,
            holders.join(" and "),
            flags.join(" ").replace("` `", " ")
        ))),
    }
}

fn verb(change: &Change) -> &'static str {
    match (&*change.action, &*change.replacement) {
        ("Remove", _) => "deletes",
        (_, "True") => "replaces",
        _ => "may replace",
    }
}

/// Lists the holders and promised members that the changes below `path` would take from `stack`.
fn find_losses<'a, 'v>(
    p: &mut Planner<'a>,
    stack: &'a Resource,
    path: &str,
    view: Changes<'v>,
) -> Progress<Vec<(Along<'a>, &'v Change)>> {
    let mut losses = Vec::new();
    for change in view.changes {
        let Some(id) = change.logical_id.strip_prefix(path).filter(|id| !id.contains('/')) else {
            continue;
        };
        let goes = |member: &Sighting| {
            let action = view.policy_actions.get(&change.logical_id);
            let is_retained = action.map_or(is_retained(member), |action| action == "Retain");
            fact::LOGICAL_ID.of(member) == Some(id) && (change.action != "Remove" || !is_retained)
        };
        let is_lost =
            change.action == "Remove" || matches!(&*change.replacement, "True" | "Conditional");
        if is_lost || view.unexplained.contains(&change.logical_id) {
            let along = members_along(p, stack, Scope::Data, &goes)?;
            losses.extend(along.into_iter().map(|member| (member, change)));
        } else if let Some(nested) =
            nested_stacks(p, stack).find(|it| fact::LOGICAL_ID.of(*it) == Some(id))
        {
            losses.extend(find_losses(p, nested, &format!("{}/", change.logical_id), view)?);
        }
    }
    Ok(losses)
}

/// CloudFormation rolls back an update that removes or changes an export in use. So a dropped stack
/// that imports one goes first, as it does once an update has failed for a reason that may be this.
pub(super) fn remove_dropped_importers<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    stack: &'a Resource,
    work: &StackWork,
) -> Progress {
    let executed = stack
        .preparations
        .iter()
        .filter(|it| it.prepared < step.started)
        .rfind(|it| it.executed.is_some());
    let has_failed = executed.is_some_and(|it| it.outputs.is_none());
    let loses_its_import = |importer: &Sighting| {
        let exports = &work.declared.exports;
        has_failed
            || work.declared.is_read
                && IMPORTS.of(importer).any(|output| !exports.iter().any(|it| it == output))
    };
    remove_importers(p, step, stack, &loses_its_import)
}

fn remove_importers<'a>(
    p: &mut Planner<'a>,
    step: &Step,
    stack: &'a Resource,
    is_in_the_way: &dyn Fn(&Sighting) -> bool,
) -> Progress {
    let relatives = p.relatives(stack, p.current(stack))?;
    let importers =
        relatives.iter().filter(|it| it.relation == Relation::User).map(|it| &it.sighting);
    all(importers.filter(|it| is_in_the_way(it)).map(|importer| {
        let Some(importer) = records::owned(p, &importer.identity) else { return Ok(()) };
        if !pruning::will_drop(p, importer)? {
            return Ok(());
        }
        if importer.standing == Standing::Owned
            && sent_since(importer, Operation::Delete, step.started.seq).is_none()
        {
            remove_importers(p, step, importer, &|_| true)?;
        }
        removal::remove_for(p, step, importer)
    }))
}

/// The policy that the stack is to have, if the files have one or have had one.
fn wanted_policy<'a>(
    p: &Planner,
    step: &Step,
    stack: &Resource,
    work: &'a StackWork,
) -> Option<&'a str> {
    let last = POLICY.of(stack).and_then(|it| it.split_once(' '));
    // A policy that another step of the same files sets is not dropped.
    let is_dropped = last.is_some_and(|(policy, by)| {
        let by = by.split_once('/').and_then(|(id, _)| p.state.step_named(id));
        policy != digest(NO_POLICY) && by.is_none_or(|by| by.id == step.id || by.dropped)
    });
    work.policy.as_deref().or(is_dropped.then_some(NO_POLICY))
}

pub(crate) fn changes_policy(p: &Planner, step: &Step, stack: &Resource, work: &StackWork) -> bool {
    let last = POLICY.of(stack).unwrap_or_default();
    wanted_policy(p, step, stack, work).is_some_and(|it| !last.starts_with(&digest(it)))
}

/// Sets the stack's policy once in each attempt.
pub(super) fn set_policy(
    p: &mut Planner,
    step: &Step,
    stack: &Resource,
    work: &StackWork,
) -> Progress {
    let Some(policy) = wanted_policy(p, step, stack, work) else { return Ok(()) };
    let receipt = POLICY.is(format!("{} {}/{}", digest(policy), step.spec.id, step.attempt));
    if stack.facts.get(&receipt.0) == Some(&receipt.1) {
        return Ok(());
    }
    not_refused(stack, step.started.seq)?;
    send(p, stack, Request::SetPolicy { policy: policy.into(), receipt })
}

/// Takes up a rollback that has failed, since nothing else can be done with the stack until then.
pub(super) fn continue_rollback<'a, T>(
    p: &mut Planner<'a>,
    step: &Step,
    stack: &'a Resource,
) -> Progress<T> {
    not_refused(stack, step.started.seq)?;
    match sent_since(stack, Operation::Update, step.started.seq)
        .filter(|it| it.answer == Some(Answer::Accepted))
    {
        Some(sent) if p.now < sent.deadline => {
            p.watch(stack, format!("{}: its rollback to go on", stack.address))
        }
        Some(_) => {
            let (cause, name) = (stack::root_cause(p, stack)?, &stack.address.name);
            Err(Halt::Failed(format!(
                "the rollback of {} has failed again: {cause}; mend that, or skip the resource with `aws cloudformation continue-update-rollback --stack-name {name} --resources-to-skip ID`",
                stack.address
            )))
        }
        None => {
            spare_strangers_from_update(p, stack, &[], p.current(stack))?;
            let token = stack::token(p, stack, format_args!("{}-rollback", step.started.seq));
            send(p, stack, Request::ContinueRollback { token })
        }
    }
}

/// CloudFormation goes on using a stack's role if an update names none, and nothing takes it off.
pub(crate) fn refuse_dropped_role(
    p: &Planner,
    step: &Step,
    stack: &Resource,
    work: &StackWork,
) -> Progress {
    let state = p.state;
    let is_another_steps =
        |it: &Preparation| it.change_set.step != step.id && !state.step(it.change_set.step).dropped;
    let was_built = stack.preparations.iter().any(|it| it.outputs.is_some());
    let role =
        fact::USES.of(stack).filter(|it| it.starts_with("arn:") && it.contains(":role/")).last();
    match role.filter(|_| {
        work.execution_role.is_none()
            && was_built
            && !stack.preparations.iter().any(is_another_steps)
    }) {
        Some(role) => Err(Halt::Failed(format!(
            "{} has the role {role}, which CloudFormation cannot take off a stack; name a `role` again, or give the stack another name",
            stack.address
        ))),
        None => Ok(()),
    }
}

/// An update also goes by name, so it would change, tag or delete a stranger's thing. Only letting
/// go of a retained member leaves it alone.
pub(super) fn spare_strangers_from_update<'a>(
    p: &mut Planner<'a>,
    stack: &'a Resource,
    changes: &[Change],
    fresh: Freshness,
) -> Progress {
    let members =
        record_relatives(p, stack, fresh)?.iter().filter(|it| it.relation == Relation::Member);
    let is_let_go = |member: &Sighting| {
        let removes = |change: &Change| {
            change.action == "Remove" && Some(&*change.logical_id) == fact::LOGICAL_ID.of(member)
        };
        fact::FORMER.of(member)
            || fact::MOVED.of(member)
            || is_retained(member) && changes.iter().any(removes)
    };
    let mut held = members.map(|it| &it.sighting).filter(|it| !is_let_go(it));
    if let Some(stranger) = held.find(|it| is_strangers(p, stack, it)) {
        return Err(Halt::Failed(format!(
            "updating {} could change or delete {}, which the stack did not create or is marked for another",
            stack.address, stranger.address
        )));
    }
    all(nested_stacks(p, stack).map(|nested| spare_strangers_from_update(p, nested, &[], fresh)))
}

pub(crate) fn half_deleted(stack: &Resource) -> Halt {
    Halt::Failed(format!(
        "{} is half deleted, and cannot be updated; delete it yourself, or drop it again",
        stack.address
    ))
}
