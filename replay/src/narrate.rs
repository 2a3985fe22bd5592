//! Turns each event into one sentence, for progress lines and `replay`.

use std::collections::BTreeSet;

use quittance_ledger::{
    Address, Answer, Event, Evidence, Origin, Proof, Purpose, ResourceId, Revision, Scan,
    Signature, StepId, Time, fact, kind,
};

use crate::State;
use crate::coverage::blind_spots;
use crate::text::{or_empty, with_key};

/// Says what `event` records. `state` is the state just before it.
pub fn narrate(event: &Event, state: &State) -> String {
    let resource_name = |id: &ResourceId| {
        or_empty(state.resources.get(id.0 as usize).map(|it| in_words(&it.address)))
    };
    let step = |id: &StepId| or_empty(state.steps.get(id.0 as usize).map(|step| &step.spec.id));
    match event {
        Event::Opened(opening) => format!("opened run {} of {}", opening.run, opening.name),
        Event::Attached(actor) => {
            let aim = match actor.purpose {
                Purpose::Run if state.first_actor.is_none() => "starts the run",
                Purpose::Run => "takes the run up again",
                Purpose::Teardown => "tears the run down",
                Purpose::Prove => "checks what is left",
                Purpose::Approve | Purpose::Waive => "records a decision",
            };
            format!("{} on {} {aim}", actor.who(), actor.host)
        }
        Event::TailSetAside { bytes, .. } => {
            format!("set aside the last {bytes} bytes of the journal, which were never finished")
        }
        Event::TakenOver { from } => format!("took the run over from {from}"),
        Event::ClusterPinned { cluster, .. } => format!("pinned cluster {cluster}"),
        Event::Baselined { identities } => format!("baseline holds {} resources", identities.len()),
        Event::Protected { address, .. } => format!("took the fingerprint of {}", address.name),
        Event::StepAdded(spec) => format!("added step {}", spec.id),
        Event::StepStarted { step: id } => match state.steps.get(id.0 as usize) {
            Some(again) if again.attempt > 0 => {
                format!("step {} started, attempt {}", step(id), again.attempt + 1)
            }
            _ => format!("step {} started", step(id)),
        },
        Event::InputsPinned { step: id, digests } => {
            format!("step {} pinned {} inputs", step(id), digests.len())
        }
        Event::Checked { assertion, passed: true, .. } => format!("holds: {assertion}"),
        Event::Checked { assertion, saw, .. } => format!("does not hold: {assertion}; saw {saw}"),
        Event::StepFinished { step: id, outcome, reason, .. } => {
            format!(
                "step {} {outcome}{}{reason}",
                step(id),
                if reason.is_empty() { "" } else { ": " }
            )
        }
        Event::Claimed { address, .. } => {
            format!("claimed {} in {}", in_words(address), address.place)
        }
        Event::Intended { resource, operation, evidence, .. } => {
            let asker = if fact::BY_TOOL.of(evidence) { ", for a tracked command" } else { "" };
            format!("about to {operation} {}{asker}", resource_name(resource))
        }
        Event::Answered { resource, operation, answer, evidence } => {
            let answer = match answer {
                Answer::Accepted => match fact::WARNING.of(evidence) {
                    Some(warning) => format!("accepted, with a warning: {warning}"),
                    None => "accepted".to_owned(),
                },
                Answer::Refused(cause) => format!("refused: {cause}"),
                Answer::Deferred(cause) => format!("not applied yet: {cause}"),
                Answer::Lost(cause) => format!("no answer: {cause}"),
            };
            format!("{operation} {}: {answer}", resource_name(resource))
        }
        Event::Bound { resource, identity, .. } => {
            format!("created {}, as {identity}", resource_name(resource))
        }
        Event::Found { origin, address, .. } => match origin {
            Origin::Marked { claim } => {
                format!("found {address}, which carries {}", resource_name(claim))
            }
            Origin::Created { call } => {
                let call = state.resources.get(call.0 as usize).and_then(|it| fact::ACTION.of(it));
                format!("created {address} with {}", call.unwrap_or_default())
            }
            Origin::Derived { parent, tie } => {
                format!("derived {address} from {} ({tie})", resource_name(parent))
            }
            Origin::Sighted { .. } => {
                format!("found {}, which is not the run's to delete", in_words(address))
            }
        },
        Event::Noted { resource, facts } => {
            let facts: Vec<_> =
                facts.iter().map(|(name, value)| format!("{name}={value}")).collect();
            format!("noted on {}: {}", resource_name(resource), facts.join(", "))
        }
        Event::Prepared { resource, change_set } => {
            format!(
                "prepared a change set for {} (changes: {})",
                resource_name(resource),
                change_set.changes.len()
            )
        }
        Event::Approved { change_set, name, signature, .. } => {
            format!("{} approved {change_set}", person(name, Some(signature)))
        }
        Event::Proposed(proposal) => {
            let earlier = state
                .reviews
                .iter()
                .rfind(|it| it.step == proposal.step && it.change_set.is_none());
            let lapsed = earlier.filter(|it| state.revision_at(it.proposed) == state.revision());
            let again =
                lapsed.map(|_| " again, since the checkout or a step that it needs has changed");
            format!("step {} asks for approval{}", step(&proposal.step), or_empty(again))
        }
        Event::StepApproved { digest, consent } => {
            let review = state.reviews.iter().find(|review| review.digest == *digest);
            let (who, id) =
                (person(&consent.name, Some(&consent.signature)), review.map(|it| step(&it.step)));
            format!("{who} approved step {}, as proposed with digest {digest}", or_empty(id))
        }
        Event::SignedOff(consent) => {
            format!("{} signed off the run", person(&consent.name, Some(&consent.signature)))
        }
        Event::Sealed { .. } => "the writer signed this commit".into(),
        Event::Applied { resource, .. } => format!("{} is up to date", resource_name(resource)),
        Event::Released { resource, reason } => {
            format!("released {}: {reason}", resource_name(resource))
        }
        Event::Absent { resource, proof, .. } => {
            format!("absent: {} ({})", resource_name(resource), describe_proof(*proof))
        }
        Event::Reappeared { resource } => format!("{} is there after all", resource_name(resource)),
        Event::Unresolved { resource, reason, .. } => {
            format!("unresolved: {}: {reason}", resource_name(resource))
        }
        Event::Excepted { resource, reason } => {
            format!("exception: {}: {reason}", resource_name(resource))
        }
        Event::Waived { resource, reason, name, signature, .. } => {
            format!(
                "{} waived {}: {reason}",
                person(name, signature.as_ref()),
                resource_name(resource)
            )
        }
        Event::TeardownStarted { only: None } => "teardown started".into(),
        Event::TeardownStarted { only: Some(steps) } if steps.is_empty() => {
            "gave up the remaining steps; what was made stays up".into()
        }
        Event::TeardownStarted { only: Some(steps) } => {
            let steps: Vec<_> = steps.iter().map(step).collect();
            format!("gave up the remaining steps; taking down [{}]", steps.join(", "))
        }
        Event::Scanned(scan) => scan_line(scan),
        Event::Stopped { state, verdict: None, .. } => format!("stopped, {state}"),
        Event::Stopped { state, verdict: Some(verdict), .. } => {
            format!("stopped, {state} and {verdict}")
        }
        Event::Signed(signature) => format!("head signed by {}", signature.key),
        Event::ClusterJoined { name, .. } => {
            format!("the run now covers the cluster {name}")
        }
        Event::RegionJoined { account, region, .. } => {
            format!("the run now covers {region} of the account {account}")
        }
        Event::ListingsLag { lag } => {
            format!("AWS's listings may lag by {}", humantime::format_duration(*lag))
        }
        Event::PruningProposed { step, resources } => format!(
            "asked the approvers of step {} to let {} be pruned",
            state.steps.get(step.0 as usize).map_or("", |it| &it.spec.id),
            crate::text::counted(resources.len(), "resource")
        ),
        Event::RulesAdopted(rules) => format!("following version {} of the rules", rules.version),
        Event::PlaceWaived(waiver) => {
            let who = person(&waiver.name, waiver.signature.as_ref());
            format!("{who} waived {}: {}", waiver.place, waiver.reason)
        }
        Event::Salvaged(salvage) => format!(
            "took over the damaged run {}, and copied {} of its events",
            salvage.run, salvage.copied
        ),
        Event::StepConfigured(options) => {
            let flags = [(options.track, "is tracked"), (options.cleanup, "has a cleanup")];
            let flags = flags.into_iter().filter(|(set, _)| *set).map(|(_, words)| words.into());
            let shared = options.shared.iter().map(|pattern| format!("shares {pattern}"));
            format!(
                "step {} {}",
                step(&options.step),
                Vec::from_iter(flags.chain(shared)).join(", ")
            )
        }
        Event::ClusterExclusive(it) => format!("cluster {} is exclusive", it.cluster),
        Event::StepConditioned { step: id, when } => {
            format!("step {} has `when: {when}`", step(id))
        }
        Event::EnvironmentOpened { name } => format!("revision 1 of the environment {name} began"),
        Event::Revised(revision) => {
            let number = state.revision() + 1;
            format!("revision {number} began: {}", changes(state, revision).join(", "))
        }
        Event::Retried { steps } => {
            format!("retrying {}", Vec::from_iter(steps.iter().map(step)).join(", "))
        }
        Event::Extended { expires } => format!("the run now expires {}", expiry(*expires)),
        Event::StepCarried { step: id } => {
            format!("step {} is `once` and has passed, so it does not run again", step(id))
        }
        Event::Reassigned { resource, step: id } => {
            format!("{} now belongs to step {}", resource_name(resource), step(id))
        }
        Event::Dropped { resource } => format!("no step has a use for {}", resource_name(resource)),
        Event::Spared { resource, reason } => {
            format!("spared {}: {reason}", resource_name(resource))
        }
        Event::Discarded { patterns } => format!("`--discard` lets {} go", patterns.join(", ")),
        Event::PruningStarted { .. } if state.can_prune_again() => "pruning what was spared".into(),
        Event::PruningStarted { revision } => format!("revision {revision} passed"),
        Event::Pruned { revision } if state.resources.iter().any(|it| it.spared) => {
            format!("of all that revision {revision} dropped, only what is spared is left")
        }
        Event::Pruned { revision } => format!("nothing that revision {revision} dropped is left"),
    }
}

/// Like [`narrate`], without the identities that only an auditor needs.
pub fn narrate_briefly(event: &Event, state: &State) -> String {
    match event {
        Event::Bound { resource, .. } => {
            format!("created {}", in_words(&state.resource(*resource).address))
        }
        _ => narrate(event, state),
    }
}

/// Gives Quittance's own kinds the words that a person would use.
pub(crate) fn kind_in_words(name: &str) -> &str {
    match name {
        kind::OPEN_CLAIM => "labels and tags",
        kind::PROCESSES => "processes",
        kind::CALL => "call to AWS",
        kind::CHILD_RUN => "child run",
        kind::PROTECTED_STACK => "protected stack",
        kind::PLACE => "region or cluster",
        kind::LOST_CLAIM => "lost record",
        kind::UNSEEN => "unchecked work",
        other => other,
    }
}

fn in_words(Address { kind, name, .. }: &Address) -> String {
    match (kind.as_str(), name.split_once('#')) {
        (kind::OPEN_CLAIM | kind::PROCESSES, Some((step, attempt))) => {
            format!("the {} of step {step} (attempt {attempt})", kind_in_words(kind))
        }
        _ => format!("{} {name}", kind_in_words(kind)),
    }
}

fn person(name: &str, signature: Option<&Signature>) -> String {
    with_key(name, signature.map(|it| &it.key))
}

/// Lists what differs in a revision, with the files counted if they are many.
fn changes(state: &State, revision: &Revision) -> Vec<String> {
    const MOST_NAMED: usize = 5;
    let differing = |then: &Evidence, now: &Evidence| {
        let names = BTreeSet::from_iter(then.keys().chain(now.keys()));
        Vec::from_iter(names.into_iter().filter(|it| then.get(*it) != now.get(*it)).cloned())
    };
    let vars = differing(&state.opening.vars, &revision.vars).into_iter();
    let mut changes = Vec::from_iter(vars.map(|name| format!("the variable {name} changed")));
    match differing(&state.opening.inputs, &revision.inputs) {
        _ if state.opening.is_one_line() => changes.push("a command runs again".into()),
        files if files.len() > MOST_NAMED => changes.push(format!("{} files changed", files.len())),
        files => changes.extend(files.iter().map(|name| format!("{name} changed"))),
    }
    let is_kept = |id: &&String| revision.steps.iter().any(|it| it.spec.id == **id);
    let dropped = state.current_steps().map(|step| &step.spec.id).filter(|id| !is_kept(id));
    changes.extend(dropped.map(|id| format!("step {id} is dropped")));
    if changes.is_empty() {
        changes.push("the run file and the files that it lists are the same".into());
    }
    changes
}

pub(crate) fn expiry(expires: Option<Time>) -> String {
    expires.map_or("never".into(), |time| format!("at {time}"))
}

pub(crate) fn describe_proof(proof: Proof) -> &'static str {
    match proof {
        Proof::Read => "read directly",
        Proof::Replaced => "read directly; another has its name",
        Proof::StackEvent => "CloudFormation's own event",
        Proof::Container => "gone with its container",
    }
}

pub(crate) fn scan_line(scan: &Scan) -> String {
    let what = if scan.baseline { "baseline scan" } else { "scan" };
    match &scan.failure {
        Some(failure) => format!("{what} of {} did not finish: {failure}", scan.place),
        None => {
            let unread = or_empty(blind_spots(scan).map(|unread| format!("; {unread}")));
            format!("{what} of {} found {}: {}{unread}", scan.place, scan.found, scan.covered)
        }
    }
}
