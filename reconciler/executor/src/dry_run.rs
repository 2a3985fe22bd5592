//! Answers a dry run's queries until it has its forecast. Nothing here can record or send.

use std::sync::Arc;

use quittance_ledger::Time;
use quittance_planner::preview::{DryRun, Forecast, Next};
use quittance_replay::Stamp;
use tokio::task::JoinSet;
use tokio::time::Instant;

use crate::cloud::Cloud;
use crate::{Completion, Error, Router};

/// The writer's clock shows `now`. An error's text can hold secrets.
pub async fn foresee(
    cloud: Arc<dyn Cloud>,
    mut dry_run: DryRun,
    now: Time,
) -> Result<Forecast, Error> {
    let epoch = (now.max(dry_run.last_event()), Instant::now());
    let now = || epoch.0 + epoch.1.elapsed();
    loop {
        let (queries, seq, wake) =
            match dry_run.advance(now()).map_err(|why| Error::Input(why.0))? {
                Next::Done(forecast) => return Ok(forecast),
                Next::Ask { queries, seq, wake } => (queries, seq, wake),
            };
        let (observations, tasks) = (&mut dry_run.observations, &mut JoinSet::new());
        let asked = Stamp { seq, at: now() };
        cloud.clone().take_queries(&mut Router { queries, asked, observations, tasks });
        if tasks.is_empty() {
            let wake =
                wake.ok_or_else(|| Error::Internal("the dry run neither asks nor waits".into()))?;
            tokio::time::sleep(wake.since(now())).await;
        }
        while let Some(done) = tasks.join_next().await {
            if let Completion::Answered(file) =
                done.map_err(|error| Error::Internal(error.to_string()))?
            {
                file(observations, now());
            }
        }
    }
}
