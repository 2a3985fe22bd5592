//! What an object's status says: ready, still on its way, failed, or being deleted.
//!
//! The rules are those of kstatus, except that a Job or a Pod that is meant to end must succeed.

use serde_json::Value;

use super::{items, text};
use crate::cloud::{Cause, Ending, Phase};

struct Status<'a> {
    object: &'a Value,
    spec: &'a Value,
    status: &'a Value,
}

pub(super) fn judge(kind: &str, object: &Value) -> (Phase, Cause) {
    if object["metadata"]["deletionTimestamp"].is_string() {
        return (Phase::Deleting, deletion_blockers(object));
    }
    let status = Status::of(object);
    match (ending(kind, object), status.failure(kind)) {
        (Some(Ok(())), _) => (Phase::Ready, Cause::default()),
        (Some(Err(failure)), _) | (None, Some(failure)) => (Phase::Failed, failure),
        (None, None) => match status.unready_reason(kind) {
            Some(reason) => (Phase::Busy, Cause::new(reason, "")),
            None => (Phase::Ready, Cause::default()),
        },
    }
}

/// Returns how a Job or a Pod ended, if it has. That is known even while it is being deleted, which
/// happens at once to a Job with a short TTL.
pub(super) fn ending(kind: &str, object: &Value) -> Ending {
    let status = Status::of(object);
    match (kind, text(&status.status["phase"])) {
        ("Job.batch", _) => match status.holds("Failed") {
            Some(failed) => Some(Err(cause(failed))),
            None => status.holds("Complete").map(|_| Ok(())),
        },
        ("Pod", "Succeeded") => Some(Ok(())),
        ("Pod", "Failed") => Some(Err(cause(status.status))),
        _ => None,
    }
}

/// Says whether the status lacks any sign that a controller has seen the object as it is now.
pub(super) fn is_silent(object: &Value) -> bool {
    let Status { status, .. } = Status::of(object);
    let mut conditions = items(&status["conditions"]);
    let updated = object["metadata"]["generation"].as_i64() > Some(1);
    let reported_first_generation = !updated && conditions.clone().any(|it| it["type"] == "Ready");
    !reported_first_generation
        && !status["observedGeneration"].is_i64()
        && !conditions.any(|it| it["type"] == "Ready" && it["observedGeneration"].is_i64())
}

fn cause(failure: &Value) -> Cause {
    Cause::new(failure["reason"].as_str().unwrap_or("Failed"), text(&failure["message"]))
}

impl<'a> Status<'a> {
    fn of(object: &'a Value) -> Self {
        Self { object, spec: &object["spec"], status: &object["status"] }
    }

    fn condition(&self, name: &str) -> Option<&'a Value> {
        items(&self.status["conditions"]).find(|condition| condition["type"] == name)
    }

    fn holds(&self, name: &str) -> Option<&'a Value> {
        self.condition(name).filter(|condition| condition["status"] == "True")
    }

    fn count(&self, field: &str) -> i64 {
        self.status[field].as_i64().unwrap_or(0)
    }

    /// Says whether `part`, which is the status or a condition, is about an earlier generation.
    fn is_stale(&self, part: &Value) -> bool {
        let generation = self.object["metadata"]["generation"].as_i64();
        part["observedGeneration"].as_i64().zip(generation).is_some_and(|(seen, now)| seen < now)
    }

    fn failure(&self, kind: &str) -> Option<Cause> {
        let failure = match kind {
            "Deployment.apps" => self
                .condition("Progressing")
                .filter(|it| it["reason"] == "ProgressDeadlineExceeded"),
            "CustomResourceDefinition.apiextensions.k8s.io" => {
                self.condition("NamesAccepted").filter(|it| it["status"] == "False")
            }
            _ => self.holds("Stalled").filter(|it| !self.is_stale(it)),
        };
        failure.filter(|_| !self.is_stale(self.status)).map(cause)
    }

    /// Says what keeps the object from being ready, or returns `None` if nothing does.
    fn unready_reason(&self, kind: &str) -> Option<String> {
        let unless = |ready: bool, reason: &str| (!ready).then(|| reason.to_owned());
        match kind {
            "Deployment.apps"
            | "StatefulSet.apps"
            | "DaemonSet.apps"
            | "ReplicaSet.apps"
            | "ReplicationController" => self.unready_pods(kind),
            "Job.batch" => unless(self.spec["suspend"] == true, "it has not completed"),
            "Pod" => {
                let serving =
                    self.spec["restartPolicy"] == "Always" && self.holds("Ready").is_some();
                unless(serving, &format!("it is {}", text(&self.status["phase"])))
            }
            "CustomResourceDefinition.apiextensions.k8s.io" => {
                unless(self.holds("Established").is_some(), "it is not established")
            }
            "APIService.apiregistration.k8s.io" if self.condition("Available").is_none() => {
                Some("it is not Available".into())
            }
            _ => self.unmet_condition(),
        }
    }

    fn unready_pods(&self, kind: &str) -> Option<String> {
        let wanted = match kind {
            "DaemonSet.apps" => self.count("desiredNumberScheduled"),
            _ => self.spec["replicas"].as_i64().unwrap_or(1),
        };
        let all = |fields: &[&str]| fields.iter().all(|field| self.count(field) == wanted);
        let strategy = &self.spec["updateStrategy"];
        let by_hand = strategy["type"] == "OnDelete";
        let (rolled_out, ready) = match kind {
            "Deployment.apps" => {
                let progressed = self
                    .condition("Progressing")
                    .is_none_or(|it| it["reason"] == "NewReplicaSetAvailable");
                let counted =
                    all(&["replicas", "updatedReplicas", "readyReplicas", "availableReplicas"]);
                let done = counted && progressed && self.holds("Available").is_some();
                (done || self.spec["paused"] == true, "availableReplicas")
            }
            "StatefulSet.apps" => {
                let partition = strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0);
                let updated = by_hand || self.count("updatedReplicas") >= wanted - partition;
                (updated && all(&["replicas", "readyReplicas"]), "readyReplicas")
            }
            "DaemonSet.apps" => {
                let updated = by_hand || all(&["updatedNumberScheduled"]);
                (updated && all(&["numberReady", "numberAvailable"]), "numberAvailable")
            }
            _ => {
                let counted = all(&["replicas", "readyReplicas", "availableReplicas"]);
                (counted && self.holds("ReplicaFailure").is_none(), "readyReplicas")
            }
        };
        let caught_up = self.status["observedGeneration"].is_i64() && !self.is_stale(self.status);
        (!caught_up || !rolled_out)
            .then(|| format!("{} of {wanted} pods are ready", self.count(ready)))
    }

    fn unmet_condition(&self) -> Option<String> {
        let verdicts = ["Ready", "Available"].into_iter().filter_map(|name| self.condition(name));
        let mut dated = verdicts.clone().chain(self.holds("Stalled")).chain([self.status]);
        if dated.any(|it| self.is_stale(it)) {
            return Some("its controller has not caught up".into());
        }
        if let Some(busy) = self.holds("Reconciling") {
            return Some(format!("it is Reconciling ({})", text(&busy["reason"])));
        }
        // `Available` only counts if there is no `Ready` condition.
        let unmet = verdicts.take(1).find(|it| it["status"] != "True")?;
        Some(format!("it is not {} ({})", text(&unmet["type"]), text(&unmet["reason"])))
    }
}

/// Names the finalizers that delay a deletion.
/// A namespace reports those of its contents in its conditions.
fn deletion_blockers(object: &Value) -> Cause {
    let finalizers: Vec<_> = items(&object["metadata"]["finalizers"])
        .chain(items(&object["spec"]["finalizers"]))
        .map(text)
        .collect();
    let conditions = items(&object["status"]["conditions"])
        .filter(|it| it["status"] == "True" && text(&it["type"]).starts_with("Namespace"));
    let messages: Vec<_> = conditions.map(|condition| text(&condition["message"])).collect();
    match finalizers.as_slice() {
        [] => Cause::new("its deletion to finish", ""),
        ["kubernetes"] => Cause::new("all that is in it to go", messages.join("; ")),
        ["foregroundDeletion"] => Cause::new("its dependants to go", ""),
        names => Cause::new(format!("the finalizer {}", names.join(" and ")), messages.join("; ")),
    }
}
