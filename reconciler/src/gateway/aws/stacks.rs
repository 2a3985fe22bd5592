//! What a request to CloudFormation does beyond the names in it.

use quittance_ledger::{Address, Evidence, kind};
use quittance_planner::world::calls::{Call, Sought};

use super::passage::Admitted;
use crate::aws::attachments::{Deployment, HIDDEN};
use crate::aws::{Arn, Aws};
use crate::cloud::Fault;

/// Lists what the members of the stack that the request deploys would change outside that stack.
pub(super) async fn attachments(
    aws: &Aws,
    request: &Admitted,
    body: &[u8],
) -> Result<Vec<Address>, Fault> {
    let action = request.operation.name.strip_prefix("cloudformation:");
    let Some(action @ ("CreateStack" | "UpdateStack" | "ExecuteChangeSet")) = action else {
        return Ok(Vec::new());
    };
    // The operation's own fields leave out long values, and the positions in a list.
    let form = Evidence::from_iter(form_urlencoded::parse(body).into_owned());
    let field = |name: &str| form.get(name).map(String::as_str);
    let region = aws.region(&request.signature.region).await?;
    if action == "ExecuteChangeSet" {
        let id = field("ChangeSetName").unwrap_or_default();
        return region.attachments_of_change_set(id, field("StackName")).await;
    }
    let parameters = form.iter().filter_map(|(path, name)| {
        let value = field(&format!("{}Value", path.strip_suffix("Key")?));
        path.starts_with("Parameters.").then(|| (name.clone(), value.unwrap_or(HIDDEN).into()))
    });
    let stack = Deployment {
        name: field("StackName").unwrap_or_default(),
        template: field("TemplateBody").unwrap_or_default(),
        parameters: parameters.collect(),
        is_changed: &|_| true,
    };
    region.attachments(stack).await
}

/// A change set's ARN stands for its stack, which the request need not name.
pub(super) async fn find_stack_of_change_set(aws: &Aws, call: &mut Call) -> Result<(), Fault> {
    let change_sets =
        Vec::from_iter(call.changes.extract_if(.., |it| it.address.kind == kind::CHANGE_SET));
    for Sought { address, .. } in
        change_sets.into_iter().filter(|it| Arn::parse(&it.address.name).is_some())
    {
        let region = aws.region(&address.place.to_string()).await?;
        if let Some(stack) = region.stack_of_change_set(&address.name).await? {
            call.changes = vec![Sought::named(Address::new(kind::STACK, &address.place, stack))];
        }
    }
    Ok(())
}
