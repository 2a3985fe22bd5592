//! Reads that serve a wait: they start watches, and recover the result of a Job that has gone.

use std::time::Duration;

use quittance_planner::kinds::job;
use serde_json::Value;

use super::connection::Connection;
use super::diagnosis::events_of;
use super::{Cluster, text};
use crate::cloud::{Cause, Ending, Fault, Phase, Presence, Target};

/// A controller reports an event a moment after it changes the status, so the read is repeated.
const EVENT_TRIES: u32 = 8;
const EVENT_PAUSE: Duration = Duration::from_millis(250);
const JOB_FAILURES: [&str; 5] = [
    "BackoffLimitExceeded",
    "DeadlineExceeded",
    "PodFailurePolicy",
    "FailedIndexes",
    "MaxFailedIndexesExceeded",
];

impl Cluster {
    /// Reads whether each target exists, and starts to watch those that are still changing. The
    /// targets must all be of one kind.
    pub async fn presence(&self, targets: &[Target]) -> Result<Vec<Presence>, Fault> {
        let (connection, kind) = (self.connect().await?, &targets[0].address.kind);
        // Only a watch that began before the read is sure to report all that follows it.
        let live = targets.iter().map(|it| self.watches.is_live(kind, it.address.namespace()));
        let live: Vec<_> = live.collect();
        let mut presences = self.read_presence(&connection, targets).await?;
        for ((target, presence), live) in targets.iter().zip(&mut presences).zip(live) {
            match presence {
                Presence::Present(sighting) if sighting.marks.run == self.run => {
                    sighting.watched = live;
                    let api =
                        connection.api(kind, None).await?.filter(|api| !api.needs_only_metadata());
                    if let Some(api) =
                        api.filter(|_| sighting.phase != Phase::Ready || sighting.silent)
                    {
                        self.watches.start(&connection, &api, target.address.namespace());
                    }
                }
                Presence::Absent(absence) if target.awaited && can_end(kind) => {
                    absence.ending = match self.watches.ending(&target.address, target.id()).await {
                        None if kind == job::KIND => reported_ending(&connection, target).await,
                        ending => ending,
                    };
                }
                _ => {}
            }
        }
        Ok(presences)
    }
}

/// Says whether an object of this kind runs to an end, after which it may be cleaned away.
pub(super) fn can_end(kind: &str) -> bool {
    job::KINDS.contains(&kind)
}

/// Reads how a Job ended from its events, which outlive a Job that went while nobody watched.
async fn reported_ending(connection: &Connection, job: &Target) -> Ending {
    let ending = |event: &Value| match text(&event["reason"]) {
        "Completed" => Some(Ok(())),
        reason if JOB_FAILURES.contains(&reason) => {
            Some(Err(Cause::new(reason, text(&event["message"]))))
        }
        _ => None,
    };
    for _ in 0..EVENT_TRIES {
        let events = events_of(connection, job.address.namespace(), job.id()).await.ok()?;
        if let Some(ending) = events.iter().find_map(ending) {
            return Some(ending);
        }
        tokio::time::sleep(EVENT_PAUSE).await;
    }
    None
}
