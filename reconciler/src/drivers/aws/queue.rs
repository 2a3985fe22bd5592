//! Queue records in DynamoDB. Every write has a condition, and every read is consistent.

use std::collections::HashMap;

use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::RequestId;
use aws_sdk_dynamodb::types::AttributeValue;
use quittance_ledger::{Evidence, Proof};
use serde::Deserialize;
use serde_json::Value;

use super::Region;
use super::fault::OrMissing;
use crate::cloud::{
    Absence, Class, Detail, Fault, Marks, Presence, Receipt, Record, Request, Sighting, Stage,
    Target, fact,
};
use crate::runfile::QueueNames;

type Item = HashMap<String, AttributeValue>;

/// All that is needed to work with a record, kept in its claim.
#[derive(Deserialize)]
struct Shape {
    table: String,
    key: Evidence,
    names: QueueNames,
}

impl Shape {
    fn of(target: &Target) -> Result<Self, Fault> {
        let shape = serde_json::from_str(target.fact(fact::SHAPE).unwrap_or_default());
        shape.map_err(|error| {
            Fault::new(Class::Invalid, "the claim does not describe the record", error)
        })
    }

    fn key(&self) -> Item {
        self.key.iter().map(|(name, value)| (name.clone(), text(value))).collect()
    }
}

fn text(value: &str) -> AttributeValue {
    AttributeValue::S(value.into())
}

fn attribute(value: &Value) -> AttributeValue {
    match value {
        Value::Null => AttributeValue::Null(true),
        Value::Bool(flag) => AttributeValue::Bool(*flag),
        Value::Number(number) => AttributeValue::N(number.to_string()),
        Value::String(value) => text(value),
        Value::Array(items) => AttributeValue::L(items.iter().map(attribute).collect()),
        Value::Object(fields) => AttributeValue::M(
            fields.iter().map(|(name, it)| (name.clone(), attribute(it))).collect(),
        ),
    }
}

impl Region<'_> {
    pub(super) async fn record_presence(&self, target: &Target) -> Result<Presence, Fault> {
        let shape = Shape::of(target)?;
        let request =
            self.reads(Client::new).get_item().table_name(&shape.table).set_key(Some(shape.key()));
        Ok(
            match request
                .consistent_read(true)
                .send()
                .await
                .or_missing(&["ResourceNotFoundException"])?
            {
                Some(found) => {
                    Presence::read(found.item.map(|item| sight(target, &shape.names, &item)))
                }
                None => Presence::Absent(Absence::by(Proof::Container)),
            },
        )
    }

    pub(super) async fn change_record(
        &self,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        let (shape, client) = (Shape::of(target)?, self.writes(Client::new));
        let unchanged = "#claim = :claim AND #status = :status";
        let names = HashMap::from([
            ("#claim".into(), Marks::ATTRIBUTES[1].into()),
            ("#status".into(), shape.names.status.clone()),
        ]);
        let values = |status: &str| {
            Item::from([(":claim".into(), text(target.id())), (":status".into(), text(status))])
        };
        match request {
            Request::Create { body, marks } => {
                let AttributeValue::M(mut item) = attribute(body) else {
                    return Err(Fault::invalid("the item is not a map"));
                };
                item.extend(shape.key());
                item.extend(
                    marks.pairs(Marks::ATTRIBUTES).map(|(name, value)| (name.into(), text(value))),
                );
                let keys: HashMap<_, _> = (0..)
                    .zip(shape.key.keys())
                    .map(|(index, name)| (format!("#k{index}"), name.clone()))
                    .collect();
                let free: Vec<_> =
                    keys.keys().map(|name| format!("attribute_not_exists({name})")).collect();
                // This read fails unless `key` is the table's real key, which the condition relies on.
                self.record_presence(target).await?;
                let put = client.put_item().table_name(&shape.table).set_item(Some(item.clone()));
                let put = put
                    .condition_expression(free.join(" AND "))
                    .set_expression_attribute_names(Some(keys))
                    .send()
                    .await?;
                Ok(Receipt {
                    made: Some(sight(target, &shape.names, &item).into()),
                    ..Receipt::with_request_id(put.request_id())
                })
            }
            Request::Cancel => {
                let update =
                    client.update_item().table_name(&shape.table).set_key(Some(shape.key()));
                let update = update
                    .update_expression("SET #status = :cancelled")
                    .condition_expression(unchanged);
                let update = update
                    .set_expression_attribute_names(Some(names))
                    .set_expression_attribute_values(Some(values(&shape.names.queued)));
                let updated = update
                    .expression_attribute_values(":cancelled", text(&shape.names.cancelled))
                    .send()
                    .await?;
                Ok(Receipt::with_request_id(updated.request_id()))
            }
            Request::Delete { .. } => {
                let status = target
                    .fact(fact::TERMINAL)
                    .ok_or_else(|| Fault::invalid("no terminal status is on record"))?;
                let delete = client
                    .delete_item()
                    .table_name(&shape.table)
                    .set_key(Some(shape.key()))
                    .condition_expression(unchanged);
                let deleted = delete
                    .set_expression_attribute_names(Some(names))
                    .set_expression_attribute_values(Some(values(status)))
                    .send()
                    .await?;
                Ok(Receipt::with_request_id(deleted.request_id()))
            }
            other => {
                Err(Fault::invalid(format!("no driver can {} a queue record", other.operation())))
            }
        }
    }
}

fn sight(target: &Target, names: &QueueNames, item: &Item) -> Sighting {
    let text = |name: &str| {
        item.get(name)
            .and_then(|value| value.as_s().ok())
            .map(String::as_str)
            .filter(|text| !text.is_empty())
    };
    let status = text(&names.status).unwrap_or_default();
    let stages = [
        (&names.queued, Stage::Queued),
        (&names.succeeded, Stage::Succeeded),
        (&names.failed, Stage::Failed),
        (&names.cancelled, Stage::Cancelled),
    ];
    let claims = match item.get(&names.claim_generation) {
        None | Some(AttributeValue::Null(_)) => 0,
        // A count that cannot be read must not pass for "never claimed" or "claimed once".
        Some(count) => count
            .as_n()
            .or(count.as_s())
            .ok()
            .and_then(|count| count.parse().ok())
            .unwrap_or(u64::MAX),
    };
    let record = Record {
        status: status.into(),
        stage: stages
            .into_iter()
            .find(|(name, _)| *name == status)
            .map_or(Stage::Active, |(_, stage)| stage),
        claims,
        job: [&names.k8s_job_namespace, &names.k8s_job_name, &names.k8s_job_uid]
            .map(|name| text(name).map(String::from)),
        workload_not_created: item.get(&names.workload_not_created)
            == Some(&AttributeValue::Bool(true)),
    };
    let marks = Marks::read(Marks::ATTRIBUTES, text);
    let identity = if marks.claim.is_empty() { "an unmarked record" } else { &marks.claim };
    let sighting = Sighting::new(target.address.clone(), identity, None);
    Sighting { marks, detail: Detail::Record(record.into()), ..sighting }
}
