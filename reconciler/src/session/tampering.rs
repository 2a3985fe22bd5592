//! Checks for tampering that a writer makes before it trusts a journal.

use std::collections::BTreeSet;

use quittance_ledger::{Actor, StepDefinition, StepId};
use quittance_replay::{Gap, State};

use super::Quittance;
use crate::Error;
use crate::runfile::Blueprint;

fn tampered(state: &State, sign: &str) -> Error {
    let run = &state.opening.run;
    Error::Ledger(format!(
        "the journal of {run} has been altered: {sign}; no step goes on, so restore the journal or give up with `quittance teardown {run}`"
    ))
}

/// Fails if a writer that had a key lacks a signature that no crash could have cost it.
pub(super) fn require_signatures(state: &State) -> Result<(), Error> {
    let is_suspect = |Gap { writer, first, .. }: &Gap| {
        let was_signed = writer.stopped || *first == 1 && writer.is_thorough();
        writer.actor.key.is_some() && was_signed || writer.has_a_false_seal()
    };
    match state.gaps().find(is_suspect) {
        Some(gap) => Err(tampered(state, &format!("{gap}, lack that writer's signature"))),
        None => Ok(()),
    }
}

/// The run file's digest is on record, so the journal must say what this very file says.
pub(super) fn require_as_in_file(state: &State, files: &Blueprint) -> Result<(), Error> {
    match step_difference(state, files).or_else(|| scope_difference(state, files)) {
        Some(what) => Err(tampered(state, &format!("it differs from the run file in {what}"))),
        None => Ok(()),
    }
}

/// Only what the file says outright is compared, since what is inferred can differ by version.
fn step_difference(state: &State, files: &Blueprint) -> Option<String> {
    let specs = &files.steps;
    let recorded = BTreeSet::from_iter(state.current_steps().map(|step| &step.spec.id));
    if recorded != specs.iter().map(|spec| &spec.id).collect() {
        return Some("its steps".into());
    }
    specs.iter().find_map(|spec| {
        let step = state.step_named(&spec.id)?;
        let is_needed = |need: &StepId| {
            let need = state.step_named(&specs[need.0 as usize].id);
            need.is_some_and(|need| state.depends_on(step.id, need.id))
        };
        let tries = |it: &StepDefinition| (it.kind, it.once, it.retries);
        let kept =
            |it: &StepDefinition| (it.purge, it.keep.clone(), it.keep_volumes, it.keep_record);
        let (then, now) = (&step.spec, spec);
        let checks = [
            ("`approvers`", step.spec.approvers == spec.approvers),
            ("`needs` or `when`", spec.needs.iter().all(is_needed) && step.spec.when == spec.when),
            ("kind, `once` or `retries`", tries(&step.spec) == tries(spec)),
            ("`purge` or what it keeps", kept(&step.spec) == kept(spec)),
            (
                "`track`, `cleanup` or `shared`",
                (then.track, then.cleanup, &then.shared) == (now.track, now.cleanup, &now.shared),
            ),
        ];
        let (what, _) = checks.into_iter().find(|(_, same)| !same)?;
        Some(format!("the {what} of step {}", spec.id))
    })
}

/// A revision may use less than the run's scope, and a file may leave the account to be pinned.
fn scope_difference(state: &State, files: &Blueprint) -> Option<String> {
    let (then, now) = (&state.opening, &files.draft);
    let same_aws = now.scope.aws.as_ref().is_none_or(|now| {
        then.scope.aws.as_ref().is_some_and(|then| {
            (now.account.is_empty() || now.account == then.account)
                && now.regions.iter().all(|region| then.regions.contains(region))
                && (now.exclusive, &now.ignore, &now.kinds)
                    == (then.exclusive, &then.ignore, &then.kinds)
        })
    });
    let same_clusters = now.scope.clusters.iter().all(|(name, now)| {
        let exclusive = files.exclusive.get(name);
        let then = then.scope.clusters.get(name);
        then.is_some_and(|then| (&now.namespaces, &now.kinds) == (&then.namespaces, &then.kinds))
            && exclusive == state.exclusive_clusters.get(name)
    });
    let checks = [
        ("`name`", then.name == now.name),
        ("its secrets", now.secrets.iter().all(|it| then.secrets.contains(it))),
        ("`aws`", same_aws),
        ("`clusters`", same_clusters),
    ];
    checks.into_iter().find(|(_, same)| !same).map(|(what, _)| what.into())
}

impl Quittance {
    /// Says so if the run is about to be signed only in part, which no later signature can mend.
    pub(super) fn warn_of_gaps(&self, state: &State, actor: &Actor) {
        let run = &state.opening.run;
        if actor.key.is_none() && !state.run_keys.is_empty() {
            self.observer.note(&format!(
                "run {run} is signed and this command has no `--key`, so what it records will not pass `verify --trust`"
            ));
        }
        if let Some(gap) = state.gaps().next().filter(|_| actor.key.is_some()) {
            self.observer.note(&format!(
                "in run {run}, {gap}, are unsigned; this writer does not vouch for them"
            ));
        }
    }
}
