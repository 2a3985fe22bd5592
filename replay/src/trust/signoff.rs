//! Sign-off bundles: a journal, its report, and a signed in-toto statement about both.

use std::fs;
use std::path::{Path, PathBuf};

use quittance_ledger::{PublicKey, RunState, SigningKey, Time, digest, is_run_id, kind};
use serde_json::{Value, json};

use super::envelope::Envelope;
use super::logs::{self, Log};
use crate::archive::visit_file;
use crate::files::write_under;
use crate::{Archive, Error, Format, History, ResourceStatus, State, report};

const PAYLOAD_TYPE: &str = "application/vnd.in-toto+json";
const PREDICATE_TYPE: &str = "urn:quittance:signoff:v1";
const ENVELOPE: &str = "signoff.dsse.json";
const REPORT: &str = "report.html";

/// Paths in the bundle, with their bytes.
type Files = Vec<(String, Vec<u8>)>;

/// Fails if [`write_bundle`] would refuse the run.
pub fn require_fit_for_sign_off(archive: &Archive, run: &str) -> Result<(), Error> {
    gather(archive, run).map(drop)
}

/// Writes the sign-off bundle of a signed run that passed clean into `out`, and returns the
/// envelope's path. It changes no journal.
pub fn write_bundle(
    archive: &Archive,
    run: &str,
    key: &SigningKey,
    (name, ticket): (&str, &str),
    out: &Path,
) -> Result<PathBuf, Error> {
    let (state, mut files) = gather(archive, run)?;
    files.insert(0, (REPORT.into(), report(archive, run, Format::Html, false)?.into_bytes()));
    let subject = |(name, bytes): &(String, Vec<u8>)| json!({"name": name, "digest": {"sha256": digest(bytes)}});
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1",
        "subject": files.iter().map(subject).collect::<Vec<_>>(),
        "predicateType": PREDICATE_TYPE,
        "predicate": {
            "run": facts(&state),
            "revision": revision(&state),
            "signer": {"name": name, "ticket": ticket, "time": Time::now()},
        },
    });
    let envelope = Envelope::sign(PAYLOAD_TYPE, &statement, key)?.to_json()?.into_bytes();
    let for_ssh = key.sign_as_ssh(&envelope).map_err(|error| Error::Input(error.to_string()))?;
    files.extend(for_ssh.map(|signature| (format!("{ENVELOPE}.sig"), signature.into_bytes())));
    files.push((ENVELOPE.into(), envelope));
    for (name, bytes) in files {
        write_under(out, &name, &bytes)?;
    }
    Ok(out.join(ENVELOPE))
}

/// Returns the run's state, and the journals and logs of the run and its descendants.
fn gather(archive: &Archive, run: &str) -> Result<(State, Files), Error> {
    let signed = archive.load(run)?.state;
    signed.objection_to_sign_off().map_or(Ok(()), |why| Err(Error::Input(why)))?;
    let (mut files, mut runs) = (Files::new(), vec![(archive.path_of(run), signed.clone())]);
    while let Some((path, state)) = runs.pop() {
        unsigned(&state).map_or(Ok(()), |why| Err(Error::Input(why)))?;
        let bytes = fs::read(&path).map_err(|error| Error::broken(&path, error))?;
        files.push((format!("{}.journal", state.opening.run), bytes));
        let root = logs::root_for(&path);
        for (name, digest) in logs::listed(&state) {
            match logs::read(&root, name, digest) {
                Log::Intact(bytes) => files.push((name.into(), bytes)),
                Log::Altered => return Err(Error::Broken(logs::altered(&root, name))),
                Log::Absent => {}
            }
        }
        for child in children(&state) {
            runs.push((archive.path_of(child), archive.load(child)?.state));
        }
    }
    Ok((signed, files))
}

pub struct Bundle {
    pub signer: PublicKey,
    /// The signed-off run comes first, and then its descendants.
    pub runs: Vec<State>,
    /// Logs that were not at hand when it was made.
    pub absent_logs: usize,
}

pub fn open_bundle(folder: &Path, trusted: &[PublicKey]) -> Result<Bundle, Error> {
    let path = folder.join(ENVELOPE);
    let (envelope, statement): (_, Value) = Envelope::open(&path, PAYLOAD_TYPE, trusted)?;
    let subjects = || statement["subject"].as_array().into_iter().flatten();
    let signed_file = |name: &str| {
        let file = folder.join(name);
        let found = digest(fs::read(&file).map_err(|error| Error::broken(&file, error))?);
        match subjects()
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
    let mut absent_logs = 0;
    for (name, digest) in runs.iter().flat_map(logs::listed) {
        match logs::read(folder, name, digest) {
            Log::Intact(_) => {}
            Log::Altered => return Err(Error::Broken(logs::altered(folder, name))),
            Log::Absent if subjects().any(|subject| subject["name"] == name) => {
                return Err(Error::broken(&folder.join(name), "it was signed off, and is missing"));
            }
            Log::Absent => absent_logs += 1,
        }
    }
    Ok(Bundle { signer: envelope.signer, runs, absent_logs })
}

impl State {
    pub fn objection_to_sign_off(&self) -> Option<String> {
        let unfit =
            objection(self).map(|it| format!("{it}; only a run that passed clean is signed off"));
        unfit.or_else(|| unsigned(self))
    }
}

fn unsigned(state: &State) -> Option<String> {
    let (run, part) = (&state.opening.run, state.unsigned_part()?);
    Some(format!(
        "in run {run}, {part}, so anyone may have written that; only a signed run is signed off"
    ))
}

fn objection(state: &State) -> Option<String> {
    if let Some(salvage) = state.salvaged.first() {
        return Some(format!(
            "run {} has only part of the record of {}",
            state.opening.run, salvage.run
        ));
    }
    if state.has_released_nothing() {
        return Some(format!("run {} ran no step", state.opening.run));
    }
    let summary = state.summary();
    let outcome = summary.outcome.map_or("has no outcome".into(), |outcome| outcome.to_string());
    (summary.state != RunState::Closed || !state.has_passed_clean())
        .then(|| format!("run {} is {} and {outcome}", summary.run, summary.state))
}

pub fn children(state: &State) -> impl Iterator<Item = &str> {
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
    let exceptions = state.exceptions().map(|resource| {
        let ResourceStatus { kind, name, identity, reason, .. } =
            ResourceStatus::of(state, resource);
        json!({"kind": kind, "name": name, "identity": identity, "reason": reason})
    });
    json!({
        "id": state.opening.run,
        "uid": state.opening.uid,
        "head": state.head,
        "commit": state.summary().commit,
        "inputs": state.all_inputs(),
        "outcome": state.outcome(),
        "verdict": state.verdict,
        "exceptions": exceptions.collect::<Vec<_>>(),
        "children": children(state).collect::<Vec<_>>(),
    })
}
