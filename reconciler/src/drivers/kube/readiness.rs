//! What an object's status says: ready, still on its way, failed, or being deleted.

use serde_json::Value;

use super::{items, text};
use crate::cloud::{Cause, Phase};

pub(super) fn judge(kind: &str, object: &Value) -> (Phase, Cause) {
    let (metadata, spec, status) = (&object["metadata"], &object["spec"], &object["status"]);
    if metadata["deletionTimestamp"].is_string() {
        return (Phase::Deleting, holding_up(object));
    }
    let condition =
        |name: &str| items(&status["conditions"]).find(|condition| condition["type"] == name);
    let holds = |name| condition(name).filter(|condition| condition["status"] == "True");
    let count = |field: &str| status[field].as_i64().unwrap_or(0);
    let wanted = spec["replicas"].as_i64().unwrap_or(1);
    let observed = status["observedGeneration"].as_i64();
    let caught_up = observed >= metadata["generation"].as_i64();
    let replicas = |ready: bool, field, of| {
        (caught_up && ready, format!("{} of {of} pods are ready", count(field)))
    };
    let failure = match kind {
        "Job.batch" => holds("Failed"),
        "Deployment.apps" => condition("Progressing")
            .filter(|it| caught_up && it["reason"] == "ProgressDeadlineExceeded"),
        "Pod" => Some(status).filter(|_| status["phase"] == "Failed"),
        _ => holds("Stalled").filter(|_| caught_up || observed.is_none()),
    };
    if let Some(failure) = failure {
        return (
            Phase::Failed,
            Cause::new(failure["reason"].as_str().unwrap_or("Failed"), text(&failure["message"])),
        );
    }
    let (ready, lacking) = match kind {
        "Deployment.apps" => {
            let rolled_out = ["replicas", "updatedReplicas", "availableReplicas"]
                .iter()
                .all(|field| count(field) == wanted);
            replicas(rolled_out || spec["paused"] == true, "availableReplicas", wanted)
        }
        "StatefulSet.apps" => {
            let strategy = &spec["updateStrategy"];
            let held_back = if strategy["type"] == "OnDelete" {
                wanted
            } else {
                strategy["rollingUpdate"]["partition"].as_i64().unwrap_or(0)
            };
            replicas(
                count("readyReplicas") == wanted && count("updatedReplicas") >= wanted - held_back,
                "readyReplicas",
                wanted,
            )
        }
        "DaemonSet.apps" => {
            let nodes = count("desiredNumberScheduled");
            let updated = spec["updateStrategy"]["type"] == "OnDelete"
                || count("updatedNumberScheduled") == nodes;
            replicas(updated && count("numberAvailable") == nodes, "numberAvailable", nodes)
        }
        "ReplicaSet.apps" | "ReplicationController" => {
            replicas(count("readyReplicas") == wanted, "readyReplicas", wanted)
        }
        "Job.batch" => {
            (holds("Complete").is_some() || spec["suspend"] == true, "it has not completed".into())
        }
        "Pod" => {
            let serving = spec["restartPolicy"] == "Always" && holds("Ready").is_some();
            (serving || status["phase"] == "Succeeded", format!("it is {}", text(&status["phase"])))
        }
        "CustomResourceDefinition.apiextensions.k8s.io" => {
            (holds("Established").is_some(), "it is not established".into())
        }
        _ => {
            let unmet = ["Ready", "Available"]
                .into_iter()
                .find_map(condition)
                .filter(|it| it["status"] != "True");
            let lacking = unmet
                .map(|it| format!("it is not {} ({})", text(&it["type"]), text(&it["reason"])));
            (
                unmet.is_none() && (caught_up || observed.is_none()),
                lacking.unwrap_or("its controller has not caught up".into()),
            )
        }
    };
    if ready { (Phase::Ready, Cause::default()) } else { (Phase::Busy, Cause::new(lacking, "")) }
}

/// Names the finalizers. Those of a namespace's contents are in its conditions.
fn holding_up(object: &Value) -> Cause {
    let finalizers: Vec<_> = items(&object["metadata"]["finalizers"])
        .chain(items(&object["spec"]["finalizers"]))
        .map(text)
        .collect();
    let conditions = items(&object["status"]["conditions"])
        .filter(|it| it["status"] == "True" && text(&it["type"]).starts_with("Namespace"));
    let messages: Vec<_> = conditions.map(|condition| text(&condition["message"])).collect();
    match finalizers.as_slice() {
        [] => Cause::new("its deletion to finish", ""),
        names => Cause::new(format!("the finalizer {}", names.join(" and ")), messages.join("; ")),
    }
}
