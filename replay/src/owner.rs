//! Whom to ask about a run.

use quittance_ledger::fact;
use serde::{Deserialize, Serialize};

use crate::State;

/// Whoever started the run, or its latest revision.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Owner {
    /// A CI job's credentials are shared, so the person who started the job comes first.
    pub actor: String,
    /// The CI job.
    pub link: Option<String>,
}

impl Owner {
    pub fn of(state: &State) -> Self {
        let revised = state.revisions.last().map(|revision| revision.began);
        let reviser = state.writers.iter().rfind(|writer| Some(writer.attached) < revised);
        let actor = reviser.map(|writer| &writer.actor).or(state.first_actor.as_ref());
        Self {
            actor: actor.map_or("", |it| fact::CI_ACTOR.of(it).unwrap_or(it.who())).into(),
            link: actor.and_then(|it| fact::CI_JOB.of(it)).map(String::from),
        }
    }
}
