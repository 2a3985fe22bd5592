//! `queue` steps.

use std::collections::BTreeMap;
use std::sync::Arc;

use quittance_ledger::fact;
use quittance_ledger::{Address, Place, StepDefinition, StepKind, evidence, kind};
use quittance_planner::kinds::queue_api;
use quittance_planner::kinds::queue_record::SHAPE;
use quittance_planner::world::{Creation, QueueWork, Work};
use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use serde_json::{Value, json};

use super::{ClusterUse, Step, StepKeys, check_output_form};
use crate::cloud::HttpCall;
use crate::runfile::Blueprint;
use crate::runfile::render::{Rendered, Renderer, UNKNOWN, Use, unfilled};
use crate::runfile::schema::{Json, Text, Texts, or_empty};

const METHODS: [&str; 4] = ["POST", "PUT", "PATCH", "DELETE"];

/// A record in a DynamoDB job queue.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Queue {
    pub table: Text,
    /// The table's key attributes, as strings.
    pub key: Texts,
    #[serde(default, deserialize_with = "or_empty")]
    #[schemars(with = "BTreeMap<String, Value>")]
    pub item: BTreeMap<String, Json>,
    /// The request that submits the record, in place of a write to the table.
    pub submit: Option<ApiRequest>,
    /// The request that cancels a queued record, in place of a write to the table.
    pub cancel: Option<ApiRequest>,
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
    #[serde(default, deserialize_with = "or_empty")]
    pub attributes: QueueNames,
}

/// A request to the API in front of a queue.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ApiRequest {
    /// Default POST for `submit`, and DELETE for `cancel`.
    pub method: Option<Text>,
    pub url: Text,
    #[serde(default, deserialize_with = "or_empty")]
    pub headers: Texts,
    /// Text is sent as it is, and anything else as JSON. Default for `submit`: key, item and marks.
    #[schemars(with = "Option<Value>")]
    pub body: Option<Json>,
    /// The AWS service to sign the request for, such as `execute-api`.
    pub sigv4: Option<Text>,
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

    fn render(&self, renderer: &mut Renderer, _: &Step, _: &StepDefinition) -> Rendered<Work> {
        renderer.queue(self)
    }

    fn complete(&self, _: &mut Renderer, spec: &mut StepDefinition) -> Rendered<()> {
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
        let region = self.region(queue.region.as_ref())?;
        let mut submission = item.clone();
        key.iter().for_each(|(name, value)| submission[name] = json!(value));
        let submit =
            queue.submit.as_ref().map(|it| self.api_request(it, "POST", Some(submission), &region));
        let cancel = queue.cancel.as_ref().map(|it| self.api_request(it, "DELETE", None, &region));
        let (submit, cancel) = (submit.transpose()?, cancel.transpose()?);
        let api_facts = [(&submit, queue_api::SUBMITS), (&cancel, queue_api::CANCELS)];
        let api_facts =
            api_facts.into_iter().filter_map(|(call, fact)| call.as_ref().map(|_| fact.set()));
        let names = &queue.attributes;
        if item[&names.status].is_null() {
            item[&names.status] = json!(names.queued);
        }
        let name = key.values().fold(table.clone(), |name, part| format!("{name}/{part}"));
        let record = Creation {
            address: Address::new(kind::QUEUE_RECORD, &Place::Region(region), name),
            body: Arc::new(item),
            facts: evidence(
                [
                    SHAPE.is(json!({"table": table, "key": key, "names": names}).to_string()),
                    fact::USES.is([table.as_str()]),
                ]
                .into_iter()
                .chain(api_facts),
            ),
        };
        Ok(Work::Queue(QueueWork {
            record,
            wait: queue.wait.unwrap_or(true),
            worker_copies_marks: queue.worker_copies_marks,
            submit,
            cancel,
        }))
    }

    fn api_request(
        &mut self,
        request: &ApiRequest,
        method: &str,
        record: Option<Value>,
        region: &str,
    ) -> Rendered<Arc<HttpCall>> {
        let method =
            self.optional(request.method.as_ref())?.map_or(method.into(), |it| it.to_uppercase());
        if let Some(text) = request.method.as_ref().filter(|_| !METHODS.contains(&&*method)) {
            return Err(
                self.mistake(text, format!("`{method}` is not one of {}", METHODS.join(", ")))
            );
        }
        let url = self.text(&request.url, Use::Value)?;
        if !url.starts_with(UNKNOWN)
            && !["http://", "https://"].iter().any(|it| url.starts_with(it))
        {
            return Err(self.mistake(&request.url, "the URL must start with http:// or https://"));
        }
        let mut body = json!(request.body);
        self.tree(&mut body, "body", Use::Value)
            .map_err(|it| unfilled(&self.blueprint.document, 1, it))?;
        let record = record.filter(|_| request.body.is_none());
        Ok(Arc::new(HttpCall {
            method,
            url,
            headers: self.map(&request.headers, Use::Value)?,
            body_takes_marks: record.is_some(),
            body: record.unwrap_or(body),
            sigv4: self.optional(request.sigv4.as_ref())?.map(|service| (service, region.into())),
        }))
    }
}
