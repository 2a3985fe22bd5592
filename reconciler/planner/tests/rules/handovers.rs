//! Which step takes over what a revision's files no longer give to the step that made it.

use quittance_ledger::StepKind::{Command, Kubernetes, Stack};
use quittance_ledger::*;
use quittance_planner::pruning::Decision::{Drop, MoveTo};
use quittance_planner::pruning::{Decision, Wanted, decide, sits_out};
use quittance_planner::world::processes::READ_FROM;
use quittance_planner::world::*;

use crate::story::*;

const C: (&str, &str) = ("ConfigMap", "ns/c");
const FIRST: ResourceId = ResourceId(0);
const MOVED: Decision = MoveTo(StepId(1));

impl Story {
    /// Opens an environment with these steps, each with the positions of those it needs.
    pub fn environment_of(kinds: &[(StepKind, &[u32])]) -> Self {
        let mut story = Self::before_the_step(|opening| steps(opening, kinds));
        story.append(Event::EnvironmentOpened { name: "env".into() });
        story
    }

    /// Begins a revision that only has the steps `kept`, each as `change` leaves it.
    pub fn revise_keeping(&mut self, kept: &[u32], change: fn(&mut StepDefinition)) -> &mut Self {
        let steps = kept.iter().map(|id| {
            let mut spec = self.state.step(StepId(*id)).spec.clone();
            change(&mut spec);
            (StepId(*id), StepDefinition { track: spec.kind == Command, ..spec })
        });
        self.append(Event::Revised(Revision::new(self.state.opening.clone(), steps).into()));
        self
    }

    fn pass_step(&mut self, step: u32) -> &mut Self {
        self.start(step).finish(Outcome::Passed)
    }

    /// The step passes, after its command has ended with these facts on record.
    fn pass_command(&mut self, step: u32, facts: Evidence) -> &mut Self {
        let name = format!("s{step}#{}", self.state.step(StepId(step)).attempt + 1);
        self.start(step).own(thing(kind::PROCESSES, &name).with(facts));
        self.finish(Outcome::Passed)
    }

    /// The step tries to create the ConfigMap, and nothing comes of it.
    fn try_the_name(&mut self) -> &mut Self {
        let resource = self.claim(address(C.0, C.1), false);
        self.append(Event::Released { resource, reason: "the name is taken".into() });
        self
    }

    /// Each of `works` comes with the position of its step.
    fn decision_on(&self, resource: ResourceId, works: &[(u32, Work)]) -> Option<Decision> {
        let mut wanted = Wanted::default();
        works.iter().for_each(|(step, work)| wanted.add(StepId(*step), work));
        decide(&self.state, &wanted).into_iter().find(|it| it.0 == resource).map(|it| it.1)
    }
}

/// Opens an environment whose first step has made the ConfigMap.
fn with_a_config_map(kinds: &[(StepKind, &[u32])]) -> Story {
    let mut story = Story::environment_of(kinds);
    story.start(0).own(thing(C.0, C.1));
    story.finish(Outcome::Passed);
    story
}

#[test]
fn only_a_once_step_that_ran_in_an_earlier_revision_sits_out() {
    for (once, runs_now, expected) in
        [(true, false, true), (true, true, false), (false, false, false)]
    {
        let mut story = Story::environment_of(&[(Kubernetes, &[])]);
        if !runs_now {
            story.pass_step(0);
        }
        story.revise_keeping(&[0], if once { |step| step.once = true } else { |_| {} });
        if runs_now {
            story.pass_step(0);
        }
        assert_eq!(sits_out(&story.state, story.state.step(STEP)), expected);
    }
}

#[test]
fn of_two_steps_that_name_an_object_the_one_that_is_torn_down_last_gets_it() {
    let mut story = with_a_config_map(&[(Kubernetes, &[]), (Kubernetes, &[]), (Kubernetes, &[1])]);
    story.revise_keeping(&[1, 2], |_| {}).pass_step(1).pass_step(2);
    for order in [[1, 2], [2, 1]] {
        assert_eq!(story.decision_on(FIRST, &order.map(|it| (it, applying(&[C])))), Some(MOVED));
    }
}

#[test]
fn a_manifest_that_names_an_object_comes_before_a_command_that_changed_it() {
    let mut story = with_a_config_map(&[(Kubernetes, &[]), (Command, &[]), (Kubernetes, &[1])]);
    story.revise_keeping(&[1, 2], |_| {}).start(1).relayed(FIRST, Operation::Update);
    story.finish(Outcome::Passed).pass_step(2);
    assert_eq!(story.decision_on(FIRST, &[]), Some(MOVED));
    assert_eq!(story.decision_on(FIRST, &[(2, applying(&[C]))]), Some(MoveTo(StepId(2))));
}

#[test]
fn a_new_command_with_the_same_text_succeeds_a_dropped_one() {
    let cases = [
        (true, Some("same"), Some("same"), MOVED),
        (false, Some("same"), Some("same"), Drop),
        (true, Some("same"), Some("other"), Drop),
        (true, None, None, Drop),
    ];
    for (is_new, dropped, next, expected) in cases {
        let written = |digest: Option<&str>| evidence(digest.map(|it| ("command", it)));
        let mut story = Story::environment_of(&[(Command, &[]), (Command, &[])]);
        if !is_new {
            story.pass_step(1);
        }
        let object = story.start(0).own(thing(C.0, C.1));
        story.own(thing(kind::PROCESSES, "s0#1").with(written(dropped)));
        story.finish(Outcome::Passed).revise_keeping(&[1], |_| {});
        let work = |it: &str| CommandWork { written: it.into(), ..CommandWork::default() };
        let foreseen = Vec::from_iter(next.map(|it| (1, Work::Command(work(it).into()))));
        assert_eq!(story.decision_on(object, &foreseen), Some(expected));
        assert_eq!(story.pass_command(1, written(next)).decision_on(object, &[]), Some(expected));
    }
}

#[test]
fn a_command_takes_over_from_a_dropped_one_whose_object_it_has_read() {
    for (key, expected) in [("s0", MOVED), ("#0", MOVED), ("s9", Drop), ("#9", Drop)] {
        let mut story = with_a_config_map(&[(Command, &[]), (Command, &[])]);
        story.revise_keeping(&[1], |_| {}).pass_command(1, evidence([READ_FROM.is([key])]));
        assert_eq!(story.decision_on(FIRST, &[]), Some(expected), "{key}");
    }
}

#[test]
fn a_command_takes_over_what_it_updates_or_tries_to_create_but_not_what_it_deletes() {
    type Act = fn(&mut Story) -> &mut Story;
    let cases: [(Act, Decision); 4] = [
        (|story| story.relayed(FIRST, Operation::Update), MOVED),
        (|story| story.relayed(FIRST, Operation::Delete), Drop),
        (Story::try_the_name, MOVED),
        (|story| story.start(2).try_the_name().finish(Outcome::Passed), Drop),
    ];
    for (case, (act, expected)) in cases.into_iter().enumerate() {
        let mut story = with_a_config_map(&[(Kubernetes, &[]), (Command, &[]), (Kubernetes, &[])]);
        act(story.revise_keeping(&[1, 2], |_| {}).start(1));
        assert_eq!(story.decision_on(FIRST, &[]), Some(expected), "case {case}");
    }
}

#[test]
fn a_try_at_the_name_does_not_count_if_it_is_from_an_old_revision_or_older_than_the_object() {
    let kinds = [(Kubernetes, &[][..]), (Command, &[])];
    let mut story = with_a_config_map(&kinds);
    story.start(1).try_the_name().finish(Outcome::Passed);
    story.revise_keeping(&[1], |_| {}).pass_step(1);
    assert_eq!(story.decision_on(FIRST, &[]), Some(Drop));

    let mut story = Story::environment_of(&kinds);
    story.revise_keeping(&[0, 1], |_| {}).start(1).try_the_name().finish(Outcome::Passed);
    let object = story.start(0).own(thing(C.0, C.1));
    assert_eq!(story.finish(Outcome::Passed).decision_on(object, &[]), Some(Drop));
}

#[test]
fn a_claim_from_before_its_step_became_a_command_is_dropped() {
    let mut story = Story::environment_of(&[(Kubernetes, &[])]);
    story.pass_step(0).revise_keeping(&[0], |_| {}).start(0).claim(address(C.0, C.1), false);
    story.finish(Outcome::Failed).revise_keeping(&[0], |step| step.kind = Command).pass_step(0);
    assert_eq!(story.decision_on(FIRST, &[]), Some(Drop));
}

#[test]
fn a_step_that_sits_out_takes_over_a_stack_only_if_the_change_set_was_its_own() {
    for (preparer, expected) in [(1, MOVED), (0, Drop)] {
        let mut story = Story::environment_of(&[(Stack, &[]), (Stack, &[])]);
        let stack = story.start(0).own(thing(kind::STACK, "app"));
        story.start(1).step = StepId(preparer);
        story.prepare(stack, &[]);
        for step in [0, 1] {
            story.step = StepId(step);
            story.finish(Outcome::Passed);
        }
        story.revise_keeping(&[1], |step| step.once = true);
        assert_eq!(story.decision_on(stack, &[]), Some(expected));
    }
}

#[test]
fn a_cluster_in_the_scope_moves_to_a_step_that_has_run() {
    let mut story = Story::before_the_step(|opening| {
        steps(opening, &[(Stack, &[]), (Command, &[]), (Command, &[])]);
        let pin = opening.scope.clusters.get_mut("main").unwrap().pin.as_mut().unwrap();
        pin.access = ClusterAccess::Eks { name: "eks".into(), region: region().to_string() };
    });
    story.append(Event::EnvironmentOpened { name: "env".into() });
    let host = story.start(0).own(thing(eks::KIND, "eks"));
    story.finish(Outcome::Passed).revise_keeping(&[1, 2], |_| {}).pass_step(2);
    assert_eq!(story.decision_on(host, &[]), Some(MoveTo(StepId(2))));
}
