//! The chain of run openings and heads, which shows a run that was removed or cut short.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use serde::{Deserialize, Serialize};

use crate::frame::{HASH_BYTES, PREFIX_BYTES, decode};
use crate::{
    Chain, Damage, Entry, Error, Hash, Head, Home, Outcome, Parent, Reader, RunState, Series, Time,
    Verdict,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Registration {
    /// Always the first entry.
    Founded {
        /// A folder whose register names a table here is a pulled copy.
        home: Home,
    },
    /// A run was opened, and its id cannot be used again.
    Opened {
        run: String,
        /// Must match the journal's header.
        uid: String,
        parent: Option<Parent>,
    },
    Stopped {
        run: String,
        /// The journal must contain this head from now on.
        head: Head,
        /// Must follow from the journal up to `head`.
        summary: Box<Summary>,
    },
    /// A writer found an unfinished last entry and moved it out of the register.
    TailSetAside {
        bytes: u64,
        /// Their SHA-256, whose start is in the name of the file that keeps them.
        digest: String,
    },
    /// A damaged register was set aside, and this one was started from the journals.
    Rebuilt(Box<Rebuild>),
}

/// The damaged register that a new one replaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rebuild {
    pub bytes: u64,
    /// The SHA-256 of its bytes.
    pub digest: String,
    pub damage: String,
    pub who: String,
}

impl Rebuild {
    pub fn new(damaged: &[u8], damage: &str, who: &str) -> Self {
        let (bytes, digest) = (damaged.len() as u64, crate::digest(damaged));
        Self { bytes, digest, damage: damage.into(), who: who.into() }
    }
}

/// A run in one line. The register holds it so that listing a table reads few closed runs' events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub run: String,
    pub name: String,
    pub state: RunState,
    /// `None` while steps may still run.
    pub outcome: Option<Outcome>,
    /// `None` unless the run last stopped with a verdict.
    pub verdict: Option<Verdict>,
    /// The first writer's [`Actor::who`](crate::Actor::who).
    pub who: String,
    /// The git commit of the first writer or latest revision, with `+dirty` if files had changed.
    /// Empty if unknown.
    pub commit: String,
    pub opened: Time,
    pub last_event: Time,
    /// When `reap` may take the run down.
    pub expires: Option<Time>,
    /// The approver's name for each approval.
    pub approvals: Vec<String>,
    /// How many resources are excepted or waived.
    pub exceptions: u64,
}

/// What the register says of one run.
#[derive(Clone, Debug, Default)]
pub struct Registered {
    /// Must match the journal's header.
    pub uid: String,
    pub parent: Option<Parent>,
    /// One for each stop, oldest first.
    pub heads: Vec<Head>,
    /// As of the latest stop.
    pub summary: Option<Box<Summary>>,
}

impl Registered {
    /// Reads copies of one run's own frames, which a table keeps so that nobody reads the whole
    /// register. Returns `None` if a frame is not an opening or a stop.
    pub fn from_frames<'a>(frames: impl IntoIterator<Item = &'a [u8]>) -> Option<Self> {
        let mut registered = Self::default();
        for frame in frames {
            let body = frame.get(PREFIX_BYTES..frame.len().checked_sub(HASH_BYTES)?)?;
            match decode::<Entry<Registration>>(body)?.event {
                Registration::Opened { uid, parent, .. } => {
                    (registered.uid, registered.parent) = (uid, parent)
                }
                Registration::Stopped { head, summary, .. } => registered.stop(head, summary),
                _ => return None,
            }
        }
        Some(registered)
    }

    fn stop(&mut self, head: Head, summary: Box<Summary>) {
        self.heads.push(head);
        self.summary = Some(summary);
    }
}

/// A register that has been read and checked.
#[derive(Clone, Debug)]
pub struct Register {
    pub uid: String,
    pub home: Home,
    pub runs: BTreeMap<String, Registered>,
    pub chain: Chain,
    /// An unfinished last entry, which the next writer sets aside.
    pub torn: Option<Damage>,
    /// Oldest first.
    pub rebuilds: Vec<Entry<Rebuild>>,
    hashes: Vec<Hash>,
    /// The entry number of each registered head, by its hash.
    stops: HashMap<[u8; HASH_BYTES], u64>,
}

impl Register {
    /// Reads a whole register, and fails on any damage other than an unfinished last entry.
    pub fn read(source: impl Read) -> Result<Self, Error> {
        let (register, damage) = Self::read_sound_part(source)?;
        damage.map_or(Ok(register), |damage| Err(damage.into()))
    }

    /// Reads the entries before the first damage, and returns that damage beside them.
    pub fn read_sound_part(source: impl Read) -> Result<(Self, Option<Damage>), Error> {
        let mut reader = Reader::<_, Registration>::new(source, Series::Register)?;
        let mut register = Self {
            uid: reader.header().uid.clone(),
            home: Home::Folder,
            runs: BTreeMap::new(),
            chain: reader.verified().clone(),
            torn: None,
            rebuilds: Vec::new(),
            hashes: Vec::new(),
            stops: HashMap::new(),
        };
        for record in &mut reader {
            match record {
                Ok(record) => {
                    let (seq, offset) = (record.head.seq, record.offset);
                    if let Err(what) = register.apply(record.entry) {
                        let damage = Damage { seq, offset, what, in_last_commit: false };
                        return Ok((register, Some(damage)));
                    }
                    register.hashes.push(record.head.hash);
                }
                Err(Error::Damaged(damage)) if damage.in_last_commit && damage.seq > 1 => {
                    register.torn = Some(damage);
                }
                Err(Error::Damaged(damage)) => return Ok((register, Some(damage))),
                Err(error) => return Err(error),
            }
        }
        register.chain = reader.verified().clone();
        Ok((register, None))
    }

    pub fn hash_at(&self, seq: u64) -> Option<Hash> {
        self.hashes.get(usize::try_from(seq).ok()?.checked_sub(1)?).copied()
    }

    /// The latest head that `run` had registered as of entry `seq`.
    pub fn head_at(&self, run: &str, seq: u64) -> Option<Head> {
        let was_registered =
            |head: &&Head| self.stops.get(&head.hash.0).is_some_and(|it| *it <= seq);
        self.runs.get(run)?.heads.iter().rfind(was_registered).copied()
    }

    fn apply(&mut self, entry: Entry<Registration>) -> Result<(), &'static str> {
        let Entry { at, event: registration } = entry;
        if matches!(registration, Registration::Founded { .. }) != self.hashes.is_empty() {
            return Err("a register is founded once, by its first entry");
        }
        match registration {
            Registration::Founded { home } => self.home = home,
            Registration::Opened { run, uid, parent } => {
                let fresh = Registered { uid, parent, ..Registered::default() };
                if !crate::is_run_id(&run) || self.runs.contains_key(&run) {
                    return Err("it opens a run under an id that is invalid or already used");
                }
                self.runs.insert(run, fresh);
            }
            Registration::Stopped { run, head, summary } => {
                let known = self.runs.get_mut(&run).ok_or("it stops a run that never opened")?;
                if known.heads.last().is_some_and(|last| last.seq >= head.seq) {
                    return Err("it moves a run's head backwards");
                }
                known.stop(head, summary);
                self.stops.entry(head.hash.0).or_insert(self.hashes.len() as u64 + 1);
            }
            Registration::TailSetAside { .. } => {}
            Registration::Rebuilt(rebuild) => self.rebuilds.push(Entry { at, event: *rebuild }),
        }
        Ok(())
    }
}
