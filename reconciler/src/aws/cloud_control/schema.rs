//! What the registry says of a type. It differs by region, and is asked once for each.

use std::collections::HashMap;
use std::sync::{Arc, Mutex, PoisonError};

use aws_sdk_cloudformation::Client;
use aws_sdk_cloudformation::types::RegistryType;
use serde::Deserialize;
use serde::de::IgnoredAny;
use tokio::sync::OnceCell;

use crate::aws::fault::garbled;
use crate::aws::{OrFault, Region};
use crate::cloud::Fault;

type Described = OnceCell<Result<Arc<Schema>, Fault>>;

/// Cached schemas, by region and type.
#[derive(Default)]
pub(in crate::aws) struct Schemas(Mutex<HashMap<(String, String), Arc<Described>>>);

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
pub(super) struct Schema {
    primary_identifier: Vec<String>,
    read_only_properties: Vec<String>,
    handlers: HashMap<String, IgnoredAny>,
}

impl Schema {
    /// The properties that make up an identifier, in order.
    pub fn parts(&self) -> Vec<&str> {
        self.primary_identifier.iter().map(|path| path.trim_start_matches("/properties/")).collect()
    }

    pub fn read_only(&self) -> Vec<&str> {
        self.read_only_properties
            .iter()
            .map(|path| path.trim_start_matches("/properties/"))
            .collect()
    }
}

impl Region<'_> {
    /// Returns the schema of a type that Cloud Control can read.
    pub(super) async fn schema(&self, kind: &str) -> Result<Arc<Schema>, Fault> {
        let cell = {
            let mut schemas = self.aws.schemas.0.lock().unwrap_or_else(PoisonError::into_inner);
            schemas.entry((self.name.clone(), kind.into())).or_default().clone()
        };
        let described = cell.get_or_try_init(|| async {
            match self.describe_type(kind).await {
                Err(fault) if !fault.is_lasting() => Err(fault),
                lasting => Ok(lasting),
            }
        });
        described.await?.clone()
    }

    async fn describe_type(&self, kind: &str) -> Result<Arc<Schema>, Fault> {
        let request = self.reads::<Client>().describe_type().r#type(RegistryType::Resource);
        let text = request.type_name(kind).send().await.or_fault()?.schema.unwrap_or_default();
        let schema: Schema = serde_json::from_str(&text).map_err(garbled)?;
        match schema.handlers.contains_key("read") {
            true => Ok(schema.into()),
            false => Err(Fault::invalid("it has no handler")),
        }
    }
}
