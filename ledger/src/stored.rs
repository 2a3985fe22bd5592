//! Types that exist only as stored form, and the way between them and a [`StepDefinition`].
//!
//! A released event never changes shape. So the settings that came after the opening's own are in
//! events that follow it, and only where they differ from their defaults.

use std::collections::BTreeMap;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::{Event, PublicKey, Scan, StepDefinition, StepId, StepKind, When};

/// The fields of a [`StepDefinition`] that the opening has.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct StepSpec {
    pub id: String,
    pub kind: StepKind,
    pub needs: Vec<StepId>,
    pub cluster: Option<String>,
    pub timeout: Duration,
    pub retries: u32,
    pub once: bool,
    pub open_claim: bool,
    pub purge: bool,
    pub keep: Vec<String>,
    pub keep_volumes: bool,
    pub keep_record: bool,
    pub approvers: Vec<PublicKey>,
}

/// The fields of a [`StepDefinition`] that `StepConfigured` has.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct StepOptions {
    pub step: StepId,
    pub track: bool,
    pub cleanup: bool,
    pub shared: Vec<String>,
}

impl StepOptions {
    pub fn new(step: StepId) -> Self {
        Self { step, track: false, cleanup: false, shared: Vec::new() }
    }
}

/// A [`StepDefinition`] in a revision, with the step's number in `options`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct RevisedStep {
    pub spec: StepSpec,
    pub options: StepOptions,
    pub when: When,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ExclusiveCluster {
    pub cluster: String,
    /// Patterns of the names or kinds that may be new all the same.
    pub ignore: Vec<String>,
}

impl StepDefinition {
    pub fn merge(spec: StepSpec, options: StepOptions, when: When) -> Self {
        Self {
            id: spec.id,
            kind: spec.kind,
            needs: spec.needs,
            when,
            cluster: spec.cluster,
            timeout: spec.timeout,
            retries: spec.retries,
            once: spec.once,
            open_claim: spec.open_claim,
            track: options.track,
            cleanup: options.cleanup,
            shared: options.shared,
            purge: spec.purge,
            keep: spec.keep,
            keep_volumes: spec.keep_volumes,
            keep_record: spec.keep_record,
            approvers: spec.approvers,
        }
    }

    pub fn stored_spec(&self) -> StepSpec {
        let step = self.clone();
        StepSpec {
            id: step.id,
            kind: step.kind,
            needs: step.needs,
            cluster: step.cluster,
            timeout: step.timeout,
            retries: step.retries,
            once: step.once,
            open_claim: step.open_claim,
            purge: step.purge,
            keep: step.keep,
            keep_volumes: step.keep_volumes,
            keep_record: step.keep_record,
            approvers: step.approvers,
        }
    }

    pub fn stored_options(&self, step: StepId) -> StepOptions {
        StepOptions { step, track: self.track, cleanup: self.cleanup, shared: self.shared.clone() }
    }
}

/// The events that must follow an opening to complete it. `exclusive` has each exclusive cluster's
/// `ignore`.
pub fn settings(
    steps: &[StepDefinition],
    exclusive: &BTreeMap<String, Vec<String>>,
    listing_lag: Option<Duration>,
) -> Vec<Event> {
    let steps = (0..).map(StepId).zip(steps);
    let options = steps.clone().map(|(id, step)| step.stored_options(id));
    let options = options.filter(|it| *it != StepOptions::new(it.step));
    let conditional = steps.filter(|(_, step)| step.when != When::Success);
    let clusters =
        exclusive.clone().into_iter().map(|(cluster, ignore)| ExclusiveCluster { cluster, ignore });
    (options.map(|it| Event::StepConfigured(it.into())))
        .chain(conditional.map(|(step, it)| Event::StepConditioned { step, when: it.when }))
        .chain(clusters.map(|it| Event::ClusterExclusive(it.into())))
        .chain(listing_lag.map(|lag| Event::ListingsLag { lag }))
        .collect()
}

/// Whether `event` only completes the opening.
pub fn is_setting(event: &Event) -> bool {
    matches!(
        event,
        Event::StepConfigured(_)
            | Event::StepConditioned { .. }
            | Event::ClusterExclusive(_)
            | Event::ListingsLag { .. }
    )
}

/// Only the first release wrote bare AWS types as blind spots: those it had no reader for.
pub fn lacked_readers(scan: &Scan) -> bool {
    scan.blind_spots.first().is_some_and(|first| first.starts_with("AWS::"))
}

/// Writers from before [`LACKS_A_SECRET`](crate::fact::LACKS_A_SECRET) only say so in a reason.
pub fn blames_a_secret(reason: &str) -> bool {
    reason.contains("that needs the secret")
}
