//! A `check` step: read back until every assertion holds or the time is up.

use std::sync::Arc;

use quittance_ledger::{Event, Evidence, Outcome};
use quittance_replay::Step;

use super::looks::{Fresh, finding};
use super::{Halt, Planner, Progress, Topic};
use crate::cloud::{Assessment, CheckWork, Question};

impl Planner<'_> {
    pub(super) fn check(&mut self, step: &Step, work: &Arc<CheckWork>) -> Progress {
        let (topic, question) =
            (Topic::Readback(step.id), |_: &Self| Question::Readback(work.clone()));
        let assessments =
            finding!(self.look(topic.clone(), Fresh::after(step.started), question), Readback);
        let failed = assessments.iter().filter(|it| !it.passed);
        let reason = failed.map(|it| format!("`{}` does not hold: saw {}", it.assertion, it.saw));
        let reason = reason.collect::<Vec<_>>().join("; ");
        if !reason.is_empty() && self.now < self.deadline(step) {
            return self.poll(topic, step.started.at, question, format!("the check: {reason}"));
        }
        for Assessment { assertion, passed, saw } in assessments.iter().cloned() {
            _ = self.record::<()>(Event::Checked { step: step.id, assertion, passed, saw });
        }
        let outcome = if reason.is_empty() { Outcome::Passed } else { Outcome::Failed };
        self.finish(step, outcome, reason, Evidence::new())
    }
}
