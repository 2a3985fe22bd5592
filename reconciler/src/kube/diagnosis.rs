//! Why an object is not ready: its conditions, its pods' states and its warning events.

use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;

use kube::core::Selector;
use kube::core::params::ListParams;
use kube::core::subresource::LogParams;
use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};
use serde_json::Value;

use super::connection::Connection;
use super::transport::Call;
use super::{Cluster, items, text};
use crate::cloud::{Class, Fault, Phase, Target};
use crate::secrets::Secrets;

const MAX_PODS: usize = 3;
const MAX_EVENTS: usize = 3;
const LOG_BYTES: usize = 1 << 20;
const UNSAFE_IN_A_FILE_NAME: &AsciiSet = &NON_ALPHANUMERIC.remove(b'-').remove(b'.').remove(b'_');

impl Cluster {
    /// Says why an object is not ready, or returns `None` if it is ready or gone. With `logs`, its
    /// pods' logs are saved in that folder.
    pub async fn diagnose(
        &self,
        target: &Target,
        logs: Option<(&Path, &Secrets)>,
    ) -> Result<Option<String>, Fault> {
        let connection = self.connect().await?;
        let address = &target.address;
        let Some(api) = connection.api(&address.kind, None).await? else { return Ok(None) };
        let object = connection.transport.find(&api.get_at(address)?).await?;
        let Some(object) = object.filter(|it| self.sight(&api, it).phase != Phase::Ready) else {
            return Ok(None);
        };
        let mut findings = conditions(&object);
        findings.extend(warnings(&connection, &object).await?);
        for pod in pods_of(&connection, &object).await?.iter().take(MAX_PODS) {
            let states = items(&pod["status"]["initContainerStatuses"])
                .chain(items(&pod["status"]["containerStatuses"]))
                .filter_map(container_state);
            let mut about_pod: Vec<_> = states.collect();
            if address.kind != "Pod" {
                about_pod
                    .extend(conditions(pod).into_iter().chain(warnings(&connection, pod).await?));
            }
            findings.extend(
                about_pod
                    .iter()
                    .map(|finding| format!("pod {}: {finding}", text(&pod["metadata"]["name"]))),
            );
            if let Some((folder, secrets)) = logs {
                findings.extend(
                    save_logs(&connection, pod, folder, secrets)
                        .await
                        .err()
                        .map(|fault| format!("a log was not saved: {fault}")),
                );
            }
        }
        Ok((!findings.is_empty()).then(|| format!("{address}: {}", findings.join(", "))))
    }
}

fn conditions(object: &Value) -> Vec<String> {
    let is_bad_if_true =
        |name: &str| name.contains("Fail") || matches!(name, "Stalled" | "Reconciling");
    let unhealthy = items(&object["status"]["conditions"])
        .filter(|it| (it["status"] == "True") == is_bad_if_true(text(&it["type"])));
    let describe = |condition: &Value| {
        format!(
            "{}={} {} {}",
            text(&condition["type"]),
            text(&condition["status"]),
            text(&condition["reason"]),
            text(&condition["message"])
        )
    };
    unhealthy.map(|condition| describe(condition).trim_end().to_owned()).collect()
}

/// Describes a container that has failed or is waiting. A termination message can be the end of the
/// log, so only the reason and the exit code are taken.
fn container_state(status: &Value) -> Option<String> {
    let (name, waiting, ended) =
        (text(&status["name"]), &status["state"]["waiting"], &status["state"]["terminated"]);
    match ended["exitCode"].as_i64().filter(|code| *code != 0) {
        Some(code) => Some(format!("{name} exited with {code} ({})", text(&ended["reason"]))),
        None => waiting["reason"]
            .as_str()
            .map(|reason| format!("{name} waits: {reason} {}", text(&waiting["message"]))),
    }
}

pub(super) async fn events_of(
    connection: &Connection,
    namespace: Option<&str>,
    uid: &str,
) -> Result<Vec<Value>, Fault> {
    let api = connection.api("Event", None).await?.ok_or_else(|| Fault::incomplete("events"))?;
    let query = ListParams::default().fields(&format!("involvedObject.uid={uid}"));
    connection.list(&api, namespace, &query, true, Some).await
}

async fn warnings(connection: &Connection, object: &Value) -> Result<Vec<String>, Fault> {
    let metadata = &object["metadata"];
    let events =
        events_of(connection, metadata["namespace"].as_str(), text(&metadata["uid"])).await?;
    let describe =
        |it: &Value| format!("warning {}: {}", text(&it["reason"]), text(&it["message"]));
    Ok(events
        .iter()
        .filter(|it| it["type"] == "Warning")
        .rev()
        .take(MAX_EVENTS)
        .map(describe)
        .collect())
}

async fn pods_of(connection: &Connection, object: &Value) -> Result<Vec<Value>, Fault> {
    if object["kind"] == "Pod" {
        return Ok(vec![object.clone()]);
    }
    let labels = object["spec"]["selector"]["matchLabels"].as_object().into_iter().flatten();
    let selector =
        Selector::from_iter(labels.map(|(key, value)| (key.clone(), text(value).to_owned())));
    let Some(api) = connection.api("Pod", None).await?.filter(|_| !selector.selects_all()) else {
        return Ok(Vec::new());
    };
    let query = ListParams::default().labels_from(&selector);
    connection.list(&api, object["metadata"]["namespace"].as_str(), &query, true, Some).await
}

async fn save_logs(
    connection: &Connection,
    pod: &Value,
    folder: &Path,
    secrets: &Secrets,
) -> Result<(), Fault> {
    let (namespace, name) = (text(&pod["metadata"]["namespace"]), text(&pod["metadata"]["name"]));
    let pods = connection.api("Pod", None).await?.ok_or_else(|| Fault::incomplete("pods"))?;
    let containers = items(&pod["spec"]["initContainers"]).chain(items(&pod["spec"]["containers"]));
    for container in containers.map(|it| text(&it["name"])) {
        let params = LogParams {
            container: Some(container.into()),
            limit_bytes: Some(LOG_BYTES as i64),
            ..LogParams::default()
        };
        let call = Call::new(pods.requests(Some(namespace)).logs(name, &params))?.accepting("*/*");
        let log = connection.transport.read(&call).await?.body;
        // The server cuts a long log anywhere, and half of a secret would not be masked.
        let log = text(&log).as_bytes();
        let whole = if log.len() < LOG_BYTES { log.len() } else { secrets.maskable_prefix(log) };
        let log = secrets.mask(&String::from_utf8_lossy(&log[..whole]));
        let file = folder.join(
            utf8_percent_encode(
                &format!("{namespace}.{name}.{container}.log"),
                UNSAFE_IN_A_FILE_NAME,
            )
            .to_string(),
        );
        let opened = std::fs::create_dir_all(folder).and_then(|()| {
            std::fs::File::options().create(true).write(true).truncate(true).mode(0o600).open(file)
        });
        opened
            .and_then(|mut file| file.write_all(log.as_bytes()))
            .map_err(|error| Fault::caused_by(Class::Invalid, "", error))?;
    }
    Ok(())
}
