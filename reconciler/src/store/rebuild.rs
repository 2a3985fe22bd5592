//! Starts a new register from the journals, and from whatever of the damaged one is intact.

use std::collections::BTreeMap;
use std::path::Path;

use quittance_ledger::{
    Chain, Entry, Event, Head, Header, Rebuild, Register, Registered, Registration, Series,
    Summary, Time, intact_entries, random_id,
};
use quittance_replay::{SoundPart, State};
use serde::Serialize;

use super::Store;
use crate::Error;

/// What `salvage --register` did.
#[derive(Clone, Debug, Serialize)]
pub struct RebuiltRegister {
    /// What was wrong with the register that was set aside.
    pub damage: String,
    /// The number of runs in the new register.
    pub runs: usize,
}

/// A new register that is not stored yet.
pub(super) struct Draft {
    /// Each entry with its frame. The first frame starts with the header.
    pub frames: Vec<(Registration, Vec<u8>)>,
    pub summary: RebuiltRegister,
}

impl Store {
    pub async fn rebuild_register(&self, who: &str) -> Result<RebuiltRegister, Error> {
        if let Some(table) = &self.table {
            return table.rebuild_register(self, who).await;
        }
        self.require_own_folder()?;
        let mut storage = self.folder.hold_register()?;
        let old = read_or_empty(&self.folder.register_path())?;
        let ids = self.folder.run_ids()?;
        let missing_run = |register: Option<Register>| {
            let unregistered =
                |id: &&String| register.as_ref().is_none_or(|it| !it.runs.contains_key(*id));
            let missing = ids.iter().find(unregistered)?;
            Some(format!("it does not have the run {missing}"))
        };
        let damage = match Register::read(&old[..]) {
            _ if old.is_empty() => missing_run(None),
            Ok(Register { torn: Some(damage), .. }) => Some(damage.to_string()),
            Ok(register) => missing_run(Some(register)),
            Err(error) => Some(damage_of(error, &old)?),
        };
        let draft = self.draft_register(&old, damage, ids, who).await?;
        storage.replace(&Vec::from_iter(draft.frames.into_iter().flat_map(|(_, frame)| frame)))?;
        Ok(draft.summary)
    }

    /// Builds the new register, and fails if there is no `damage`. `ids` are the runs that are
    /// known apart from the `old` register.
    pub(super) async fn draft_register(
        &self,
        old: &[u8],
        damage: Option<String>,
        ids: Vec<String>,
        who: &str,
    ) -> Result<Draft, Error> {
        let damage = damage.ok_or_else(|| {
            Error::Input("the register is not damaged, so it was left as it is; `quittance verify` checks the runs".into())
        })?;
        let mut entries = vec![Registration::Founded { home: self.home() }];
        let mut runs: BTreeMap<_, _> =
            ids.into_iter().map(|id| (id, Registered::default())).collect();
        // What is intact still counts, so that a rebuild does not hide a run which was removed.
        for Entry { event, .. } in intact_entries(old, 0) {
            match event {
                Registration::Opened { run, uid, parent } => {
                    let known = runs.entry(run).or_default();
                    (known.uid, known.parent) = (uid, parent);
                }
                Registration::Stopped { run, head, summary } => {
                    let known = runs.entry(run).or_default();
                    known.heads.push(head);
                    known.summary = Some(summary);
                }
                earlier @ Registration::Rebuilt(_) => entries.push(earlier),
                _ => {}
            }
        }
        entries.push(Registration::Rebuilt(Rebuild::new(old, &damage, who).into()));
        runs.retain(|id, _| quittance_ledger::is_run_id(id));
        let summary = RebuiltRegister { damage, runs: runs.len() };
        for (run, known) in runs {
            entries.extend(self.entries_of(run, known).await?);
        }

        let mut chain = Chain::start(&Header { series: Series::Register, uid: random_id() });
        let frame = |event| {
            let entry = Entry { at: Time::now(), event };
            let frame = chain.extend(&entry, true)?;
            Ok((entry.event, frame))
        };
        Ok(Draft { frames: entries.into_iter().map(frame).collect::<Result<_, Error>>()?, summary })
    }

    /// Returns a run's entries for the new register: its opening, and the latest stop that either
    /// the old register or its journal has.
    async fn entries_of(&self, run: String, known: Registered) -> Result<Vec<Registration>, Error> {
        let bytes = self.journal_bytes(&run).await?;
        let opened = Some(&known).filter(|known| !known.uid.is_empty());
        let sound = SoundPart::of(Path::new(&run), &bytes, opened)?;
        let registered = known.heads.last().copied().zip(known.summary);
        // A live writer registers its own stop.
        let stop = match (last_stop(&sound), registered) {
            (Some(stop), Some(known)) if stop.0.seq <= known.0.seq => Some(known),
            (Some(stop), _) if !self.is_live(&run).await? => Some(stop),
            (_, known) => known,
        };
        let opening = Registration::Opened {
            run: run.clone(),
            uid: sound.uid.unwrap_or_default(),
            parent: known.parent.or(sound.state.opening.parent),
        };
        let stop = stop.map(|(head, summary)| Registration::Stopped { run, head, summary });
        Ok([opening].into_iter().chain(stop).collect())
    }
}

fn last_stop(sound: &SoundPart) -> Option<(Head, Box<Summary>)> {
    let stops = |event: &Event| matches!(event, Event::Stopped { .. } | Event::Signed(_));
    let last = sound.records.iter().rposition(|record| stops(&record.entry.event))?;
    let mut state = State::default();
    for record in &sound.records[..=last] {
        state.apply(record.head, record.entry.clone()).ok()?;
    }
    Some((state.head, state.summary().into()))
}

/// Describes the damage that `error` shows. Fails for the register of a newer version, which is not
/// damaged and must stay.
pub(super) fn damage_of(error: quittance_ledger::Error, bytes: &[u8]) -> Result<String, Error> {
    match error {
        quittance_ledger::Error::Newer { .. } => Err(error.into()),
        quittance_ledger::Error::Format(_) if !parses_as_current_format(bytes) => Err(error.into()),
        _ => Ok(error.to_string()),
    }
}

/// Says whether the register can be read under this version's format number, in which
/// case only the number is damaged.
fn parses_as_current_format(bytes: &[u8]) -> bool {
    let format = quittance_ledger::FORMAT.to_le_bytes();
    Register::read(&[&bytes[..8], &format, &bytes[12..]].concat()[..]).is_ok()
}

pub(super) fn read_or_empty(path: &Path) -> Result<Vec<u8>, Error> {
    match std::fs::read(path) {
        Err(error) if error.kind() == std::io::ErrorKind::NotFound => Ok(Vec::new()),
        read => {
            read.map_err(|error| Error::Ledger(format!("cannot read {}: {error}", path.display())))
        }
    }
}
