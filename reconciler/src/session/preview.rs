//! `plan` and `teardown --dry-run`: what would happen. Neither writes anything, anywhere.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use async_trait::async_trait;
use futures::future::join_all;
use quittance_ledger::{Address, Entry, Event, Head, Purpose, StepSpec, Tie, Time, random_id};
use quittance_replay::{Resource, Standing, State};
use serde::Serialize;

use super::opening::Mode;
use super::preflight::{Preflight, addresses, confirm_scope, preflight};
use super::writer::adopt_rules;
use super::{Quittance, RunOptions, step_called};
use crate::Error;
use crate::cloud::{Cloud, Finding, Question, StackWork, Target, Template, Work, fact};
use crate::executor::{Log, Masking, Recorder, drive};
use crate::planner::{Goal, is_furnished, is_retained, kept_by, name_advice};
use crate::runfile::{UNKNOWN, parse_template};

#[derive(Debug, Serialize)]
pub(crate) struct Preview {
    pub run: String,
    /// The pins, unless the preview was made offline.
    pub scope: Vec<String>,
    /// In the order in which they would be worked on.
    pub steps: Vec<StepPreview>,
    /// The secrets that each file asks for, and what is done with Helm's hooks and with repeats.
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
    pub action: &'static str,
    pub kind: String,
    pub name: String,
    pub place: String,
    /// What to do if the name is taken.
    #[serde(skip)]
    pub advice: &'static str,
}

impl ResourcePreview {
    pub const COLLISION: &str = "collides";

    fn of(action: &'static str, address: &Address) -> Self {
        Self {
            action,
            kind: address.kind.clone(),
            advice: name_advice(address),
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
        let secrets = blueprint.secrets();
        let (opening, works, notes, taken) = if offline {
            let (mut works, mut notes) = (Vec::new(), Vec::new());
            for step in 0..opening.steps.len() {
                let (work, touched) = blueprint.trial(step, opening.scope.aws.as_ref())?;
                works.push(work);
                notes.extend(blueprint.notes(step, &touched, true));
            }
            (opening, works, notes, BTreeSet::new())
        } else {
            let checked = preflight(self, blueprint, opening, true).await?;
            let taken = taken_names(&checked).await?;
            (checked.live.opening, checked.works, checked.notes, taken)
        };
        let mut made = BTreeSet::new();
        let steps = order(&opening.steps).into_iter().map(|index| {
            let action = |address: &Address| match made.insert(address.clone()) {
                _ if taken.contains(address) => {
                    ResourcePreview::of(ResourcePreview::COLLISION, address)
                }
                true if !is_furnished(address) => ResourcePreview::of("create", address),
                _ => ResourcePreview::of("update", address),
            };
            let mut resources: Vec<_> = addresses(&works[index]).into_iter().map(action).collect();
            if let Work::Stacks { stacks, .. } = &works[index] {
                resources
                    .extend(stacks.iter().flat_map(|stack| retained(stack, &opening.steps[index])));
            }
            resources.iter_mut().for_each(|it| it.name = secrets.mask_name(&it.name));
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
            notes,
        })
    }

    /// Runs a proof against a log that keeps nothing, and lists what it finds still owned.
    pub(crate) async fn dry_run(&self, run: &str, only: Option<&str>) -> Result<Preview, Error> {
        let state = self.home().await?.load(run).await?.state;
        let only = only.map(|step| step_called(&state, step).map(|step| step.id)).transpose()?;
        let live = self.live(&state, None, false).await?;
        confirm_scope(&live, &state).await?;
        let masking = Masking::new(&state.opening, live.secrets.clone());
        let log = Arc::new(Nowhere(state.head.seq.into()));
        let mut recorder =
            Recorder::new(state, log, Arc::new(()), Time::now(), Box::new(random_id))
                .with_masking(masking);
        let actor = quittance_ledger::Actor {
            key: None,
            ..self.actor(Purpose::Prove, Default::default(), None)
        };
        recorder.append(Event::Attached(actor.into()))?;
        adopt_rules(&mut recorder)?;
        drive(&mut recorder, Arc::new(live), Goal::Prove, self.signal.subscribe()).await?;
        let state = recorder.state();
        let specs: Vec<_> = state.steps.iter().map(|step| step.spec.clone()).collect();
        let affected = |index: &usize| {
            only.is_none_or(|only| {
                state.steps[*index].id == only || state.depends_on(state.steps[*index].id, only)
            })
        };
        let steps = order(&specs).into_iter().rev().filter(affected).map(|index| {
            // This look has already excepted what the run file spares and nothing else holds.
            let open = |it: &&Resource| {
                !it.standing.is_settled()
                    || it.standing == Standing::Excepted && it.settled > Some(state.attached)
            };
            let preview = |it: &Resource| {
                ResourcePreview::of(fate(state, it), &recorder.recorded().resource(it.id).address)
            };
            let resources = state.resources_of(&state.steps[index]).filter(open).map(preview);
            step_preview(&specs, index, resources.collect())
        });
        Ok(Preview {
            run: run.into(),
            scope: Vec::new(),
            steps: steps.collect(),
            notes: Vec::new(),
        })
    }
}

fn fate(state: &State, resource: &Resource) -> &'static str {
    let stack = resource.parent().filter(|_| resource.tie() == Some(Tie::Member));
    let stack = stack.map(|it| state.resource(it)).filter(|it| it.standing != Standing::Absent);
    let purged = state.purges(resource) && resource.fact(fact::UNFENCED).is_none();
    match (resource.standing, stack.map(|stack| fate(state, stack))) {
        (Standing::Claimed, _) => "resolve",
        (Standing::Residue, _) => "report",
        (Standing::Excepted | Standing::Waived, _) => "keep",
        (_, Some(stays @ ("keep" | "retain"))) => stays,
        // `keep` does not stop CloudFormation from deleting what the template does not retain.
        (_, Some(_)) if !is_retained(resource) => "delete",
        _ if kept_by(state, resource).is_some() => "keep",
        _ if resource.tie() == Some(Tie::Member) && !purged => "retain",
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
