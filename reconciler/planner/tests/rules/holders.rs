//! Before the end of a run, data only goes if a person lets it go.

use quittance_ledger::StepKind::Kubernetes;
use quittance_ledger::*;
use quittance_planner::deletion_guard::IsEmpty;
use quittance_planner::deletion_guard::contents::ListContents;
use quittance_planner::keep_and_shared::discard::is_named;
use quittance_planner::world::volumes::{STATEFUL_SET, VOLUME, VOLUME_CLAIM, Volume};
use quittance_planner::world::*;
use quittance_planner::{Append, Goal, plan};
use serde_json::json;

use crate::story::*;

pub const WIDGET: &str = "Widget.example.test";
pub const BUCKET: &str = "AWS::S3::Bucket";
pub const DELETED: &str = "delete";
const HOLDS_DATA: &str = "spared: it holds data";

impl Story {
    /// Opens an environment of independent steps with manifests, and starts the first.
    pub fn with_manifests(count: usize) -> Self {
        let mut story = Self::environment_of(&vec![(Kubernetes, &[][..]); count]);
        story.start(0);
        story
    }

    /// Passes the running step, if there is one.
    pub fn come_to_rest(&mut self) -> &mut Self {
        if self.state.step(self.step).is_running() { self.finish(Outcome::Passed) } else { self }
    }

    /// Begins a revision that only has the first step, as `change` leaves it.
    pub fn revise_first_step(&mut self, change: impl FnOnce(&mut StepDefinition)) -> &mut Self {
        let mut spec = self.come_to_rest().state.step(STEP).spec.clone();
        change(&mut spec);
        let revision = Revision::new(self.state.opening.clone(), [(STEP, spec)]);
        self.append(Event::Revised(revision.into()));
        self
    }

    /// Passes a revision that drops these, and starts its pruning.
    pub fn prune_away(&mut self, dropped: &[ResourceId]) -> &mut Self {
        self.revise_first_step(|_| {}).start(0).finish(Outcome::Passed);
        dropped.iter().for_each(|&resource| self.append(Event::Dropped { resource }));
        self.append(Event::PruningStarted { revision: self.state.revision() });
        self
    }

    pub fn take_down_only(&mut self, step: u32) -> &mut Self {
        self.come_to_rest().attach(Goal::TeardownStep(StepId(step)));
        self.append(Event::TeardownStarted { only: Some(vec![StepId(step)]) });
        self
    }

    pub fn take_down_all(&mut self) -> &mut Self {
        self.come_to_rest().append(Event::TeardownStarted { only: None });
        self
    }

    pub fn let_go(&mut self, pattern: &str) -> &mut Self {
        self.append(Event::Discarded { patterns: vec![pattern.into()] });
        self
    }

    pub fn record_waiver(&mut self, waiver: Event) -> &mut Self {
        let (purpose, details) = (Purpose::Waive, Evidence::new());
        let actor = Actor { purpose, host: "here".into(), key: None, details };
        self.come_to_rest().append(Event::Attached(actor.into()));
        self.append(waiver);
        self.attach(Goal::Run);
        self
    }

    pub fn waive_record(&mut self, resource: ResourceId) -> &mut Self {
        let (reason, name, ticket) = ("it stays".into(), String::new(), String::new());
        self.record_waiver(Event::Waived { resource, reason, name, ticket, signature: None })
    }

    /// Says what the namespace `ns` has in it.
    pub fn fill_namespace(&mut self, sightings: Vec<Sighting>) -> &mut Self {
        let inventory = Inventory { sightings, ..Inventory::default() };
        self.answer::<ListContents>(address("Namespace", "ns"), Ok(inventory))
    }

    /// Says what a search for the dependants in the cluster finds.
    pub fn show_dependants(&mut self, sightings: Vec<Sighting>) -> &mut Self {
        self.answer::<Search>(cluster(), Ok(Inventory { sightings, ..Inventory::default() }))
    }

    /// Plans until nothing more is appended, and asserts how the decision on one resource starts.
    #[track_caller]
    pub fn expect_fate(&mut self, id: ResourceId, expected: &str) -> &mut Self {
        let mut fate = None;
        let last = loop {
            let plan = self.ask(plan);
            if plan.appends.is_empty() {
                break plan;
            }
            for append in plan.appends {
                let Append::Event(event) = append else { panic!("something is claimed") };
                fate = fate.or(decision_on(id, &event));
                self.append(event);
            }
            assert!(self.state.head.seq < 500, "the planner goes round in circles");
        };
        let address = &self.state.resource(id).address;
        let order = last.orders.iter().find(|it| it.target.address == *address);
        let fate = order.map(|it| it.request.operation().to_string()).or(fate);
        let fate = fate.unwrap_or_else(|| format!("untouched, waiting for {:?}", last.waits));
        assert!(fate.starts_with(expected), "expected {expected:?} of {address}, and got {fate:?}");
        self
    }
}

fn decision_on(id: ResourceId, event: &Event) -> Option<String> {
    let (resource, what, reason) = match event {
        Event::Spared { resource, reason } => (resource, "spared", reason),
        Event::Excepted { resource, reason } => (resource, "excepted", reason),
        Event::Unresolved { resource, reason, .. } => (resource, "left", reason),
        _ => return None,
    };
    (*resource == id).then(|| format!("{what}: {reason}"))
}

pub fn namespace() -> Sighting {
    thing("Namespace", "ns")
}

pub fn controlled(object: Sighting) -> Sighting {
    Sighting { controlled: true, ..object }
}

#[test]
fn a_dropped_holder_is_spared_unless_its_service_shows_it_to_be_empty() {
    let cases = [
        (BUCKET, Ok(true), DELETED),
        (BUCKET, Ok(false), HOLDS_DATA),
        (BUCKET, Err(Fault::invalid("denied")), HOLDS_DATA),
        (WIDGET, Ok(true), HOLDS_DATA),
        ("ConfigMap", Ok(false), DELETED),
    ];
    for (kind, is_empty, expected) in cases {
        let mut story = Story::with_manifests(1);
        let id = story.own(thing(kind, "x"));
        story.answer::<IsEmpty>(address(kind, "x"), is_empty);
        story.prune_away(&[id]).expect_fate(id, expected);
    }
}

#[test]
fn each_pruning_decides_afresh_about_what_was_spared() {
    let mut story = Story::with_manifests(1);
    let id = story.own(thing(BUCKET, "b"));
    story.answer::<IsEmpty>(address(BUCKET, "b"), Ok(false));
    story.prune_away(&[id]).expect_fate(id, HOLDS_DATA);
    story.answer::<IsEmpty>(address(BUCKET, "b"), Ok(true));
    story.prune_away(&[id]).expect_fate(id, DELETED);
}

#[test]
fn a_discard_is_noted_on_what_it_lets_go_early() {
    let mut story = Story::with_manifests(1);
    let id = story.own(thing(WIDGET, "ns/w"));
    story.prune_away(&[id]).let_go("Widget/w");
    story.expect(&["noted discarded: Widget/w", "delete ns/w"]);
}

#[test]
fn a_discard_reaches_into_a_namespace_only_if_that_is_going() {
    let cases = [
        ("Namespace/ns", true, DELETED),
        ("Namespace/ns", false, HOLDS_DATA),
        ("Namespace/other", true, HOLDS_DATA),
    ];
    for (pattern, is_dropped, expected) in cases {
        let mut story = Story::with_manifests(1);
        let (container, holder) = (story.own(namespace()), story.own(thing(WIDGET, "ns/w")));
        let dropped = Vec::from_iter(is_dropped.then_some(container).into_iter().chain([holder]));
        story.fill_namespace(vec![]).prune_away(&dropped).let_go(pattern);
        story.expect_fate(holder, expected);
    }
}

#[test]
fn a_discard_reaches_the_dependants_of_an_object_but_not_what_is_named_after_it() {
    for (tie, expected) in [(Tie::Dependant, DELETED), (Tie::Named, HOLDS_DATA)] {
        let mut story = Story::with_manifests(1);
        let parent = story.own(thing(STATEFUL_SET, "ns/db"));
        let holder = story.found(Origin::Derived { parent, tie }, thing(WIDGET, "ns/w"));
        story.take("ns/db").prune_away(&[parent]).let_go("StatefulSet/db");
        story.expect_fate(holder, expected);
    }
}

#[test]
fn a_discard_names_a_member_by_its_name_or_by_its_logical_id() {
    let table = thing("AWS::DynamoDB::Table", "app-1").with([fact::LOGICAL_ID.is("Orders")]);
    let cases = [
        ("Table/app-1", true),
        ("Table/Orders", true),
        ("Table/Users", false),
        ("Bucket/Orders", false),
    ];
    for (pattern, expected) in cases {
        assert_eq!(is_named(pattern, &table.address, &table), expected, "{pattern}");
    }
}

#[test]
fn an_annotation_against_pruning_yields_to_a_discard() {
    for (pattern, expected) in [("Secret", "spared: it has `keep`"), ("ConfigMap", DELETED)] {
        let mut story = Story::with_manifests(1);
        let id = story.own(Sighting { do_not_prune: Some("keep"), ..thing("ConfigMap", "ns/c") });
        story.prune_away(&[id]).let_go(pattern).expect_fate(id, expected);
    }
}

#[test]
fn an_annotated_object_keeps_its_namespace_unless_it_is_controlled_or_discarded() {
    let annotated = |kind| Sighting { do_not_prune: Some("keep"), ..thing(kind, "ns/x") };
    let cases = [
        (annotated("ConfigMap"), "spared: ConfigMap ns/x would go with it"),
        (thing("ConfigMap", "ns/x"), DELETED),
        (controlled(annotated("ConfigMap")), DELETED),
        (annotated("Secret"), DELETED),
    ];
    for (object, expected) in cases {
        let mut story = Story::with_manifests(1);
        let id = story.own(namespace());
        story.fill_namespace(vec![object]).prune_away(&[id]).let_go("Secret");
        story.expect_fate(id, expected);
    }
}

#[test]
fn a_dropped_owner_stays_while_the_files_want_its_dependant() {
    for (count, expected) in [(1, "spared: ConfigMap ns/b would go with it"), (2, DELETED)] {
        let mut story = Story::with_manifests(1);
        let dependant = owned_by(&["ns/a"], thing("ConfigMap", "ns/b"));
        let ids = [story.own(thing("ConfigMap", "ns/a")), story.own(dependant.clone())];
        story.show_dependants(vec![dependant]).prune_away(&ids[..count]);
        story.expect_fate(ids[0], expected);
    }
}

#[test]
fn a_dropped_stateful_set_stays_if_the_cluster_would_delete_its_claims() {
    let spared = "spared: PersistentVolumeClaim ns/data-db-0, which holds data";
    for (policy, expected) in [("Delete", spared), ("Retain", DELETED)] {
        let object =
            json!({"spec": {"persistentVolumeClaimRetentionPolicy": {"whenDeleted": policy}}});
        let mut story = Story::with_manifests(1);
        let set = story.own(thing(STATEFUL_SET, "ns/db").with_detail(object::Live { object }));
        story.relate(set, Relation::NamedAfter, thing(VOLUME_CLAIM, "ns/data-db-0"));
        story.prune_away(&[set]).expect_fate(set, expected);
    }
}

#[test]
fn a_dropped_namespace_stays_for_a_volume_of_its_own_time_that_would_follow_it() {
    let spared = "spared: PersistentVolume pv, which holds data";
    for (age, goes_with_its_claim, expected) in
        [(0, true, spared), (-60, true, DELETED), (0, false, DELETED)]
    {
        let mut story = Story::with_manifests(1);
        let id = story.own(namespace());
        let volume =
            thing(VOLUME, "pv").with_detail(Volume { goes_with_its_claim, is_older: false });
        story.relate(id, Relation::ProvisionedIn, created_after(age, volume));
        story.fill_namespace(vec![]).prune_away(&[id]).expect_fate(id, expected);
    }
}

#[test]
fn taking_a_step_down_deletes_its_data_although_a_revision_is_about_to_drop_it() {
    let dropped_step = || {
        let mut story = Story::with_manifests(2);
        story.come_to_rest().start(1).own(thing(WIDGET, "ns/w"));
        story
    };
    let id = ResourceId(0);
    dropped_step().take_down_only(1).expect_fate(id, DELETED);
    dropped_step().revise_first_step(|_| {}).take_down_only(1).expect_fate(id, DELETED);
    dropped_step().prune_away(&[id]).expect_fate(id, HOLDS_DATA);
}

#[test]
fn taking_a_step_down_leaves_what_has_been_spared() {
    let mut story = Story::with_manifests(1);
    let id = story.own(thing(WIDGET, "ns/w"));
    story.prune_away(&[id]).expect_fate(id, HOLDS_DATA);
    story.revise_first_step(|_| {}).take_down_only(0).expect_fate(id, "untouched");
    story.let_go("Widget/other").expect_fate(id, HOLDS_DATA);
}

#[test]
fn taking_a_step_down_leaves_a_namespace_that_has_another_steps_object() {
    let spared = "spared: ConfigMap ns/c would go with it";
    for (pattern, expected) in [("Secret", spared), ("ConfigMap", DELETED)] {
        let mut story = Story::with_manifests(2);
        let id = story.own(namespace());
        story.come_to_rest().start(1).own(thing("ConfigMap", "ns/c"));
        story.fill_namespace(vec![thing("ConfigMap", "ns/c")]).take_down_only(0).let_go(pattern);
        story.expect_fate(id, expected);
    }
}

fn of_the_job(kind: &str) -> Sighting {
    owned_by(&["ns/j"], thing(kind, "ns/x"))
}

#[test]
fn a_retry_only_takes_data_along_after_a_failure_in_a_run_that_was_never_held() {
    let spared = "spared: Widget.example.test ns/x, which holds data";
    let cases = [
        (false, Outcome::Failed, WIDGET, DELETED),
        (false, Outcome::Aborted, WIDGET, spared),
        (true, Outcome::Failed, WIDGET, spared),
        (true, Outcome::Failed, "Pod", DELETED),
    ];
    for (was_held, outcome, kind, expected) in cases {
        let mut story = Story::with_step(|step| (step.kind, step.retries) = (Kubernetes, 1));
        story.state.was_held = was_held;
        let job = story.own(thing("Job.batch", "ns/j"));
        story.show_dependants(vec![of_the_job(kind)]).finish(outcome).attach(Goal::Run);
        story.expect_fate(job, expected);
    }
}

#[test]
fn a_step_fails_if_replacing_an_object_would_lose_data_or_break_a_promise() {
    let loses_data = "left ns/j: it is in the way, and is not deleted because Widget.example.test \
        ns/x, which holds data, would go with it; `--discard Job/ns/j` lets it go";
    let cases = [
        ("Pod", false, &["delete ns/j"][..]),
        ("Pod", true, &["left ns/j: Pod ns/x, which is waived, would go with it", "failed"]),
        (WIDGET, false, &[loses_data, "failed"]),
    ];
    for (kind, is_waived, expected) in cases {
        let mut story = Story::with_manifests(1);
        let ending = Some(Err(Cause::new("Backoff", "")));
        let parent = story.own(Sighting { ending, ..thing("Job.batch", "ns/j") });
        let id = story.found(Origin::Derived { parent, tie: Tie::Dependant }, of_the_job(kind));
        if is_waived {
            story.waive_record(id);
        }
        story.show_dependants(vec![of_the_job(kind)]).revise_first_step(|_| {}).start(0);
        story.work(applying(&[("Job.batch", "ns/j")])).expect(expected);
    }
}
