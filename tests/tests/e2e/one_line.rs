//! `run -- COMMAND` and `up NAME -- COMMAND`.

use quittance_lab::Sandbox;

use crate::aws_tools::running;
use crate::every_type::{assert_as_before, listing};
use crate::world::*;

fn bare() -> Sandbox {
    Sandbox::new(&LAB, &BINARIES)
}

#[test]
fn pytest_runs_as_it_is_and_leaves_nothing() {
    let sandbox = running("false", &["boto3"]);
    sandbox.shell("rm *.yaml").exits(0);
    let before = listing(&sandbox);
    let ran = sandbox.quittance("run -- pytest").exits(0).says("Quittance removed");
    assert!(
        ran.stdout.contains(" passed in ") && !ran.stdout.contains("uittance removed"),
        "{ran}"
    );
    assert!(ran.stderr.lines().last().unwrap().contains("closed, passed, clean"), "{ran}");
    assert_as_before(&sandbox, &before);
}

#[test]
fn a_script_deploys_an_environment_and_updates_it() {
    let sandbox = with_deploy_script();
    sandbox.quittance("up pr-7 --expires-after 7d -- ./deploy.sh").exits(0).says("held, passed");
    let expires = status(&sandbox, "pr-7")["expires"].take();
    sandbox
        .shell("mkdir sub && cd sub && IMAGE=nginx:2 quittance up pr-7 -- ../deploy.sh")
        .exits(0);
    sandbox.shell("kubectl -n NS-app get deploy api -o yaml").says("image: nginx:2");
    let revised = status(&sandbox, "pr-7");
    assert!(revised["revision"] == 2 && revised["expires"] == expires, "{revised:#}");
    assert_eq!(sandbox.contents().len(), 2);
    sandbox.shell("cd sub && quittance down pr-7").exits(0).says("closed, passed, clean");
    assert_clean(&sandbox, "pr-7");
    assert_eq!(sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS-app")), None);
}

#[test]
fn a_command_that_touches_no_cloud_makes_no_call_and_needs_no_credentials() {
    let sandbox = bare();
    sandbox.proxy.forget();
    sandbox.quittance("run -- true").exits(0).says("closed, passed, clean");
    assert_eq!(sandbox.proxy.applied().len(), 0);
    sandbox.shell("env -i PATH=\"$PATH\" quittance run -- true").exits(0).says("clean");
}

#[test]
fn its_input_output_arguments_and_exit_code_are_its_own() {
    let sandbox = bare();
    let ran = sandbox.shell(r"printf 'a\033[32m\0b' | quittance run -- cat").exits(0);
    assert_eq!(ran.stdout, "a\x1b[32m\0b");
    let ran =
        sandbox.quittance("run -- printf '[%s]' '' '${{ secrets.HOME }}' 'a b' --json -- 1.10");
    assert_eq!(ran.exits(0).stdout, "[][${{ secrets.HOME }}][a b][--json][--][1.10]");
    sandbox.quittance("run -- sh -c 'exit 42'").exits(42).says("closed, failed, clean");
    sandbox.quittance("run -- sh -c 'kill $$'").exits(143);
    sandbox.quittance("up e -- sh -c 'exit 9'").exits(9).says("quittance up e -- COMMAND");
    sandbox.quittance("run --timeout 1s -- sleep 100").exits(143).says("did not end within 1s");
    assert_eq!(sandbox.quittance("run --json -- false").exits(1).json()["exit_code"], 1);
    sandbox.shell("quittance run -- yes | head -1").exits(0).says("closed, failed, clean");
}

#[test]
fn a_refusal_names_the_flag_that_would_allow_the_change() {
    let sandbox = bare();
    sandbox.shell("kubectl create configmap theirs").exits(0);
    let change = "-- kubectl label configmap theirs a=b";
    sandbox
        .quittance(&format!("run {change}"))
        .exits(1)
        .says(&sandbox.fill("`--shared ConfigMap/NS/theirs`"));
    sandbox.quittance(&format!("run --shared ConfigMap/NS/theirs {change}")).exits(0);
    assert_left(&sandbox, &["configmaps/theirs"]);
}

#[test]
fn a_verdict_that_is_not_clean_overrides_the_exit_code() {
    let sandbox = bare();
    let denied = quittance_lab::proxy::Fault::Error(403, "Forbidden", "no".into());
    sandbox.proxy.always("DELETE configmaps", denied);
    sandbox.quittance("run -- sh -c 'kubectl create configmap a; exit 7'").exits(3).says("residue");
}

#[test]
fn the_summary_says_who_removed_what_and_counts_a_shared_object_once() {
    let sandbox = bare();
    sandbox.add_tools("awscli");
    let script =
        "for name in a b c; do kubectl create configmap $name; done; kubectl delete configmap a
        aws sqs delete-queue --queue-url $(aws sqs create-queue --queue-name q --output text)
        kubectl create secret generic common; kubectl label secret common a=b";
    sandbox.write("work.sh", script);
    let ran = sandbox.quittance("run --id r --shared Secret/common -- sh -e work.sh").exits(0);
    let end = "made 4: 3 ConfigMap, 1 AWS::SQS::Queue
the command removed 2: 1 AWS::SQS::Queue, 1 ConfigMap
Quittance removed 2: 2 ConfigMap
checked: us-east-1, cluster default
run r: closed, passed, clean (0 owned, 4 proven absent, 1 excepted)
";
    assert!(
        ran.stderr.ends_with(end)
            && ran
                .stderr
                .lines()
                .filter(|it| !it.contains("waiting") && !it.contains("tearing down"))
                .count()
                < 10,
        "{ran}"
    );
    assert_left(&sandbox, &["secrets/common"]);
    assert_eq!(sandbox.quittance("list --json").json()[0]["exceptions"], 1);
    sandbox.quittance("status r").never_says("head:").never_says("scan of");
    sandbox.quittance("status r --verbose").says("head:").says("scan of");
    let told = sandbox.quittance("replay r").says("starts the run");
    ["Quittance::", "sighted", "attached", "bound"]
        .into_iter()
        .fold(told, |it, word| it.never_says(word));
    sandbox.quittance("verify").exits(0);
}

#[test]
fn its_arguments_are_only_in_its_log_and_masked_there() {
    let sandbox = bare();
    sandbox.set("API_TOKEN", "canary-from-the-environment");
    let script = "kubectl create secret generic s --from-literal=key=canary-literal; : --password \"quoted canary words\"; exit 1";
    let arguments = "plain-word $API_TOKEN --password canary-flag --value 'a canary value' DB_PASSWORD=canary-pair postgres://u:canary-url@db auth.postgresPassword=canary-camel DBPassword=canary-capitals ParameterKey=DB_PASSWORD,ParameterValue=canary-shorthand '{\"API_KEY\": \"a canary in JSON\"}'";
    sandbox
        .quittance(&format!("run --id r -- sh -c '{script}' {arguments}"))
        .exits(1)
        .never_says("canary");
    sandbox.shell("grep -rl canary .quittance").exits(1);
    let found = sandbox.shell("grep -rl plain-word .quittance | xargs stat -c '%a %n'");
    assert_eq!(found.stdout, "600 .quittance/logs/r-command-1.log\n");
    sandbox.quittance("report r").says("plain-word");
    sandbox.quittance("report r --public").never_says("plain-word");

    sandbox.shell("for id in a b; do quittance run --id $id -- true guess; done").exits(0);
    let [a, b] = ["a", "b"].map(|id| sandbox.quittance(&format!("report {id} --json")).json());
    assert_ne!(a["inputs"], b["inputs"]);
}

#[test]
fn an_interrupted_command_runs_again_only_when_someone_asks_for_that_very_run() {
    let line = r#"-- sh -c 'echo "$0" >> ran; [ -e again ] || { touch ready; sleep 100; }' "it's $API_TOKEN""#;
    each_at_once(["resume r", &format!("run --id r {line}"), "resume --all"], |arguments| {
        let sandbox = bare();
        sandbox.set("API_TOKEN", "canary-token");
        kill_when_ready(&sandbox, &format!("run --id r {line}"));
        sandbox.write("again", "");
        sandbox.quittance("run --id r -- true").exits(2).says("had another command");
        sandbox
            .quittance("resume r --ledger $(cp -r .quittance copy; rm -r copy/logs; echo copy)")
            .exits(2)
            .says("quittance teardown r");
        let (code, times) = if arguments == "resume --all" { (130, 1) } else { (0, 2) };
        sandbox.quittance(arguments).exits(code);
        sandbox.quittance(&format!("run --id r {line}")).exits(code);
        assert_eq!(sandbox.read("ran"), "it's canary-token\n".repeat(times));
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn a_command_that_read_a_pipe_is_not_resumed_without_it() {
    let sandbox = bare();
    sandbox.shell("echo 'kill -9 $PPID' | quittance run --id r -- sh").exits(137);
    sandbox.quittance("resume r").exits(2).says("its input is missing");
    sandbox
        .shell("echo 'exit 4' | quittance run --id r -- sh")
        .exits(4)
        .says("closed, failed, clean");
}

#[test]
fn what_it_leaves_running_is_stopped_and_the_users_own_processes_are_not() {
    let sandbox = bare();
    let leave = "sh -c 'env -i sleep 100 & echo $! > inner; wait' & echo $! > outer; until [ -s inner ]; do sleep 0.1; done";
    sandbox.write("leave.sh", leave);
    let is_alive = "alive() { grep -qs 'State:.[RS]' /proc/$1/status; }";
    let line = format!(
        "{is_alive}; sleep 100 & own=$!; quittance run -- sh leave.sh && alive $own && ! alive $(cat inner) && ! alive $(cat outer) && kill $own"
    );
    sandbox.shell(&line).exits(0);
}

#[test]
fn a_command_and_a_run_file_never_revise_each_others_environment() {
    let sandbox = sandbox(&[CONFIG]);
    sandbox
        .shell("quittance up filed && quittance up typed -- kubectl create configmap own")
        .exits(0);
    sandbox.quittance("up filed --name test -- true").exits(2).says("deployed from a run file");
    sandbox.quittance("up typed").exits(2).says("deployed from a command");
    sandbox.set("QUITTANCE_LEDGER", sandbox.path(".quittance").to_str().unwrap());
    let elsewhere = tempfile::tempdir().unwrap();
    for arguments in ["up typed -- true", "down typed", "teardown typed"] {
        let line =
            format!("cd '{}' && git init -q && quittance {arguments}", elsewhere.path().display());
        sandbox.shell(&line).exits(2).says("project's");
    }
    assert_left(&sandbox, &["configmaps/own", "configmaps/settings"]);
    sandbox.shell("quittance down typed && quittance down filed").exits(0);
    assert_left(&sandbox, &[]);
}

#[test]
fn bad_input_is_named_and_leaves_no_ledger() {
    let sandbox = sandbox(&[CONFIG]);
    sandbox.write("deploy.sh", "#!/bin/sh\necho deploying");
    for (arguments, cause) in [
        ("run -- pytset", "there is no program pytset"),
        ("run -- quittance.yaml", "a run file goes before `--`"),
        ("run -- 'kubectl get pods'", "needs `sh -c`"),
        ("run pytest", "quittance run -- pytest"),
        ("up e deploy.sh", "a command goes after `--`"),
        ("run --", "a command"),
        ("run quittance.yaml -- true", "cannot be used with"),
        ("run --shared Secret", "<COMMAND>"),
        ("run --shared crd -- true", "is not `KIND`"),
        ("run --shared '' -- true", "the command line"),
        ("run --name '' -- true", "--name"),
        ("run --expires-after soon -- true", "`soon` is not a duration"),
        ("up e --dry-run -- true", "cannot tell what a command would do"),
    ] {
        sandbox.quittance(arguments).exits(2).says(cause);
        assert!(!sandbox.path(".quittance").exists(), "{arguments}");
    }
}

#[test]
fn the_ledger_is_found_from_a_subfolder_but_not_from_another_checkout() {
    let sandbox = bare();
    sandbox.shell("quittance run --id top -- true && mkdir -p a/b other/.git").exits(0);
    sandbox
        .shell("cd a/b && quittance run --id below -- true && quittance-audit list")
        .exits(0)
        .says("top")
        .says("using the ledger ../../.quittance");
    sandbox.quittance("status below").exits(0);
    sandbox.shell("cd other && quittance list").exits(2).says("there is no ledger");
}
