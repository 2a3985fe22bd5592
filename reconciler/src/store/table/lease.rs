//! Tells a live run from an abandoned one, by DynamoDB's clock alone.
//!
//! Safety does not rest on leases. Conditional appends keep the chain single, and a successor
//! outwaits the deadlines of the intents before it.

use std::time::Duration;

use aws_sdk_dynamodb::types::AttributeValue;
use quittance_ledger::random_id;
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::{Instant, sleep};

use super::{Item, Table, key, number, number_in, text_in};
use crate::Error;
use crate::aws::OrFault;
use crate::cloud::{Class, Fault};
use crate::process::host_name;

const BEATS_PER_LEASE: u32 = 4;
/// The `Date` header counts whole seconds.
const CLOCK_GRAIN: Duration = Duration::from_secs(1);

pub(crate) struct Lease {
    holding: LeaseWriter,
    heartbeat: JoinHandle<()>,
    lost: watch::Receiver<bool>,
}

#[derive(Clone)]
struct LeaseWriter {
    table: Table,
    partition: String,
    holder: String,
}

impl Table {
    /// Returns how much longer the lease in `item` lasts unless its holder beats again.
    fn remaining(&self, item: &Item) -> Duration {
        let length = Duration::from_millis(number_in(item, "length_ms"));
        let beaten = quittance_ledger::Time(number_in(item, "beaten_at") as i64);
        let age = self.clock.last().map_or(Duration::ZERO, |now| now.since(beaten));
        length.saturating_sub(age.saturating_sub(CLOCK_GRAIN * 2))
    }

    pub async fn is_live(&self, run: &str) -> Result<bool, Error> {
        let item =
            self.get(&format!("lease#{run}"), 0).await.map_err(|fault| self.failure(fault))?;
        Ok(item.is_some_and(|item| !self.remaining(&item).is_zero()))
    }

    /// Takes the lease, and names the writer that it was taken from if that did not release it.
    pub async fn lease(&self, run: &str) -> Result<(Lease, Option<String>), Error> {
        let holder =
            format!("{} (process {}, {})", host_name(), std::process::id(), &random_id()[..8]);
        let holding =
            LeaseWriter { table: self.clone(), partition: format!("lease#{run}"), holder };
        let read =
            || async { self.get(&holding.partition, 0).await.map_err(|fault| self.failure(fault)) };
        let seen = read().await?.unwrap_or_default();
        let expiry = Instant::now() + self.remaining(&seen);
        while Instant::now() < expiry {
            sleep((expiry - Instant::now()).min(self.lease / 10).min(CLOCK_GRAIN)).await;
            if read().await?.unwrap_or_default() != seen {
                return Err(Error::Locked);
            }
        }
        if !holding
            .write(text_in(&seen, "beat"), self.lease)
            .await
            .map_err(|fault| self.failure(fault))?
        {
            return Err(Error::Locked);
        }
        let (sender, lost) = watch::channel(false);
        let beating = holding.clone();
        let heartbeat = tokio::spawn(async move {
            // A failed beat does not lose the lease.
            // If the table stays unreachable, the next append ends the run.
            while !matches!(beating.beat().await, Ok(false)) {}
            sender.send_replace(true);
        });
        let taken_from =
            (number_in(&seen, "length_ms") > 0).then(|| text_in(&seen, "holder").to_owned());
        Ok((Lease { holding, heartbeat, lost }, taken_from))
    }
}

impl LeaseWriter {
    async fn beat(&self) -> Result<bool, Fault> {
        sleep(self.table.lease / BEATS_PER_LEASE).await;
        self.write("", self.table.lease).await
    }

    /// Writes the lease if it is free, is ours, or is still at the beat that was outwaited. Returns
    /// false if another writer has it.
    async fn write(&self, outwaited: &str, length: Duration) -> Result<bool, Fault> {
        let table = &self.table;
        let put = || async {
            let mut item = key(&self.partition, 0);
            item.extend([
                ("holder".into(), AttributeValue::S(self.holder.clone())),
                ("beat".into(), AttributeValue::S(random_id())),
                ("beaten_at".into(), number(table.clock.estimate().unwrap_or_default().0)),
                ("length_ms".into(), number(length.as_millis())),
            ]);
            let request = table.client.put_item().table_name(&table.name).set_item(Some(item));
            let request = request.condition_expression(
                "attribute_not_exists(pk) OR holder = :holder OR beat = :beat",
            );
            let request = request
                .expression_attribute_values(":holder", AttributeValue::S(self.holder.clone()));
            request
                .expression_attribute_values(":beat", AttributeValue::S(format!("{outwaited:1}")))
                .send()
                .await
                .or_fault()
        };
        match table.with_retries(put).await {
            Err(fault) if fault.class == Class::Conflict => Ok(false),
            other => other.map(|_| true),
        }
    }
}

impl Lease {
    pub async fn lost(&self) -> Error {
        _ = self.lost.clone().wait_for(|lost| *lost).await;
        Error::Locked
    }

    /// Gives up the lease. A failure is ignored, since the lease then runs out by itself.
    pub async fn release(&self) {
        self.heartbeat.abort();
        _ = tokio::time::timeout(CLOCK_GRAIN * 5, self.holding.write("", Duration::ZERO)).await;
    }
}

impl Drop for Lease {
    fn drop(&mut self) {
        self.heartbeat.abort();
    }
}
