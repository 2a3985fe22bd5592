//! Batches of concurrent reads.

use std::sync::Mutex;
use std::sync::PoisonError;

use futures::{StreamExt, TryStreamExt};
use tokio::time::Instant;

use super::Region;
use crate::cloud::Fault;

const AT_ONCE: usize = 8;
const MIN_ROUNDS: u32 = 3;
/// After this many transient failures in a row, the rest of the round is not tried.
const OUTAGE: usize = 32;

/// Runs a few reads at a time, keeps their order, and fails if any does.
pub(super) async fn gather<T>(
    reads: impl IntoIterator<Item = impl Future<Output = Result<T, Fault>>>,
) -> Result<Vec<T>, Fault> {
    futures::stream::iter(reads.into_iter().collect::<Vec<_>>())
        .buffered(AT_ONCE)
        .try_collect()
        .await
}

impl Region<'_> {
    /// Gives each item its own result. Only reads that failed transiently are repeated, for as
    /// long as the planner would repeat a whole query.
    pub(super) async fn each<'a, I, T, F: Future<Output = Result<T, Fault>>>(
        &self,
        items: &'a [I],
        read: impl Fn(&'a I) -> F,
    ) -> Vec<Result<T, Fault>> {
        let mut results = round(items.iter().map(&read).collect()).await;
        let (timeout, first_failure) = (self.aws.timeout, Instant::now());
        for rounds in 1.. {
            let patient = first_failure.elapsed() < timeout * 2;
            let is_worth_repeating = |index: &usize| match &results[*index] {
                Err(fault) => !fault.is_lasting() && (patient || rounds < MIN_ROUNDS),
                Ok(_) => false,
            };
            let failed = Vec::from_iter((0..items.len()).filter(is_worth_repeating));
            if failed.is_empty() {
                break;
            }
            tokio::time::sleep(timeout / 100 * (1 << rounds.min(4))).await;
            let again = round(failed.iter().map(|index| read(&items[*index])).collect()).await;
            failed.into_iter().zip(again).for_each(|(index, result)| results[index] = result);
        }
        results
    }
}

async fn round<T>(reads: Vec<impl Future<Output = Result<T, Fault>>>) -> Vec<Result<T, Fault>> {
    let streak = Mutex::new(Vec::<Fault>::new());
    let streak = || streak.lock().unwrap_or_else(PoisonError::into_inner);
    let mut guarded = Vec::new();
    for read in reads {
        guarded.push(async {
            if let Some(outage) = streak().get(OUTAGE - 1).cloned() {
                return Err(outage);
            }
            let result = read.await;
            match &result {
                Err(fault) if !fault.is_lasting() => streak().push(fault.clone()),
                _ => streak().clear(),
            }
            result
        });
    }
    futures::stream::iter(guarded).buffered(AT_ONCE).collect().await
}
