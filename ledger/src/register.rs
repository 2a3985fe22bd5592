//! The chain of run openings and heads, which shows a run that was removed or cut short.

use std::collections::BTreeMap;
use std::io::Read;

use serde::{Deserialize, Serialize};

use crate::frame::{HASH_BYTES, PREFIX_BYTES, decode};
use crate::{
    Chain, Damage, Entry, Error, Hash, Head, Home, Outcome, Parent, Reader, RunState, Series, Time,
    Verdict,
};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub enum Registration {
    /// The first entry. A folder whose register names a table is a pulled copy.
    Founded {
        home: Home,
    },
    Opened {
        run: String,
        uid: String,
        parent: Option<Parent>,
    },
    Stopped {
        run: String,
        head: Head,
        summary: Box<Summary>,
    },
    TailSetAside {
        bytes: u64,
        digest: String,
    },
    /// A damaged register was set aside, and this one was started from the journals.
    Rebuilt(Box<Rebuild>),
}

/// The damaged register that another replaces.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Rebuild {
    pub bytes: u64,
    pub digest: String,
    /// What was wrong with it.
    pub damage: String,
    /// Who rebuilt it.
    pub who: String,
}

impl Rebuild {
    pub fn new(damaged: &[u8], damage: &str, who: &str) -> Self {
        let (bytes, digest) = (damaged.len() as u64, crate::digest(damaged));
        Self { bytes, digest, damage: damage.into(), who: who.into() }
    }
}

/// A run in one line. The register holds it so that listing a table reads no closed run's events.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Summary {
    pub run: String,
    pub name: String,
    pub state: RunState,
    pub outcome: Option<Outcome>,
    pub verdict: Option<Verdict>,
    pub who: String,
    pub commit: String,
    pub opened: Time,
    pub last_event: Time,
    pub expires: Option<Time>,
    pub approvals: Vec<String>,
    pub exceptions: u64,
}

/// What the register says of one run.
#[derive(Clone, Debug, Default)]
pub struct Registered {
    pub uid: String,
    pub parent: Option<Parent>,
    /// One for each time that the run stopped, oldest first.
    pub heads: Vec<Head>,
    pub summary: Option<Box<Summary>>,
}

impl Registered {
    /// From copies of one run's own frames, which a table keeps so that nobody reads the whole register.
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

#[derive(Clone, Debug)]
pub struct Register {
    pub uid: String,
    pub home: Home,
    pub runs: BTreeMap<String, Registered>,
    pub chain: Chain,
    /// An unfinished last entry, which the next writer sets aside.
    pub torn: Option<Damage>,
    /// Each time that the register was started again, oldest first.
    pub rebuilds: Vec<Entry<Rebuild>>,
    hashes: Vec<Hash>,
}

impl Register {
    pub fn read(source: impl Read) -> Result<Self, Error> {
        let (register, damage) = Self::read_sound_part(source)?;
        damage.map_or(Ok(register), |damage| Err(damage.into()))
    }

    /// The entries before the first damage, and that damage.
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

    /// The hash that the chain had after entry `seq`.
    pub fn hash_at(&self, seq: u64) -> Option<Hash> {
        self.hashes.get(usize::try_from(seq).ok()?.checked_sub(1)?).copied()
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
            }
            Registration::TailSetAside { .. } => {}
            Registration::Rebuilt(rebuild) => self.rebuilds.push(Entry { at, event: *rebuild }),
        }
        Ok(())
    }
}
