//! `plan`: what a run would do. It never writes anything, anywhere.

use std::collections::{BTreeMap, BTreeSet};

use futures::future::join_all;
use quittance_ledger::{Address, Opening, Place, StepDefinition};
use quittance_planner::context::Kinds;
use quittance_planner::keeping::shared;
use quittance_planner::preview::{self, Action, DeclaredMember};
use quittance_planner::world::object::namespace_of;
use quittance_planner::world::{StackWork, Template, Work};
use serde::{Serialize, Serializer};

use super::keep::require_keepable;
use super::opening::Mode;
use super::preflight::preflight;
use super::{Quittance, RunOptions};
use crate::Error;
use crate::cloud::{Presence, ReadPresence, Sighting, Target, ask, batches};
use crate::drivers::Drivers;
use crate::runfile::Declarations;
use crate::runfile::UNKNOWN;

const CLUSTER_TOOLS: [&str; 7] =
    ["helm", "helmfile", "kubectl", "kustomize", "skaffold", "kapp", "oc"];

#[derive(Debug, Serialize)]
pub(crate) struct Preview {
    pub run: String,
    /// These describe the pins, and are empty if the preview was made offline.
    pub scope: Vec<String>,
    /// The steps are in the order in which they would be worked on.
    pub steps: Vec<StepPreview>,
    /// These name the secrets that each file asks for and the commands that are not tracked, and
    /// say what is done with Helm's hooks and with repeated objects.
    pub notes: Vec<String>,
}

#[derive(Debug, Serialize)]
pub(crate) struct StepPreview {
    pub id: String,
    pub kind: String,
    pub needs: Vec<String>,
    pub resources: Vec<ResourcePreview>,
}

#[derive(Debug, Serialize)]
pub(crate) struct ResourcePreview {
    #[serde(serialize_with = "as_text")]
    pub action: Action,
    pub kind: String,
    pub name: String,
    pub place: String,
    /// This tells the user what to do if the name is taken.
    #[serde(skip)]
    pub advice: &'static str,
}

fn as_text<S: Serializer>(action: &Action, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(action)
}

impl ResourcePreview {
    pub(super) fn of(kinds: &Kinds, action: Action, address: &Address) -> Self {
        Self {
            action,
            kind: address.kind.clone(),
            advice: quittance_planner::world::object::name_advice(address),
            name: address.name.replace(UNKNOWN, "(known later)"),
            place: address.place.to_string().replace(UNKNOWN, ""),
        }
    }
}

impl Preview {
    /// Says why a step would fail, if the preview shows that one would.
    pub fn obstacle(&self) -> Option<String> {
        self.steps.iter().flat_map(|step| &step.resources).find_map(|it| {
            let ResourcePreview { kind, name, advice, .. } = it;
            match it.action {
                Action::Collides => {
                    Some(format!("{kind} {name} already exists, so its step would fail; {advice}"))
                }
                Action::Blocked => {
                    Some(format!("{kind} {name} cannot be changed, so its step would fail"))
                }
                _ => None,
            }
        })
    }
}

impl Quittance {
    pub(crate) async fn plan(&self, options: &RunOptions, offline: bool) -> Result<Preview, Error> {
        let (blueprint, opening) = self.draft(options, Mode::Steps)?;
        let (secrets, specs) = (blueprint.secrets(), blueprint.steps.clone());
        let (opening, works, mut notes, taken) = if offline {
            let (mut works, mut notes) = (Vec::new(), Vec::new());
            for step in 0..opening.steps.len() {
                let (work, touched) = blueprint.trial(step, opening.scope.aws.as_ref())?;
                works.push(work);
                notes.extend(blueprint.notes(step, &touched, true));
            }
            require_keepable(&blueprint, &works, None)?;
            (opening, works, notes, BTreeMap::new())
        } else {
            let checked = preflight(self, blueprint, opening, true).await?;
            let taken = read_claimed(&checked.drivers, &checked.works).await?;
            (checked.drivers.opening, checked.works, checked.notes, taken)
        };
        notes.extend(works.iter().filter_map(|work| suggest_tracking(&opening, work)));
        let (kinds, mut made) = (&quittance_planner::kinds::built_in(), BTreeSet::new());
        let steps = order(&specs).into_iter().map(|index| {
            let (step, work) = (&specs[index], works[index].rules());
            let claims = work.claims().into_iter().map(|(address, _)| {
                let is_in_own_namespace =
                    namespace_of(address).is_some_and(|it| made.contains(&it));
                if shared::is_listed(&specs[index].shared, address, is_in_own_namespace) {
                    return (Action::Share, address.clone());
                }
                let action = match made.insert(address) {
                    _ if taken.contains_key(address) => Action::Collides,
                    true => preview::first_action(address),
                    false => Action::Update,
                };
                (action, address.clone())
            });
            let members = work.stacks().iter().flat_map(|stack| left_behind(step, stack));
            let mut resources: Vec<_> = claims
                .chain(members)
                .map(|(action, address)| ResourcePreview::of(kinds, action, &address))
                .collect();
            resources.iter_mut().for_each(|it| it.name = secrets.mask_name(&it.name));
            step_preview(&specs, index, resources)
        });
        let aws = opening
            .scope
            .aws
            .iter()
            .filter(|_| !offline)
            .map(|aws| format!("account {} in {}", aws.account, aws.regions.join(", ")));
        let clusters =
            opening.scope.clusters.iter().filter(|_| !offline).map(
                |(name, cluster)| match &cluster.pin {
                    Some(pin) => pin
                        .namespace_uids
                        .iter()
                        .fold(format!("cluster {name}"), |text, (namespace, uid)| {
                            format!("{text}, {namespace} {uid}")
                        }),
                    None => format!("cluster {name}, pinned once it exists"),
                },
            );
        Ok(Preview {
            run: opening.run.clone(),
            steps: steps.collect(),
            scope: aws.chain(clusters).collect(),
            notes,
        })
    }
}

/// Suggests `track` for a command that has a cluster in its scope, or names a tool for one.
fn suggest_tracking(opening: &Opening, work: &Work) -> Option<String> {
    let Work::Command(command) = work else { return None };
    let mut words = command.argv.iter().flat_map(|it| it.split(|c: char| !c.is_alphanumeric()));
    let likely =
        !opening.scope.clusters.is_empty() || words.any(|word| CLUSTER_TOOLS.contains(&word));
    (likely && !command.track).then(|| format!(
        "step {}: its command is not tracked, so what it creates in a cluster without the run's marks would stay; remove `track: false`",
        command.step
    ))
}

pub(super) fn step_preview(
    steps: &[StepDefinition],
    index: usize,
    resources: Vec<ResourcePreview>,
) -> StepPreview {
    let step = &steps[index];
    let needs = step.needs.iter().map(|need| steps[need.0 as usize].id.clone()).collect();
    StepPreview { id: step.id.clone(), kind: step.kind.to_string(), needs, resources }
}

/// Orders the steps' positions so that each follows all that it needs, and otherwise as written.
pub(super) fn order(steps: &[StepDefinition]) -> Vec<usize> {
    let (mut order, mut placed) = (Vec::new(), vec![false; steps.len()]);
    let ready = |placed: &[bool], index: &usize| {
        !placed[*index] && steps[*index].needs.iter().all(|it| placed[it.0 as usize])
    };
    while let Some(next) = (0..steps.len()).find(|index| ready(&placed, index)) {
        order.push(next);
        placed[next] = true;
    }
    order
}

/// Reads what is at each address that `works` claim, as far as those are known.
pub(super) async fn read_claimed<'a>(
    drivers: &Drivers,
    works: impl IntoIterator<Item = &'a Work>,
) -> Result<BTreeMap<Address, Sighting>, Error> {
    let can_be_read = |address: &Address| match &address.place {
        _ if address.name.contains(UNKNOWN) => false,
        Place::Cluster(name) => drivers.opening.scope.clusters[name].pin.is_some(),
        _ => true,
    };
    let claims = works.into_iter().flat_map(|work| work.rules().claims());
    let reads = claims.filter(|(address, _)| can_be_read(address)).map(|(address, facts)| {
        ((), ReadPresence(Target { facts: facts.clone(), ..Target::at(address.clone()) }))
    });
    let answers =
        join_all(batches(reads.collect()).into_iter().map(|(_, batch)| ask(drivers, batch)));
    let answers = Result::<Vec<_>, _>::from_iter(answers.await.into_iter().flatten())
        .map_err(|fault| Error::Input(format!("cannot check for collisions: {fault}")))?;
    Ok(answers
        .iter()
        .filter_map(Presence::sighting)
        .map(|it| (it.address.clone(), it.clone()))
        .collect())
}

pub(super) fn declarations(stack: &StackWork) -> Declarations {
    Declarations::parse(match &stack.template {
        Template::Inline(text) => text,
        Template::Staged(object) => object.body.as_str().unwrap_or_default(),
        Template::Published(_) => "",
    })
}

/// Lists the members that the template would leave behind, and what the step does about each.
fn left_behind(step: &StepDefinition, stack: &StackWork) -> Vec<(Action, Address)> {
    let declarations = declarations(stack);
    let fates = declarations.members().filter_map(|(logical_id, kind)| {
        let policy = declarations.deletion_policy(logical_id, kind)?;
        let identifiable = !quittance_replay::is_custom_resource(kind);
        let action = preview::declared_fate(
            step,
            stack,
            &DeclaredMember { logical_id, policy, identifiable },
        )?;
        let Address { place, name, .. } = &stack.address;
        Some((action, Address::new(kind, place, format!("{name}/{logical_id}"))))
    });
    fates.collect()
}
