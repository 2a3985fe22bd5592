//! The shared register, and the items that spare writers from reading all of it.

use std::time::Duration;

use aws_sdk_dynamodb::operation::transact_write_items::TransactWriteItemsError;
use aws_sdk_dynamodb::types::{AttributeValue, Put, TransactWriteItem, Update};
use backon::{BackoffBuilder, ExponentialBuilder};
use quittance_ledger::{
    Chain, Entry, Hash, Head, Header, Registered, Registration, RunState, Series, Time, random_id,
};
use quittance_replay::REBUILD_ADVICE;

use super::{Item, OPEN_INDEX, Table, bytes_in, chain_item, key, number, number_in, text_in};
use crate::Error;
use crate::aws::{IntoFault, OrFault};
use crate::cloud::{Class, Fault};

pub(super) const REGISTER: &str = "register";
/// A run's copy of its entries is one item, of limited size. The last head vouches for the rest.
pub(super) const MOST_COPIED_STOPS: usize = 16;
pub(super) const END: u64 = i64::MAX as u64;

impl Table {
    pub async fn register(&self, registration: Registration) -> Result<(), Error> {
        let deadline = tokio::time::Instant::now() + self.patience() * 6;
        let pauses = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(10))
            .with_max_delay(Duration::from_secs(1));
        for pause in pauses
            .with_jitter()
            .without_max_times()
            .build()
            .take_while(|_| tokio::time::Instant::now() < deadline)
        {
            if self.try_register(&registration).await.map_err(|fault| self.failure(fault))? {
                return Ok(());
            }
            tokio::time::sleep(pause).await;
        }
        Err(self.failure(Fault::invalid("other writers keep getting to its register first")))
    }

    /// Tries once to append to the register. Returns false if another writer took the position, or
    /// if the register had to be founded first.
    async fn try_register(&self, registration: &Registration) -> Result<bool, Fault> {
        let Some(last) = self.last_before(REGISTER, END).await? else {
            let mut chain = Chain::start(&Header { series: Series::Register, uid: random_id() });
            let founding = entry_item(&mut chain, Registration::Founded { home: self.home() })?;
            return self.put_once(REGISTER, founding).await.map(|_| false);
        };
        let hash = bytes_in(&last)
            .last_chunk()
            .ok_or_else(|| Fault::invalid("its register is damaged"))?;
        let end = number_in(&last, "sk") + bytes_in(&last).len() as u64;
        let item = entry_item(
            &mut Chain::resume(Head { seq: number_in(&last, "seq"), hash: Hash(*hash) }, end),
            registration.clone(),
        )?;
        let request = self
            .client
            .transact_write_items()
            .set_transact_items(Some(self.writes(registration, &item)?));
        let transact = || async {
            let Err(error) = request.clone().send().await else { return Ok(true) };
            let reasons = match error.as_service_error() {
                Some(TransactWriteItemsError::TransactionCanceledException(cancelled)) => {
                    cancelled.cancellation_reasons()
                }
                _ => return Err(error.into_fault()),
            };
            match reasons.iter().any(|reason| reason.code() == Some("ConditionalCheckFailed")) {
                true => self.holds(REGISTER, &item).await,
                false => Err(error.into_fault().reclassed(Class::Throttled)),
            }
        };
        self.with_retries(transact).await
    }

    fn writes(
        &self,
        registration: &Registration,
        item: &Item,
    ) -> Result<Vec<TransactWriteItem>, Fault> {
        let put = |item: Item| {
            let put = Put::builder()
                .table_name(&self.name)
                .set_item(Some(item))
                .condition_expression("attribute_not_exists(pk)");
            Ok::<_, Fault>(TransactWriteItem::builder().put(put.build().or_fault()?).build())
        };
        let mut writes = vec![put(item.clone())?];
        let (run, open) = match registration {
            Registration::Opened { run, parent, .. } => {
                if let Some(parent) = parent {
                    let mut child = key(&format!("children#{}", parent.run), number_in(item, "sk"));
                    child.insert("run".into(), AttributeValue::S(run.clone()));
                    writes.push(put(child)?);
                }
                (run, true)
            }
            Registration::Stopped { run, summary, .. } => (run, summary.state != RunState::Closed),
            _ => return Ok(writes),
        };
        let appended = "SET frames = list_append(if_not_exists(frames, :none), :frame)";
        let update = (Update::builder()
            .table_name(&self.name)
            .set_key(Some(key(&format!("head#{run}"), 0))))
        .expression_attribute_names("#open", OPEN_INDEX)
        .expression_attribute_values(":none", AttributeValue::L(Vec::new()))
        .expression_attribute_values(":frame", AttributeValue::L(vec![item["bytes"].clone()]));
        let update = match open {
            true => update
                .update_expression(format!("{appended}, #open = :open"))
                .expression_attribute_values(":open", number(1)),
            false => update.update_expression(format!("{appended} REMOVE #open")),
        };
        writes.push(TransactWriteItem::builder().update(update.build().or_fault()?).build());
        Ok(writes)
    }

    pub async fn registered(&self, run: &str) -> Result<Option<Registered>, Error> {
        let damaged = || {
            Error::Ledger(format!(
                "head#{run} in the table {} is damaged; {REBUILD_ADVICE}",
                self.name
            ))
        };
        self.copied_entries(run).await?.map(|copy| copy.ok_or_else(damaged)).transpose()
    }

    /// Takes the oldest stop out of the run's copy of its entries, if that is full.
    pub async fn make_room_for_a_stop(&self, run: &str, known: &Registered) -> Result<(), Error> {
        if known.heads.len() < MOST_COPIED_STOPS {
            return Ok(());
        }
        let update = (self.client.update_item().table_name(&self.name))
            .set_key(Some(key(&format!("head#{run}"), 0)))
            .update_expression("REMOVE frames[1]")
            .condition_expression("size(frames) > :most")
            .expression_attribute_values(":most", number(MOST_COPIED_STOPS));
        match self.with_retries(|| async { update.clone().send().await.or_fault() }).await {
            Err(fault) if fault.class != Class::Conflict => Err(self.failure(fault)),
            _ => Ok(()),
        }
    }

    /// Reads the register as far as it is sound.
    pub async fn whole_register(&self) -> Result<Option<quittance_ledger::Register>, Error> {
        let bytes = self.all_bytes(REGISTER, self.register_start().await?).await?;
        Ok(quittance_ledger::Register::read_sound_part(&bytes[..])
            .ok()
            .map(|(register, _)| register))
    }

    /// Reads the run's copy of its register entries. Returns `None` if there is no copy, and
    /// `Some(None)` if it is damaged.
    pub(super) async fn copied_entries(
        &self,
        run: &str,
    ) -> Result<Option<Option<Registered>>, Error> {
        let Some(item) =
            self.get(&format!("head#{run}"), 0).await.map_err(|fault| self.failure(fault))?
        else {
            return Ok(None);
        };
        let frames = item.get("frames").and_then(|frames| frames.as_l().ok()).into_iter().flatten();
        let registered = Registered::from_frames(
            frames.map(|frame| frame.as_b().map_or(&[][..], AsRef::as_ref)),
        );
        Ok(Some(registered))
    }

    pub async fn children(&self, parent: &str) -> Result<Vec<(String, Registered)>, Error> {
        let mut children = Vec::new();
        for item in self
            .range(&format!("children#{parent}"), 0)
            .await
            .map_err(|fault| self.failure(fault))?
        {
            let run = text_in(&item, "run");
            children
                .extend(self.registered(run).await?.map(|registered| (run.to_owned(), registered)));
        }
        Ok(children)
    }

    pub async fn open_runs(&self) -> Result<Vec<String>, Error> {
        let request = self
            .client
            .query()
            .table_name(&self.name)
            .index_name(OPEN_INDEX)
            .key_condition_expression("#open = :open");
        let request = request
            .expression_attribute_names("#open", OPEN_INDEX)
            .expression_attribute_values(":open", number(1));
        let heads = self.pages(request).await.map_err(|fault| self.failure(fault))?;
        Ok(heads
            .iter()
            .filter_map(|head| text_in(head, "pk").strip_prefix("head#"))
            .map(String::from)
            .collect())
    }
}

fn entry_item(chain: &mut Chain, event: Registration) -> Result<Item, Fault> {
    let offset = chain.end;
    let frame = chain
        .extend(&Entry { at: Time::now(), event }, true)
        .map_err(|error| Fault::invalid(error.to_string()))?;
    let mut item = chain_item(REGISTER, offset, &frame);
    item.insert("seq".into(), number(chain.head.seq));
    Ok(item)
}
