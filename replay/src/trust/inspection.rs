//! What `verify` and `audit` both find out about a run, before either asks who signed it.

use std::borrow::Cow;
use std::path::Path;

use quittance_ledger::{Entry, Event, Parent, Record, Register, Time, kind};

use super::checkpoint::{Checkpoint, Link};
use super::logs::{self, Log};
use super::times::{Misdating, Times, is_well_before};
use crate::archive::visit_file;
use crate::text::counted;
use crate::{Archive, Error, Run, State};

pub struct Inspector<'a> {
    pub archive: &'a Archive,
    pub register: Option<Register>,
    /// Sorted by time.
    pub checkpoints: Vec<Checkpoint>,
    /// For each checkpoint, why the register does not extend it, if it does not.
    contradictions: Vec<Option<String>>,
}

pub struct Inspection {
    pub run: Run,
    pub contradictions: Vec<String>,
    /// Logs and signatures that are not what the journal says.
    pub alterations: Vec<String>,
    pub absent_logs: usize,
    pub times: Times,
    /// Misdatings that a checkpoint shows, each with whether that has a timestamp.
    pub against_checkpoints: Vec<(Misdating, bool)>,
    /// The last event that a checkpoint has, or 0 if none has the run.
    pub checkpointed: u64,
}

impl<'a> Inspector<'a> {
    pub fn new(
        archive: &'a Archive,
        register: Option<Register>,
        mut checkpoints: Vec<Checkpoint>,
    ) -> Self {
        checkpoints.sort_by_key(|it| (it.time(), it.digest.clone()));
        checkpoints.dedup_by(|one, other| one.digest == other.digest && one.time() == other.time());
        let contradictions =
            checkpoints.iter().map(|it| it.contradiction(register.as_ref())).collect();
        Self { archive, register, checkpoints, contradictions }
    }

    pub fn register_problems(&self) -> Vec<String> {
        let path = self.archive.folder.register_path();
        self.contradictions.iter().flatten().map(|it| format!("{}: {it}", path.display())).collect()
    }

    pub fn register_notes(&self) -> Vec<String> {
        let Some(register) = &self.register else { return Vec::new() };
        let path = self.archive.folder.register_path();
        let torn = register.torn.iter();
        let torn = torn.map(|it| format!("{} ends in an unfinished entry: {it}", path.display()));
        let rebuilds = register.rebuilds.iter().map(|Entry { at, event }| {
            format!("{} rebuilt the register at {at}, because of: {}", event.who, event.damage)
        });
        torn.chain(rebuilds).collect()
    }

    /// Says where the checkpoints do not form one chain, so that one may have been held back.
    pub fn breaks_in_the_chain(&self) -> impl Iterator<Item = String> {
        let pairs = self.checkpoints.iter().zip(self.checkpoints.iter().skip(1));
        let unlinked = pairs.filter(|(earlier, later)| later.after() != Some(&earlier.digest));
        unlinked.filter(|(_, later)| later.after().is_some()).map(|(earlier, later)| {
            let (earlier, later) = (earlier.path.display(), later.path.display());
            format!("{later} comes after a checkpoint other than {earlier}")
        })
    }

    /// Lists every run of the ledger, and fails if there is no sign of a ledger.
    pub fn runs(&self) -> Result<Vec<String>, Error> {
        let ids = self.archive.all_runs(self.register.as_ref())?;
        if ids.is_empty() && self.checkpoints.is_empty() {
            let why = "there is no ledger here; `--ledger` picks the folder";
            return Err(Error::input(self.archive.folder.root(), why));
        }
        Ok(ids)
    }

    pub fn missing_runs(&self, ids: &[String]) -> Vec<String> {
        let vouched = self.checkpoints.iter().flat_map(|checkpoint| checkpoint.tails().keys());
        let missing = vouched.filter(|id| ids.binary_search(id).is_err());
        missing.map(|id| format!("a checkpoint has run {id}, and the ledger does not")).collect()
    }

    /// Replays a run, which is the path of a journal if `is_file`.
    pub fn inspect(
        &self,
        run: &str,
        is_file: bool,
        mut also: impl FnMut(&Record, &State),
    ) -> Result<Inspection, Error> {
        let (mut times, mut dates) = (Times::default(), Vec::new());
        let mut expected: Vec<(Option<Link>, bool)> = Vec::new();
        let visit = |record: &Record, state: &State| {
            if let Event::Opened(opening) = &record.entry.event {
                expected = self.heads_of(&opening.run).map(|head| (head, false)).collect();
            }
            for (head, met) in &mut expected {
                *met |= head
                    .as_ref()
                    .is_some_and(|it| it.seq == record.head.seq && *it == record.head.into());
            }
            dates.extend((!expected.is_empty()).then_some(record.entry.at));
            times.follow(record, state);
            also(record, state);
        };
        let (root, run) = match is_file {
            true => (logs::root_for(Path::new(run)), visit_file(Path::new(run), visit)?),
            false => {
                let run = self.archive.visit_registered(run, self.register.as_ref(), visit)?;
                (self.archive.folder.root().into(), run)
            }
        };
        let (mut alterations, absent_logs) = alterations(&root, &run.state);
        alterations.extend(self.false_parentage(&run.state).filter(|_| !is_file));
        let (contradictions, against_checkpoints) = (Vec::new(), Vec::new());
        let mut found = Inspection {
            run,
            contradictions,
            alterations,
            absent_logs,
            times,
            against_checkpoints,
            checkpointed: 0,
        };
        let checkpoints = self.checkpoints.iter().zip(&self.contradictions);
        for ((checkpoint, contradiction), (head, met)) in checkpoints.zip(expected) {
            match head.map_or(0, |head| head.seq) {
                seq if seq > 0 && !met => found.contradictions.push(format!(
                    "run {} lacks event {seq} of {}: it was rolled back or rewritten",
                    found.run.state.opening.run,
                    checkpoint.path.display()
                )),
                seq if contradiction.is_none() => {
                    found.check_dates_against(checkpoint, seq, &dates)
                }
                _ => {}
            }
        }
        Ok(found)
    }

    /// A delegated key signs whatever names the right parent, so each ancestor must bear that out.
    fn false_parentage(&self, state: &State) -> Option<String> {
        let is_delegated = |state: &State| state.writers.iter().any(|it| it.runner.is_some());
        let (mut child, mut seen) = (Cow::Borrowed(state), Vec::new());
        while let Some(Parent { run, claim }) =
            child.opening.parent.clone().filter(|_| is_delegated(&child))
        {
            let parent = self.archive.visit_registered(&run, self.register.as_ref(), |_, _| {});
            let parent = parent.ok().map(|run| run.state).filter(|parent| {
                parent.resources.iter().any(|resource| match &resource.claim {
                    Some(open) => open.nonce == claim && !resource.standing.is_settled(),
                    None => {
                        resource.is(kind::CHILD_RUN)
                            && resource.identity.as_ref() == Some(&child.opening.uid)
                    }
                })
            });
            let Some(parent) = parent.filter(|_| !seen.contains(&run)) else {
                let id = &child.opening.run;
                return Some(format!(
                    "run {id} is signed as a child of {run}, whose journal does not show that"
                ));
            };
            seen.push(run);
            child = Cow::Owned(parent);
        }
        None
    }

    fn heads_of(&self, run: &str) -> impl Iterator<Item = Option<Link>> {
        self.checkpoints.iter().zip(&self.contradictions).map(move |(checkpoint, contradiction)| {
            checkpoint.head_of(run, self.register.as_ref().filter(|_| contradiction.is_none()))
        })
    }
}

fn alterations(root: &Path, state: &State) -> (Vec<String>, usize) {
    let falsely_sealed = state.writers.iter().filter(|writer| writer.has_a_false_seal());
    let mut altered = Vec::from_iter(falsely_sealed.map(|writer| {
        let (run, seq) = (&state.opening.run, writer.last.seq);
        format!(
            "run {run}: the last signature of the writer of event {seq} does not match the journal"
        )
    }));
    let mut absent = 0;
    for (name, digest) in logs::listed(state) {
        match logs::read(root, name, digest) {
            Log::Intact(_) => {}
            Log::Altered => altered.push(logs::altered(root, name)),
            Log::Absent => absent += 1,
        }
    }
    (altered, absent)
}

impl Inspection {
    /// The checkpoint has the first `covered` events, so those came before it and the rest after.
    fn check_dates_against(&mut self, checkpoint: &Checkpoint, covered: u64, dates: &[Time]) {
        self.checkpointed = self.checkpointed.max(covered);
        let (really, file) = (checkpoint.time(), checkpoint.path.display());
        // A salvage is new, and its copies keep the times of the damaged run.
        let copied = self.run.state.salvaged.first().map_or(0, |it| it.last_copy());
        let dated = |seq: u64| Some((seq, *dates.get(seq.checked_sub(1)? as usize)?));
        let early = dated(covered.max(copied) + 1).filter(|(_, at)| is_well_before(*at, really));
        let late = dated(covered).filter(|(_, at)| is_well_before(really, *at));
        let faults = [(early, "lacks"), (late, "already has")].into_iter();
        self.against_checkpoints.extend(faults.filter_map(|(event, verb)| {
            let (seq, at) = event?;
            let text = format!("event {seq} is dated {at}, and {file} of {really} {verb} it");
            Some((Misdating { text, really }, checkpoint.timestamp.is_some()))
        }));
    }

    pub fn misdatings(&self) -> impl Iterator<Item = &Misdating> {
        self.times.all().chain(self.against_checkpoints.iter().map(|(it, _)| it))
    }

    pub fn notes(&self) -> Vec<String> {
        let (state, id) = (&self.run.state, &self.run.state.opening.run);
        let salvages = state.salvaged.iter().map(|salvage| {
            let (run, copied) = (&salvage.run, salvage.copied);
            format!("run {id} salvages {run}; its {copied} copied events have no signatures of their own")
        });
        let torn =
            self.run.torn.iter().map(|it| format!("run {id} ends in an unfinished commit: {it}"));
        salvages.chain(torn).collect()
    }
}

pub fn note_on_absent_logs(count: usize) -> Option<String> {
    let logs = counted(count, "command log");
    (count > 0).then(|| format!("this copy lacks {logs}, so only the journal's side was checked"))
}
