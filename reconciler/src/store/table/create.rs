//! `table create`: on demand, protected from deletion, with point-in-time recovery.

use std::time::Duration;

use aws_sdk_dynamodb::types::{
    AttributeDefinition, BillingMode, GlobalSecondaryIndex, KeySchemaElement, KeyType,
    PointInTimeRecoverySpecification, Projection, ProjectionType, ScalarAttributeType,
};
use backon::{ConstantBuilder, Retryable};
use quittance_ledger::AwsScope;

use super::{CALL_TIMEOUT, OPEN_INDEX, Table};
use crate::Error;
use crate::aws::{Arn, Aws, OrFault};
use crate::cloud::{Class, Fault};

const MAX_WAIT_SECONDS: u32 = 300;

/// Creates the table and returns its ARN. A second call finishes what an interrupted one began.
pub(crate) async fn create(name: &str) -> Result<String, Error> {
    let table = Table::unverified(name).await?;
    if let Some(arn) = Arn::parse(name) {
        let scope = AwsScope { regions: vec![arn.region.into()], ..AwsScope::default() };
        let aws = Aws::new(&scope, CALL_TIMEOUT).await;
        if aws.caller().await.map_err(|fault| table.failure(fault))?.account != arn.account {
            return Err(Error::Input(format!(
                "a table in the account {} is created with that account's credentials",
                arn.account
            )));
        }
    }
    match table.with_retries(|| table.request_creation()).await {
        Err(fault) if fault.cause.code != "ResourceInUseException" => {
            return Err(table.failure(fault));
        }
        _ => {}
    }
    // A new table can be unknown for a moment.
    let pauses = ConstantBuilder::new().with_delay(Duration::from_secs(1)).with_max_times(5);
    let table = (|| Table::connect(name)).retry(pauses).await?;
    let recovery =
        PointInTimeRecoverySpecification::builder().point_in_time_recovery_enabled(true).build();
    let recovery = recovery.or_fault().map_err(|fault| table.failure(fault))?;
    let request = table
        .client
        .update_continuous_backups()
        .table_name(name)
        .point_in_time_recovery_specification(recovery);
    for _ in 0..MAX_WAIT_SECONDS {
        match table.with_retries(|| async { request.clone().send().await.or_fault() }).await {
            Ok(_) => return Ok(table.arn),
            // Refused until the table is active.
            Err(fault)
                if ["ContinuousBackupsUnavailableException", "TableNotFoundException"]
                    .contains(&&*fault.cause.code) => {}
            Err(fault) => return Err(table.failure(fault)),
        }
        tokio::time::sleep(Duration::from_secs(1)).await;
    }
    Err(table.failure(Fault::new(
        Class::Unavailable,
        "it is still not active; run `quittance table create` again",
        "",
    )))
}

impl Table {
    async fn request_creation(&self) -> Result<(), Fault> {
        let key = |name: &str, role| {
            KeySchemaElement::builder().attribute_name(name).key_type(role).build().or_fault()
        };
        let attribute = |name: &str, sort| {
            AttributeDefinition::builder()
                .attribute_name(name)
                .attribute_type(sort)
                .build()
                .or_fault()
        };
        let open_runs = (GlobalSecondaryIndex::builder().index_name(OPEN_INDEX))
            .key_schema(key(OPEN_INDEX, KeyType::Hash)?)
            .key_schema(key("pk", KeyType::Range)?)
            .projection(Projection::builder().projection_type(ProjectionType::KeysOnly).build());
        let name = Arn::parse(&self.name)
            .map_or(&*self.name, |arn| arn.resource.trim_start_matches("table/"));
        let request =
            (self.client.create_table().table_name(name).billing_mode(BillingMode::PayPerRequest))
                .deletion_protection_enabled(true)
                .attribute_definitions(attribute("pk", ScalarAttributeType::S)?)
                .attribute_definitions(attribute("sk", ScalarAttributeType::N)?)
                .attribute_definitions(attribute(OPEN_INDEX, ScalarAttributeType::N)?)
                .key_schema(key("pk", KeyType::Hash)?)
                .key_schema(key("sk", KeyType::Range)?)
                .global_secondary_indexes(open_runs.build().or_fault()?);
        request.send().await.map(drop).or_fault()
    }
}
