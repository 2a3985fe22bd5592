//! Which objects `shared` covers, and what stays for their sake.

use std::sync::Arc;

use quittance_ledger::stored::StepOptions;
use quittance_ledger::*;
use quittance_planner::world::*;
use quittance_planner::{Observations, Situation, plan};
use quittance_replay::Stamp;

use crate::holders::{DELETED, WIDGET, namespace};
use crate::story::*;

const KEPT: &str = "excepted: kept by `shared`";
const KEEPS_ITS_NAMESPACE: &str = "excepted: ConfigMap ns/c, which is shared, would go with it";

fn config_map() -> Sighting {
    thing("ConfigMap", "ns/c")
}

fn sharing(kind: StepKind, patterns: &[&str]) -> Story {
    let mut story = Story::before_the_step(|it| it.steps[0].kind = kind);
    let mut options = StepOptions::new(STEP);
    options.shared.extend(patterns.iter().map(|it| it.to_string()));
    story.append(Event::StepConfigured(options.into()));
    story.start(0);
    story
}

fn claim_a_shared_write(story: &mut Story) -> ResourceId {
    let (address, facts) = (config_map().address, evidence([fact::SHARED.is("created")]));
    let (nonce, open_since) = ("shared".into(), Vec::new());
    story.append(Event::Claimed { step: STEP, address, nonce, open_since, facts });
    story.last()
}

#[test]
fn a_pattern_for_a_whole_kind_leaves_out_the_runs_own_namespaces() {
    let cases = [
        ("ConfigMap", false, true),
        ("Secret", false, false),
        ("ConfigMap", true, false),
        ("ConfigMap/*/*", true, false),
        ("ConfigMap/c", true, true),
        ("ConfigMap/other", true, false),
    ];
    for (pattern, owns_the_namespace, is_shared) in cases {
        let mut story = sharing(StepKind::Kubernetes, &[pattern]);
        owns_the_namespace.then(|| story.own(namespace()));
        story.answer::<ReadAddress>(config_map().address, Ok(Presence::read(None)));
        story.work(applying(&[("ConfigMap", "ns/c")])).expect(&["claimed ns/c", "create ns/c"]);
        let record = story.state.resource(story.last());
        assert_eq!(fact::SHARED.of(record).is_some(), is_shared, "{pattern}");
    }
}

#[test]
fn what_a_command_has_marked_stays_if_it_is_shared() {
    let cases = [
        (&["ConfigMap"][..], false, KEPT),
        (&["Secret"], false, DELETED),
        (&["ConfigMap"], true, DELETED),
        (&["ConfigMap/c"], true, KEPT),
        (&["ConfigMap", "Namespace"], true, KEPT),
    ];
    for (patterns, made_the_namespace, expected) in cases {
        let mut story = sharing(StepKind::Command, patterns);
        let origin = Origin::Marked { claim: story.claim(address(kind::OPEN_CLAIM, "s#1"), true) };
        made_the_namespace.then(|| story.found(origin, namespace()));
        let id = story.found(origin, config_map());
        story.tear_down().wait(SETTLE).expect_fate(id, expected);
    }
}

#[test]
fn a_revision_can_share_what_an_earlier_one_claimed_but_not_what_derives_from_it() {
    let share = |step: &mut StepDefinition| step.shared = vec!["ConfigMap".into()];
    let mut story = Story::with_manifests(1);
    let (earlier, parent) = (story.own(config_map()), story.own(thing("Secret", "ns/s")));
    let origin = Origin::Derived { parent, tie: Tie::Dependant };
    let derived = story.found(origin, thing("ConfigMap", "ns/derived"));
    let later = story.revise_first_step(share).start(0).own(thing("ConfigMap", "ns/later"));
    story.take("ns/s").take_down_all();
    story.expect_fate(earlier, KEPT).expect_fate(derived, DELETED).expect_fate(later, DELETED);
}

#[test]
fn an_object_that_is_shared_by_name_keeps_the_runs_namespace_unless_it_is_the_runs() {
    let cases = [
        ("ConfigMap/c", false, KEEPS_ITS_NAMESPACE),
        ("ConfigMap/c", true, DELETED),
        ("ConfigMap", false, DELETED),
    ];
    for (pattern, is_the_runs, expected) in cases {
        let mut story = sharing(StepKind::Command, &[pattern]);
        let parent = story.own(namespace());
        let origin = Origin::Derived { parent, tie: Tie::Dependant };
        is_the_runs.then(|| story.found(origin, config_map()));
        story.fill_namespace(vec![config_map()]).tear_down().expect_fate(parent, expected);
    }
}

#[test]
fn a_shared_object_that_the_run_has_written_keeps_the_runs_namespace() {
    let refused = Answer::Refused("no".into());
    for (answer, expected) in [(Answer::Accepted, KEEPS_ITS_NAMESPACE), (refused, DELETED)] {
        let mut story = Story::new();
        let (id, write) = (story.own(namespace()), claim_a_shared_write(&mut story));
        story.sent(write, Operation::Create, answer).fill_namespace(vec![config_map()]);
        story.tear_down().wait(10 + SETTLE).expect_fate(id, expected);
    }
}

#[test]
fn a_shared_instance_blocks_the_runs_definition_like_any_strangers() {
    let mut story = sharing(StepKind::Command, &["Widget/w"]);
    let id = story.own(thing("CustomResourceDefinition.apiextensions.k8s.io", "crd"));
    story.relate(id, Relation::User, thing(WIDGET, "other/w")).tear_down();
    story.expect_fate(id, "left: Widget.example.test other/w, which is not this run's, depends");
}

fn tool_asks(verb: Verb, object: Sighting, change: impl FnOnce(&mut Opening)) -> Story {
    let mut story = Story::with(|opening| {
        opening.steps[0].kind = StepKind::Command;
        change(opening);
    });
    let tool = thing(kind::PROCESSES, "tool");
    let (processes, address) = (tool.address.clone(), object.address.clone());
    let request =
        ToolRequest { processes, address, verb, hints: Default::default(), ticket: Box::new(()) };
    story.tool_request = Some(Arc::new(request));
    story.put(object).own(tool);
    story
}

#[test]
fn a_refusal_says_how_to_share_in_the_form_that_the_run_has() {
    let cases = [
        (None, "list `ConfigMap/ns/c` under `shared`"),
        (Some(Opening::COMMAND_LINE), "give Quittance `--shared ConfigMap/ns/c`"),
    ];
    for (input, advice) in cases {
        let story = tool_asks(Verb::Change, config_map(), |opening| {
            opening.inputs.extend(input.map(|name| (name.into(), String::new())));
        });
        let refusal = format!("{:?}", story.ask(plan).refusals[0].1);
        assert!(refusal.contains(advice), "{refusal}");
    }
}

#[test]
fn the_bootstrap_stack_is_shared_without_being_listed() {
    let changing = |name| tool_asks(Verb::Change, thing(kind::STACK, name), |_| {});
    changing("CDKToolkit").expect(&["claimed CDKToolkit", "update CDKToolkit"]);
    changing("theirs").expect(&["refuses"]);
}

#[test]
fn a_tools_deletion_needs_a_search_from_after_the_last_shared_write() {
    let secret = || thing("Secret", "ns/s");
    for (has_written, searches) in [(true, 1), (false, 0)] {
        let mut story = tool_asks(Verb::Delete, secret(), |_| {});
        let id = story.own(secret());
        let before = Stamp { seq: story.state.head.seq, at: story.now };
        if has_written {
            let write = claim_a_shared_write(&mut story);
            story.sent(write, Operation::Create, Answer::Accepted);
        }
        let after = Stamp { seq: story.state.head.seq, ..before };

        let mut all = Observations::default();
        all.tool_requests.extend(story.tool_request.clone().map(|it| (after, it)));
        file::<Search>(&mut all, cluster(), Ok(Inventory::default()), before);
        file::<ReadAddress>(&mut all, secret().address, Ok(Presence::read(Some(secret()))), after);
        file::<ReadPresence>(&mut all, id, Ok(Presence::read(Some(secret()))), after);
        let mut plan = story.ask(|it| plan(Situation { observations: &all, ..it }));
        assert_eq!(plan.queries.take::<Search>().len(), searches);
    }
}
