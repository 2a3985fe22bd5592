//! Lambda functions. They have no creation time, so their mark tells them apart.

use async_trait::async_trait;
use aws_sdk_lambda::Client;
use aws_sdk_lambda::operation::RequestId;
use quittance_planner::kinds::logs::FUNCTION as KIND;

use crate::aws::reader::{Found, Listed, Reader, pairs};
use crate::aws::{Arn, OrFault, Region};
use crate::cloud::{Class, Fault, Receipt, Sighting, Target};

pub struct Functions;

#[async_trait]
impl Reader for Functions {
    fn kind(&self) -> &str {
        KIND
    }

    fn log_groups(&self, name: &str) -> Vec<String> {
        vec![format!("/aws/lambda/{name}")]
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource.strip_prefix("function:").filter(|_| arn.service == "lambda")
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let found = region.reads(Client::new).get_function().function_name(name).send().await;
        let Some(function) = found.or_missing(&["ResourceNotFoundException"])? else {
            return Ok(None);
        };
        // Without permission to list tags, Lambda still answers, and leaves them out.
        if let Some(error) = function.tags_error() {
            return Err(Fault::new(Class::Denied, error.error_code(), error.message())
                .in_call(Some("ListTags")));
        }
        let arn = &region.arn("lambda", &format!("function:{name}"));
        Ok(Some(
            Found { name, arn, unique_id: None, created: None, tags: pairs(function.tags()) }
                .sighting(self, region),
        ))
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let functions = region
            .reads(Client::new)
            .list_functions()
            .into_paginator()
            .items()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        Ok(functions.into_iter().filter_map(|it| it.function_name).map(Listed::named).collect())
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let deleted = region
            .writes(Client::new)
            .delete_function()
            .function_name(&target.address.name)
            .send()
            .await
            .or_fault()?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
