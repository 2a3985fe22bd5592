//! All that is checked and read before a run exists: pins, work, baseline and fingerprints.

use std::collections::BTreeSet;

use futures::future::join_all;
use quittance_ledger::{
    Address, ClusterAccess, ClusterPin, Event, Evidence, Opening, Place, Scan, StepKind, kind,
    random_id,
};
use quittance_planner::proof::{finished_scan, unfinished_scan};
use quittance_planner::scans::exclusive::baseline_key;
use quittance_planner::world::object::Role;
use quittance_planner::world::{KubernetesWork, Work};
use quittance_replay::State;

use super::Quittance;
use super::keep::require_keepable;
use crate::Error;
use crate::cloud::{Class, Extent, Fault, Inventory, Phase, Select, Survey, ask, fact};
use crate::drivers::Drivers;
use crate::runfile::{Blueprint, IMPLICIT_CLUSTER, UNKNOWN, suggest};

const IDENTITIES_PER_EVENT: usize = 500;

pub(super) struct Preflight {
    /// Their `opening` includes the pins.
    pub drivers: Drivers,
    pub identities: Evidence,
    /// Each step's work, with stand-ins for what is not known yet.
    pub works: Vec<Work>,
    /// Notes on the steps' files, which `plan` shows.
    pub notes: Vec<String>,
    pub baseline: Vec<Event>,
}

pub(super) async fn preflight(
    quittance: &Quittance,
    blueprint: Blueprint,
    opening: Opening,
    with_baseline: bool,
) -> Result<Preflight, Error> {
    let secrets = blueprint.secrets();
    let mut drivers = Drivers::new(
        quittance.host(),
        &Opening { uid: random_id(), ..opening },
        Some(blueprint),
        secrets,
    )
    .await;
    pin(&mut drivers).await?;
    let (identities, _) = identify(&drivers, &[]).await;
    let (works, notes) = try_steps(&mut drivers, None).await?;
    let baseline = if with_baseline {
        [scan(&drivers, &works).await?, fingerprints(&drivers).await?].concat()
    } else {
        Vec::new()
    };
    Ok(Preflight { drivers, identities, works, notes, baseline })
}

pub(super) fn refusal(drivers: &Drivers, key: &str, what: impl std::fmt::Display) -> Error {
    let place =
        drivers.blueprint.as_ref().map(|blueprint| blueprint.position_of(key)).unwrap_or_default();
    Error::Input(drivers.secrets.mask(&format!("{place}: {what}")))
}

pub(super) async fn pin(drivers: &mut Drivers) -> Result<(), Error> {
    let mut scope = drivers.opening.scope.clone();
    if let Some((aws, scope)) = drivers.aws.as_ref().zip(scope.aws.as_mut()) {
        let caller = aws.caller().await.map_err(|fault| match fault.class {
            Class::OutOfScope => refusal(
                drivers,
                "account",
                format!("{fault}; use that account's credentials, or correct `aws.account`"),
            ),
            _ => refusal(drivers, "aws", format!("the AWS account cannot be pinned: {fault}")),
        })?;
        (scope.account, scope.partition) = (caller.account.clone(), caller.partition.clone());
        scope.regions.extend(aws.default_region().filter(|_| scope.regions.is_empty()));
        let scannable = crate::aws::scannable_kinds;
        if let Some(wrong) = scope.kinds.iter().find(|kind| !scannable().any(|it| it == *kind)) {
            return Err(refusal(
                drivers,
                wrong,
                format!("`{wrong}` cannot be scanned for; {}", suggest(wrong, scannable())),
            ));
        }
    }
    for (name, cluster) in scope.clusters.iter_mut().filter(|(_, cluster)| cluster.after.is_empty())
    {
        let pinning = async {
            let driver = drivers.cluster(name)?;
            let pin =
                driver.pin(|written| drivers.cluster_name(written, &Default::default())).await?;
            driver.unknown_kind().await?.map_or(Ok(pin), |kind| {
                Err(Fault::invalid(format!("it has no kind `{kind}`; correct `kinds`")))
            })
        };
        cluster.pin = Some(pinning.await.map_err(|fault| {
            let fix = if fault.class == Class::Denied {
                "; with a role for some namespaces only, list those under `namespaces`"
            } else {
                ""
            };
            refusal(
                drivers,
                &format!("{name}:"),
                format!("cluster {name} cannot be pinned: {fault}{fix}"),
            )
        })?);
    }
    drivers.opening.scope = scope;
    Ok(())
}

/// Works like [`identify`], but refuses an account or a cluster that is not the pinned one.
pub(super) async fn confirm_scope(
    drivers: &Drivers,
    state: &State,
) -> Result<(Evidence, Vec<(Place, Fault)>), Error> {
    let (identities, unreachable) = identify(drivers, &state.waived_places).await;
    match unreachable.iter().find(|(_, fault)| fault.class == Class::OutOfScope) {
        Some((Place::Region(name) | Place::Cluster(name), fault)) => Err(Error::Input(format!(
            "{fault}; use the right credentials, or if the pinned one is gone for good, `quittance waive {} --place {name} --reason TEXT`",
            state.opening.run
        ))),
        _ => Ok((identities, unreachable)),
    }
}

/// Fails if commands have written to the current context, and that now leads to another cluster.
/// They would deploy everything a second time there.
pub(super) async fn require_same_context(drivers: &Drivers, state: &State) -> Result<(), Error> {
    let follows_the_context =
        drivers.blueprint.as_ref().is_some_and(|it| it.draft.scope.clusters.is_empty());
    let pin = state.opening.scope.clusters.get(IMPLICIT_CLUSTER).and_then(|it| it.pin.as_ref());
    match pin.filter(|_| follows_the_context) {
        Some(ClusterPin { access: ClusterAccess::Context(name), .. })
            if drivers.clusters.is_current_context_foreign().await =>
        {
            Err(Error::Input(format!(
                "the scope of run {} has the cluster of the context {name}, and the current context leads to another; switch back to it",
                state.opening.run
            )))
        }
        _ => Ok(()),
    }
}

/// Checks every pin. Returns what the clouds call us, and the places that could not be confirmed.
async fn identify(drivers: &Drivers, waived: &[Place]) -> (Evidence, Vec<(Place, Fault)>) {
    let (mut identities, mut failures) = (Evidence::new(), Vec::new());
    let scope = &drivers.opening.scope;
    let pinned = drivers.clusters.all().into_iter().filter(|(name, _)| {
        scope.clusters[name].pin.is_some() && !waived.contains(&Place::Cluster(name.to_string()))
    });
    let mut regions = scope.aws.iter().flat_map(|aws| &aws.regions).cloned().map(Place::Region);
    let region = regions.find(|region| !waived.contains(region));
    let users = join_all(pinned.map(|(name, cluster)| async move {
        (Place::Cluster(name.clone()), format!("cluster_user/{name}"), cluster.user().await)
    }));
    let callers = join_all(drivers.aws.iter().zip(region).map(|(aws, region)| async move {
        (region, fact::CALLER_ARN.0.into(), aws.caller().await.map(|it| Some(it.arn.clone())))
    }));
    let (callers, users) = futures::join!(callers, users);
    for (place, name, identity) in callers.into_iter().chain(users) {
        match identity {
            Ok(identity) => identities.extend(identity.map(|identity| (name, identity))),
            Err(mut fault) => {
                drivers.secrets.mask_cause(&mut fault.cause);
                failures.push((place, fault));
            }
        }
    }
    (identities, failures)
}

/// Renders each step in the pinned scope, and checks what only the cloud can tell.
pub(super) async fn try_steps(
    drivers: &mut Drivers,
    revised: Option<&State>,
) -> Result<(Vec<Work>, Vec<String>), Error> {
    let Some(blueprint) = &drivers.blueprint else { return Ok(Default::default()) };
    let (mut works, mut notes, mut pins) = (Vec::new(), Vec::new(), Evidence::new());
    let steps = &blueprint.steps;
    for (index, step) in steps.iter().enumerate() {
        let (work, touched) = blueprint.trial(index, drivers.opening.scope.aws.as_ref())?;
        let here = format!("id: {}", step.id);
        pins.extend(
            drivers
                .bootstrap_pins(&touched)
                .await
                .map_err(|fault| refusal(drivers, &here, fault))?,
        );
        // Only programs up to the first command are checked, since a command may install one.
        let first_command = !steps[..index].iter().any(|it| it.kind == StepKind::Command);
        if let Some(command) = work.program()
            && first_command
            && !crate::process::can_start(command)
        {
            let program = &command.argv[0];
            let fix = match command.salt {
                Some(_) if program.ends_with(".yaml") || program.ends_with(".yml") => {
                    "a run file goes before `--`"
                }
                Some(_) if program.contains([' ', '=']) => {
                    "a line for the shell needs `sh -c` in front"
                }
                _ => "install it, or check its path and mode",
            };
            return Err(refusal(
                drivers,
                &here,
                format!("there is no program {program} that can be run; {fix}"),
            ));
        }
        works.push(work);
        notes.extend(blueprint.notes(index, &touched, true));
    }
    require_keepable(blueprint, &works, revised)?;
    let objects = works.iter().flat_map(|work| {
        if let Work::Kubernetes(KubernetesWork { objects, .. }) = work { &objects[..] } else { &[] }
    });
    let definitions: Vec<_> = objects
        .filter(|it| Role::of(&it.address.kind) == Role::Definition)
        .map(|it| it.body.clone())
        .collect();
    for (step, work) in steps.iter().zip(&mut works) {
        let name = step
            .cluster
            .as_deref()
            .filter(|name| drivers.opening.scope.clusters[*name].pin.is_some());
        let (Work::Kubernetes(KubernetesWork { objects, .. }), Some(name)) = (work, name) else {
            continue;
        };
        let located =
            async { drivers.cluster(name)?.resolve_namespaces(objects, &definitions).await };
        let unknown = located
            .await
            .map_err(|fault| Error::Input(drivers.secrets.mask(&fault.to_string())))?;
        // An earlier step may install what defines the kind.
        let may_be_defined = !step.needs.is_empty()
            && objects.iter().any(|it| Role::of(&it.address.kind) == Role::Custom);
        if let Some(unknown) = unknown.filter(|_| !may_be_defined) {
            return Err(Error::Input(drivers.secrets.mask_name(&unknown)));
        }
    }
    drivers.opening.inputs.extend(pins);
    Ok((works, notes))
}

/// Scans every pinned place at once, and returns the events of the baseline.
async fn scan(drivers: &Drivers, works: &[Work]) -> Result<Vec<Event>, Error> {
    let scope = &drivers.opening.scope;
    let require_clean = drivers.blueprint.as_ref().is_some_and(|it| it.require_clean)
        && !drivers.opening.policy.account_wide;
    let regions = scope.aws.iter().flat_map(|aws| {
        aws.regions.iter().map(|it| (Place::Region(it.clone()), &aws.kinds, aws.exclusive))
    });
    let is_exclusive =
        |name: &String| drivers.blueprint.iter().any(|it| it.exclusive.contains_key(name));
    let clusters = scope
        .clusters
        .iter()
        .filter(|(_, it)| it.pin.is_some())
        .map(|(name, it)| (Place::Cluster(name.clone()), &it.kinds, is_exclusive(name)));
    let scans = regions.chain(clusters).map(|(place, declared, exclusive)| async move {
        let claimed = works
            .iter()
            .flat_map(|work| work.claims())
            .map(|(address, _)| address)
            .filter(|it| it.place == place && !it.name.contains(UNKNOWN));
        let mut kinds: BTreeSet<_> =
            claimed.map(|it| (it.kind.clone(), it.namespace().map(String::from))).collect();
        let whole = require_clean || exclusive;
        kinds.extend(declared.iter().filter(|_| whole).map(|kind| (kind.clone(), None)));
        // The final scan adds the kinds that were claimed, and those must not all look new then.
        let has_stacks = exclusive && matches!(place, Place::Region(_));
        kinds.extend(has_stacks.then(|| (kind::STACK.into(), None)));
        let select = if exclusive { Select::Everything } else { Select::AnyRun };
        let survey = Survey {
            place: place.clone(),
            kinds: (!whole || !declared.is_empty()).then_some(kinds),
            select,
            extent: if whole { Extent::All } else { Extent::Listed },
            open_claims: Vec::new(),
            may_be_denied: false,
        };
        let inventory = ask(drivers, vec![survey]).await.remove(0);
        baseline_events(drivers, place, inventory, exclusive, require_clean)
    });
    Ok(join_all(scans).await.into_iter().collect::<Result<Vec<_>, _>>()?.concat())
}

fn baseline_events(
    drivers: &Drivers,
    place: Place,
    inventory: Result<Inventory, Fault>,
    exclusive: bool,
    require_clean: bool,
) -> Result<Vec<Event>, Error> {
    let sightings =
        inventory.iter().flat_map(|it| &it.sightings).filter(|it| it.phase != Phase::Ended);
    let scan = match &inventory {
        Ok(inventory) => finished_scan(place.clone(), inventory, sightings.clone().count() as u64),
        Err(fault) => unfinished_scan(place.clone(), fault.to_string()),
    };
    if let Some(failure) = scan.failure.as_ref().filter(|_| exclusive || require_clean) {
        let key = if exclusive { "exclusive" } else { "require_clean" };
        return Err(refusal(
            drivers,
            key,
            format!("`{key}` needs a complete scan of {place}: {failure}"),
        ));
    }
    let marked: Vec<_> = sightings
        .clone()
        .filter(|it| require_clean && it.marks.show_a_run() && it.phase != Phase::DeletionScheduled)
        // The index lists deleted resources for hours, and an earlier run's must not stop the next.
        .filter(|it| !fact::NOT_RESOLVED.of(it))
        .collect();
    if let Some(first) = marked.first() {
        let (count, address, fix) =
            (marked.len(), &first.address, "`quittance prove --account` lists them all");
        return Err(refusal(
            drivers,
            "require_clean",
            format!(
                "{count} resources in {place} carry another run's mark, such as {address}; {fix}"
            ),
        ));
    }
    let identities: Vec<_> = sightings.filter(|_| exclusive).map(baseline_key).collect();
    let listed = identities
        .chunks(IDENTITIES_PER_EVENT)
        .map(|chunk| Event::Baselined { identities: chunk.into() });
    Ok(listed.chain([Event::Scanned(Scan { baseline: true, ..scan }.into())]).collect())
}

/// Fingerprints the stacks under `protect`.
/// A name without a region is protected wherever in the scope it exists.
async fn fingerprints(drivers: &Drivers) -> Result<Vec<Event>, Error> {
    let regions = drivers.opening.scope.aws.as_ref().map_or(&[][..], |aws| &aws.regions);
    let mut events = Vec::new();
    for written in drivers.blueprint.iter().flat_map(|blueprint| &blueprint.protect) {
        let (only, name) = written
            .split_once('/')
            .map_or((None, written.as_str()), |(region, name)| (Some(region), name));
        let before = events.len();
        for region in regions.iter().filter(|region| only.is_none_or(|only| only == *region)) {
            let read = async { drivers.aws()?.region(region).await?.fingerprint(name).await };
            let fingerprint = read.await.map_err(|fault| {
                refusal(drivers, "protect", format!("{name} cannot be read: {fault}"))
            })?;
            let address = Address::new(kind::STACK, &Place::Region(region.clone()), name);
            events.extend(
                (!fingerprint.is_empty()).then_some(Event::Protected { address, fingerprint }),
            );
        }
        if events.len() == before {
            return Err(refusal(
                drivers,
                "protect",
                format!("there is no stack {written} in the pinned regions; correct `protect`"),
            ));
        }
    }
    Ok(events)
}
