//! A new register in a table, from which nothing is ever deleted.
//!
//! Each register starts at a multiple of [`GENERATION`] in the same partition. Writers append after
//! the partition's last item, so they move on to the new one without being told.

use aws_sdk_dynamodb::types::AttributeValue;
use quittance_ledger::{MAX_BODY_BYTES, Register, Registered, Registration, RunState};

use super::register::{END, MOST_COPIED_STOPS, REGISTER};
use super::{OPEN_INDEX, Table, chain_item, key, number, number_in};
use crate::Error;
use crate::aws::OrFault;
use crate::store::Store;
use crate::store::rebuild::{Draft, RebuiltRegister, damage_of};

const GENERATION: u64 = 1 << 40;

impl Table {
    /// Returns the offset at which the current register starts.
    pub(super) async fn register_start(&self) -> Result<u64, Error> {
        let last = self.last_before(REGISTER, END).await.map_err(|fault| self.failure(fault))?;
        Ok(last.map_or(0, |item| number_in(&item, "sk") / GENERATION * GENERATION))
    }

    pub(in crate::store) async fn rebuild_register(
        &self,
        store: &Store,
        who: &str,
    ) -> Result<RebuiltRegister, Error> {
        let start = self.register_start().await?;
        let old = self.all_bytes(REGISTER, start).await?;
        let damage = match Register::read(&old[..]) {
            _ if old.is_empty() => None,
            Ok(Register { torn: Some(damage), .. }) => Some(damage.to_string()),
            Ok(register) => self.damaged_copy(&register).await?,
            Err(error) => Some(damage_of(error, &old)?),
        };
        let draft = store.draft_register(&old, damage, self.open_runs().await?, who).await?;
        if self.all_bytes(REGISTER, start).await? != old {
            return Err(Error::Ledger("a run wrote to the register meanwhile; try again".into()));
        }
        self.store_register(&draft, start + GENERATION).await?;
        self.mend_copies(&draft).await?;
        Ok(draft.summary)
    }

    /// Names a run whose copy of its own entries is not what the register has.
    async fn damaged_copy(&self, register: &Register) -> Result<Option<String>, Error> {
        for (run, entries) in &register.runs {
            if !self.copy_agrees(run, entries).await? {
                return Ok(Some(format!("head#{run} does not agree with it")));
            }
        }
        Ok(None)
    }

    async fn copy_agrees(&self, run: &str, entries: &Registered) -> Result<bool, Error> {
        Ok(self.copied_entries(run).await?.flatten().is_some_and(|copy| {
            let last = |it: &Registered| it.heads.last().copied();
            let ahead = entries.heads.last().is_none_or(|it| copy.heads.contains(it));
            let same_stop = last(&copy) != last(entries) || copy.summary == entries.summary;
            copy.uid == entries.uid && ahead && same_stop
        }))
    }

    /// Stores the new register from its last item to its first, so that no writer
    /// appends to one that is half there.
    async fn store_register(&self, draft: &Draft, start: u64) -> Result<(), Error> {
        let mut items = vec![(start, Vec::new(), 0)];
        for ((_, frame), seq) in draft.frames.iter().zip(1_u64..) {
            match items.last_mut() {
                Some((_, bytes, last)) if bytes.len() + frame.len() <= MAX_BODY_BYTES => {
                    bytes.extend(frame);
                    *last = seq;
                }
                Some(&mut (offset, ref bytes, _)) => {
                    let end = offset + bytes.len() as u64;
                    items.push((end, frame.clone(), seq));
                }
                None => {}
            }
        }
        for (offset, bytes, seq) in items.into_iter().rev() {
            let mut item = chain_item(REGISTER, offset, &bytes);
            item.insert("seq".into(), number(seq));
            if !self.put_once(REGISTER, item).await.map_err(|fault| self.failure(fault))? {
                return Err(Error::Locked);
            }
        }
        Ok(())
    }

    async fn mend_copies(&self, draft: &Draft) -> Result<(), Error> {
        let opens = |entry: &Registration| matches!(entry, Registration::Opened { .. });
        for entries in draft.frames.chunk_by(|_, (next, _)| !opens(next)) {
            let Registration::Opened { run, .. } = &entries[0].0 else { continue };
            let frames = entries.iter().map(|(_, frame)| &frame[..]);
            let rebuilt = Registered::from_frames(frames.clone()).unwrap_or_default();
            if self.copy_agrees(run, &rebuilt).await? {
                continue;
            }
            let mut item = key(&format!("head#{run}"), 0);
            let forgotten = entries.len().saturating_sub(MOST_COPIED_STOPS).max(1);
            let frames = frames.clone().take(1).chain(frames.skip(forgotten));
            let frames = frames.map(|frame| AttributeValue::B(frame.to_vec().into()));
            item.insert("frames".into(), AttributeValue::L(frames.collect()));
            if rebuilt.summary.is_none_or(|summary| summary.state != RunState::Closed) {
                item.insert(OPEN_INDEX.into(), number(1));
            }
            let put = self.client.put_item().table_name(&self.name).set_item(Some(item));
            let sent = self.with_retries(|| async { put.clone().send().await.or_fault() }).await;
            sent.map_err(|fault| self.failure(fault))?;
        }
        Ok(())
    }
}
