//! Stands in for the kubelet. A Job's pod succeeds and any other becomes ready, unless its
//! annotation `lab/outcome` says `fail` or `hang`.

use std::time::Duration;

use serde_json::{Value, json};

use crate::Cluster;

const PENDING: &str = "/api/v1/pods?fieldSelector=status.phase%3DPending&resourceVersion=0";

pub(crate) fn start(cluster: Cluster) {
    std::thread::spawn(move || {
        loop {
            let pending = cluster.request("GET", PENDING, &Value::Null).unwrap_or_default().1;
            pending["items"]
                .as_array()
                .into_iter()
                .flatten()
                .for_each(|pod| advance(&cluster, pod));
            std::thread::sleep(Duration::from_millis(200));
        }
    });
}

fn advance(cluster: &Cluster, pod: &Value) {
    let metadata = &pod["metadata"];
    let status = match metadata["annotations"]["lab/outcome"].as_str() {
        Some("hang") => return,
        Some("fail") => {
            let state = json!({"terminated": {"exitCode": 3, "reason": "Error"}});
            let container = json!({"name": pod["spec"]["containers"][0]["name"], "image": "lab", "imageID": "", "ready": false, "restartCount": 0, "state": state});
            json!({"phase": "Failed", "containerStatuses": [container]})
        }
        _ if pod["spec"]["restartPolicy"] == "Always" => {
            json!({"phase": "Running", "conditions": [{"type": "Ready", "status": "True"}]})
        }
        _ => json!({"phase": "Succeeded"}),
    };
    let [namespace, name] =
        ["namespace", "name"].map(|key| metadata[key].as_str().unwrap_or_default());
    // The pod may be gone by now.
    _ = cluster.request(
        "PATCH",
        &format!("/api/v1/namespaces/{namespace}/pods/{name}/status"),
        &json!({"status": status}),
    );
}
