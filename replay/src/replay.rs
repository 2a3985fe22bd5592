//! Folds one journal, and checks it against what the register says of it.

use std::fs::File;
use std::io::{Read, Seek, SeekFrom};
use std::path::Path;
use std::sync::mpsc::{self, TrySendError};

use quittance_ledger::{Batch, Chain, Damage, Event, Reader, Record, Registered, Rules, Series};

use crate::{Error, State};

/// For fewer records than this, a second thread costs more than it saves.
const SHORT_JOURNAL: usize = 2048;

/// A journal that has been checked, link by link and event by event.
#[derive(Clone, Debug)]
pub struct Run {
    pub state: State,
    pub chain: Chain,
    /// An unfinished commit beyond the registered head, which the next writer sets aside.
    pub torn: Option<Damage>,
}

/// Folds the journal in `source`, which errors call `path`. `visit` sees each record with the
/// state before it, which the record has not been checked against yet.
pub fn replay(
    path: &Path,
    source: impl Read + Send,
    registered: Option<&Registered>,
    mut visit: impl FnMut(&Record, &State),
) -> Result<Run, Error> {
    let broken = |cause: String| Error::broken(path, cause);
    let mut reader = Reader::new(source, Series::Run).map_err(|error| broken(error.to_string()))?;
    let uid = reader.header().uid.clone();
    if registered.is_some_and(|registered| registered.uid != uid) {
        return Err(broken(
            "byte 12: this is not the journal that the register has under this id".into(),
        ));
    }
    let mut heads = registered.map_or(&[][..], |registered| &registered.heads).iter().peekable();
    let mut state = State::default();
    let mut torn = None;
    for_each_record(&mut reader, |record| {
        let record = match record {
            Ok(record) => record,
            Err(quittance_ledger::Error::Damaged(damage))
                if damage.in_last_commit && damage.seq > 1 && heads.peek().is_none() =>
            {
                torn = Some(damage);
                return Ok(());
            }
            Err(error) => return Err(Error::unreadable(path, error)),
        };
        require_known_rules(&record).map_err(|error| Error::unreadable(path, error))?;
        let Record { head, offset, .. } = record;
        let broken_here = |cause: &dyn std::fmt::Display| {
            broken(format!("event {} at byte {offset}: {cause}", head.seq))
        };
        visit(&record, &state);
        state.apply(head, record.entry).map_err(|impossible| broken_here(&impossible))?;
        let Some(stop) = heads.next_if(|stop| stop.seq == head.seq) else { return Ok(()) };
        if *stop != head {
            return Err(broken_here(
                &"its hash is not the registered one, so the journal was rewritten",
            ));
        }
        let summary = registered.and_then(|registered| registered.summary.as_deref());
        if heads.peek().is_none() && summary != Some(&state.summary()) {
            return Err(broken_here(
                &"the register's summary of the run does not follow from the journal",
            ));
        }
        Ok(())
    })?;
    let chain = reader.verified().clone();
    if let Some(last) = heads.last() {
        return Err(broken(format!(
            "it ends after event {} at byte {}, but the register has event {}: it was cut short, or is an old copy",
            chain.head.seq, chain.end, last.seq
        )));
    }
    if state.opening.uid != uid {
        return Err(broken("event 1 at byte 44: no opening matches the header".into()));
    }
    Ok(Run { state, chain, torn })
}

/// Like [`replay`], but leaves out the whole of a last commit that lacks its writer's signature. A
/// full disk or a power cut can leave its first frames intact, and nobody could ever sign those.
pub(crate) fn replay_whole_commits(
    path: &Path,
    mut file: File,
    registered: Option<&Registered>,
    visit: impl FnMut(&Record, &State),
) -> Result<Run, Error> {
    let stop = registered.and_then(|it| it.heads.last()).copied().unwrap_or_default();
    let mut last_hash = [0; 32];
    let ends = file.seek(SeekFrom::End(-32)).and_then(|_| file.read_exact(&mut last_hash));
    let rewound = || (&file).rewind().map(|()| &file).map_err(|error| Error::broken(path, error));
    if ends.is_ok() && last_hash == stop.hash.0 {
        return replay(path, rewound()?, registered, visit);
    }
    let mut offsets = Vec::new();
    let run = replay(path, rewound()?, registered, |record, _| offsets.push(record.offset))?;
    let torn = run.state.unfinished_commit().filter(|seq| *seq > stop.seq).map(|seq| Damage {
        seq,
        offset: offsets[seq as usize - 1],
        what: "its commit lacks the writer's signature",
        in_last_commit: true,
    });
    let end = torn.as_ref().map_or(run.chain.end, |torn| torn.offset);
    let whole = replay(path, rewound()?.take(end), registered, visit)?;
    Ok(Run { torn: torn.or(run.torn), ..whole })
}

type ReadResult = Result<Record, quittance_ledger::Error>;

/// Refuses rules from a newer version, under which even events that decode may mean something else.
pub(crate) fn require_known_rules(record: &Record) -> Result<(), quittance_ledger::Error> {
    match record.entry.event {
        Event::RulesAdopted(rules) if rules > Rules::CURRENT => {
            Err(quittance_ledger::Error::Newer { seq: record.head.seq, offset: record.offset })
        }
        _ => Ok(()),
    }
}

/// Passes each record to `fold`. A long journal is hashed on a second thread, which also decodes a
/// batch whenever this one is behind.
fn for_each_record<E>(
    reader: &mut Reader<impl Read + Send>,
    mut fold: impl FnMut(ReadResult) -> Result<(), E>,
) -> Result<(), E> {
    if reader
        .by_ref()
        .take(SHORT_JOURNAL)
        .try_fold(0, |count, item| fold(item).map(|()| count + 1))?
        < SHORT_JOURNAL
    {
        return Ok(());
    }
    std::thread::scope(|scope| {
        let (sender, batches) = mpsc::sync_channel(4);
        let pass_on = move |batch| match sender.try_send((Vec::new(), Some(batch))) {
            Err(TrySendError::Full((_, batch))) => {
                sender.send((batch.into_iter().flatten().collect(), None)).is_ok()
            }
            sent => sent.is_ok(),
        };
        scope.spawn(move || std::iter::from_fn(|| reader.next_batch()).all(pass_on));
        batches.into_iter().try_for_each(|(decoded, batch): (Vec<_>, Option<Batch>)| {
            decoded.into_iter().try_for_each(&mut fold)?;
            batch.into_iter().flatten().try_for_each(&mut fold)
        })
    })
}
