//! A command's data calls. It may add to anyone's store, and only destroy what is in the run's.

use quittance_ledger::{Address, fact};
use quittance_replay::{Resource, Standing, pattern_of};

use super::join;
use super::subjects::{self, Subject};
use crate::command_requests::Case;
use crate::context::{Planner, Progress, at_rest};
use crate::keep_and_shared::shared;
use crate::ownership::settling::was_deleted;
use crate::world::Refusal;
use crate::world::calls::{ANY_STORE, Call, Sought};

/// A list of stores must fit in an event, and on a screen.
const MAX_STORES: usize = 200;
/// What the stacks that are always shared have for their tools' uploads.
const STORES_OF_TOOLS: [&str; 2] =
    ["AWS::S3::Bucket/cdk-*-assets-*", "AWS::S3::Bucket/aws-sam-cli-managed-default-*"];

/// Names the store for the verdict. It is not read, since a role may be allowed only to write to it.
pub(super) fn add_to(p: &mut Planner, case: &Case, store: &Address) -> Progress<Refusal> {
    if store.name.is_empty() || is_on_record(p, case, store)? {
        return Ok(Refusal::Unwatched);
    }
    let (written, name) = (fact::WROTE_TO.of(case.processes), pattern_of(store));
    if !p.state.at(store).any(Resource::was_owned) {
        let is_full =
            written.clone().count() >= MAX_STORES && !written.clone().any(|it| it == name);
        let name = if is_full { "and more".into() } else { name };
        let others = written.filter(|it| *it != name);
        let mut stores = Vec::from_iter(others.chain([name.as_str()]));
        stores.sort_unstable();
        p.note(case.processes, [fact::WROTE_TO.is(stores)])?;
    }
    let is_for_uploads = STORES_OF_TOOLS.iter().any(|it| shared::matches(it, store));
    Ok(match is_for_uploads || shared::covers(p, case.step, store) {
        true => Refusal::Unwatched,
        false => Refusal::OnlyAdditions,
    })
}

/// A call that lists no change is for a store in another account.
pub(super) fn destroy_in<'a>(
    p: &mut Planner<'a>,
    case: &Case<'a>,
    call: &Call,
) -> Progress<Refusal> {
    let store = &case.request.address;
    if shared::covers(p, case.step, store) {
        return Ok(Refusal::Unwatched);
    }
    let refusal = Refusal::Forbidden(format!(
        "{store} is not this run's, and {} could delete or overwrite its data; to allow that, {}",
        call.action,
        shared::how_to_share(p.state, store)
    ));
    let Some(sought) = call.changes.first() else { return Ok(refusal) };
    if is_on_record(p, case, store)? {
        return Ok(Refusal::Unwatched);
    }
    if store.name == ANY_STORE {
        return Ok(refusal);
    }
    let found = join(p, call, &store.place).and_then(|()| subjects::find(p, case, sought));
    at_rest(found.as_ref().map(drop).map_err(Clone::clone))?;
    Ok(match found.as_deref() {
        Ok([Subject::Ours(ours)]) if was_deleted(ours) => Refusal::NotFound,
        Ok([Subject::Ours(_) | Subject::PartOf(_) | Subject::Shared(_)]) => Refusal::Unwatched,
        Ok([Subject::Missing { .. }]) => Refusal::NotFound,
        _ => refusal,
    })
}

pub(super) fn is_on_record(p: &mut Planner, case: &Case, store: &Address) -> Progress<bool> {
    // Once the command has deleted it, someone else may have its name.
    let is_ours =
        |it: &Resource| it.standing == Standing::Owned && !p.state.lineage(it).any(was_deleted);
    let mut of_its_type = p.state.resources.iter().filter(|it| it.is(&store.kind));
    if p.state.at(store).any(is_ours) || store.name == ANY_STORE && of_its_type.any(is_ours) {
        return Ok(true);
    }
    subjects::record_earlier_results(p, case, &Sought::named(store.clone()))?;
    at_rest(subjects::record_members_in(p, case, &store.place)).map(|()| false)
}
