//! `queue` steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use quittance_ledger::{Address, Place, StepKind, StepSpec, evidence, kind};
use quittance_planner::fact;
use quittance_planner::kinds::queue_record::SHAPE;
use quittance_planner::steps::queue::QueueWork;
use quittance_planner::steps::{Creation, Work};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ClusterUse, Step, StepKeys, check_output_form};
use crate::runfile::Blueprint;
use crate::runfile::render::{Rendered, Renderer, Use, unfilled};
use crate::runfile::schema::{Text, Texts, or_empty};

/// A record in a DynamoDB job queue.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Queue {
    pub table: Text,
    /// The table's key attributes, as strings.
    pub key: Texts,
    #[serde(default, deserialize_with = "or_empty")]
    pub item: BTreeMap<String, Value>,
    /// Wait for a terminal status, and fail unless it is `succeeded`. Default true.
    pub wait: Option<bool>,
    pub region: Option<Text>,
    /// Where the worker creates its Job.
    pub cluster: Option<Text>,
    /// Leave the record in the table, as an exception.
    #[serde(default)]
    pub keep_record: bool,
    /// The worker copies the record's marks onto its Jobs as labels.
    #[serde(default)]
    pub worker_copies_marks: bool,
    #[serde(default)]
    pub attributes: QueueNames,
}

/// What the queue calls its attributes and statuses. Each defaults to its key here.
#[derive(Clone, Debug, Deserialize, Serialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
pub struct QueueNames {
    pub status: String,
    pub claim_generation: String,
    pub k8s_job_name: String,
    pub k8s_job_namespace: String,
    pub k8s_job_uid: String,
    pub workload_not_created: String,
    pub queued: String,
    pub succeeded: String,
    pub failed: String,
    pub cancelled: String,
}

impl Default for QueueNames {
    fn default() -> Self {
        Self {
            status: "status".into(),
            claim_generation: "claim_generation".into(),
            k8s_job_name: "k8s_job_name".into(),
            k8s_job_namespace: "k8s_job_namespace".into(),
            k8s_job_uid: "k8s_job_uid".into(),
            workload_not_created: "workload_not_created".into(),
            queued: "queued".into(),
            succeeded: "succeeded".into(),
            failed: "failed".into(),
            cancelled: "cancelled".into(),
        }
    }
}

impl StepKeys for Queue {
    fn kind(&self) -> StepKind {
        StepKind::Queue
    }

    fn render(&self, renderer: &mut Renderer, _: &Step, _: &StepSpec) -> Rendered<Work> {
        renderer.queue(self)
    }

    fn complete(&self, _: &mut Renderer, spec: &mut StepSpec) -> Rendered<()> {
        spec.keep_record = self.keep_record;
        Ok(())
    }

    fn uses_aws(&self) -> bool {
        true
    }

    fn cluster_use(&self) -> ClusterUse {
        ClusterUse::IfAny
    }

    fn cluster(&self) -> Option<&Text> {
        self.cluster.as_ref()
    }

    fn check_output(&self, _: &Blueprint, name: &str) -> Result<(), String> {
        check_output_form(name, false)
    }
}

impl Renderer<'_> {
    fn queue(&mut self, queue: &Queue) -> Rendered<Work> {
        let (table, key) = (self.name(&queue.table)?, self.map(&queue.key, Use::Name)?);
        if !(1..=2).contains(&key.len()) {
            return Err(self.mistake(
                &queue.table,
                "`key` needs the table's partition key, and its sort key if it has one",
            ));
        }
        let mut item = json!(queue.item);
        self.tree(&mut item, "item", Use::Value)
            .map_err(|it| unfilled(&self.blueprint.document, 1, it))?;
        let names = &queue.attributes;
        if item[&names.status].is_null() {
            item[&names.status] = json!(names.queued);
        }
        let name = key.values().fold(table.clone(), |name, part| format!("{name}/{part}"));
        let record = Creation {
            address: Address::new(
                kind::QUEUE_RECORD,
                &Place::Region(self.region(queue.region.as_ref())?),
                name,
            ),
            body: Arc::new(item),
            facts: evidence([
                SHAPE.is(json!({"table": table, "key": key, "names": names}).to_string()),
                fact::USES.is([table.as_str()]),
            ]),
        };
        Ok(Work::Queue(QueueWork {
            record,
            wait: queue.wait.unwrap_or(true),
            worker_copies_marks: queue.worker_copies_marks,
        }))
    }
}
