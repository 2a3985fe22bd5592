//! `plan` and `teardown --dry-run`: what would happen. Neither writes anything, anywhere.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use quittance_ledger::{Address, Entry, Event, Head, Purpose, StepSpec, Time, random_id};
use quittance_replay::{Resource, Standing, State};
use serde::Serialize;

use super::opening::Mode;
use super::preflight::{Preflight, addresses, identify, preflight};
use super::{Quittance, RunOptions, step_called};
use crate::Error;
use crate::cloud::{Class, Cloud, Finding, Question, StackWork, Target, Template, Work};
use crate::executor::{Log, Recorder, drive};
use crate::planner::Goal;
use crate::runfile::{UNKNOWN, parse_template};

#[derive(Debug, Serialize)]
pub(crate) struct Preview {
    pub run: String,
    /// The pins, unless the preview was made offline.
    pub scope: Vec<String>,
    /// In the order in which they would be worked on.
    pub steps: Vec<StepPreview>,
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
    pub action: &'static str,
    pub kind: String,
    pub name: String,
    pub place: String,
}

impl ResourcePreview {
    pub const COLLISION: &str = "collides";

    fn of(action: &'static str, address: &Address) -> Self {
        Self {
            action,
            kind: address.kind.clone(),
            name: address.name.replace(UNKNOWN, "(known later)"),
            place: address.place.to_string().replace(UNKNOWN, ""),
        }
    }
}

impl Preview {
    pub fn collisions(&self) -> impl Iterator<Item = &ResourcePreview> {
        self.steps
            .iter()
            .flat_map(|step| &step.resources)
            .filter(|it| it.action == ResourcePreview::COLLISION)
    }
}

impl Quittance {
    pub(crate) async fn plan(&self, options: &RunOptions, offline: bool) -> Result<Preview, Error> {
        let (blueprint, opening) = self.draft(options, Mode::Steps)?;
        let (opening, works, taken) = if offline {
            let trial = |step| Ok::<_, Error>(blueprint.trial(step, opening.scope.aws.as_ref())?.0);
            let works = (0..opening.steps.len()).map(trial).collect::<Result<_, _>>()?;
            (opening, works, BTreeSet::new())
        } else {
            let checked = preflight(self, blueprint, opening, true).await?;
            let taken = taken_names(&checked).await?;
            (checked.live.opening, checked.works, taken)
        };
        let mut made = BTreeSet::new();
        let steps = order(&opening.steps).into_iter().map(|index| {
            let action = |address: &Address| match made.insert(address.clone()) {
                _ if taken.contains(address) => {
                    ResourcePreview::of(ResourcePreview::COLLISION, address)
                }
                first => ResourcePreview::of(if first { "create" } else { "update" }, address),
            };
            let mut resources: Vec<_> = addresses(&works[index]).into_iter().map(action).collect();
            if let Work::Stacks { stacks, .. } = &works[index] {
                resources
                    .extend(stacks.iter().flat_map(|stack| retained(stack, &opening.steps[index])));
            }
            step_preview(&opening.steps, index, resources)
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
        })
    }

    /// Runs a proof against a log that keeps nothing, and lists what it finds still owned.
    pub(crate) async fn dry_run(&self, run: &str, only: Option<&str>) -> Result<Preview, Error> {
        let state = self.home().await?.load(run).await?.state;
        let only = only.map(|step| step_called(&state, step).map(|step| step.id)).transpose()?;
        let live = self.live(&state, None, false).await?;
        if let Some((_, fault)) =
            identify(&live).await.1.iter().find(|(_, fault)| fault.class == Class::OutOfScope)
        {
            return Err(Error::Input(fault.to_string()));
        }
        let log = Arc::new(Nowhere(state.head.seq.into()));
        let mut recorder =
            Recorder::new(state, log, Arc::new(()), Time::now(), Box::new(random_id));
        let actor = quittance_ledger::Actor {
            key: None,
            ..self.actor(Purpose::Prove, Default::default(), None)
        };
        recorder.append(Event::Attached(actor.into()))?;
        drive(&mut recorder, Arc::new(live), Goal::Prove, self.signal.subscribe()).await?;
        let state = recorder.state();
        let specs: Vec<_> = state.steps.iter().map(|step| step.spec.clone()).collect();
        let affected = |index: &usize| {
            only.is_none_or(|only| {
                state.steps[*index].id == only || state.depends_on(state.steps[*index].id, only)
            })
        };
        let steps = order(&specs).into_iter().rev().filter(affected).map(|index| {
            let unsettled =
                state.resources_of(&state.steps[index]).filter(|it| !it.standing.is_settled());
            step_preview(
                &specs,
                index,
                unsettled.map(|it| ResourcePreview::of(fate(state, it), &it.address)).collect(),
            )
        });
        Ok(Preview { run: run.into(), scope: Vec::new(), steps: steps.collect() })
    }
}

fn fate(state: &State, resource: &Resource) -> &'static str {
    let spec = resource.step.map(|step| &state.step(step).spec);
    match resource.standing {
        Standing::Claimed => "resolve",
        Standing::Residue => "report",
        _ if resource.is(quittance_ledger::kind::QUEUE_RECORD)
            && spec.is_some_and(|it| it.keep_record) =>
        {
            "keep"
        }
        _ if resource
            .fact(crate::cloud::fact::DELETION_POLICY)
            .is_some_and(|it| it.starts_with("Retain"))
            && !spec.is_some_and(|it| it.purge) =>
        {
            "retain"
        }
        _ => "delete",
    }
}

struct Nowhere(std::sync::atomic::AtomicU64);

#[async_trait]
impl Log for Nowhere {
    fn append(&self, _: &Entry) -> Result<Head, Error> {
        Ok(Head {
            seq: self.0.fetch_add(1, std::sync::atomic::Ordering::Relaxed) + 1,
            ..Head::default()
        })
    }

    async fn sync(&self, _: u64) -> Result<(), Error> {
        Ok(())
    }
}

fn step_preview(steps: &[StepSpec], index: usize, resources: Vec<ResourcePreview>) -> StepPreview {
    let step = &steps[index];
    let needs = step.needs.iter().map(|need| steps[need.0 as usize].id.clone()).collect();
    StepPreview { id: step.id.clone(), kind: step.kind.to_string(), needs, resources }
}

/// The steps' positions, each after all that it needs and otherwise as written.
fn order(steps: &[StepSpec]) -> Vec<usize> {
    let mut order = Vec::new();
    let ready = |order: &[usize], index: &usize| {
        !order.contains(index)
            && steps[*index].needs.iter().all(|it| order.contains(&(it.0 as usize)))
    };
    while let Some(next) = (0..steps.len()).find(|index| ready(&order, index)) {
        order.push(next);
    }
    order
}

async fn taken_names(
    Preflight { live, works, .. }: &Preflight,
) -> Result<BTreeSet<Address>, Error> {
    let pinned = |address: &&Address| match &address.place {
        quittance_ledger::Place::Cluster(name) => live.opening.scope.clusters[name].pin.is_some(),
        _ => true,
    };
    let mut batches = BTreeMap::<_, Vec<_>>::new();
    for work in works {
        let facts = if let Work::Queue { record, .. } = work {
            record.facts.clone()
        } else {
            Default::default()
        };
        for address in
            addresses(work).into_iter().filter(|it| !it.name.contains(UNKNOWN)).filter(pinned)
        {
            let question =
                Question::Presence(Target { facts: facts.clone(), ..Target::at(address.clone()) });
            let key = (
                &address.place,
                &address.kind,
                question.batch().is_none().then_some(&address.name),
            );
            let batch = batches.entry(key).or_default();
            batch.extend((batch.is_empty() || key.2.is_none()).then_some(question));
        }
    }
    let mut taken = BTreeSet::new();
    for finding in
        join_all(batches.into_values().map(|batch| live.ask(batch))).await.into_iter().flatten()
    {
        if let Finding::Presence(presence) = finding
            .map_err(|fault| Error::Input(format!("cannot check for collisions: {fault}")))?
        {
            taken.extend(presence.sighting().map(|sighting| sighting.address.clone()));
        }
    }
    Ok(taken)
}

/// The members that the template would leave behind, and what the step does about each.
fn retained(stack: &StackWork, step: &StepSpec) -> Vec<ResourcePreview> {
    let text = match &stack.template {
        Template::Inline(text) => text,
        Template::Staged(object) => object.body.as_str().unwrap_or_default(),
        Template::Published(_) => "",
    };
    let template: serde_json::Value = parse_template(text).unwrap_or_default();
    let preview = |(id, member): (&String, &serde_json::Value)| {
        let action = match member["DeletionPolicy"].as_str().filter(|policy| *policy != "Delete")? {
            _ if step
                .keep
                .iter()
                .any(|kept| kept == id || *kept == format!("{}{id}", stack.output_prefix)) =>
            {
                "keep"
            }
            "Snapshot" => "snapshot",
            _ if step.purge => "purge",
            _ => "retain",
        };
        let address = Address::new(
            member["Type"].as_str()?,
            &stack.address.place,
            format!("{}/{id}", stack.address.name),
        );
        Some(ResourcePreview::of(action, &address))
    };
    template["Resources"].as_object().into_iter().flatten().filter_map(preview).collect()
}
