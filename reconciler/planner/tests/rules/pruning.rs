//! What a revision that has passed drops, keeps, or hands to another step.

use quittance_ledger::StepKind::{Command, Kubernetes, Stack};
use quittance_ledger::fact;
use quittance_ledger::*;
use quittance_planner::pruning::{Decision, Wanted, decide, declares, sits_out};
use quittance_planner::world::eks;
use quittance_planner::world::stack::SSM_PATHS;
use quittance_planner::world::*;
use quittance_planner::world::{CommandWork, Work};
use quittance_planner::{Goal, plan};

use crate::members::bucket;
use crate::stack::built;
use crate::steps::stack_work;
use crate::story::*;

const C: (&str, &str) = ("ConfigMap", "ns/c");

/// Opens an environment whose steps are of these kinds.
fn environment(kinds: &[StepKind], change: impl FnOnce(&mut Opening)) -> Story {
    let kinds = Vec::from_iter(kinds.iter().map(|kind| (*kind, &[][..])));
    let mut story = Story::before_the_step(|opening| {
        steps(opening, &kinds);
        change(opening);
    });
    story.append(Event::EnvironmentOpened { name: "env".into() });
    story
}

/// Each step passes, after it has made its thing.
fn first_revision(kinds: &[StepKind], things: Vec<Sighting>) -> Story {
    let (mut story, mut things) = (environment(kinds, |_| {}), things.into_iter());
    for step in 0..kinds.len() as u32 {
        story.start(step);
        things.next().map(|thing| story.own(thing));
        story.finish(Outcome::Passed);
    }
    story
}

/// Each of `works` is that of the step at its position.
fn decisions(story: &Story, works: &[Work]) -> Vec<(String, Decision)> {
    let mut wanted = Wanted::default();
    (0..).zip(works).for_each(|(step, work)| wanted.add(StepId(step), work));
    let decided = decide(&story.state, &wanted).into_iter();
    decided
        .map(|(id, decision)| (story.state.resource(id).address.name.clone(), decision))
        .collect()
}

fn dropped(name: &str) -> [(String, Decision); 1] {
    [(name.into(), Decision::Drop)]
}

fn moved(name: &str, step: u32) -> [(String, Decision); 1] {
    [(name.into(), Decision::MoveTo(StepId(step)))]
}

#[test]
fn an_object_stays_with_its_own_step_or_moves_to_another_that_names_it() {
    let mut story =
        first_revision(&[Kubernetes, Kubernetes], vec![thing("Secret", "ns/s"), thing(C.0, C.1)]);
    story
        .revise_keeping(&[0, 1], |_| {})
        .start(0)
        .finish(Outcome::Passed)
        .start(1)
        .finish(Outcome::Passed);
    let first = || applying(&[("Secret", "ns/s"), C]);
    assert_eq!(decisions(&story, &[first(), applying(&[C])]), []);
    assert_eq!(decisions(&story, &[first(), applying(&[])]), moved(C.1, 0));
    assert_eq!(decisions(&story, &[applying(&[C]), applying(&[C])]), dropped("ns/s"));
}

#[test]
fn a_once_step_sits_out_and_keeps_its_things_and_one_that_never_ran_declares_nothing() {
    let unstarted = environment(&[Kubernetes], |_| {});
    assert!(!declares(unstarted.state.step(STEP)));
    let mut story = first_revision(&[Kubernetes], vec![thing(C.0, C.1)]);
    story.revise_keeping(&[0], |step| step.once = true);
    assert!(sits_out(&story.state, story.state.step(STEP)));
    assert_eq!(decisions(&story, &[]), []);
}

#[test]
fn a_commands_object_stays_with_its_namespace_until_its_step_is_a_command_no_more() {
    let mut story =
        first_revision(&[Kubernetes, Command], vec![thing("Namespace", "ns"), thing(C.0, C.1)]);
    story.revise_keeping(&[1], |_| {}).start(1).finish(Outcome::Passed);
    assert_eq!(decisions(&story, &[]), moved("ns", 1));
    story.revise_keeping(&[1], |step| step.kind = Kubernetes).start(1).finish(Outcome::Passed);
    assert_eq!(decisions(&story, &[]), [dropped("ns"), dropped(C.1)].concat());
}

#[test]
fn a_tool_takes_over_what_it_has_changed_since_the_last_revision_that_passed() {
    for (outcome, expected) in [(Outcome::Failed, moved(C.1, 1)), (Outcome::Passed, dropped(C.1))] {
        let mut story = first_revision(&[Kubernetes, Command], vec![thing(C.0, C.1)]);
        story
            .revise_keeping(&[1], |_| {})
            .start(1)
            .relayed(ResourceId(0), Operation::Update)
            .finish(outcome);
        story.revise_keeping(&[1], |_| {}).start(1).finish(Outcome::Passed);
        assert_eq!(decisions(&story, &[]), expected);
    }
}

#[test]
fn a_command_takes_over_what_it_marks_and_a_step_with_manifests_only_what_they_name() {
    let mut story = first_revision(&[Kubernetes, Command, Kubernetes], vec![thing(C.0, C.1)]);
    story.revise_keeping(&[1, 2], |_| {}).start(2);
    story.append(Event::Noted {
        resource: ResourceId(0),
        facts: evidence([fact::UPDATED_BY.is("s2", 2)]),
    });
    story.finish(Outcome::Passed).start(1).claim(address(kind::OPEN_CLAIM, "s1#2"), true);
    assert_eq!(decisions(&story, &[]), dropped(C.1));

    let processes = story.own(thing(kind::PROCESSES, "s1#2"));
    story.append(Event::Noted { resource: processes, facts: evidence([("exit_code", "0")]) });
    let command = CommandWork { argv: vec!["tool".into()], ..CommandWork::default() };
    story.work(Work::Command(command.into())).take("s1#2").put(marked(RUN, "n1", thing(C.0, C.1)));
    story.expect(&["absent s1#2", "noted holder_ended", "noted updated_by/s1: 2", "passed"]);
    assert_eq!(decisions(&story, &[]), moved(C.1, 1));
}

#[test]
fn a_new_command_is_watched_for_reads_of_what_an_older_dropped_one_made() {
    let mut story = environment(&[Command, Command, Command], |_| {});
    for (step, name) in [(0, "ns/dropped"), (1, "ns/kept")] {
        story.start(step).own(thing(C.0, name));
        story.finish(Outcome::Passed);
    }
    story.revise_keeping(&[1, 2], |_| {}).start(1).finish(Outcome::Passed).start(2);
    let command = CommandWork { argv: vec!["tool".into()], ..CommandWork::default() };
    story.work(Work::Command(command.into()));
    story.expect(&["claimed s2#1", "claimed s2#1", "bound s2#1", "run s2#1", "waits"]);
    let Request::Run { command, .. } = story.ask(plan).orders.remove(0).request else { panic!() };
    assert_eq!(command.watched, [(address(C.0, "ns/dropped"), "s0".into())].into());
}

#[test]
fn a_cluster_that_is_in_the_scope_outlives_the_step_that_made_it() {
    let mut story = environment(&[Stack, Command], |opening| {
        let access = ClusterAccess::Eks { name: "eks".into(), region: region().to_string() };
        opening
            .scope
            .clusters
            .values_mut()
            .flat_map(|it| &mut it.pin)
            .for_each(|it| it.access = access.clone());
    });
    story.start(0).own(thing(eks::KIND, "eks"));
    story.finish(Outcome::Passed).revise_keeping(&[1], |_| {}).start(1).finish(Outcome::Passed);
    assert_eq!(decisions(&story, &[]), moved("eks", 1));
}

#[test]
fn a_pruning_spares_the_parameters_that_a_remaining_stack_shares_and_needs_no_scan() {
    let stack = |name| thing(kind::STACK, name).with([SSM_PATHS.is(["/app"])]);
    let mut story = first_revision(&[Stack, Stack], vec![stack("old"), stack("new")]);
    story.revise_keeping(&[1], |_| {}).start(1).work(Work::Stack(stack_work("new").into()));
    story.claim(address(kind::OPEN_CLAIM, "s1#2"), true);
    story.answer::<Survey>(region(), Err(Fault::invalid("denied"))).take("old");
    story.relate(ResourceId(0), Relation::NamedAfter, thing("AWS::SSM::Parameter", "/app/x"));
    story.finish(Outcome::Passed).expect(&["Dropped", "PruningStarted", "absent old", "Pruned"]);
}

#[test]
fn a_pruning_ends_although_a_dependant_turns_up_under_what_an_earlier_one_left() {
    let mut story = first_revision(&[Kubernetes], vec![thing("Job.batch", "ns/j")]);
    let (resource, reason, name, ticket) =
        (ResourceId(0), "it stays".into(), String::new(), String::new());
    let actor =
        Actor { purpose: Purpose::Waive, host: "here".into(), key: None, details: Evidence::new() };
    story.append(Event::Attached(actor.into()));
    story.append(Event::Waived { resource, reason, name, ticket, signature: None });
    story.attach(Goal::Run);
    story.revise_keeping(&[0], |_| {}).start(0).work(applying(&[])).finish(Outcome::Passed);
    story.expect(&["Dropped", "PruningStarted", "Pruned"]);
    story.found(Origin::Derived { parent: resource, tie: Tie::Dependant }, thing("Pod", "ns/p"));
    story.revise_keeping(&[0], |_| {}).start(0).finish(Outcome::Passed);
    story.expect(&["PruningStarted", "excepted ns/p: it stays with", "Pruned"]);
}

#[test]
fn a_new_purge_only_counts_once_it_has_been_applied_to_the_stack() {
    let mut story = environment(&[Stack], |_| {});
    let stack = story.start(0).own(built());
    let member = story
        .found(Origin::Derived { parent: stack, tie: Tie::Member }, bucket(fact::Policy::Retain));
    let apply = |story: &mut Story| {
        story.prepare(stack, &[]).append(Event::Applied {
            resource: stack,
            step: STEP,
            outputs: Evidence::new(),
        });
        story.finish(Outcome::Passed);
    };
    apply(&mut story);
    story.revise_keeping(&[0], |step| step.purge = true).start(0);
    assert!(!story.state.purges(story.state.resource(member)));
    apply(&mut story);
    assert!(story.state.purges(story.state.resource(member)));
}
