//! Answers the queries of a pure function until it has its result. Nothing is recorded or sent.

use std::sync::Arc;

use quittance_ledger::Time;
use quittance_planner::{Observations, Plan};
use quittance_replay::Stamp;
use tokio::task::JoinSet;

use crate::cloud::Cloud;
use crate::{Completion, Error, Router};

/// Calls `decide` until it gives a result. The answers count as coming after the event `seq`.
pub async fn consult<T>(
    cloud: Arc<dyn Cloud>,
    observations: &mut Observations,
    seq: u64,
    decide: impl Fn(&Observations, Time) -> (Option<T>, Plan),
) -> Result<T, Error> {
    loop {
        let (result, Plan { queries, wake, .. }) = decide(observations, Time::now());
        if let Some(result) = result {
            return Ok(result);
        }
        let (asked, tasks) = (Stamp { seq, at: Time::now() }, &mut JoinSet::new());
        cloud.clone().take_queries(&mut Router { queries, asked, observations, tasks });
        if tasks.is_empty() {
            let wake =
                wake.ok_or_else(|| Error::Internal("the preview neither asks nor waits".into()))?;
            tokio::time::sleep(wake.since(Time::now())).await;
        }
        while let Some(done) = tasks.join_next().await {
            if let Completion::Answered(file) =
                done.map_err(|error| Error::Internal(error.to_string()))?
            {
                file(observations, Time::now());
            }
        }
    }
}
