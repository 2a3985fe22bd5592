//! Sign-off bundles: a journal, its report, and a signed in-toto statement about both.

use std::fs;
use std::path::{Path, PathBuf};

use quittance_ledger::{Outcome, PrivateKey, PublicKey, RunState, Time, digest, is_run_id, kind};
use serde_json::{Value, json};

use super::envelope;
use crate::archive::visit_file;
use crate::{Archive, Error, Format, History, ResourceStatus, State, report};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const PREDICATE_TYPE: &str = "urn:quittance:signoff:v1";
const ENVELOPE: &str = "signoff.dsse.json";
const REPORT: &str = "report.html";

/// Writes the sign-off bundle of a run that passed clean into `out`. Returns the envelope's path.
pub fn sign_off(
    archive: &Archive,
    run: &str,
    key: &PrivateKey,
    (name, ticket): (&str, &str),
    out: &Path,
) -> Result<PathBuf, Error> {
    let state = archive.load(run)?.state;
    if let Some(objection) = objection(&state) {
        return Err(Error::Input(format!(
            "{objection}; only a run that passed clean is signed off"
        )));
    }
    let predicate = json!({
        "run": facts(&state),
        "revision": revision(&state),
        "signer": {"name": name, "ticket": ticket, "time": Time::now()},
    });
    let mut files =
        vec![(REPORT.to_owned(), report(archive, run, Format::Html, false)?.into_bytes())];
    let mut runs = vec![(archive.path_of(run), state)];
    while let Some((path, state)) = runs.pop() {
        let bytes = fs::read(&path).map_err(|error| Error::broken(&path, error))?;
        files.push((format!("{}.journal", state.opening.run), bytes));
        for child in children(&state) {
            runs.push((archive.path_of(child), archive.load(child)?.state));
        }
    }
    let subject = |(name, bytes): &(String, Vec<u8>)| json!({"name": name, "digest": {"sha256": digest(bytes)}});
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": files.iter().map(subject).collect::<Vec<_>>(),
        "predicateType": PREDICATE_TYPE,
        "predicate": predicate,
    });
    files.push((ENVELOPE.into(), envelope::sign(PAYLOAD_TYPE, &statement, key)?.into_bytes()));
    fs::create_dir_all(out).map_err(|error| Error::input(out, error))?;
    for (name, bytes) in files {
        let path = out.join(name);
        fs::write(&path, bytes).map_err(|error| Error::input(&path, error))?;
    }
    Ok(out.join(ENVELOPE))
}

/// Checks a bundle, and returns the signed-off run's state followed by its descendants'.
pub fn open_bundle(folder: &Path, trusted: &[PublicKey]) -> Result<Vec<State>, Error> {
    let path = folder.join(ENVELOPE);
    let statement: Value = envelope::open(&path, PAYLOAD_TYPE, trusted)?;
    let signed_file = |name: &str| {
        let file = folder.join(name);
        let found = digest(fs::read(&file).map_err(|error| Error::broken(&file, error))?);
        let mut subjects = statement["subject"].as_array().into_iter().flatten();
        match subjects
            .any(|subject| subject["name"] == name && subject["digest"]["sha256"] == *found)
        {
            true => Ok(file),
            false => Err(Error::broken(&file, "it is not the file that was signed off")),
        }
    };
    let signed_run = |id: &str| {
        Ok::<_, Error>(visit_file(&signed_file(&format!("{id}.journal"))?, |_, _| {})?.state)
    };
    signed_file(REPORT)?;
    let claimed = &statement["predicate"]["run"];
    let id = claimed["id"]
        .as_str()
        .filter(|id| is_run_id(id) && statement["predicateType"] == PREDICATE_TYPE);
    let state =
        signed_run(id.ok_or_else(|| Error::broken(&path, "it is not a Quittance sign-off"))?)?;
    if let Some(objection) = objection(&state) {
        return Err(Error::broken(&path, objection));
    }
    // A bundle from before there were revisions has no such part.
    let of_revision = statement["predicate"].get("revision");
    let revision_fits =
        of_revision.map_or(state.environment.is_none(), |it| *it == revision(&state));
    if *claimed != facts(&state) || !revision_fits {
        return Err(Error::broken(&path, "what it states does not follow from the journal"));
    }
    let mut runs = vec![state];
    let mut next = 0;
    while let Some(parent) = runs.get(next) {
        let unseen = |id: &&str| runs.iter().all(|state| state.opening.run != *id);
        let loaded: Result<Vec<_>, _> = children(parent).filter(unseen).map(signed_run).collect();
        runs.extend(loaded?);
        next += 1;
    }
    Ok(runs)
}

fn objection(state: &State) -> Option<String> {
    if let Some(salvage) = state.salvaged.first() {
        return Some(format!(
            "run {} has only part of the record of {}",
            state.opening.run, salvage.run
        ));
    }
    let summary = state.summary();
    let outcome = summary.outcome.map_or("has no outcome".into(), |outcome| outcome.to_string());
    (summary.state != RunState::Closed || summary.outcome != Some(Outcome::Passed))
        .then(|| format!("run {} is {} and {outcome}", summary.run, summary.state))
}

fn children(state: &State) -> impl Iterator<Item = &str> {
    let runs = state.resources.iter().filter(|resource| resource.is(kind::CHILD_RUN));
    runs.map(|child| child.address.name.as_str()).filter(|id| is_run_id(id))
}

/// A sign-off is of the last revision, whose commit and inputs are among the run's facts.
fn revision(state: &State) -> Value {
    let carried = state.steps.iter().filter(|step| step.carried).map(|step| &step.spec.id);
    json!({
        "number": state.revision(),
        "vars": state.opening.vars,
        "passed_late": History::of(state).passed_late,
        "passed_in_an_earlier_revision": carried.collect::<Vec<_>>(),
    })
}

fn facts(state: &State) -> Value {
    let exceptions = state.exceptions().map(|it| {
        let ResourceStatus { kind, name, identity, reason, .. } = ResourceStatus::of(state, it);
        json!({"kind": kind, "name": name, "identity": identity, "reason": reason})
    });
    let mut inputs = state.opening.inputs.clone();
    inputs.extend(state.current_steps().flat_map(|step| step.pinned_inputs.clone()));
    json!({
        "id": state.opening.run,
        "uid": state.opening.uid,
        "head": state.head,
        "commit": state.summary().commit,
        "inputs": inputs,
        "outcome": state.outcome(),
        "verdict": state.verdict,
        "exceptions": exceptions.collect::<Vec<_>>(),
        "children": children(state).collect::<Vec<_>>(),
    })
}
