//! What can still be believed of a damaged journal, and what to tell someone who meets one.

use std::path::Path;

use quittance_ledger::{
    Entry, Header, Reader, Record, Registered, Series, intact_entries, salvage_id,
};

use crate::replay::require_known_rules;
use crate::{Error, State};

pub const REBUILD_ADVICE: &str =
    "`quittance salvage --register` starts a new register from the journals";

pub fn salvage_advice(run: &str, salvaged: bool) -> String {
    match salvaged {
        true => format!("the run {} has taken it over", salvage_id(run)),
        false => format!("`quittance salvage {run}` tears down what it can still show"),
    }
}

/// The events of a journal up to its first damage.
#[derive(Debug, Default)]
pub struct SoundPart {
    /// The run's unique id, if the register or the header has it.
    pub uid: Option<String>,
    /// Passed by both the chain's checks and the fold's.
    pub records: Vec<Record>,
    pub state: State,
    /// In bytes.
    pub end: usize,
    /// Intact entries beyond the damage. Nothing vouches for them, so they may keep a resource from
    /// deletion or name one, but never make one the run's.
    pub later: Vec<Entry>,
}

impl SoundPart {
    /// Finds the sound part of `bytes`. It fails only for a journal of a newer version, which must
    /// not pass for a damaged one.
    pub fn of(path: &Path, bytes: &[u8], registered: Option<&Registered>) -> Result<Self, Error> {
        let stated = bytes.get(12..44).and_then(|uid| String::from_utf8(uid.into()).ok());
        let Some(uid) = registered.map(|it| it.uid.clone()).or(stated) else {
            return Ok(Self::default());
        };
        // The header can be rebuilt from the unique id, so damage to it loses nothing.
        let header = Header { series: Series::Run, uid: uid.clone() }.to_bytes();
        let mended = [&header, bytes.get(header.len()..).unwrap_or_default()].concat();
        let (records, end, rewritten) = sound_records(path, &mended, registered)?;
        if records.is_empty()
            && let Err(newer @ quittance_ledger::Error::Format(_)) =
                Reader::<_>::new(bytes, Series::Run)
        {
            return Err(Error::Newer(format!("{}: {newer}", path.display())));
        }
        let mut state = State::default();
        for record in &records {
            state.apply(record.head, record.entry.clone()).map_err(|it| Error::broken(path, it))?;
        }
        let later = if rewritten { Vec::new() } else { intact_entries(bytes, end) };
        Ok(Self { uid: Some(uid), records, state, end: end.min(bytes.len()), later })
    }
}

/// Returns the sound records, the byte at which they end, and whether what follows was rewritten
/// with fresh hashes.
fn sound_records(
    path: &Path,
    bytes: &[u8],
    registered: Option<&Registered>,
) -> Result<(Vec<Record>, usize, bool), Error> {
    let mut reader = Reader::new(bytes, Series::Run).map_err(|it| Error::unreadable(path, it))?;
    let heads = registered.map_or(&[][..], |registered| &registered.heads);
    let (mut records, mut state) = (Vec::new(), State::default());
    let mut end = reader.verified().end as usize;
    let mut vouched = (0, end);
    while let Some(record) = reader.next() {
        let record = match record.and_then(|it| require_known_rules(&it).map(|()| it)) {
            Ok(record) => record,
            Err(damage @ quittance_ledger::Error::Newer { .. }) => {
                return Err(Error::unreadable(path, damage));
            }
            Err(_) => break,
        };
        let stop = heads.iter().find(|stop| stop.seq == record.head.seq);
        // A forged event may be anywhere after the last head that the register confirms.
        if stop.is_some_and(|stop| *stop != record.head) {
            records.truncate(vouched.0);
            return Ok((records, vouched.1, true));
        }
        if state.apply(record.head, record.entry.clone()).is_err() {
            return Ok((records, end, true));
        }
        records.push(record);
        end = reader.verified().end as usize;
        if stop.is_some() {
            vouched = (records.len(), end);
        }
    }
    Ok((records, end, false))
}
