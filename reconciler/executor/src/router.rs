//! Hands a plan's queries to the cloud, type by type, and brings each answer back under its type.

use std::sync::Arc;

use quittance_planner::{Observations, Queries};
use quittance_replay::Stamp;
use tokio::task::JoinSet;

use crate::Completion;
use crate::cloud::{Answers, Query, ask, batches};

/// The queries of one plan.
pub struct Router<'a> {
    pub(crate) queries: Queries,
    pub(crate) asked: Stamp,
    pub(crate) observations: &'a mut Observations,
    pub(crate) tasks: &'a mut JoinSet<Completion>,
}

impl Router<'_> {
    /// Starts asking `cloud` every query of the type `Q`.
    pub fn route<Q: Query>(&mut self, cloud: &Arc<impl Answers<Q>>) {
        for (subjects, batch) in batches(self.queries.take::<Q>()) {
            subjects.iter().for_each(|it| self.observations.begin::<Q>(it.clone(), self.asked));
            let cloud = cloud.clone();
            self.tasks.spawn(async move {
                let results = ask(&*cloud, batch).await;
                Completion::Answered(Box::new(move |observations, now| {
                    for (subject, result) in subjects.into_iter().zip(results) {
                        observations.end::<Q>(subject, result, now);
                    }
                }))
            });
        }
    }
}
