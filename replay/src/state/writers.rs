//! Who wrote each part of a journal, and how far each writer's own signature reaches.
//!
//! A signature covers the hash of all that came before it, but it only vouches for its own writer's
//! events. Otherwise the next honest writer would make any forgery good.

use std::fmt;

use quittance_ledger::{
    Actor, Delegation, Event, Hash, Head, Home, PublicKey, Purpose, Rules, Signature, Statement,
    StepKind,
};

use super::{Stamp, State};

/// From this version of the rules on, a writer that has a key signs each commit.
const SEALING_RULES: u32 = 3;

/// One process's time as the run's writer.
#[derive(Clone, Debug)]
pub struct Writer {
    pub actor: Actor,
    pub attached: Stamp,
    /// The journal's head when the writer came to it.
    pub follows: Head,
    /// Its latest event, apart from signatures.
    pub last: Stamp,
    pub rules: Rules,
    pub stopped: bool,
    /// It opened or revised the run, or started a step from the run file.
    pub used_the_files: bool,
    /// Its events were copied from a damaged journal, without their signatures.
    pub copied: bool,
    /// The runner's key, if its own is a throw-away one that was delegated for this child run.
    pub runner: Option<PublicKey>,
    /// The key of each approval, waiver or sign-off that it recorded.
    decisions: Vec<Option<PublicKey>>,
    /// The key that signed its stop, which the fold has checked.
    signed_by: Option<PublicKey>,
    /// The event that its latest seal covers, that event's hash, and the signature. Only checked
    /// when needed, since a later signature makes it redundant.
    seal: Option<(u64, Hash, String)>,
}

/// Events that no signature of their own writer covers.
#[derive(Clone, Copy, Debug)]
pub struct Gap<'a> {
    pub writer: &'a Writer,
    /// The gap runs from this event to the writer's last.
    pub first: u64,
}

impl fmt::Display for Gap<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let Writer { actor, last, .. } = self.writer;
        write!(f, "events {} to {}, by {} on {}", self.first, last.seq, actor.who(), actor.host)
    }
}

impl Writer {
    /// The first writer answers for the opening and for any copies. If a journal has none, this
    /// unsigned one is put before the next, which would otherwise vouch for what it did not write.
    pub fn stand_in() -> Actor {
        let (host, details) = ("an unknown host".into(), Default::default());
        Actor { purpose: Purpose::Run, host, key: None, details }
    }

    /// Whether its version of Quittance signs each commit, and asks git about each input.
    pub fn is_thorough(&self) -> bool {
        self.rules.version >= SEALING_RULES
    }

    /// Whether it has a latest seal that its key would not have made.
    pub fn has_a_false_seal(&self) -> bool {
        self.signed_by.is_none() && self.seal.is_some() && self.sealed_through().is_none()
    }

    fn sealed_through(&self) -> Option<u64> {
        let ((seq, hash, value), key) = self.seal.clone().zip(self.actor.key.clone())?;
        Signature { key, value }.vouches_for(&Statement::commit(&hash)).then_some(seq)
    }

    /// A person's decisions are judged by their own signatures. A clerical writer that died before
    /// it recorded one has changed nothing.
    fn needs_no_run_key(&self) -> bool {
        let only_decided = match &self.decisions[..] {
            [] => !self.stopped,
            keys => keys.iter().all(|key| key.is_none() || *key == self.signed_by),
        };
        self.actor.purpose.is_clerical() && only_decided
    }
}

impl State {
    pub(super) fn follow_writer(&mut self, event: &Event, stamp: Stamp) {
        if let Event::Attached(actor) = event {
            // A salvage also copies the waivers from beyond the damage, before its writer attaches.
            let follows_copies = self.writers.last().is_none_or(|it| it.copied);
            let copied = self.salvaged.first().is_some_and(|salvage| {
                let is_among_them =
                    stamp.seq <= salvage.last_copy() && **actor != Writer::stand_in();
                is_among_them || follows_copies && actor.purpose.is_clerical()
            });
            self.writers.push(Writer {
                actor: (**actor).clone(),
                attached: stamp,
                follows: self.head,
                last: stamp,
                rules: self.rules,
                stopped: false,
                used_the_files: self.writers.is_empty(),
                copied,
                runner: (self.opening.parent.as_ref())
                    .filter(|parent| parent.run != self.opening.run)
                    .and_then(|parent| Delegation::runner_of(actor, parent)),
                decisions: Vec::new(),
                signed_by: None,
                seal: None,
            });
        }
        let Some(writer) = self.writers.last_mut() else { return };
        match event {
            Event::Signed(signature) => return writer.signed_by = Some(signature.key.clone()),
            Event::Sealed { signature } => {
                return writer.seal = Some((self.head.seq, self.head.hash, signature.clone()));
            }
            Event::RulesAdopted(rules) => writer.rules = *rules,
            Event::Stopped { .. } => writer.stopped = true,
            Event::Revised(_) => writer.used_the_files = true,
            Event::StepStarted { step } => {
                let kind = self.steps.get(step.0 as usize).map(|step| step.spec.kind);
                writer.used_the_files |= kind != Some(StepKind::External);
            }
            event => writer.decisions.extend(decision_key(event)),
        }
        writer.last = stamp;
    }

    /// Yields each writer that a run's key must answer for, with the key that does or with the
    /// events that none does. The copies in a salvage are left out.
    pub fn signers(&self) -> impl Iterator<Item = (&Writer, Result<&PublicKey, Gap<'_>>)> {
        let writers = self.writers.iter().enumerate();
        // The first writer answers for the opening, whatever it says that it came for.
        let answerable =
            writers.filter(|(at, it)| !it.copied && (*at == 0 || !it.needs_no_run_key()));
        answerable.map(|(position, writer)| {
            let runner =
                |key| writer.runner.as_ref().filter(|_| Some(key) == writer.actor.key.as_ref());
            (writer, self.signer_of(position).map(|key| runner(key).unwrap_or(key)))
        })
    }

    pub fn gaps(&self) -> impl Iterator<Item = Gap<'_>> {
        self.signers().filter_map(|(_, signer)| signer.err())
    }

    /// Returns the first event of a last commit that its writer did not get to sign. An opening is
    /// written whole or not at all, and nothing is ever set aside in a table.
    pub(crate) fn unfinished_commit(&self) -> Option<u64> {
        let writer = self.writers.last().filter(|_| self.opening.home == Home::Folder)?;
        let signs = writer.actor.key.is_some() && writer.is_thorough() && !writer.copied;
        let gap = self.signer_of(self.writers.len() - 1).err().filter(|_| signs)?;
        // A clerical writer commits its `Attached` by itself, with no seal.
        let is_whole = writer.actor.purpose.is_clerical() && writer.needs_no_run_key();
        let is_first = self.writers.iter().rev().skip(1).all(|it| it.copied)
            && gap.first <= writer.attached.seq;
        (!is_whole && !is_first && !writer.has_a_false_seal()).then_some(gap.first)
    }

    pub(crate) fn unsigned_part(&self) -> Option<String> {
        let waiver = self.waivers.iter().find(|waiver| waiver.key.is_none());
        let waiver = waiver.map(|waiver| format!("the waiver of {} is unsigned", waiver.of));
        waiver.or_else(|| self.gaps().next().map(|gap| format!("{gap}, are unsigned")))
    }

    fn signer_of(&self, position: usize) -> Result<&PublicKey, Gap<'_>> {
        let writer = &self.writers[position];
        if let Some(key) = &writer.signed_by {
            return Ok(key);
        }
        let start = if position == 0 { 1 } else { writer.attached.seq };
        match (&writer.actor.key, writer.sealed_through()) {
            (Some(key), Some(seq)) if seq >= writer.last.seq => Ok(key),
            (Some(_), Some(seq)) => Err(Gap { writer, first: seq + 2 }),
            // Before there were seals, the writer that resumed a run signed for the one that died.
            (Some(_), None) if !writer.stopped => (self.writers[position..].iter())
                .take_while(|it| !it.is_thorough())
                .find_map(|it| it.signed_by.as_ref().filter(|_| !it.actor.purpose.is_clerical()))
                .ok_or(Gap { writer, first: start }),
            _ => Err(Gap { writer, first: start }),
        }
    }
}

/// For a person's decision, returns the key that signed it, if any did.
fn decision_key(event: &Event) -> Option<Option<PublicKey>> {
    let signature = match event {
        Event::Approved { signature, .. } => Some(signature),
        Event::StepApproved { consent, .. } | Event::SignedOff(consent) => Some(&consent.signature),
        Event::Waived { signature, .. } => signature.as_ref(),
        Event::PlaceWaived(waiver) => waiver.signature.as_ref(),
        _ => return None,
    };
    Some(signature.map(|it| it.key.clone()))
}
