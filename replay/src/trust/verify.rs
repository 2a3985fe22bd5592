//! `verify` checks the chain, the story, the register, the logs and the signatures. It never
//! consults the index, which is only a cache.

use std::io::Write;
use std::path::{Path, PathBuf};

use quittance_ledger::{PublicKey, Record, RunState};
use rayon::prelude::*;
use serde::Serialize;

use super::checkpoint::Checkpoint;
use super::inspection::{Inspection, Inspector, note_on_absent_logs};
use super::signoff::open_bundle;
use crate::text::{counted, json, or_empty, printable};
use crate::{Archive, Error, Gap, State};

/// What the auditor brings from outside the ledger, so that its writer cannot have changed it.
pub struct AuditInputs<'a> {
    pub trusted: Vec<PublicKey>,
    pub checkpoints: &'a [PathBuf],
    pub signoff: Option<&'a Path>,
}

#[derive(Default, Serialize)]
pub struct Findings {
    verified: bool,
    runs: usize,
    events: u64,
    problems: Vec<String>,
    notes: Vec<String>,
    not_ruled_out: Vec<&'static str>,
    #[serde(skip)]
    absent_logs: usize,
    /// A key that signed a run also signed a checkpoint or a sign-off.
    #[serde(skip)]
    self_vouched: bool,
}

struct Verifier<'a> {
    inspector: Inspector<'a>,
    trusted: &'a [PublicKey],
}

pub fn verify(
    archive: &Archive,
    run: Option<&str>,
    inputs: &AuditInputs,
) -> Result<Findings, Error> {
    let (trusted, has_checkpoint) = (&inputs.trusted, !inputs.checkpoints.is_empty());
    let root = archive.folder.root().to_string_lossy();
    let run = run.or(archive.folder.root().is_file().then_some(&root));
    if has_checkpoint && archive.folder.root().is_file() {
        let why = "a checkpoint is of a whole ledger; give its folder as `--ledger`, and this file as RUN";
        return Err(Error::input(archive.folder.root(), why));
    }
    let mut findings = Findings::default();
    let is_file = run.is_some_and(|run| archive.names_a_file(run));
    let register = if is_file && !has_checkpoint { Ok(None) } else { archive.register() };
    let register = findings.record_damage(register)?.flatten();
    let mut checkpoints = Vec::new();
    for path in inputs.checkpoints {
        checkpoints.extend(findings.record_damage(Checkpoint::open(path, trusted))?);
    }
    let verifier = Verifier { inspector: Inspector::new(archive, register, checkpoints), trusted };
    if findings.problems.is_empty() {
        verifier.check_register(&mut findings);
        if let Some(folder) = inputs.signoff {
            let bundle = verifier.check_bundle(folder);
            findings.merge(bundle)?;
        }
        if let Some(run) = run {
            findings.merge(verifier.check_run(run, is_file))?;
        } else if inputs.signoff.is_none() || has_checkpoint {
            verifier.check_ledger(&mut findings)?;
        }
    }
    findings.verified = findings.problems.is_empty();
    findings.notes.extend(note_on_absent_logs(findings.absent_logs));
    let register = verifier.inspector.register.as_ref();
    let caveats = [
        (
            trusted.is_empty(),
            "that someone rewrote the history with fresh hashes; `--trust PUB` checks who signed it",
        ),
        (
            !has_checkpoint,
            "that this is an older copy, or that a run was removed together with its register entries; `--checkpoint FILE` checks that",
        ),
        (
            register.is_some_and(|register| !register.rebuilds.is_empty()),
            "that a run was removed, cut short or rewritten before the register was rebuilt, since its entry may have been in the damaged part",
        ),
        (is_file, "that events were cut from the end of this one file; verify it in its ledger"),
        (
            findings.self_vouched,
            "that a runner vouched for itself, since a run's own key also signed a checkpoint or a sign-off; `audit` gives each key its roles",
        ),
    ];
    findings.not_ruled_out =
        caveats.into_iter().filter_map(|(holds, it)| holds.then_some(it)).collect();
    Ok(findings)
}

impl Verifier<'_> {
    fn check_register(&self, findings: &mut Findings) {
        let (inspector, all) = (&self.inspector, &self.inspector.checkpoints);
        findings.notes.extend(inspector.register_notes());
        findings.problems.extend(inspector.register_problems());
        findings.problems.extend(all.iter().filter_map(|it| it.misdating(all)));
        for checkpoint in all.iter().filter(|_| findings.problems.is_empty()) {
            let stamped = checkpoint.timestamp.as_ref().map(|timestamp| {
                format!(
                    ", with a timestamp by {}, whose certificate only `audit` checks",
                    timestamp.authority
                )
            });
            let (time, signer, stamped) =
                (checkpoint.time(), &checkpoint.signer, or_empty(stamped));
            let note = format!(
                "the register extends the checkpoint of {time}, signed by {signer}{stamped}"
            );
            findings.notes.push(note);
        }
        findings.notes.extend(inspector.breaks_in_the_chain());
    }

    fn check_ledger(&self, findings: &mut Findings) -> Result<(), Error> {
        let ids = self.inspector.runs()?;
        findings.problems.extend(self.inspector.missing_runs(&ids));
        let results: Vec<_> = ids.par_iter().map(|id| self.check_run(id, false)).collect();
        results.into_iter().try_for_each(|result| findings.merge(result))
    }

    fn check_run(&self, run: &str, is_file: bool) -> Result<Findings, Error> {
        let found = self.inspector.inspect(run, is_file, |_, _| {})?;
        let (state, id) = (&found.run.state, &found.run.state.opening.run);
        let mut checkpoints = self.inspector.checkpoints.iter();
        let mut findings = Findings {
            runs: 1,
            events: state.head.seq,
            problems: [&found.contradictions[..], &found.alterations].concat(),
            notes: found.notes(),
            absent_logs: found.absent_logs,
            self_vouched: checkpoints.any(|it| state.run_keys.contains(&it.signer)),
            ..Findings::default()
        };
        // An honest runner's clock can be wrong, and an honest checkpoint can be of an old copy.
        // Those only fail a check that was asked to distrust the writer, or to rely on a timestamp.
        let misdatings = (found.times.disorder.iter().map(|it| (it, true)))
            .chain(found.times.against_servers.iter().map(|it| (it, !self.trusted.is_empty())))
            .chain(found.against_checkpoints.iter().map(|(it, stamped)| (it, *stamped)));
        for (misdating, fails) in misdatings {
            let list = if fails { &mut findings.problems } else { &mut findings.notes };
            list.push(format!("run {id}: {}", misdating.text));
        }
        if !self.trusted.is_empty() {
            findings.problems.extend(self.objection(&found).map(|why| {
                format!("run {id}: {why}; `audit` reports such a run by itself, and a policy can accept it")
            }));
        }
        if is_file && found.checkpointed == 0 && !self.inspector.checkpoints.is_empty() {
            findings.notes.push(format!("no checkpoint has run {id}"));
        }
        if state.run_state(false) == RunState::Interrupted {
            findings.notes.push(format!("run {id} is live or was interrupted"));
        }
        Ok(findings)
    }

    /// Says what the trusted keys do not vouch for. The fold has checked each signature itself.
    fn objection(&self, found: &Inspection) -> Option<String> {
        let state = &found.run.state;
        let of_a_writer = state.signers().find_map(|(writer, signer)| match signer {
            Ok(key) => (!self.trusted.contains(key)).then(|| {
                format!(
                    "event {} has no trusted signature; {key} signed, and is not trusted",
                    writer.last.seq
                )
            }),
            Err(gap) if writer.stopped => {
                Some(format!("the stop that ends {gap}, has no trusted signature"))
            }
            Err(gap) if self.checkpoint_vouches(&gap, found) => None,
            Err(gap) => Some(format!("no trusted signature or checkpoint covers {gap}")),
        });
        let of_a_waiver = || {
            state.waivers.iter().find_map(|waiver| match &waiver.key {
                Some(key) if self.trusted.contains(key) => None,
                Some(key) => Some(format!(
                    "the waiver of {} is signed by {key}, which is not trusted",
                    waiver.of
                )),
                None => Some(format!("the waiver of {} is unsigned", waiver.of)),
            })
        };
        let last = state
            .writers
            .iter()
            .rfind(|it| !it.copied && (it.stopped || !it.actor.purpose.is_clerical()));
        let ends_open = last.is_none_or(|it| !it.stopped && it.last.seq > found.checkpointed);
        let of_the_end = ends_open.then(|| {
            "no trusted signature or checkpoint covers its end, so it may have been cut short"
                .into()
        });
        of_a_writer.or_else(of_a_waiver).or(of_the_end)
    }

    /// A writer from before there were seals left nothing signed if it crashed.
    fn checkpoint_vouches(&self, Gap { writer, .. }: &Gap, found: &Inspection) -> bool {
        let is_trusted = writer.actor.key.as_ref().is_some_and(|key| self.trusted.contains(key));
        is_trusted && !writer.is_thorough() && writer.last.seq <= found.checkpointed
    }

    fn check_bundle(&self, folder: &Path) -> Result<Findings, Error> {
        let bundle = open_bundle(folder, self.trusted)?;
        let mut findings = Findings { absent_logs: bundle.absent_logs, ..Findings::default() };
        let (register, signer) = (self.inspector.register.as_ref(), &bundle.signer);
        if bundle.runs[0].sign_offs.last().is_none_or(|it| it.key != *signer) {
            findings.notes.push(
                "the sign-off is not on the run's record, so `audit` does not count it".into(),
            );
        }
        for signed in &bundle.runs {
            let (id, head) = (&signed.opening.run, signed.head);
            (findings.runs, findings.events) = (findings.runs + 1, findings.events + head.seq);
            findings.self_vouched |= signed.run_keys.contains(signer);
            findings
                .notes
                .push(format!("run {id} is signed off at event {} by {signer}", head.seq));
            findings.notes.extend(signed.unsigned_part().map(|it| format!("in run {id}, {it}")));
            let registered = register.and_then(|register| register.runs.get(id));
            if registered.is_none_or(|registered| registered.uid != signed.opening.uid) {
                findings.notes.push(format!(
                    "the ledger does not have run {id}, so a later look cannot be ruled out"
                ));
                continue;
            }
            let mut extends = false;
            let visit = |record: &Record, _: &State| extends |= record.head == head;
            let now = self.inspector.archive.visit_registered(id, register, visit)?.state;
            if !extends {
                findings
                    .problems
                    .push(format!("the ledger's run {id} does not extend the signed-off journal"));
            } else if now.has_looked_since(head.seq) {
                findings.problems.push(format!(
                    "a later look at {} has superseded the sign-off: run {id} is now {} {}",
                    now.attached.at,
                    now.run_state(false),
                    or_empty(now.verdict)
                ));
            }
        }
        Ok(findings)
    }
}

impl Findings {
    /// Records damage as a problem, so that the other checks go on. Any other error stops the
    /// command.
    fn record_damage<T>(&mut self, result: Result<T, Error>) -> Result<Option<T>, Error> {
        match result {
            Err(Error::Broken(problem) | Error::Newer(problem)) => {
                self.problems.push(problem);
                Ok(None)
            }
            other => other.map(Some),
        }
    }

    fn merge(&mut self, other: Result<Self, Error>) -> Result<(), Error> {
        if let Some(other) = self.record_damage(other)? {
            (self.runs, self.events) = (self.runs + other.runs, self.events + other.events);
            self.problems.extend(other.problems);
            self.notes.extend(other.notes);
            self.absent_logs += other.absent_logs;
            self.self_vouched |= other.self_vouched;
        }
        Ok(())
    }

    pub fn conclude(self, out: &mut dyn Write, as_json: bool) -> Result<(), Error> {
        let written = if as_json { json(out, &self) } else { self.write(out) };
        match self.problems.as_slice() {
            [] => Ok(written?),
            [only] => Err(Error::Broken(only.clone())),
            [first, more @ ..] => Err(Error::Broken(format!("{first} (and {} more)", more.len()))),
        }
    }

    fn write(&self, out: &mut dyn Write) -> std::io::Result<()> {
        for (label, lines) in [("problem", &self.problems), ("note", &self.notes)] {
            lines.iter().try_for_each(|line| writeln!(out, "{label}: {}", printable(line)))?;
        }
        if !self.verified {
            return writeln!(out, "not verified");
        }
        writeln!(out, "verified: {}, {} events", counted(self.runs, "run"), self.events)?;
        self.not_ruled_out.iter().try_for_each(|caveat| writeln!(out, "not ruled out: {caveat}"))
    }
}
