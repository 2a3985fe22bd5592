//! Short ways to write events. Whatever no rule reads is left empty.

use std::time::Duration;

use quittance_ledger::stored::StepSpec;
use quittance_ledger::{
    Actor, Address, Answer, Change, ChangeSet, ClusterAccess, ClusterPin, Event, Evidence, Opening,
    Operation, Origin, Outcome, Place, PlaceWaiver, PrivateKey, Proof, Purpose, ResourceId,
    RunState, Scan, Signature, Statement, StepId, Tie, Time, Verdict, evidence, kind,
};

pub const UID: &str = "0123456789abcdef0123456789abcdef";
pub const REGION: &str = "eu-west-1";
pub const CLUSTER: &str = "main";
pub const BUCKET: &str = "AWS::S3::Bucket";
pub const CHANGE_SET: &str = "arn:change-set";

/// A story's clock stands at this time until a test moves it.
pub const START: Time = Time(1_000_000);
pub const REQUEST_TIMEOUT: Duration = Duration::from_secs(10);
pub const SETTLE: Duration = Duration::from_secs(30);

pub fn region() -> Place {
    Place::Region(REGION.into())
}

pub fn cluster() -> Place {
    Place::Cluster(CLUSTER.into())
}

pub fn key(seed: u8) -> PrivateKey {
    PrivateKey::from_seed(&[seed; 32])
}

pub fn step(id: &str) -> StepSpec {
    StepSpec { id: id.into(), ..StepSpec::default() }
}

pub fn step_after(id: &str, need: u32) -> StepSpec {
    StepSpec { needs: vec![StepId(need)], ..step(id) }
}

pub fn open(opening: Opening) -> Event {
    Event::Opened(opening.into())
}

pub fn actor(purpose: Purpose) -> Actor {
    Actor { purpose, host: "runner".into(), key: None, details: Evidence::new() }
}

pub fn attach(purpose: Purpose) -> Event {
    Event::Attached(actor(purpose).into())
}

pub fn attach_with_key(purpose: Purpose, key: &PrivateKey) -> Event {
    Event::Attached(Actor { key: Some(key.public()), ..actor(purpose) }.into())
}

pub fn set_tail_aside() -> Event {
    Event::TailSetAside { bytes: 1, digest: String::new() }
}

pub fn take_over() -> Event {
    Event::TakenOver { from: "another runner".into() }
}

pub fn pin(cluster: &str) -> Event {
    let pin = ClusterPin { access: ClusterAccess::InCluster, namespace_uids: Evidence::new() };
    Event::ClusterPinned { cluster: cluster.into(), pin }
}

pub fn add_step(spec: StepSpec) -> Event {
    Event::StepAdded(spec.into())
}

pub fn start(step: u32) -> Event {
    Event::StepStarted { step: StepId(step) }
}

pub fn pin_inputs(step: u32) -> Event {
    Event::InputsPinned { step: StepId(step), digests: Evidence::new() }
}

pub fn check(step: u32) -> Event {
    let (assertion, saw) = (String::new(), String::new());
    Event::Checked { step: StepId(step), assertion, passed: true, saw }
}

pub fn finish(step: u32, outcome: Outcome) -> Event {
    let (reason, outputs) = (String::new(), Evidence::new());
    Event::StepFinished { step: StepId(step), outcome, reason, outputs }
}

/// A claim by step 0 in the region.
pub fn claim(kind: &str) -> Event {
    claim_in(0, kind, &region())
}

pub fn claim_in(step: u32, kind: &str, place: &Place) -> Event {
    // An open claim covers the region from the start of the story.
    let open_since = Vec::from_iter((kind == kind::OPEN_CLAIM).then_some((region(), START)));
    let (address, nonce) = (Address::new(kind, place, "claimed"), "nonce".into());
    Event::Claimed { step: StepId(step), address, nonce, open_since, facts: Evidence::new() }
}

pub fn intend(resource: u32, operation: Operation) -> Event {
    let (resource, deadline) = (ResourceId(resource), START + REQUEST_TIMEOUT);
    Event::Intended { resource, operation, deadline, evidence: Evidence::new() }
}

pub fn answer(resource: u32, operation: Operation, answer: Answer) -> Event {
    Event::Answered { resource: ResourceId(resource), operation, answer, evidence: Evidence::new() }
}

/// The identity to which [`bind`] binds a resource.
pub fn identity_of(resource: u32) -> String {
    format!("arn:{resource}")
}

pub fn bind(resource: u32) -> Event {
    bind_to(resource, &identity_of(resource), Some(START))
}

pub fn bind_to(resource: u32, identity: &str, created: Option<Time>) -> Event {
    let (resource, identity) = (ResourceId(resource), identity.into());
    Event::Bound { resource, identity, created, facts: Evidence::new() }
}

pub const SIGHTED: Origin = Origin::Sighted { step: None };

pub fn marked(claim: u32) -> Origin {
    Origin::Marked { claim: ResourceId(claim) }
}

pub fn derived(parent: u32, tie: Tie) -> Origin {
    Origin::Derived { parent: ResourceId(parent), tie }
}

/// A find of a bucket in the region. The same `identity` stands for the same bucket.
pub fn find(origin: Origin, identity: &str) -> Event {
    find_in(origin, identity, &region(), Some(START))
}

pub fn find_in(origin: Origin, identity: &str, place: &Place, created: Option<Time>) -> Event {
    let (address, identity) = (Address::new(BUCKET, place, "found"), identity.into());
    Event::Found { origin, address, identity, created, facts: Evidence::new() }
}

pub fn note(resource: u32) -> Event {
    Event::Noted { resource: ResourceId(resource), facts: Evidence::new() }
}

/// A change set with one change, which `step` makes on the resource `stack`.
pub fn change_set(stack: u32, step: u32) -> ChangeSet {
    let change = Change {
        action: "Add".into(),
        logical_id: "Assets".into(),
        resource_type: BUCKET.into(),
        replacement: String::new(),
    };
    ChangeSet {
        step: StepId(step),
        arn: CHANGE_SET.into(),
        stack_arn: identity_of(stack),
        creates: true,
        template_digest: "digest".into(),
        changes: vec![change],
    }
}

pub fn prepare(stack: u32, change_set: ChangeSet) -> Event {
    Event::Prepared { resource: ResourceId(stack), change_set: change_set.into() }
}

pub fn approve(change_set: &ChangeSet, key: &PrivateKey) -> Event {
    let signature = key.sign(&Statement::approval(UID, change_set, "Ada", "T-1"));
    let (change_set, name, ticket) = (change_set.arn.clone(), "Ada".into(), "T-1".into());
    Event::Approved { change_set, name, ticket, signature }
}

pub fn execute(stack: u32, arn: &str) -> Event {
    Event::Intended {
        resource: ResourceId(stack),
        operation: Operation::Execute,
        deadline: START + REQUEST_TIMEOUT,
        evidence: evidence([("change_set", arn)]),
    }
}

pub fn applied(stack: u32, step: u32) -> Event {
    Event::Applied { resource: ResourceId(stack), step: StepId(step), outputs: Evidence::new() }
}

pub fn release(resource: u32) -> Event {
    Event::Released { resource: ResourceId(resource), reason: String::new() }
}

pub fn absent(resource: u32) -> Event {
    let resource = ResourceId(resource);
    Event::Absent { resource, proof: Proof::Read, ended: START, evidence: Evidence::new() }
}

pub fn reappear(resource: u32) -> Event {
    Event::Reappeared { resource: ResourceId(resource) }
}

pub fn unresolved(resource: u32, remains: bool) -> Event {
    Event::Unresolved { resource: ResourceId(resource), remains, reason: String::new() }
}

pub fn except(resource: u32) -> Event {
    Event::Excepted { resource: ResourceId(resource), reason: String::new() }
}

pub fn waive(resource: u32, signature: Option<Signature>) -> Event {
    let (reason, name, ticket) = ("it may stay".into(), "Ada".into(), "T-1".into());
    Event::Waived { resource: ResourceId(resource), reason, name, ticket, signature }
}

pub fn place_waiver(place: Place) -> PlaceWaiver {
    PlaceWaiver::new(place, "it is out of reach", "Ada", "T-1")
}

pub fn waive_place(place: Place) -> Event {
    Event::PlaceWaived(place_waiver(place).into())
}

pub fn tear_down() -> Event {
    Event::TeardownStarted { only: None }
}

pub fn tear_down_only(step: u32) -> Event {
    Event::TeardownStarted { only: Some(vec![StepId(step)]) }
}

pub fn finished_scan(place: Place) -> Scan {
    let (covered, blind_spots) = (String::new(), Vec::new());
    Scan { baseline: false, place, covered, blind_spots, found: 0, failure: None }
}

pub fn scan(place: Place) -> Event {
    Event::Scanned(finished_scan(place).into())
}

pub fn failed_scan(place: Place) -> Event {
    Event::Scanned(Scan { failure: Some("denied".into()), ..finished_scan(place) }.into())
}

pub fn baseline_scan(place: Place) -> Event {
    Event::Scanned(Scan { baseline: true, ..finished_scan(place) }.into())
}

pub fn stop(state: RunState, outcome: Option<Outcome>, verdict: Option<Verdict>) -> Event {
    Event::Stopped { state, outcome, verdict }
}

/// The stop of a writer that leaves the run with steps still to go.
pub fn interrupt() -> Event {
    stop(RunState::Interrupted, None, None)
}
