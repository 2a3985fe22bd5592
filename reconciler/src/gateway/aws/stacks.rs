//! What a request to CloudFormation does beyond the names in it.

use quittance_ledger::{Address, Change, Evidence, kind};
use quittance_planner::world::calls::{Call, Sought};

use super::passage::Admitted;
use crate::aws::attachments::Deployment;
use crate::aws::{Arn, Aws};
use crate::cloud::Fault;

/// Lists what the members of the stack that the request deploys would change outside that stack.
/// It fails for an import, after which the stack could change or delete someone else's resource.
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
        let Some(view) = region.change_set_alone(id, field("StackName")).await? else {
            return Ok(Vec::new());
        };
        return match view.changes.iter().find(|it| it.action == "Import") {
            Some(Change { logical_id, .. }) => Err(Fault::invalid(format!(
                "the change set imports {logical_id}, and a run adopts nothing"
            ))),
            None => Ok(view.attachments),
        };
    }
    let name = field("StackName").unwrap_or_default();
    let template = match field("UsePreviousTemplate") {
        Some("true") => region.template_of(name).await?,
        _ => form.get("TemplateBody").cloned(),
    };
    let keeps_some = form.keys().any(|it| it.ends_with(".UsePreviousValue"));
    let previous = if keeps_some { region.parameters_of(name).await? } else { Evidence::new() };
    let parameters = form.iter().filter_map(|(path, name)| {
        let value = form.get(&format!("{}.ParameterValue", path.strip_suffix(".ParameterKey")?));
        Some((name.clone(), value.or(previous.get(name))?.clone()))
    });
    let (template, parameters) = (&template.unwrap_or_default(), parameters.collect());
    region.attachments(Deployment { name, template, parameters, is_changed: &|_| true }).await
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
