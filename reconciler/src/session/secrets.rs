//! A later writer learns the run's secrets again, so that it can mask them.

use std::collections::BTreeSet;

use futures::future::{join_all, try_join_all};
use quittance_ledger::StepKind;
use quittance_ledger::fact::SECRET_PLACES;
use quittance_planner::world::Attempt;
use quittance_planner::world::object::helm_release_of;
use quittance_replay::{Standing, State, Step};
use serde_json::json;

use crate::cloud::Fault;
use crate::drivers::Drivers;
use crate::executor::secret_places::{locate, recover};

/// If a secret stays unknown, no free text from outside is shown or recorded.
pub(super) async fn relearn_secrets(drivers: &Drivers, state: &State) {
    let secrets = &drivers.secrets;
    let mut knows_all =
        state.secrets_in_use().all(|it| secrets.learn_from_environment(it).is_some());
    for step in state.steps.iter().filter(|step| has_secret_manifests(state, step)) {
        let (attempt, aws) = (Attempt::latest(state, step), state.opening.scope.aws.as_ref());
        knows_all &= drivers.blueprint.as_ref().is_some_and(|it| it.learn_secrets(&attempt, aws));
    }
    let (of_secrets, earlier) =
        futures::join!(read_from_clusters(drivers, state), read_earlier_values(drivers, state));
    if !(of_secrets && earlier && knows_all) {
        secrets.withhold_free_text();
    }
}

/// Says whether the run file has the values of Secrets that the step has made.
pub(super) fn has_secret_manifests(state: &State, step: &Step) -> bool {
    step.spec.kind == StepKind::Kubernetes
        && state.revision() == 1
        && state.resources_of(step).any(|it| it.claim.is_some() && it.is("Secret"))
}

/// Reads the Secrets that tracked commands and earlier revisions have made, since no file has them.
/// Says if that worked.
async fn read_from_clusters(drivers: &Drivers, state: &State) -> bool {
    let tracks = state.steps.iter().any(|step| step.spec.track && step.attempt > 0);
    let secrets = state.resources.iter().filter(|resource| {
        resource.is("Secret")
            && !resource.standing.is_settled()
            && helm_release_of(&resource.address).is_none()
    });
    let secrets = secrets.filter(|_| tracks || state.revision() > 1);
    let namespaces: BTreeSet<_> =
        secrets.filter_map(|it| Some((&it.address.place, it.address.namespace()?))).collect();
    let reads = namespaces.into_iter().map(|(place, namespace)| async move {
        drivers.cluster_at(place)?.relearn_secrets(namespace, &drivers.secrets).await
    });
    try_join_all(reads).await.is_ok()
}

/// Reads back what earlier writers put where a secret belongs, since its value may have changed.
/// Says if that worked.
async fn read_earlier_values(drivers: &Drivers, state: &State) -> bool {
    let present = state
        .resources
        .iter()
        .filter(|it| matches!(it.standing, Standing::Owned | Standing::Excepted));
    let reads = present.map(|resource| async move {
        let (address, secrets) = (&resource.address, &drivers.secrets);
        let outputs = resource.preparations.iter().rev().find_map(|it| it.outputs.as_ref());
        let in_outputs = outputs.and_then(|outputs| locate(&json!({"outputs": outputs}), secrets));
        let recorded = SECRET_PLACES.of(resource).filter(|it| !it.is_empty());
        let places = Vec::from_iter(recorded.into_iter().chain(in_outputs.as_deref()));
        if !places.is_empty() && !state.waived_places.contains(&address.place) {
            let documents = drivers.documents(resource).await?;
            let each =
                documents.iter().flat_map(|document| places.iter().map(move |it| (document, it)));
            for (number, (document, places)) in each.enumerate() {
                recover(
                    document,
                    places,
                    &format!("{}-{}-{number}", address.local_name(), resource.id.0),
                    secrets,
                );
            }
        }
        Ok::<_, Fault>(())
    });
    join_all(reads).await.iter().all(Result::is_ok)
}
