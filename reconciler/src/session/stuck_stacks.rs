//! Remedies for a stack that cannot be deleted as it is. Each is recorded before it is applied.

use quittance_ledger::{Event, Purpose, evidence, kind};
use quittance_planner::Goal;
use quittance_planner::world::stack::{DELETION_ROLE, MAY_ABANDON};
use quittance_replay::{Resource, Standing, State, Status};

use super::Quittance;
use super::reload::Source;
use super::writer::{secrets_of, status, unmasked};
use crate::Error;
use crate::aws::Arn;
use crate::runfile::suggest;

/// What may be done to get stuck stacks deleted. A stack is given by its name or its ARN.
#[derive(Clone, Debug, Default)]
pub struct Remedies {
    /// Stacks whose members are left behind, as residue, if they fail the deletion.
    pub abandon: Vec<String>,
    /// Pairs of a stack and the ARN of a role to delete it under, in place of its own.
    pub roles: Vec<(String, String)>,
}

impl Quittance {
    /// Records the remedies, which also hold for later writers, and then tears down.
    pub async fn teardown_with(&self, run: &str, remedies: &Remedies) -> Result<Status, Error> {
        let state = self.with_run(run, async |lock, state| {
            let notes = remedies.notes(&state)?;
            self.pursue(lock, state, Source::Recorded, (Purpose::Teardown, Goal::Teardown), notes)
                .await
        });
        Ok(status(&state.await?))
    }
}

impl Remedies {
    fn notes(&self, state: &State) -> Result<Vec<Event>, Error> {
        let account = state.opening.scope.aws.as_ref().map_or("", |aws| &aws.account);
        let is_our_role = |arn: Arn| arn.account == account && arn.resource.starts_with("role/");
        if let Some((_, role)) =
            self.roles.iter().find(|(_, it)| !Arn::parse(it).is_some_and(is_our_role))
        {
            return Err(Error::Input(format!(
                "`{role}` is not the ARN of a role in the account {account}"
            )));
        }
        // A person may give the name as `status` shows it, or as the cloud does.
        let plain = unmasked(state, &secrets_of(&state.opening));
        let abandoned = self.abandon.iter().map(|stack| (stack, MAY_ABANDON.set()));
        let roles = self.roles.iter().map(|(stack, role)| (stack, DELETION_ROLE.is(role)));
        let note = |(name, fact): (&String, _)| {
            let stack = stack_called(state, name)
                .or_else(|unknown| stack_called(&plain, name).map_err(|_| unknown))?;
            Ok(Event::Noted { resource: stack.id, facts: evidence([fact]) })
        };
        abandoned.chain(roles).map(note).collect()
    }
}

fn stack_called<'a>(state: &'a State, name: &str) -> Result<&'a Resource, Error> {
    let stacks =
        state.resources.iter().filter(|it| it.is(kind::STACK) && it.standing == Standing::Owned);
    match Vec::from_iter(stacks.clone().filter(|stack| stack.names().any(|it| it == name)))[..] {
        [only] => Ok(only),
        [] => {
            let choices = suggest(name, stacks.map(|it| it.address.name.as_str()));
            Err(Error::Input(format!("the run owns no stack `{name}`; {choices}")))
        }
        ref several => {
            let arns =
                Vec::from_iter(several.iter().filter_map(|it| it.identity.as_deref())).join(", ");
            Err(Error::Input(format!("several stacks are called `{name}`; name one of {arns}")))
        }
    }
}
