//! Masks text on its way to the ledger, and restores it on the way back.
//!
//! The planner decides on true text, so a secret that happens to occur in a name changes nothing.

use std::cell::RefCell;
use std::collections::HashMap;
use std::sync::Arc;

use aho_corasick::{AhoCorasick, MatchKind};
use quittance_ledger::{Answer, Event, Evidence, Opening, Outcome, Revision, digest};
use quittance_planner::world::masks::checked_mask;
use quittance_planner::world::processes::{OUTPUT, PRODUCED};
use quittance_replay::State;

use crate::secrets::Secrets;

/// A reason can quote any number of names and messages, and an event has a limit.
const MAX_REASON_BYTES: usize = 32_000;
const MAX_DETAIL_BYTES: usize = 350_000;
/// Enough to notice that a secret has changed, and too few to single out a strong one.
const CHECK_DIGITS: usize = 6;

#[derive(Default)]
pub struct Masking {
    secrets: Arc<Secrets>,
    /// The secrets that are masked in names. `masks` has the mask of each at the same index.
    values: Vec<String>,
    masks: Vec<String>,
    finder: Option<AhoCorasick>,
    /// Each name's spelling by earlier writers, who knew other secrets. It must be written the same
    /// way again, since the fold compares spellings.
    spellings: HashMap<String, String>,
}

impl Masking {
    pub fn new(opening: &Opening, secrets: Arc<Secrets>) -> Self {
        let pins = pins(opening);
        let (masks, values): (Vec<_>, Vec<_>) = (secrets.distinct_values().into_iter())
            .filter(|(_, value)| !pins.iter().any(|pin| pin.contains(value)))
            .map(|(name, value)| {
                let check = digest(format!("{} {value}", opening.uid));
                (checked_mask(&name, &check[..CHECK_DIGITS]), value)
            })
            .unzip();
        let finder = (!values.is_empty()).then(|| {
            let built =
                AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&values);
            built.expect("an environment is far below the automaton's limits")
        });
        Self { secrets, values, masks, finder, spellings: HashMap::new() }
    }

    /// Restores the true text, which the planner needs.
    /// A mask stays if this process lacks its secret.
    pub fn unmask(&mut self, recorded: &State) -> State {
        let spellings = RefCell::new(HashMap::new());
        let unmask_name = |text: &mut String| {
            let spelling = text.clone();
            for (mask, value) in self.masks.iter().zip(&self.values) {
                *text = text.replace(mask, value);
            }
            if self.masked(text) != spelling {
                spellings.borrow_mut().insert(text.clone(), spelling);
            }
        };
        let unmask_value = |text: &mut String| {
            unmask_name(text);
            *text = self.secrets.unmask(text);
        };
        let state = recorded.unmasked(&unmask_name, &unmask_value);
        self.spellings = spellings.into_inner();
        // An output is masked in more forms than a name, so its spelling must not be
        // reused for a name.
        self.spellings.retain(|text, _| names_a_stack_or_change_set(&state, text));
        state
    }

    /// Says whether this process knows any secret to mask.
    pub fn is_needed(&self) -> bool {
        !self.secrets.is_empty()
    }

    pub fn masked(&self, text: &str) -> String {
        match (self.spellings.get(text), &self.finder) {
            (Some(spelling), _) => spelling.clone(),
            (None, Some(finder)) => finder.replace_all(text, &self.masks),
            (None, None) => text.into(),
        }
    }

    /// Returns `event` as it is to be recorded, with secrets masked and long reasons cut.
    pub fn event(&self, mut event: Event) -> Event {
        let name = |text: &mut String| *text = self.masked(text);
        let reason = |text: &mut String| {
            name(text);
            text.truncate(text.floor_char_boundary(MAX_REASON_BYTES));
        };
        let facts = |facts: &mut Evidence| self.map(facts, |key| OUTPUT.has(key));
        match &mut event {
            Event::Opened(opening) => self.opening(opening),
            Event::Revised(revision) => {
                let Revision { name: title, run_file, inputs, vars, steps, .. } = &mut **revision;
                let keep = steps.iter_mut().flat_map(|step| &mut step.spec.keep);
                self.files(keep.chain([title, run_file]), [inputs, vars]);
            }
            Event::Attached(actor) => facts(&mut actor.details),
            Event::Discarded { patterns } => patterns.iter_mut().for_each(name),
            Event::Baselined { identities } => identities.iter_mut().for_each(name),
            Event::InputsPinned { digests, .. } => {
                self.map_keys(digests);
                facts(digests);
            }
            Event::Checked { assertion, saw, .. } => [assertion, saw].into_iter().for_each(reason),
            Event::StepFinished { outcome, reason: why, outputs, .. } => {
                reason(why);
                // An aborted attempt has no outputs.
                // Any key in their place is our own, and is not masked.
                self.map(outputs, |_| *outcome != Outcome::Aborted);
            }
            Event::Applied { outputs, .. } => self.map(outputs, |_| true),
            Event::Protected { address, fingerprint: known }
            | Event::Claimed { address, facts: known, .. } => {
                name(&mut address.name);
                facts(known);
            }
            Event::Bound { identity, facts: known, .. } => {
                name(identity);
                facts(known);
            }
            Event::Found { address, identity, facts: known, .. } => {
                [&mut address.name, identity].into_iter().for_each(name);
                facts(known);
            }
            Event::Answered { answer, evidence, .. } => {
                if let Answer::Refused(why) | Answer::Deferred(why) | Answer::Lost(why) = answer {
                    reason(why);
                }
                facts(evidence);
            }
            Event::Intended { evidence: known, .. }
            | Event::Absent { evidence: known, .. }
            | Event::Noted { facts: known, .. } => facts(known),
            Event::Prepared { change_set, .. } => {
                [&mut change_set.arn, &mut change_set.stack_arn].into_iter().for_each(name);
                change_set.changes.iter_mut().for_each(|change| name(&mut change.logical_id));
            }
            Event::Proposed(proposal) => {
                proposal.change_set.iter_mut().for_each(name);
                self.details(&mut proposal.details);
            }
            Event::Released { reason: why, .. }
            | Event::Unresolved { reason: why, .. }
            | Event::Spared { reason: why, .. }
            | Event::Excepted { reason: why, .. } => reason(why),
            Event::Scanned(scan) => {
                std::iter::once(&mut scan.covered).chain(&mut scan.failure).for_each(reason);
            }
            // The other events only hold pins, numbers and signed statements.
            _ => {}
        }
        event
    }

    /// Details are cut only after they are masked, since a part of a secret would not be found.
    fn details(&self, details: &mut Vec<(String, String)>) {
        let mut room = MAX_DETAIL_BYTES;
        for (kept, (name, value)) in details.iter_mut().enumerate() {
            (*name, *value) = (self.masked(name), self.secrets.mask(value));
            // Each of the two texts is recorded with its length.
            let Some(left) = room.checked_sub(name.len() + value.len() + 6) else {
                let omitted = format!("{} more, which only the inputs show", details.len() - kept);
                details.truncate(kept);
                return details.push(("NOT SHOWN".into(), omitted));
            };
            room = left;
        }
    }

    pub fn opening(&self, opening: &mut Opening) {
        let keep = opening.steps.iter_mut().flat_map(|step| &mut step.keep);
        let names = keep.chain([&mut opening.name, &mut opening.run_file]);
        self.files(names, [&mut opening.inputs, &mut opening.vars]);
    }

    /// Masks what an opening or a revision records of the run's files.
    fn files<'a>(&self, names: impl Iterator<Item = &'a mut String>, maps: [&mut Evidence; 2]) {
        names.for_each(|name| *name = self.masked(name));
        for map in maps {
            self.map_keys(map);
            self.map(map, |_| false);
        }
    }

    /// Masks the values of `map`. An output may hold a secret in any form, and its name is masked
    /// too, since that also comes from outside.
    fn map(&self, map: &mut Evidence, is_output: impl Fn(&str) -> bool) {
        let masked = |(key, value): (String, String)| match is_output(&key) {
            true => (self.masked(&key), self.secrets.mask(&value)),
            false if PRODUCED.has(&key) => (self.masked(&key), value),
            false => (key, self.masked(&value)),
        };
        *map = std::mem::take(map).into_iter().map(masked).collect();
    }

    fn map_keys(&self, map: &mut Evidence) {
        *map = std::mem::take(map).into_iter().map(|(key, it)| (self.masked(&key), it)).collect();
    }
}

fn names_a_stack_or_change_set(state: &State, text: &str) -> bool {
    text.starts_with("arn:")
        && state.resources.iter().any(|resource| {
            resource.identity.as_deref() == Some(text)
                || resource.preparations.iter().any(|it| it.change_set.arn == text)
        })
}

/// Lists the values that a process needs before it can read anything. These are recorded as they
/// are, so masking them elsewhere would hide nothing, and would stop a teardown that has only
/// credentials.
fn pins(opening: &Opening) -> Vec<&String> {
    let mut pins = vec![&opening.run];
    pins.extend(opening.steps.iter().map(|step| &step.id));
    if let Some(aws) = &opening.scope.aws {
        pins.extend([&aws.account].into_iter().chain(&aws.regions));
    }
    for (name, cluster) in &opening.scope.clusters {
        pins.extend([name].into_iter().chain(&cluster.namespaces));
    }
    pins
}
