//! SSM parameters. A SecureString is never decrypted.

use async_trait::async_trait;
use aws_sdk_ssm::Client;
use aws_sdk_ssm::operation::RequestId;
use aws_sdk_ssm::types::ResourceTypeForTagging;

use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Arn, OrFault, Region, gather, time};
use crate::cloud::{Fault, Receipt, Sighting, Target};

pub struct Parameters;

/// Lists every parameter at any depth below `paths`.
pub async fn parameters_under(region: &Region<'_>, paths: &[&str]) -> Result<Vec<Sighting>, Fault> {
    let mut names = Vec::new();
    for path in paths {
        let request = region
            .reads(Client::new)
            .get_parameters_by_path()
            .path(path.trim_end_matches('/'))
            .recursive(true);
        let pages = request.into_paginator().send().try_collect().await.or_fault()?;
        names.extend(
            pages
                .into_iter()
                .flat_map(|page| page.parameters.unwrap_or_default())
                .filter_map(|it| it.name),
        );
    }
    Ok(gather(names.iter().map(|name| Parameters.get(region, name)))
        .await?
        .into_iter()
        .flatten()
        .collect())
}

#[async_trait]
impl Reader for Parameters {
    fn kind(&self) -> &str {
        "AWS::SSM::Parameter"
    }

    /// The ARN does not show whether a name of one level has a leading slash, but SSM finds the
    /// parameter under either spelling.
    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource.strip_prefix("parameter").filter(|_| arn.service == "ssm")
    }

    /// Takes the date of version 1 as the creation time. SSM drops that version after 100 more.
    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let read = async {
            let client = region.reads(Client::new);
            let parameter = client
                .get_parameter()
                .name(name)
                .send()
                .await
                .or_fault()?
                .parameter
                .ok_or_else(|| Fault::incomplete("parameter"))?;
            let created = match parameter.version() {
                1 => parameter.last_modified_date,
                _ => {
                    let pages = client
                        .get_parameter_history()
                        .name(name)
                        .into_paginator()
                        .send()
                        .try_collect()
                        .await
                        .or_fault()?;
                    pages
                        .iter()
                        .flat_map(|page| page.parameters())
                        .find(|it| it.version() == 1)
                        .and_then(|it| it.last_modified_date)
                }
            };
            let (name, arn) = (parameter.name().unwrap_or(name), parameter.arn().unwrap_or(name));
            let listed = client
                .list_tags_for_resource()
                .resource_type(ResourceTypeForTagging::Parameter)
                .resource_id(name)
                .send()
                .await
                .or_fault()?;
            let tags = listed.tag_list().iter().map(|tag| (tag.key(), tag.value())).collect();
            Ok::<_, Fault>(
                Found { name, arn, unique_id: None, created: time(created.as_ref()), tags }
                    .sighting(self, region),
            )
        };
        read.await.or_missing(&["ParameterNotFound", "InvalidResourceId"])
    }

    fn is_listed_with_dates(&self) -> bool {
        true
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        let pages = region
            .reads(Client::new)
            .describe_parameters()
            .max_results(50)
            .into_paginator()
            .send()
            .try_collect()
            .await
            .or_fault()?;
        Ok(pages
            .into_iter()
            .flat_map(|page| page.parameters.unwrap_or_default())
            .filter_map(|it| Some(Listed::dated(it.name?, it.last_modified_date.as_ref())))
            .collect())
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let deleted = region
            .writes(Client::new)
            .delete_parameter()
            .name(&target.address.name)
            .send()
            .await
            .or_fault()?;
        Ok(Receipt::with_request_id(deleted.request_id()))
    }
}
