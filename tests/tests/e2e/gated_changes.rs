//! An approval belongs to what it approved, and not to a step's id.

use quittance_lab::Sandbox;

use crate::forger::*;
use crate::tool::*;
use crate::world::*;

const GATE: &str = "approvers: [manager.pub]";

fn stack(id: &str, delay: u32, keys: &str) -> String {
    format!(
        "\n  - {{id: {id}, stack: {{name: gated, template: stack.yaml, parameters: {{Delay: {delay}}}}}, {keys}}}"
    )
}

fn gated(steps: &[&str]) -> Sandbox {
    let sandbox = signed(sandbox(steps));
    let queue = "Resources: {Topic: {Type: AWS::SSM::Parameter, Properties: {Name: delay, Type: String, Value: !Ref Delay}}}";
    sandbox.write("stack.yaml", &format!("Parameters: {{Delay: {{Type: String}}}}\n{queue}"));
    sandbox
}

fn approve(sandbox: &Sandbox, run: &str, step: &str) {
    sandbox
        .quittance(&format!("approve {run} {step} $(reviewed {run}) --key manager.pem"))
        .exits(0);
}

fn require(sandbox: &Sandbox, approval: &str) {
    sandbox.write(
        "policy.yaml",
        &format!("{KEYS}require: [{{releases: '*', approval: ['{approval}']}}]"),
    );
}

#[test]
fn another_steps_change_to_a_gated_stack_waits_for_its_approvers() {
    let sandbox = gated(&[&stack("data", 1, GATE), &stack("tune", 2, "")]);
    sandbox.quittance("run --id r --keep").exits(6);
    approve(&sandbox, "r", "data");
    sandbox.quittance("resume r").exits(6).says("step tune waits for approval");
    assert_eq!(sandbox.proxy.count("ExecuteChangeSet"), 1);
    sandbox
        .quittance("approve r tune $(reviewed r) --key auditor.pem")
        .exits(2)
        .says("not among the");
    approve(&sandbox, "r", "tune");
    sandbox.quittance("resume r").exits(0);
    require(&sandbox, "data");
    audit(&sandbox, "r").exits(0);
}

#[test]
fn a_revision_cannot_take_the_gate_off_a_stack() {
    each_at_once(["data", "renamed"], |id| {
        let sandbox = gated(&[&stack("data", 1, GATE)]);
        sandbox.quittance("up e").exits(6);
        approve(&sandbox, "e", "data");
        sandbox.quittance("up e").exits(0);
        for (delay, code) in [(1, 0), (2, 6)] {
            write_run_file(&sandbox, "quittance.yaml", "", &[&stack(id, delay, "")]);
            sandbox.quittance("up e").exits(code);
        }
        sandbox.quittance("down e").exits(0);
        assert_eq!(sandbox.proxy.count("ExecuteChangeSet"), 1);
    });
}

#[test]
fn pruning_what_was_approved_waits_for_approval() {
    let manifests = format!("\n  - {{id: data, {GATE}, kubernetes: {{manifests: [config.yaml]}}}}");
    each_at_once([(stack("data", 1, GATE), "gated"), (manifests, "settings")], |(step, name)| {
        let stays = "\n  - {id: look, check: {kubernetes: {kind: Namespace, name: default}, assert: ['true']}}";
        let sandbox = gated(&[stays, &step]);
        sandbox.quittance("up e").exits(6);
        approve(&sandbox, "e", "data");
        sandbox.quittance("up e").exits(0);
        let deployed = sandbox.contents();
        write_run_file(&sandbox, "quittance.yaml", "", &[stays]);
        for _ in 0..2 {
            sandbox
                .quittance("up e")
                .exits(6)
                .says("  prune: ")
                .says(name)
                .says("quittance approve e-1 data");
        }
        assert_eq!(sandbox.contents(), deployed);
        approve(&sandbox, "e", "data");
        sandbox.quittance("up e").exits(0);
        assert_left(&sandbox, &[]);
        assert_eq!(status(&sandbox, "e")["revision"], 2);
        sandbox.quittance("verify").exits(0);
    });
}

#[test]
fn the_audit_finds_another_steps_change_to_a_gated_object() {
    let config = format!("\n  - {{id: config, {GATE}, kubernetes: {{manifests: [config.yaml]}}}}");
    let changed = "\n  - {id: other, kubernetes: {manifests: [changed.yaml]}}".to_owned();
    let cases = [
        (changed, 7),
        (command("other", "kubectl label configmap settings a=b", ""), 7),
        (command("other", "kubectl delete configmap settings", ""), 7),
        (
            command(
                "other",
                "kubectl create configmap unrelated; ! kubectl create configmap settings",
                "",
            ),
            0,
        ),
    ];
    each_at_once(cases, |(other, code)| {
        let sandbox = signed(sandbox_with(SOME_KINDS, &[&config, &other]));
        sandbox.write("changed.yaml", &sandbox.read("config.yaml").replace("a: b", "a: c"));
        sandbox.quittance("run --id r").exits(6);
        approve(&sandbox, "r", "config");
        sandbox.quittance("resume r").exits(0);
        require(&sandbox, "config");
        audit(&sandbox, "r").exits(code).says(if code == 0 {
            "not ruled out: that a step with no"
        } else {
            "step other changed ConfigMap"
        });
    });
}

#[test]
fn a_star_requires_the_approval_of_every_step_that_changed_anything() {
    let untracked = "\n  - {id: other, command: {run: 'true', track: false}}";
    each_at_once(
        [(CONFIG.into(), 7), (untracked.into(), 7), (command("other", "kubectl get pods", ""), 0)],
        |(other, code)| {
            let sandbox = signed(sandbox(&[&command("gate", "true", GATE), &other]));
            sandbox.quittance("run --id r").exits(6);
            approve(&sandbox, "r", "gate");
            sandbox.quittance("resume r").exits(0);
            require(&sandbox, "*");
            audit(&sandbox, "r").exits(code);
        },
    );
}

#[test]
fn nothing_is_approved_unseen_and_an_edited_script_needs_approval_again() {
    let sandbox = signed(sandbox(&[&command("migrate", "sh migrate", GATE)]));
    sandbox.write("migrate", "touch reviewed");
    sandbox.quittance("run --id r").exits(6).says("script migrate");
    sandbox
        .shell("echo y | quittance approve r migrate --key manager.pem")
        .exits(2)
        .says("--expect");
    let at_a_terminal = |answer: &str| {
        let spawn =
            "import os, pty, sys; sys.exit(os.waitstatus_to_exitcode(pty.spawn(sys.argv[1:])))";
        sandbox.shell(&format!(
            "echo {answer} | '{}' -c '{spawn}' quittance approve r migrate --key manager.pem",
            which_python()
        ))
    };
    at_a_terminal("no").exits(2).says("run: sh migrate").says("nothing was approved");
    at_a_terminal("yes").exits(0);
    sandbox.write("migrate", "touch swapped");
    sandbox.quittance("resume r").exits(6);
    assert!(!sandbox.path("swapped").exists());
    approve(&sandbox, "r", "migrate");
    sandbox.quittance("resume r").exits(0);
}

#[test]
fn a_revision_brings_new_approvers_only_with_the_consent_of_the_old() {
    let sandbox = gated(&[&stack("data", 1, GATE)]);
    sandbox.shell("quittance keygen other; quittance up e").exits(6);
    approve(&sandbox, "e", "data");
    sandbox.quittance("up e").exits(0);
    let by_the_other = "approve e data $(reviewed e) --key other.pem";
    for (delay, code) in [(2, 2), (3, 0)] {
        write_run_file(
            &sandbox,
            "quittance.yaml",
            "",
            &[&stack("data", delay, "approvers: [other.pub]")],
        );
        sandbox.quittance("up e").exits(6);
        sandbox.quittance(by_the_other).exits(code);
        (code != 0).then(|| approve(&sandbox, "e", "data"));
        sandbox.quittance("up e").exits(0);
    }
}
