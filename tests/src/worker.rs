//! A queue worker that behaves like the real one, crashes included.

use serde_json::{Value, json};

use crate::{Aws, Cluster, eventually};

/// Where a worker dies.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Crash {
    Never,
    /// Its lease then runs out, and the record is queued again although the Job exists.
    AfterCreatingTheJob,
}

#[derive(Clone)]
pub struct Worker {
    pub aws: Aws,
    pub cluster: Cluster,
    pub namespace: String,
    pub table: String,
    pub job_id: String,
    pub copies_marks: bool,
}

impl Worker {
    fn key(&self) -> Value {
        json!({"job_id": {"S": self.job_id}})
    }

    pub fn record(&self) -> Option<Value> {
        let found = self.aws.try_json(
            "dynamodb",
            "GetItem",
            &json!({"TableName": self.table, "Key": self.key()}),
        );
        found.ok().map(|found| found["Item"].clone()).filter(|item| !item.is_null())
    }

    /// Sets string attributes.
    pub fn write(&self, attributes: &[(&str, &str)]) {
        attributes.iter().for_each(|(name, value)| self.set(name, &json!({"S": value})));
    }

    pub fn set(&self, name: &str, value: &Value) {
        let update = json!({
            "TableName": self.table, "Key": self.key(), "UpdateExpression": "SET #a = :v", "ConditionExpression": "attribute_exists(job_id)",
            "ExpressionAttributeNames": {"#a": name}, "ExpressionAttributeValues": {":v": value},
        });
        self.aws.json("dynamodb", "UpdateItem", &update);
    }

    pub fn delete_record(&self) {
        self.aws.json(
            "dynamodb",
            "DeleteItem",
            &json!({"TableName": self.table, "Key": self.key()}),
        );
    }

    /// Whether the record was queued, and is now this worker's.
    pub fn claim(&self) -> bool {
        let update = json!({
            "TableName": self.table, "Key": self.key(), "ConditionExpression": "#s = :queued",
            "UpdateExpression": "SET #s = :claimed ADD claim_generation :one", "ExpressionAttributeNames": {"#s": "status"},
            "ExpressionAttributeValues": {":queued": {"S": "queued"}, ":claimed": {"S": "claimed"}, ":one": {"N": "1"}},
        });
        self.aws.try_json("dynamodb", "UpdateItem", &update).is_ok()
    }

    /// Creates a Job under a name of the worker's own choosing, and returns its metadata.
    pub fn create_job(&self) -> Value {
        let record = self.record().expect("the record is claimed");
        let labels = self.copies_marks.then(|| json!({"quittance/run": record["quittance_run"]["S"], "quittance/claim": record["quittance_claim"]["S"]}));
        let pod = json!({"spec": {"restartPolicy": "Never", "containers": [{"name": "work", "image": "worker"}]}});
        let job = json!({"metadata": {"generateName": "work-", "labels": labels}, "spec": {"template": pod}});
        self.cluster.create(&format!("/apis/batch/v1/namespaces/{}/jobs", self.namespace), &job)["metadata"].take()
    }

    pub fn report(&self, job: &Value, status: &str) {
        let update = json!({
            "TableName": self.table, "Key": self.key(), "ExpressionAttributeNames": {"#s": "status"},
            "UpdateExpression": "SET #s = :status, k8s_job_name = :name, k8s_job_namespace = :namespace, k8s_job_uid = :uid",
            "ExpressionAttributeValues": {":status": {"S": status}, ":name": {"S": job["name"]}, ":namespace": {"S": job["namespace"]}, ":uid": {"S": job["uid"]}},
        });
        self.aws.json("dynamodb", "UpdateItem", &update);
    }

    /// Takes a record that it has claimed to its end.
    pub fn complete(&self, crash: Crash) {
        self.write(&[("status", "applying")]);
        let job = self.create_job();
        if crash == Crash::AfterCreatingTheJob {
            return self.write(&[("status", "queued")]);
        }
        self.report(&job, "running");
        self.write(&[("status", "succeeded")]);
    }

    /// Waits for the record, and works on it.
    pub fn serve(&self, crash: Crash) {
        eventually("the record is queued", || self.claim());
        self.complete(crash);
    }
}
