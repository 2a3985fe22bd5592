//! A `check` step: read back until every assertion holds or the time is up.

use std::sync::Arc;

use quittance_ledger::{Event, Evidence, Outcome, StepId};
use quittance_replay::Step;

use super::StepRules;
use super::approval::{Details, detail, each, headers};
use crate::context::{Freshness, Planner, Progress, attempt};
use crate::world::{Cause, CheckWork, Query, Source};

/// Asks how each assertion of the check stands now.
#[derive(Debug)]
pub struct ReadBack(pub Arc<CheckWork>);

#[derive(Clone, Debug)]
pub struct Assessment {
    pub assertion: String,
    pub passed: bool,
    /// The values that it read.
    pub saw: String,
}

impl Query for ReadBack {
    type Subject = StepId;
    type Answer = Vec<Assessment>;

    /// What was seen has to be masked before it is shortened, so the driver has already done it.
    fn messages(_: &mut Vec<Assessment>) -> Vec<&mut Cause> {
        Vec::new()
    }
}

impl StepRules for Arc<CheckWork> {
    fn details(&self) -> Details {
        let mut details = match &self.source {
            Source::Http { url, headers: sent, .. } => {
                [vec![detail("request", format!("GET {url}"))], headers(sent)].concat()
            }
            Source::Objects { kind, namespace, name, labels, .. } => {
                let path = Vec::from_iter(namespace.iter().chain(name).cloned()).join("/");
                [vec![detail("reads", format!("{kind} {path}"))], each("label", labels)].concat()
            }
        };
        details.extend(self.assertions.iter().map(|it| detail("assertion", it)));
        details
    }

    fn advance<'a>(&'a self, p: &mut Planner<'a>, step: &'a Step) -> Progress<Evidence> {
        let query = |_: &Planner| ReadBack(self.clone());
        let assessments = p.observe(step.id, Freshness::after(step.started), query)?;
        let failed = assessments.iter().filter(|it| !it.passed);
        let failures: Vec<_> =
            failed.map(|it| format!("`{}` does not hold: saw {}", it.assertion, it.saw)).collect();
        let reason = failures.join("; ");
        if !failures.is_empty() && p.now < attempt::deadline(p, step) {
            return p.poll(step.id, step.started.at, query, format!("the check: {reason}"));
        }
        // The assessments and the end go into one plan, so that they are recorded once.
        for Assessment { assertion, passed, saw } in assessments.iter().cloned() {
            _ = p.record::<()>(Event::Checked { step: step.id, assertion, passed, saw });
        }
        let outcome = if failures.is_empty() { Outcome::Passed } else { Outcome::Failed };
        attempt::finish(p, step, outcome, &reason, Evidence::new())
    }
}
