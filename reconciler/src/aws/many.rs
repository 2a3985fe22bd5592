//! Batches of concurrent reads.

use std::sync::{Mutex, PoisonError};

use futures::{StreamExt, TryStreamExt};

use crate::cloud::Fault;

const AT_ONCE: usize = 8;
/// After this many transient failures in a row, the rest of a batch is not tried.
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

/// Like [`gather`], but gives each item its own result.
pub(super) async fn each<'a, I, T, F: Future<Output = Result<T, Fault>>>(
    items: &'a [I],
    read: impl Fn(&'a I) -> F,
) -> Vec<Result<T, Fault>> {
    let streak = Mutex::new(Vec::<Fault>::new());
    let streak = || streak.lock().unwrap_or_else(PoisonError::into_inner);
    let mut guarded = Vec::new();
    for read in items.iter().map(read) {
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
