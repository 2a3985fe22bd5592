//! What a verdict did not see, in sentences for the status and the report.

use std::collections::{BTreeMap, BTreeSet};

use quittance_ledger::{Place, Proof, Scan, StepDefinition, StepKind, fact, kind};

use crate::{Resource, State, Step, pattern_of};

pub fn blind_spots(scan: &Scan) -> Option<String> {
    let kinds = scan.blind_spots.join(", ");
    (!kinds.is_empty()).then(|| match quittance_ledger::stored::lacked_readers(scan) {
        true => format!("the build that ran could not read these types directly: {kinds}"),
        false if matches!(scan.place, Place::Region(_)) => {
            format!("these could not be searched: {kinds}")
        }
        false => format!("these could not be searched for dependants: {kinds}"),
    })
}

pub fn gaps_in_the_record(state: &State) -> Vec<String> {
    let waived = state.waived_places.iter().map(|place| format!("{place}, which was waived"));
    let lost = state.lost_events.then(|| {
        let run = state.salvaged.first().map_or(&state.opening.run, |salvage| &salvage.run);
        format!("what the lost events of run {run} made, if it carries none of the run's marks")
    });
    let rescoped = state.salvaged.iter().filter(|salvage| salvage.copied == 0).map(|salvage| {
        format!(
            "any other region or cluster that run {} had, since its own record of them may be lost",
            salvage.run
        )
    });
    waived.chain(lost).chain(rescoped).collect()
}

fn is_program(spec: &StepDefinition) -> bool {
    matches!(spec.kind, StepKind::Command | StepKind::External)
}

/// Whether a program that Quittance does not control has run in the step, `tracked` or not.
fn ran_a_program(step: &Step, tracked: bool) -> bool {
    step.definitions_run().any(|spec| is_program(spec) && spec.track == tracked)
}

/// Whether a step other than a command or an engine's has handed its mark to someone else.
pub fn has_a_worker(state: &State) -> bool {
    let mut definitions = state.steps.iter().flat_map(Step::definitions_run);
    definitions.any(|spec| spec.open_claim && !is_program(spec))
}

fn has_a_place(state: &State) -> bool {
    state.opening.scope.aws.is_some() || !state.opening.scope.clusters.is_empty()
}

/// Lists the command and engine steps that ran against a place without tracking.
pub fn untracked(state: &State) -> Vec<String> {
    let steps = state.steps.iter().filter(|step| has_a_place(state) && ran_a_program(step, false));
    steps.map(|step| step.spec.id.clone()).collect()
}

/// Describes what commands and engines may have made without the run's knowing.
pub fn unwatched_steps(state: &State) -> Vec<String> {
    let name_steps = |wanted: &dyn Fn(&Step) -> bool| {
        let steps = state.steps.iter().filter(|step| wanted(step));
        match Vec::from_iter(steps.map(|step| step.spec.id.as_str()))[..] {
            [] => None,
            [id] => Some(format!("step {id}")),
            ref ids => Some(format!("steps {}", ids.join(", "))),
        }
    };
    let untracked =
        name_steps(&|it| ran_a_program(it, false)).map(|steps| match has_a_place(state) {
            true => format!("what the untracked {steps} made without the run's marks"),
            false => {
                format!("what the untracked {steps} made, since the run has no `aws` or `clusters`")
            }
        });
    let has_fact = |step: &Step, flag: fact::Flag| state.resources_of(step).any(|it| flag.of(it));
    let unwatched_in_aws = |step: &Step| {
        let is_tracked = |it: &&Resource| {
            let spec = step.definition_at(it.recorded);
            it.is(kind::PROCESSES) && step.is_of_an_attempt(it) && is_program(spec) && spec.track
        };
        state.resources_of(step).filter(is_tracked).any(|it| !fact::TRACKED_IN_AWS.of(it))
    };
    let beside = match state.opening.scope.aws {
        Some(_) => name_steps(&unwatched_in_aws)
            .map(|steps| format!("what {steps} made in AWS without the run's tags")),
        None => name_steps(&|it| unwatched_in_aws(it) && has_fact(it, fact::TRACKED_BY_DEFAULT))
            .map(|steps| format!("what {steps} made in AWS, since the run has no `aws`")),
    };
    let in_clusters = name_steps(&|it| has_fact(it, fact::ONLY_IN_AWS))
        .filter(|_| !state.opening.scope.clusters.is_empty())
        .map(|steps| format!("what {steps} made in clusters without the run's labels"));
    let bypassed_gateway = |step: &Step| {
        let mut attempts = state.resources_of(step).filter(|it| step.is_of_an_attempt(it));
        attempts.any(|it| fact::GATEWAY_UNUSED.of(it))
    };
    let unused = name_steps(&bypassed_gateway).map(|steps| {
        format!(
            "what {steps} made with other credentials, since it sent no request through Quittance"
        )
    });
    let around = name_steps(&|it| has_fact(it, fact::OWN_KUBECONFIG) && !bypassed_gateway(it))
        .map(|steps| format!("what {steps} made with a kubeconfig of its own"));
    [untracked, unused, around, beside, in_clusters].into_iter().flatten().collect()
}

/// Names each store that a tracked command wrote data to, and that was never the run's.
fn data_in_other_stores(state: &State) -> Option<String> {
    let mut stores =
        BTreeSet::from_iter(state.resources.iter().flat_map(|it| fact::WROTE_TO.of(it)));
    for owned in state.resources.iter().filter(|it| it.was_owned()) {
        if stores.is_empty() {
            break;
        }
        stores.remove(pattern_of(&owned.address).as_str());
    }
    let names = Vec::from_iter(stores).join(", ");
    (!names.is_empty())
        .then(|| format!("the data that commands wrote or deleted in others' stores: {names}"))
}

fn attachments(state: &State) -> Option<String> {
    let all = BTreeSet::from_iter(state.resources.iter().flat_map(|it| fact::ATTACHED_TO.of(it)));
    let names = Vec::from_iter(all).join(", ");
    (!names.is_empty())
        .then(|| format!("what members of stacks overwrote in shared resources: {names}"))
}

/// Lists every limit of the verdict that is particular to this run.
pub fn not_seen(state: &State) -> Vec<String> {
    let mut limits = unwatched_steps(state);
    limits.extend(data_in_other_stores(state));
    limits.extend(attachments(state));
    limits.extend(gaps_in_the_record(state));
    let scans = state.scans.iter().map(|(_, scan)| scan);
    limits.extend(
        scans.filter_map(|scan| Some(format!("in {}, {}", scan.place, blind_spots(scan)?))),
    );
    let (members, custom) = counts_on_trust(state);
    limits.extend(
        members.map(|it| format!("{it}, whose absence rests on CloudFormation's word alone")),
    );
    limits.extend(custom.map(|counts| {
        format!(
            "what custom resources did, since only their handlers say that they are gone: {counts}"
        )
    }));
    limits
}

/// [`not_seen`], or nothing if the run has no verdict.
pub fn limits_of_the_verdict(state: &State) -> Vec<String> {
    state.verdict.map(|_| not_seen(state)).unwrap_or_default()
}

/// Whether only its handler knows what a member of this type does.
pub fn is_custom_resource(kind: &str) -> bool {
    kind.starts_with("Custom::") || kind == "AWS::CloudFormation::CustomResource"
}

/// Counts, by type, the members whose absence rests on CloudFormation's own event.
pub fn taken_on_trust(state: &State) -> BTreeMap<String, usize> {
    let mut counts = BTreeMap::new();
    for member in &state.resources {
        if matches!(member.absence, Some((Proof::StackEvent, _))) {
            *counts.entry(member.address.kind.clone()).or_default() += 1;
        }
    }
    counts
}

/// Those counts as text: for AWS's own types, and for custom resources.
pub fn counts_on_trust(state: &State) -> (Option<String>, Option<String>) {
    let counts = taken_on_trust(state);
    let describe = |custom: bool| {
        let counts = counts.iter().filter(|(kind, _)| is_custom_resource(kind) == custom);
        let counts = Vec::from_iter(counts.map(|(kind, count)| format!("{count} {kind}")));
        (!counts.is_empty()).then(|| counts.join(", "))
    };
    (describe(false), describe(true))
}
