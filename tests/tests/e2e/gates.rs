//! Any step can wait for approval, and its approver sees what they sign.

use quittance_lab::Sandbox;

use crate::forger::*;
use crate::world::*;

const GATE: &str = "approvers: [manager.pub]";
const SECRET: &str = "hunter2-hunter2";

fn approve(sandbox: &Sandbox, run: &str, step: &str) {
    sandbox
        .quittance(&format!("approve {run} {step} $(reviewed {run}) --key manager.pem"))
        .exits(0);
}

#[track_caller]
fn assert_not_recorded(sandbox: &Sandbox, text: &str) {
    sandbox.shell(&format!("grep -r '{text}' .quittance")).exits(1);
}

#[test]
fn each_kind_of_step_shows_its_work_and_does_none_of_it_until_it_is_approved() {
    let steps = [
        format!(
            "\n  - {{id: data, {GATE}, stack: {{name: data, template: stack.yaml, parameters: {{Size: '${{{{ vars.size }}}}', Password: typed-in-plain, Token: 'x${{{{ secrets.TOKEN }}}}'}}}}}}"
        ),
        format!(
            "\n  - {{id: config, {GATE}, kubernetes: {{manifests: [config.yaml, secret.yaml]}}}}"
        ),
        format!(
            "\n  - {{id: migrate, {GATE}, once: true, command: {{run: \"# harmless\\ntouch ran\", env: {{QUEUE: '${{{{ steps.data.outputs.Name }}}}', TOKEN: '${{{{ secrets.TOKEN }}}}'}}}}}}"
        ),
        format!(
            "\n  - {{id: look, {GATE}, check: {{kubernetes: {{kind: ConfigMap, name: settings}}, assert: ['true']}}}}"
        ),
    ];
    let sandbox = signed(sandbox_with(
        &format!("vars: {{size: large}}\n{FEW_KINDS}"),
        &steps.each_ref().map(|it| &**it),
    ));
    let parameters = "Parameters: {Size: {Type: String}, Token: {Type: String}, Password: {Type: String, NoEcho: 'true'}}";
    sandbox.write("stack.yaml", &format!("{parameters}{QUEUE_TEMPLATE}"));
    sandbox.write("secret.yaml", "{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {pin: typed-in-plain}}");
    sandbox.set("TOKEN", SECRET);
    let digest = sandbox.shell("sha256sum config.yaml").stdout[..64].to_owned();
    let shown = [
        (
            "data",
            &["parameter Size: large", "parameter Password: (hidden)", "x<secret:TOKEN>", "Add"][..],
        ),
        ("config", &["object: ConfigMap NS/settings", "object: Secret NS/login"]),
        (
            "migrate",
            &["run: # harmless\n    | touch ran", "env QUEUE: data", "env TOKEN: <secret:TOKEN>"],
        ),
        ("look", &["reads: ConfigMap settings", "assertion: true"]),
    ];
    for (step, lines) in shown {
        let waiting =
            sandbox.quittance("run --id r").exits(6).says("variable size: large").says(&digest);
        lines.iter().fold(waiting, |it, line| it.says(&sandbox.fill(line)).never_says(SECRET));
        let before = sandbox.proxy.changes();
        sandbox.quittance("resume r").exits(6);
        sandbox.quittance("resume --all").exits(0).says("no run needs resuming");
        assert_eq!(
            (before, sandbox.path("ran").exists()),
            (sandbox.proxy.changes(), step == "look")
        );
        sandbox
            .quittance(&format!("approve r {step} --key manager.pem --expect {digest}"))
            .exits(2)
            .says("nothing was approved");
        let next = status(&sandbox, "r")["next"].as_str().unwrap().replace("APPROVER", "manager");
        sandbox.shell(&next).exits(0).says(&sandbox.fill(lines[1]));
    }
    sandbox.quittance("resume --all").exits(0);
    assert_clean(&sandbox, "r");
    [SECRET, "typed-in-plain"].into_iter().for_each(|text| assert_not_recorded(&sandbox, text));
    sandbox.write(
        "policy.yaml",
        &format!("{KEYS}require: [{{releases: test, approval: [data, config, migrate, look]}}]"),
    );
    assert_eq!(findings(&sandbox, "r"), [""; 0]);
    verify(&sandbox, "--trust ci.pub").exits(0);
    sandbox.quittance("report r --format html").says("parameter Size").says("touch ran");
    sandbox
        .quittance("report r --format html --public")
        .never_says("large")
        .never_says("touch ran");
}

#[test]
fn an_approval_outlasts_a_retry_but_not_a_revision_or_another_commit() {
    let flaky =
        command("test", "[ -e tried ] || { touch tried; false; }", &format!("retries: 1, {GATE}"));
    let sandbox = signed(sandbox_with("vars: {v: '1'}", &[&flaky]));
    commit_all(&sandbox);
    sandbox.quittance("up env").exits(6);
    approve(&sandbox, "env", "test");
    sandbox.quittance("up env").exits(0);

    let reviewed = sandbox.quittance("up env --var v=2 --json").exits(6).json()["awaiting_approval"][0]["digest"].take();
    sandbox.quittance("up env --var v=3").exits(6);
    sandbox.quittance(&format!("approve env test --key manager.pem --expect {reviewed}")).exits(2);
    approve(&sandbox, "env", "test");
    // The commit is all that pins the scripts that a command reads.
    sandbox.write("script.yaml", "");
    commit_all(&sandbox);
    sandbox.quittance("resume env").exits(6);
    approve(&sandbox, "env", "test");
    sandbox.quittance("resume env").exits(0);
    sandbox.write(
        "policy.yaml",
        &format!("{KEYS}require: [{{releases: test, approval: [test], committed: true}}]"),
    );
    audit(&sandbox, "env-1").exits(7).says("ran steps at another commit").says("1 open finding");
}

#[test]
fn a_gated_step_that_cannot_be_rendered_fails_and_one_that_is_never_approved_can_be_given_up() {
    let user = format!(
        "\n  - {{id: use, {GATE}, command: {{run: [echo, '${{{{ steps.make.outputs.url }}}}']}}}}"
    );
    let sandbox = signed(sandbox(&[&command("make", "true", ""), &user]));
    sandbox.quittance("run --id broken").exits(1).says("step make has no such output");
    write_run_file(&sandbox, "quittance.yaml", "", &[CONFIG, &command("test", "touch ran", GATE)]);
    sandbox.quittance("run --id r").exits(6);
    assert_eq!(sandbox.quittance("teardown r --json").exits(0).json()["outcome"], "aborted");
    sandbox
        .quittance("approve r test $(reviewed r) --key manager.pem")
        .exits(2)
        .says("not waiting");
    assert_clean(&sandbox, "r");
    write_run_file(
        &sandbox,
        "quittance.yaml",
        "",
        &[&command("test", "true", &format!("when: failure, {GATE}"))],
    );
    sandbox.quittance("plan --offline").exits(2).says("could never run");
    assert!(!sandbox.path("ran").exists());
}

#[test]
fn more_than_an_event_can_hold_is_cut_in_plain_sight() {
    let step = format!("\n  - {{id: many, {GATE}, kubernetes: {{manifests: [config.yaml]}}}}");
    let sandbox = signed(sandbox(&[&step]));
    let object = |number| {
        format!("{{apiVersion: v1, kind: ConfigMap, metadata: {{name: n{number:0200}}}}}\n---\n")
    };
    sandbox.write("config.yaml", &String::from_iter((0..2000).map(object)));
    sandbox.quittance("run --id r").exits(6).says("NOT SHOWN: ");
}

#[test]
fn a_script_that_changes_after_its_command_was_approved_is_approved_again() {
    let hidings = [
        "echo >> script.yaml",
        "git update-index --assume-unchanged script.yaml",
        "git update-index --skip-worktree script.yaml",
    ];
    each_at_once(hidings, |hide| {
        let sandbox = signed(sandbox(&[&command("test", "sh script.yaml", GATE)]));
        sandbox.write("script.yaml", "echo reviewed\n");
        commit_all(&sandbox);
        sandbox.shell(&format!("{hide} && quittance run --id r")).exits(6).says("+dirty");
        approve(&sandbox, "r", "test");
        sandbox.write("script.yaml", "echo swapped\n");
        sandbox
            .quittance("resume r")
            .exits(6)
            .says("asks for approval again")
            .never_says("swapped");
        approve(&sandbox, "r", "test");
        sandbox.quittance("resume r").exits(0).says("swapped");
    });
}

#[test]
fn a_queue_record_is_shown_and_not_written_until_it_is_approved() {
    let sandbox = signed(crate::queue::with_queue("", ", wait: false"));
    sandbox.write("quittance.yaml", &format!("{}    {GATE}", sandbox.read("quittance.yaml")));
    sandbox.quittance("run --id r").exits(6).says("record: jobs").says(r#""size":3"#);
    assert_eq!(sandbox.proxy.count("PutItem"), 0);
    approve(&sandbox, "r", "render");
    sandbox.quittance("resume r").exits(0);
    assert_eq!(sandbox.proxy.count("PutItem"), 1);
}
