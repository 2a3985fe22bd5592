//! The one interface between the loop and the world: queries, and durable intents.
//!
//! Sending takes an `Intent`, which only a completed sync of the journal can produce. So no
//! request leaves before it is recorded.

use std::collections::BTreeMap;
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use quittance_ledger::Address;
pub use quittance_ledger::fact;
pub use quittance_planner::world::*;

use crate::{Durable, Router};

/// A cloud reads and acts, and decides nothing.
#[async_trait]
pub trait Cloud: Send + Sync + 'static {
    /// Takes from `router` each type of query that this cloud [`Answers`].
    fn take_queries(self: Arc<Self>, router: &mut Router);

    /// Sends one request, once.
    async fn send(&self, intent: &Intent) -> Result<Receipt, Fault>;

    /// Masks the secrets in a server's free text, so that it can be shown and recorded.
    fn mask(&self, message: &mut Cause);

    /// Passes a signal on to the commands that are running.
    fn interrupt(&self, signal: i32);

    /// Returns once a server says that some objects have changed. That is only a cue to read them.
    async fn changes(&self) -> Vec<Address> {
        std::future::pending().await
    }

    /// Returns once tracked commands have asked for changes.
    async fn tool_requests(&self) -> Vec<ToolRequest> {
        std::future::pending().await
    }

    /// Tells a tracked command why its request is not passed on.
    fn refuse(&self, _request: &ToolRequest, _refusal: Refusal) {}
}

/// A cloud implements this for each type of query. Callers go through [`ask`].
#[async_trait]
pub trait Answers<Q: Query>: Cloud {
    async fn answer(&self, query: Q) -> Result<Q::Answer, Fault>;

    /// Answers, in order, queries that have the same [`Query::batch_key`].
    async fn answer_batch(&self, batch: Vec<Q>) -> Vec<Result<Q::Answer, Fault>> {
        join_all(batch.into_iter().map(|query| self.answer(query))).await
    }
}

/// Answers a batch, with all free text masked.
pub async fn ask<Q: Query>(
    cloud: &impl Answers<Q>,
    batch: Vec<Q>,
) -> Vec<Result<Q::Answer, Fault>> {
    let mut results = cloud.answer_batch(batch).await;
    for result in &mut results {
        match result {
            Ok(answer) => Q::messages(answer).into_iter().for_each(|it| cloud.mask(it)),
            Err(fault) => cloud.mask(&mut fault.cause),
        }
    }
    results
}

/// Groups the queries that can be asked together. Each keeps the `T` that it came with.
pub fn batches<T, Q: Query>(queries: Vec<(T, Q)>) -> Vec<(Vec<T>, Vec<Q>)> {
    let (mut batches, mut shared) = (Vec::<(Vec<T>, Vec<Q>)>::new(), BTreeMap::new());
    for (tag, query) in queries {
        let key = query.batch_key().map(|(place, what)| (place.clone(), what.to_owned()));
        let index = key.map_or(batches.len(), |key| *shared.entry(key).or_insert(batches.len()));
        batches.resize_with(batches.len().max(index + 1), Default::default);
        batches[index].0.push(tag);
        batches[index].1.push(query);
    }
    batches
}

/// A request whose `Intended` event is durable. There is no other way to make one.
#[derive(Debug)]
#[non_exhaustive]
pub struct Intent {
    pub target: Target,
    pub request: Request,
}

impl Intent {
    pub(crate) fn new(target: Target, request: Request, _: &Durable) -> Self {
        Self { target, request }
    }
}
