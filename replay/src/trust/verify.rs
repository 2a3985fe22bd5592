//! `verify` checks the chain, the story, the register and the signatures. It never consults the
//! index, which is only a cache.

use std::io::Write;
use std::path::Path;

use quittance_ledger::{Entry, Event, PublicKey, Record, Register, RunState};
use rayon::prelude::*;
use serde::Serialize;

use super::checkpoint::{Checkpoint, Link};
use super::signoff::open_bundle;
use crate::archive::visit_file;
use crate::text::{json, or_empty, printable};
use crate::{Archive, Error, State};

/// The auditor brings these from outside the ledger, so its writer cannot have changed them.
pub struct AuditInputs<'a> {
    pub trusted: Vec<PublicKey>,
    pub checkpoint: Option<&'a Path>,
    pub signoff: Option<&'a Path>,
}

#[derive(Default, Serialize)]
pub struct Findings {
    verified: bool,
    runs: u64,
    events: u64,
    problems: Vec<String>,
    notes: Vec<String>,
    not_ruled_out: Vec<&'static str>,
}

struct Verifier<'a> {
    archive: &'a Archive,
    register: Option<Register>,
    trusted: &'a [PublicKey],
    checkpoint: Option<Checkpoint>,
}

pub fn verify(
    archive: &Archive,
    run: Option<&str>,
    inputs: &AuditInputs,
) -> Result<Findings, Error> {
    let trusted = &inputs.trusted;
    let root = archive.folder.root().to_string_lossy();
    let run = run.or(archive.folder.root().is_file().then_some(&root));
    let mut findings = Findings::default();
    let lone_file = run.is_some_and(|run| archive.names_a_file(run)) && inputs.checkpoint.is_none();
    let register = if lone_file { Ok(None) } else { archive.register() };
    let verifier = Verifier {
        archive,
        register: findings.record_damage(register)?.flatten(),
        trusted,
        checkpoint: findings
            .record_damage(inputs.checkpoint.map(|it| Checkpoint::open(it, trusted)).transpose())?
            .flatten(),
    };
    if findings.problems.is_empty() {
        verifier.check_register(&mut findings);
        if let Some(folder) = inputs.signoff {
            let bundle = verifier.check_bundle(folder);
            findings.merge(bundle)?;
        }
        if let Some(run) = run {
            findings.merge(verifier.check_run(run, archive.names_a_file(run)))?;
        } else if inputs.signoff.is_none() || inputs.checkpoint.is_some() {
            verifier.check_ledger(&mut findings)?;
        }
    }
    findings.verified = findings.problems.is_empty();
    let caveats = [
        (
            trusted.is_empty(),
            "that someone rewrote the history with fresh hashes; `--trust PUB` checks who signed it",
        ),
        (
            inputs.checkpoint.is_none(),
            "that this is an older copy, or that a run was removed together with its register entries; `--checkpoint FILE` checks that",
        ),
        (
            verifier.register.as_ref().is_some_and(|register| !register.rebuilds.is_empty()),
            "that a run was removed, cut short or rewritten before the register was rebuilt, since its entry may have been in the damaged part",
        ),
        (lone_file, "that events were cut from the end of this one file; verify it in its ledger"),
    ];
    findings.not_ruled_out =
        caveats.into_iter().filter_map(|(holds, it)| holds.then_some(it)).collect();
    Ok(findings)
}

impl Verifier<'_> {
    fn check_register(&self, findings: &mut Findings) {
        let path = self.archive.folder.register_path();
        if let Some(torn) = self.register.as_ref().and_then(|register| register.torn.as_ref()) {
            findings.notes.push(format!("{} ends in an unfinished entry: {torn}", path.display()));
        }
        for Entry { at, event } in self.register.iter().flat_map(|register| &register.rebuilds) {
            let (who, damage) = (&event.who, &event.damage);
            findings
                .notes
                .push(format!("{who} rebuilt the register at {at}, because of: {damage}"));
        }
        let Some(checkpoint) = &self.checkpoint else { return };
        match checkpoint.contradiction(self.register.as_ref()) {
            Some(problem) => findings.problems.push(format!("{}: {problem}", path.display())),
            None => findings
                .notes
                .push(format!("the register extends the checkpoint of {}", checkpoint.time)),
        }
    }

    fn check_ledger(&self, findings: &mut Findings) -> Result<(), Error> {
        let ids = self.archive.all_runs(self.register.as_ref())?;
        if ids.is_empty() && self.checkpoint.is_none() {
            return Err(Error::input(
                self.archive.folder.root(),
                "there is no ledger here; `--ledger` picks the folder",
            ));
        }
        let vouched = self.checkpoint.iter().flat_map(|checkpoint| checkpoint.tails.keys());
        let missing = vouched.filter(|id| ids.binary_search(id).is_err());
        findings.problems.extend(
            missing.map(|id| format!("the checkpoint has run {id}, and the ledger does not")),
        );
        let results: Vec<_> = ids.par_iter().map(|id| self.check_run(id, false)).collect();
        results.into_iter().try_for_each(|result| findings.merge(result))
    }

    fn check_run(&self, run: &str, is_file: bool) -> Result<Findings, Error> {
        let mut signatures = Signatures::default();
        let visit = |record: &Record, state: &State| {
            let tail = self.checkpoint.as_ref().and_then(|it| it.tails.get(&state.opening.run));
            signatures.follow(record, state, self.trusted, tail);
        };
        let loaded = match is_file {
            true => visit_file(Path::new(run), visit)?,
            false => self.archive.visit_registered(run, self.register.as_ref(), visit)?,
        };
        let (id, head) = (&loaded.state.opening.run, loaded.state.head);
        let mut findings = Findings { runs: 1, events: head.seq, ..Findings::default() };
        let tail = self.checkpoint.as_ref().and_then(|checkpoint| checkpoint.tails.get(id));
        if let Some(tail) = tail.filter(|_| !signatures.met_checkpoint) {
            let problem = format!(
                "run {id} lacks event {} of the checkpoint: it was rolled back or rewritten",
                tail.seq
            );
            findings.problems.push(problem);
        }
        if !self.trusted.is_empty() {
            findings
                .problems
                .extend(signatures.objection(head.seq).map(|it| format!("run {id}: {it}")));
        }
        for salvage in &loaded.state.salvaged {
            let (run, copied) = (&salvage.run, salvage.copied);
            findings.notes.push(format!(
                "run {id} salvages {run}; its {copied} copied events have no signatures of their own"
            ));
        }
        if let Some(torn) = &loaded.torn {
            findings.notes.push(format!("run {id} ends in an unfinished commit: {torn}"));
        }
        if loaded.state.run_state(false) == RunState::Interrupted {
            findings.notes.push(format!("run {id} is live or was interrupted"));
        }
        Ok(findings)
    }

    fn check_bundle(&self, folder: &Path) -> Result<Findings, Error> {
        let mut findings = Findings::default();
        for signed in open_bundle(folder, self.trusted)? {
            let (id, head) = (&signed.opening.run, signed.head);
            (findings.runs, findings.events) = (findings.runs + 1, findings.events + head.seq);
            findings.notes.push(format!("run {id} is signed off at event {}", head.seq));
            let registered = self.register.as_ref().and_then(|register| register.runs.get(id));
            if registered.is_none_or(|registered| registered.uid != signed.opening.uid) {
                findings.notes.push(format!(
                    "the ledger does not have run {id}, so a later look cannot be ruled out"
                ));
                continue;
            }
            let mut extends = false;
            let visit = |record: &Record, _: &State| extends |= record.head == head;
            let now = self.archive.visit_registered(id, self.register.as_ref(), visit)?.state;
            if !extends {
                findings
                    .problems
                    .push(format!("the ledger's run {id} does not extend the signed-off journal"));
            } else if now.head != head {
                findings.notes.push(format!(
                    "a later look at {} has superseded the sign-off: run {id} is now {} {}",
                    now.last_event,
                    now.run_state(false),
                    or_empty(now.verdict)
                ));
            }
        }
        Ok(findings)
    }
}

/// Tracks how far trusted keys vouch for one journal. The fold has checked each signature itself.
#[derive(Default)]
struct Signatures {
    vouched_seq: u64,
    met_checkpoint: bool,
    /// This is the number of a stop by the run's own writer, which the next event must sign.
    stop_to_sign: Option<u64>,
    first_unsigned: Option<u64>,
    untrusted_signer: Option<PublicKey>,
}

impl Signatures {
    fn follow(
        &mut self,
        record: &Record,
        state: &State,
        trusted: &[PublicKey],
        tail: Option<&Link>,
    ) {
        let stop_to_sign = self.stop_to_sign.take();
        let copied = state.salvaged.first().is_some_and(|it| record.head.seq <= it.copied + 2);
        match &record.entry.event {
            Event::Signed(signature) if trusted.contains(&signature.key) => {
                self.vouched_seq = record.head.seq;
            }
            event => {
                self.first_unsigned = self.first_unsigned.or(stop_to_sign);
                match event {
                    Event::Signed(signature) => self.untrusted_signer = Some(signature.key.clone()),
                    Event::Stopped { .. }
                        if state.actor.iter().any(|it| !it.purpose.is_clerical()) && !copied =>
                    {
                        self.stop_to_sign = Some(record.head.seq);
                    }
                    _ => {}
                }
            }
        }
        if tail.is_some_and(|tail| tail.seq == record.head.seq && *tail == record.head.into()) {
            (self.vouched_seq, self.met_checkpoint) = (record.head.seq, true);
        }
    }

    fn objection(&self, last_seq: u64) -> Option<String> {
        let untrusted_signer = or_empty(
            self.untrusted_signer.as_ref().map(|key| format!("; {key} signed, and is not trusted")),
        );
        match self.first_unsigned.or(self.stop_to_sign.filter(|_| self.vouched_seq < last_seq)) {
            Some(seq) => Some(format!("its stop at event {seq} has no trusted signature{untrusted_signer}")),
            None => (self.vouched_seq < last_seq).then(|| {
                let first = self.vouched_seq + 1;
                format!("no trusted signature or checkpoint covers events {first} to {last_seq}{untrusted_signer}")
            }),
        }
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
        let runs = if self.runs == 1 { "run" } else { "runs" };
        writeln!(out, "verified: {} {runs}, {} events", self.runs, self.events)?;
        self.not_ruled_out.iter().try_for_each(|caveat| writeln!(out, "not ruled out: {caveat}"))
    }
}
