//! The chain of run openings and heads, which shows a run that was removed or cut short.

use std::collections::{BTreeMap, HashMap};
use std::io::Read;

use serde::{Deserialize, Serialize};

use crate::frame::{HASH_BYTES, PREFIX_BYTES, decode};
use crate::{
    Chain, Damage, Entry, Error, Hash, Head, Home, Outcome, Parent, Reader, RunState, Series, Time,
    Verdict,
};

/// A registration is one event of the register.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Registration {
    /// The register was started. This is always its first entry.
    Founded {
        /// A folder whose register names a table here is a pulled copy.
        home: Home,
    },
    /// A run was opened, and its id cannot be used again.
    Opened {
        /// The run's journal is filed under this id.
        run: String,
        /// The journal's header must have this unique id.
        uid: String,
        /// This is set if another run's command started the run.
        parent: Option<Parent>,
    },
    /// A writer of a run stopped.
    Stopped {
        /// An earlier entry opened the run with this id.
        run: String,
        /// The journal must contain this head from now on.
        head: Head,
        /// This must follow from the journal up to that head.
        summary: Box<Summary>,
    },
    /// A writer found an unfinished last entry and moved it out of the register.
    TailSetAside {
        /// This many bytes were moved.
        bytes: u64,
        /// This is their SHA-256, whose start is in the name of the file that keeps them.
        digest: String,
    },
    /// A damaged register was set aside, and this one was started from the journals.
    Rebuilt(Box<Rebuild>),
}

/// This describes the damaged register that a new one replaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Rebuild {
    /// The damaged register had this many bytes.
    pub bytes: u64,
    /// This is their SHA-256.
    pub digest: String,
    /// This says what was wrong with it.
    pub damage: String,
    /// This names the person or role that rebuilt it.
    pub who: String,
}

impl Rebuild {
    /// Describes the register whose bytes are `damaged`.
    pub fn new(damaged: &[u8], damage: &str, who: &str) -> Self {
        let (bytes, digest) = (damaged.len() as u64, crate::digest(damaged));
        Self { bytes, digest, damage: damage.into(), who: who.into() }
    }
}

/// A summary is a run in one line. The register holds it so that listing a table reads few closed
/// runs' events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    /// People name the run by this id.
    pub run: String,
    /// The run file gives this name to what is being released.
    pub name: String,
    /// The run was in this state after its last event.
    pub state: RunState,
    /// This is `None` while steps may still run.
    pub outcome: Option<Outcome>,
    /// This is `None` unless the run last stopped with a verdict.
    pub verdict: Option<Verdict>,
    /// This names the run's first writer, as [`Actor::who`](crate::Actor::who) does.
    pub who: String,
    /// The first writer saw this git commit, with `+dirty` if files had changed. It is empty if
    /// none is known.
    pub commit: String,
    /// The run's first event has this time.
    pub opened: Time,
    /// The run's latest event has this time.
    pub last_event: Time,
    /// From this time on, `reap` may take the run down.
    pub expires: Option<Time>,
    /// This has the approver's name for each approval.
    pub approvals: Vec<String>,
    /// This many resources are excepted or waived.
    pub exceptions: u64,
}

/// This is what the register says of one run.
#[derive(Clone, Debug, Default)]
pub struct Registered {
    /// The journal's header must have this unique id.
    pub uid: String,
    /// This is set if another run's command started the run.
    pub parent: Option<Parent>,
    /// There is one head for each time that the run stopped, oldest first.
    pub heads: Vec<Head>,
    /// This is the summary at the latest stop, if there has been one.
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

/// This is a register that has been read and checked.
#[derive(Clone, Debug)]
pub struct Register {
    /// This is the unique id in the register's own header.
    pub uid: String,
    /// The register was founded in this home.
    pub home: Home,
    /// Every run that was ever opened is here, under its id.
    pub runs: BTreeMap<String, Registered>,
    /// The next entry links on to this.
    pub chain: Chain,
    /// This is set if the last entry is unfinished. The next writer sets it aside.
    pub torn: Option<Damage>,
    /// There is one entry for each time that the register was started again, oldest first.
    pub rebuilds: Vec<Entry<Rebuild>>,
    hashes: Vec<Hash>,
    /// For the hash of each registered head, this is the number of its entry.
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

    /// Returns the hash that the chain had after entry `seq`.
    pub fn hash_at(&self, seq: u64) -> Option<Hash> {
        self.hashes.get(usize::try_from(seq).ok()?.checked_sub(1)?).copied()
    }

    /// Returns the latest head that `run` had registered after entry `seq`.
    pub fn head_at(&self, run: &str, seq: u64) -> Option<Head> {
        let is_in_time = |head: &&Head| self.stops.get(&head.hash.0).is_some_and(|it| *it <= seq);
        self.runs.get(run)?.heads.iter().rfind(is_in_time).copied()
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
