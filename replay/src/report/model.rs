//! Gathers what a report shows. The JSON report is this model, and the templates read it.

use std::collections::HashMap;
use std::path::Path;

use quittance_ledger::{Event, Evidence, Origin, Record, ResourceId, RunState, StepId, Time, fact};
use serde_json::{Value, json};

use super::decision::decide;
use super::failures::failures;
use crate::narrate::describe_proof;
use crate::pending::{ShownReview, riskiest_first};
use crate::status::monthly_price;
use crate::text::is_link;
use crate::trust::times::Times;
use crate::{
    Cleanup, History, Preparation, Resource, Review, SignOff, Standing, State, Step, coverage,
};

/// What the events say and the final state does not keep.
#[derive(Default)]
pub struct Gathered {
    writers: Vec<Value>,
    marks: Vec<(Time, &'static str)>,
    baseline: Vec<Value>,
    checks: Vec<(StepId, u32, Value)>,
    trails: HashMap<ResourceId, Trail>,
    times: Times,
}

#[derive(Default)]
struct Trail {
    bound: Option<Time>,
    deleting: Option<Time>,
    evidence: Evidence,
}

impl Gathered {
    pub fn follow(&mut self, record: &Record, before: &State) {
        let at = record.entry.at;
        self.times.follow(record, before);
        match &record.entry.event {
            Event::Attached(actor) => {
                if before.run_state(true) == RunState::Running {
                    self.marks.push((before.last_event, "crash"));
                }
                if !self.writers.is_empty() && !actor.purpose.is_clerical() {
                    self.marks.push((at, "resume"));
                }
                self.writers.push(json!({
                    "time": at, "purpose": actor.purpose, "who": actor.who(), "host": actor.host,
                    "details": actor.details,
                }));
            }
            Event::Scanned(scan) if scan.baseline => self.baseline.push(scan_row(at, scan)),
            Event::Checked { step, assertion, passed, saw } => {
                if let Some(of) = before.steps.get(step.0 as usize) {
                    let check = json!({"step": of.spec.id, "assertion": assertion, "passed": passed, "saw": saw});
                    self.checks.push((*step, of.attempt, check));
                }
            }
            Event::Bound { resource, .. } => self.trail(*resource).bound = Some(at),
            Event::Intended { resource, operation, .. } if operation.removes() => {
                self.trail(*resource).deleting.get_or_insert(at);
            }
            Event::Answered { resource, operation, evidence, .. } => {
                let named =
                    evidence.iter().map(|(name, it)| (format!("{operation} {name}"), it.clone()));
                self.trail(*resource).evidence.extend(named);
            }
            Event::Absent { resource, evidence, .. } => {
                let named =
                    evidence.iter().map(|(name, it)| (format!("absence {name}"), it.clone()));
                self.trail(*resource).evidence.extend(named);
            }
            // A writer that begins a revision or moves the expiry resumes nothing.
            Event::Revised(_) | Event::Extended { .. } => {
                self.marks.pop_if(|(_, what)| *what == "resume");
            }
            _ => {}
        }
    }

    fn trail(&mut self, resource: ResourceId) -> &mut Trail {
        self.trails.entry(resource).or_default()
    }

    /// `root` is the folder that has the run's `logs` in it.
    pub fn into_model(mut self, state: &State, root: &Path) -> Value {
        let summary = state.summary();
        let resources: Vec<_> = (state.resources.iter())
            .map(|it| resource_row(state, it, self.trails.remove(&it.id).unwrap_or_default()))
            .collect();
        let marks = self
            .marks
            .iter()
            .map(|(at, what)| json!({"time": at, "what": what, "x": position(state, *at)}));
        let latest_checks = self.checks.iter().filter(|(step, attempt, _)| {
            let step = state.step(*step);
            step.attempt == *attempt && (step.finish.is_some() || step.is_running())
        });
        let scope = &state.opening.scope;
        let deployers = state.writers.iter().rev().filter(|it| it.used_the_files);
        let ci_job = { deployers }.find_map(|it| fact::CI_JOB.of(&it.actor));
        json!({
            "run": summary.run,
            "name": summary.name,
            "state": summary.state,
            "outcome": summary.outcome,
            "verdict": summary.verdict,
            "commit": summary.commit,
            "who": summary.who,
            "opened": summary.opened,
            "last_event": summary.last_event,
            "head": state.head,
            "signed_by": state.signers().last().and_then(|(_, key)| key.ok()),
            "decision": decide(state, &self.times, root),
            "failures": failures(state, root),
            "vars": state.opening.vars,
            "ci_job": ci_job,
            "ci_link": ci_job.filter(|it| is_link(it)),
            "reviews": state.reviews.iter().filter(|it| it.change_set.is_none()).map(|it| review_row(state, it)).collect::<Vec<_>>(),
            "sign_offs": state.sign_offs.iter().map(|it| sign_off_row(state, it)).collect::<Vec<_>>(),
            "account": scope.aws.as_ref().map(|aws| &aws.account),
            "inputs": state.opening.inputs,
            "writers": self.writers,
            "marks": marks.collect::<Vec<_>>(),
            "steps": state.current_steps().map(|it| step_row(state, it)).collect::<Vec<_>>(),
            "history": History::of(state),
            "change_sets": state.preparations().map(|it| change_set_row(state, it)).collect::<Vec<_>>(),
            "checks": latest_checks.map(|(_, _, check)| check).collect::<Vec<_>>(),
            "resources": resources,
            "resource_count": state.resources.iter().filter(|it| !it.is_bookkeeping()).count(),
            "untracked": coverage::untracked(state),
            "not_seen": coverage::limits_of_the_verdict(state),
            "cleanups": Cleanup::all(state),
            "baseline": self.baseline,
            "scans": state.scans.iter().map(|(at, scan)| scan_row(*at, scan)).collect::<Vec<_>>(),
            "not_checked": not_checked(state),
        })
    }
}

/// Where `time` falls between the run's first and last events, in percent.
fn position(state: &State, time: Time) -> f64 {
    let whole = state.last_event.since(state.opened).as_secs_f64().max(0.001);
    (time.since(state.opened).as_secs_f64() / whole * 10_000.0).round().min(10_000.0) / 100.0
}

fn review_row(state: &State, review: &Review) -> Value {
    let mut row = json!(ShownReview::from(review));
    row["step"] = json!(state.step(review.step).spec.id);
    row["revision"] = json!(state.revision_at(review.proposed));
    row["approvals"] = json!(review.approvals);
    row
}

fn sign_off_row(state: &State, SignOff { stamp, name, ticket, key }: &SignOff) -> Value {
    let superseded = state.has_looked_since(stamp.seq);
    json!({"at": stamp.at, "name": name, "ticket": ticket, "key": key, "superseded": superseded})
}

fn scan_row(at: Time, scan: &quittance_ledger::Scan) -> Value {
    json!({
        "time": at, "place": scan.place.to_string(), "covered": scan.covered, "found": scan.found,
        "finished": scan.failure.is_none(), "reason": scan.failure,
    })
}

fn step_row(state: &State, step: &Step) -> Value {
    let finish = step.finish.as_ref();
    let revision = step.history.last().filter(|_| step.carried).map(|it| it.revision);
    let counted = revision.unwrap_or(state.revision());
    json!({
        "id": step.spec.id,
        "kind": step.spec.kind,
        "tracked": step.spec.track,
        "when": step.spec.when,
        "attempts": step.history.iter().filter(|it| it.revision == counted).count(),
        "carried_from": revision,
        "outcome": step.outcome(),
        "reason": finish.map(|finish| &finish.reason),
        "seconds": finish.map(|finish| finish.stamp.at.since(step.started.at).as_millis() as f64 / 1000.0),
    })
}

fn change_set_row(state: &State, preparation: &Preparation) -> Value {
    let change_set = riskiest_first(&preparation.change_set);
    json!({
        "step": state.step(change_set.step).spec.id,
        "arn": change_set.arn,
        "stack": change_set.stack_arn.split('/').nth(1),
        "type": if change_set.creates { "CREATE" } else { "UPDATE" },
        "template_digest": change_set.template_digest,
        "changes": change_set.changes,
        "prepared": preparation.prepared.at,
        "needs_approval": !preparation.approvers.is_empty(),
        "revision": state.revision_at(preparation.prepared),
        "approvals": preparation.approvals,
        "review": state.review_of(preparation).map(ShownReview::from),
        "executed": preparation.executed.map(|stamp| stamp.at),
    })
}

fn resource_row(state: &State, resource: &Resource, mut trail: Trail) -> Value {
    let owned_by = match resource.origin {
        None => "claim".to_owned(),
        Some(Origin::Marked { .. }) => "mark".to_owned(),
        Some(Origin::Created { call }) => {
            format!("call of {}", fact::ACTION.of(state.resource(call)).unwrap_or_default())
        }
        Some(Origin::Sighted { .. }) => "not owned".to_owned(),
        Some(Origin::Derived { parent, tie }) => {
            format!("{tie} of {}", state.resource(parent).address.name)
        }
    };
    let gone = matches!(resource.standing, Standing::Absent | Standing::Released);
    let until = resource.settled.filter(|_| gone).map(|stamp| stamp.at);
    let end = until.unwrap_or(state.last_event);
    let bound =
        trail.bound.unwrap_or(if resource.origin.is_some() { resource.recorded.at } else { end });
    trail.evidence.extend(resource.facts.clone());
    json!({
        "step": state.step_name(resource),
        "kind": resource.address.kind,
        "name": resource.address.name,
        "place": resource.address.place.to_string(),
        "identity": resource.identity,
        "state": resource.standing,
        "exception": resource.standing.is_exception() && !state.repeats_an_exception(resource),
        "unresolved": !resource.standing.is_settled() && !state.is_spared(resource),
        "spared": state.is_spared(resource),
        "discard": crate::advice::discard(state, resource),
        "reason": resource.reason,
        "monthly_price": monthly_price(resource),
        "owned_by": owned_by,
        "shown_by": resource.absence.map(|(proof, _)| describe_proof(proof)),
        "from": resource.recorded.at,
        "until": until,
        "evidence": trail.evidence,
        "x": ([resource.recorded.at, bound, trail.deleting.unwrap_or(end), end].map(|at| position(state, at))),
    })
}

fn not_checked(state: &State) -> Vec<String> {
    let mut limits = Vec::new();
    if state.verdict.is_none() {
        limits.push("No proof has been taken since the run last changed anything.".to_owned());
    }
    for (_, scan) in &state.scans {
        if scan.failure.is_some() {
            limits.push(format!("A scan of {} did not finish.", scan.place));
        }
        limits.extend(coverage::blind_spots(scan).map(|it| format!("In {}, {it}.", scan.place)));
    }
    let gaps = [coverage::unwatched_steps(state), coverage::gaps_in_the_record(state)].concat();
    limits.extend(gaps.iter().map(|gap| format!("Not seen: {gap}.")));
    let (members, custom) = coverage::counts_on_trust(state);
    limits.extend(members.map(|counts| {
        format!("For these members, absence rests on CloudFormation's own event: {counts}.")
    }));
    limits.extend(custom.map(|counts| {
        format!("For these custom resources, absence rests on their handlers' word: {counts}.")
    }));
    if coverage::has_a_worker(state) {
        limits.push("What a worker made without the run's marks was not tracked.".into());
    }
    limits.push(
        "Nothing outside the regions, clusters and kinds of the scans above was looked at.".into(),
    );
    limits.push("Times are those of the machines that wrote the journal.".into());
    limits
}
