//! A `check` step: read back until every assertion holds or the time is up.

use std::collections::BTreeMap;
use std::sync::Arc;

use quittance_ledger::{Event, Evidence, Outcome, Place, StepId};
use quittance_replay::Step;
use serde_json::Value;

use super::approval::{Details, detail, each, headers};
use super::{StepRules, attempts};
use crate::context::{Freshness, Planner, Progress};
use crate::world::{Cause, Query};

/// A `check` step is to do this.
#[derive(Debug)]
pub struct CheckWork {
    /// This is read.
    pub source: Source,
    /// These CEL expressions must all hold of it.
    pub assertions: Vec<String>,
    /// They can also use these: `vars`, `steps`, `run` and `aws`.
    pub variables: BTreeMap<&'static str, Value>,
}

/// A check reads one of these.
#[derive(Debug)]
pub enum Source {
    /// It sends a GET.
    Http {
        /// The request goes here.
        url: String,
        /// It has these headers.
        headers: Evidence,
        /// It is signed for this AWS service and region.
        sigv4: Option<(String, String)>,
        /// The body is parsed as JSON.
        json: bool,
    },
    /// It reads Kubernetes objects.
    Objects {
        /// They are in this cluster.
        place: Place,
        /// They are of this kind, as a person would write it.
        kind: String,
        /// They are in this namespace, or else in the default one.
        namespace: Option<String>,
        /// Only the object of this name is read.
        name: Option<String>,
        /// They have all of these labels.
        labels: Evidence,
    },
}

/// Asks how each assertion of the check stands now.
#[derive(Debug)]
pub struct ReadBack(pub Arc<CheckWork>);

/// One assertion stands like this.
#[derive(Clone, Debug)]
pub struct Assessment {
    /// This is the expression.
    pub assertion: String,
    /// It holds.
    pub passed: bool,
    /// It read these values.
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
        if !failures.is_empty() && p.now < attempts::deadline(p, step) {
            return p.poll(step.id, step.started.at, query, format!("the check: {reason}"));
        }
        // The assessments and the end go into one plan, so that they are recorded once.
        for Assessment { assertion, passed, saw } in assessments.iter().cloned() {
            _ = p.record::<()>(Event::Checked { step: step.id, assertion, passed, saw });
        }
        let outcome = if failures.is_empty() { Outcome::Passed } else { Outcome::Failed };
        attempts::finish(p, step, outcome, &reason, Evidence::new())
    }
}
