//! Which ECS resources are active. The others stay in the tagging index, some for ever.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::json;

use crate::aws::plain_client::Service;
use crate::aws::{Access, Arn, OrFault, Region};
use crate::cloud::Fault;

const ECS: Service =
    Service { name: "ecs", id: "ECS", version: "AmazonEC2ContainerServiceV20141113" };

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Definitions {
    task_definition_arns: Vec<String>,
    next_token: Option<String>,
}

#[derive(Deserialize)]
struct Described {
    #[serde(alias = "services", alias = "tasks")]
    clusters: Vec<Status>,
}

#[derive(Deserialize)]
struct Status {
    #[serde(alias = "lastStatus")]
    status: String,
}

impl Region<'_> {
    /// Says of each ARN whether it is active. One is left out if ECS does not tell.
    pub(super) async fn active_in_ecs<'a>(&self, arns: &[&'a str]) -> BTreeMap<&'a str, bool> {
        let (definitions, others): (Vec<&str>, Vec<&str>) =
            arns.iter().partition(|arn| arn.contains(":task-definition/"));
        let mut states = BTreeMap::new();
        if !definitions.is_empty()
            && let Ok(active) = self.active_definitions().await
        {
            states.extend(
                definitions.into_iter().map(|arn| (arn, active.iter().any(|it| it == arn))),
            );
        }
        for arn in others {
            states.extend(
                self.is_active_in_ecs(arn).await.ok().flatten().map(|active| (arn, active)),
            );
        }
        states
    }

    async fn active_definitions(&self) -> Result<Vec<String>, Fault> {
        let (mut active, mut request) = (Vec::new(), json!({"status": "ACTIVE"}));
        loop {
            let client = self.plain(ECS, Access::Read);
            let page: Definitions = client.json("ListTaskDefinitions", request.clone()).await?;
            active.extend(page.task_definition_arns);
            match page.next_token {
                None => return Ok(active),
                Some(next) if request["nextToken"] == next => {
                    return Err(Fault::incomplete("token for a further page"));
                }
                Some(next) => request["nextToken"] = next.into(),
            }
        }
    }

    pub(in crate::aws) async fn is_active_in_ecs(&self, arn: &str) -> Result<Option<bool>, Fault> {
        let path =
            Vec::from_iter(Arn::parse(arn).into_iter().flat_map(|it| it.resource.split('/')));
        let (action, request) = match path[..] {
            ["cluster", _] => ("DescribeClusters", json!({"clusters": [arn]})),
            ["service", cluster, _] => {
                ("DescribeServices", json!({"cluster": cluster, "services": [arn]}))
            }
            ["task", cluster, _] => ("DescribeTasks", json!({"cluster": cluster, "tasks": [arn]})),
            _ => return Ok(None),
        };
        let described = self.plain(ECS, Access::Read).json::<Described>(action, request).await;
        let described = described.or_missing(&["ClusterNotFoundException"])?;
        Ok(
            match described
                .and_then(|mut it| it.clusters.pop())
                .as_ref()
                .map(|it| it.status.as_str())
            {
                None | Some("INACTIVE" | "STOPPED" | "DELETED") => Some(false),
                Some("ACTIVE" | "RUNNING") => Some(true),
                Some(_) => None,
            },
        )
    }
}
