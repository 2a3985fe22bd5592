//! A ledger in DynamoDB: the same frames as in a file, each commit stored under its byte offset.
//!
//! | `pk` | `sk` | Holds |
//! |---|---|---|
//! | `run#ID` | offset | A commit of the run's journal |
//! | `register` | offset | An entry of the register, or of one that was rebuilt |
//! | `head#ID` | 0 | Copies of the run's register entries, and `open` until it closes |
//! | `children#ID` | offset | The id of a child run |
//! | `lease#ID` | 0 | Who is writing the run |

mod create;
mod journal;
mod lease;
mod pull;
mod rebuild;
mod register;
mod restored;

use std::collections::HashMap;
use std::time::Duration;

use aws_config::retry::RetryConfig;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::types::AttributeValue;
use backon::{ExponentialBuilder, Retryable};
use quittance_ledger::Home;
use tokio::time::Instant;

use crate::Error;
use crate::aws::{Arn, OrFault, ServerClock, load_config};
use crate::cloud::{Class, Fault};
pub(crate) use create::create;
pub(crate) use lease::Lease;

const DEFAULT_LEASE: Duration = Duration::from_secs(60);
const MIN_PATIENCE: Duration = Duration::from_secs(10);
const CALL_TIMEOUT: Duration = Duration::from_secs(10);
const OPEN_INDEX: &str = "open";

type Item = HashMap<String, AttributeValue>;

#[derive(Clone)]
pub(crate) struct Table {
    client: Client,
    /// As the user gave it: a name, or an ARN for a table in another account or region.
    name: String,
    arn: String,
    clock: ServerClock,
    lease: Duration,
}

impl Table {
    /// Makes the client without contacting the table.
    /// `arn` holds `name` until `connect` reads the real one.
    async fn unverified(name: &str) -> Result<Self, Error> {
        let lease = std::env::var("QUITTANCE_LEASE")
            .ok()
            .map(|text| humantime::parse_duration(&text).ok().filter(|it| it.as_secs() >= 1));
        let invalid = || {
            Error::Input(
                "QUITTANCE_LEASE is not a duration of at least a second; write it like 60s".into(),
            )
        };
        let (config, clock) = (load_config(CALL_TIMEOUT).await, ServerClock::default());
        let region = Arn::parse(name)
            .map(|arn| aws_config::Region::new(arn.region.to_owned()))
            .or(config.region().cloned());
        let region = region.ok_or_else(|| {
            Error::Input(format!(
                "the region of the table {name} is unknown; give its ARN, or set AWS_REGION"
            ))
        })?;
        // The SDK's retries are off, since this module settles a lost reply itself, by reading.
        let config = aws_sdk_dynamodb::config::Builder::from(&config)
            .region(region)
            .retry_config(RetryConfig::disabled());
        let client = Client::from_conf(config.interceptor(clock.clone()).build());
        Ok(Self {
            client,
            name: name.into(),
            arn: name.into(),
            clock,
            lease: lease.unwrap_or(Some(DEFAULT_LEASE)).ok_or_else(invalid)?,
        })
    }

    pub async fn connect(name: &str) -> Result<Self, Error> {
        let table = Self::unverified(name).await?;
        let described = table
            .with_retries(|| async {
                table.client.describe_table().table_name(name).send().await.or_fault()
            })
            .await;
        let description = match described {
            Err(fault) if fault.cause.code == "ResourceNotFoundException" => {
                return Err(Error::Input(format!(
                    "there is no table {name}; `quittance table create` makes it"
                )));
            }
            other => other
                .map_err(|fault| table.failure(fault))?
                .table
                .ok_or_else(|| table.failure(Fault::incomplete("table")))?,
        };
        let keys: Vec<_> =
            description.key_schema().iter().map(|key| key.attribute_name()).collect();
        if keys != ["pk", "sk"] {
            return Err(Error::Input(format!(
                "the table {name} is not a Quittance ledger; `quittance table create` makes one"
            )));
        }
        Ok(Self { arn: description.table_arn.unwrap_or(table.arn.clone()), ..table })
    }

    pub fn home(&self) -> Home {
        Home::Table(self.arn.clone())
    }

    fn failure(&self, fault: Fault) -> Error {
        Error::Ledger(format!("the table {} cannot be used: {fault}", self.name))
    }

    fn patience(&self) -> Duration {
        (self.lease / 2).max(MIN_PATIENCE)
    }

    /// Repeats `call` while the table throttles or does not answer, within a bound.
    ///
    /// The bound counts from the first failure. Otherwise one call that hangs, or a pause of this
    /// process, would use it up before anything had been repeated.
    async fn with_retries<T, F: Future<Output = Result<T, Fault>>>(
        &self,
        call: impl FnMut() -> F,
    ) -> Result<T, Fault> {
        let mut first_failure = None;
        let backoff = ExponentialBuilder::new()
            .with_min_delay(Duration::from_millis(10))
            .with_max_delay(Duration::from_millis(500));
        let should_retry = |fault: &Fault| {
            let busy = fault.cause.code == "TransactionConflictException";
            (busy || matches!(fault.class, Class::Throttled | Class::Unavailable | Class::Expired))
                && first_failure.get_or_insert_with(Instant::now).elapsed() < self.patience()
        };
        call.retry(backoff.with_jitter().without_max_times()).when(should_retry).await
    }

    async fn get(&self, partition: &str, position: u64) -> Result<Option<Item>, Fault> {
        let request = self
            .client
            .get_item()
            .table_name(&self.name)
            .set_key(Some(key(partition, position)))
            .consistent_read(true);
        Ok(self.with_retries(|| async { request.clone().send().await.or_fault() }).await?.item)
    }

    /// Returns the items of `partition` from `position` on, in order.
    async fn range(&self, partition: &str, position: u64) -> Result<Vec<Item>, Fault> {
        self.pages(self.query(partition, ">=", position)).await
    }

    /// Returns the last item of `partition` before `position`.
    async fn last_before(&self, partition: &str, position: u64) -> Result<Option<Item>, Fault> {
        let request = self.query(partition, "<", position).scan_index_forward(false).limit(1);
        Ok(self
            .with_retries(|| async { request.clone().send().await.or_fault() })
            .await?
            .items
            .and_then(|mut items| items.pop()))
    }

    fn query(
        &self,
        partition: &str,
        comparison: &str,
        position: u64,
    ) -> aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder {
        (self.client.query().table_name(&self.name).consistent_read(true))
            .key_condition_expression(format!("pk = :pk AND sk {comparison} :sk"))
            .expression_attribute_values(":pk", AttributeValue::S(partition.into()))
            .expression_attribute_values(":sk", number(position))
    }

    async fn pages(
        &self,
        mut request: aws_sdk_dynamodb::operation::query::builders::QueryFluentBuilder,
    ) -> Result<Vec<Item>, Fault> {
        let mut items = Vec::new();
        loop {
            let page =
                self.with_retries(|| async { request.clone().send().await.or_fault() }).await?;
            items.extend(page.items.into_iter().flatten());
            match page.last_evaluated_key {
                Some(key) => request = request.set_exclusive_start_key(Some(key)),
                None => return Ok(items),
            }
        }
    }
}

fn number(value: impl ToString) -> AttributeValue {
    AttributeValue::N(value.to_string())
}

fn key(partition: &str, position: u64) -> Item {
    Item::from([
        ("pk".into(), AttributeValue::S(partition.into())),
        ("sk".into(), number(position)),
    ])
}

fn number_in(item: &Item, name: &str) -> u64 {
    item.get(name).and_then(|value| value.as_n().ok()?.parse().ok()).unwrap_or(0)
}

fn text_in<'a>(item: &'a Item, name: &str) -> &'a str {
    item.get(name).and_then(|value| value.as_s().ok()).map_or("", String::as_str)
}

fn bytes_in(item: &Item) -> &[u8] {
    item.get("bytes").and_then(|value| value.as_b().ok()).map_or(&[], AsRef::as_ref)
}

fn chain_item(partition: &str, offset: u64, bytes: &[u8]) -> Item {
    let mut item = key(partition, offset);
    item.insert("bytes".into(), AttributeValue::B(bytes.to_vec().into()));
    item
}
