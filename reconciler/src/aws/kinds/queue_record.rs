//! Queue records in DynamoDB. Every write has a condition, and every read is consistent.

use std::collections::HashMap;

use async_trait::async_trait;
use aws_sdk_dynamodb::Client;
use aws_sdk_dynamodb::operation::RequestId;
use aws_sdk_dynamodb::types::AttributeValue;
use quittance_ledger::{Evidence, Proof};
use quittance_planner::kinds::queue_record::{Detail, SHAPE, Stage, TERMINAL};
use serde::Deserialize;
use serde_json::Value;

use super::{Driver, unsupported};
use crate::aws::{OrFault, Region};
use crate::cloud::{Absence, Class, Fault, Marks, Presence, Receipt, Request, Sighting, Target};
use crate::runfile::QueueNames;

type Item = HashMap<String, AttributeValue>;

/// Recorded with the claim, so that the record can be read and deleted without the run file.
#[derive(Deserialize)]
struct Shape {
    table: String,
    key: Evidence,
    names: QueueNames,
}

impl Shape {
    fn of(target: &Target) -> Result<Self, Fault> {
        let shape = serde_json::from_str(SHAPE.of(target).unwrap_or_default());
        shape.map_err(|error| {
            Fault::caused_by(Class::Invalid, "the claim does not describe the record", error)
        })
    }

    fn key(&self) -> Item {
        self.key.iter().map(|(name, value)| (name.clone(), text(value))).collect()
    }
}

fn text(value: &str) -> AttributeValue {
    AttributeValue::S(value.into())
}

pub struct Records;

#[async_trait]
impl Driver for Records {
    async fn presence(&self, region: &Region<'_>, target: &Target) -> Result<Presence, Fault> {
        let shape = Shape::of(target)?;
        let get = region.reads::<Client>().get_item().table_name(&shape.table);
        let found = get.set_key(Some(shape.key())).consistent_read(true).send().await;
        Ok(match found.or_missing(&["ResourceNotFoundException"])? {
            Some(found) => {
                Presence::read(found.item.map(|item| sight(target, &shape.names, &item)))
            }
            None => Presence::Absent(Absence::by(Proof::Container)),
        })
    }

    async fn send(
        &self,
        region: &Region<'_>,
        target: &Target,
        request: &Request,
    ) -> Result<Receipt, Fault> {
        let (shape, client) = (Shape::of(target)?, region.writes::<Client>());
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
                // This read fails unless `key` is the table's real key, which the
                // condition relies on.
                self.presence(region, target).await?;
                put(&client, target, &shape, body, marks).await
            }
            Request::Cancel => {
                let update =
                    (client.update_item().table_name(&shape.table).set_key(Some(shape.key())))
                        .update_expression("SET #status = :cancelled")
                        .condition_expression(unchanged)
                        .set_expression_attribute_names(Some(names))
                        .set_expression_attribute_values(Some(values(&shape.names.queued)))
                        .expression_attribute_values(":cancelled", text(&shape.names.cancelled));
                Ok(Receipt::with_request_id(update.send().await.or_fault()?.request_id()))
            }
            Request::Delete { .. } => {
                let status = TERMINAL.of(target);
                let status =
                    status.ok_or_else(|| Fault::invalid("no terminal status is on record"))?;
                let delete =
                    (client.delete_item().table_name(&shape.table).set_key(Some(shape.key())))
                        .condition_expression(unchanged)
                        .set_expression_attribute_names(Some(names))
                        .set_expression_attribute_values(Some(values(status)));
                Ok(Receipt::with_request_id(delete.send().await.or_fault()?.request_id()))
            }
            other => Err(unsupported(target, other)),
        }
    }
}

async fn put(
    client: &Client,
    target: &Target,
    shape: &Shape,
    body: &Value,
    marks: &Marks,
) -> Result<Receipt, Fault> {
    let mut item: Item = serde_dynamo::to_item(body)
        .map_err(|error| Fault::caused_by(Class::Invalid, "the item is not a map", error))?;
    item.extend(shape.key());
    item.extend(marks.pairs(Marks::ATTRIBUTES).map(|(name, value)| (name.into(), text(value))));
    let keys =
        (0..).zip(shape.key.keys()).map(|(index, name)| (format!("#k{index}"), name.clone()));
    let keys: HashMap<_, _> = keys.collect();
    let free: Vec<_> = keys.keys().map(|name| format!("attribute_not_exists({name})")).collect();
    let made = Some(sight(target, &shape.names, &item).into());
    let put = (client.put_item().table_name(&shape.table).set_item(Some(item)))
        .condition_expression(free.join(" AND "))
        .set_expression_attribute_names(Some(keys));
    Ok(Receipt { made, ..Receipt::with_request_id(put.send().await.or_fault()?.request_id()) })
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
    let times_taken = match item.get(&names.claim_generation) {
        None | Some(AttributeValue::Null(_)) => 0,
        // A count that cannot be read must not pass for "never claimed" or "claimed once".
        Some(count) => count
            .as_n()
            .or(count.as_s())
            .ok()
            .and_then(|count| count.parse().ok())
            .unwrap_or(u64::MAX),
    };
    let detail = Detail {
        status: status.into(),
        stage: stages
            .into_iter()
            .find(|(name, _)| *name == status)
            .map_or(Stage::Active, |(_, stage)| stage),
        times_taken,
        job: [&names.k8s_job_namespace, &names.k8s_job_name, &names.k8s_job_uid]
            .map(|name| text(name).map(String::from)),
        workload_not_created: item.get(&names.workload_not_created)
            == Some(&AttributeValue::Bool(true)),
    };
    let marks = Marks::read(Marks::ATTRIBUTES, text);
    let identity = if marks.claim.is_empty() { "an unmarked record" } else { &marks.claim };
    let sighting = Sighting::new(target.address.clone(), identity, None);
    Sighting { marks, ..sighting }.with_detail(detail)
}
