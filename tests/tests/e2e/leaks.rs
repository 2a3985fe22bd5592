//! Secrets go only where the run file sends them, and no output costs a key.

use quittance_lab::Sandbox;

use crate::forger::*;
use crate::tool::*;
use crate::world::*;

#[track_caller]
fn assert_nowhere(sandbox: &Sandbox, text: &str, folders: &str) {
    sandbox.shell(&format!("grep -rlF -e '{text}' {folders}")).exits(1);
}

#[test]
fn inherited_credentials_stay_out_of_logs_outputs_and_the_private_bundle() {
    let script =
        r#"env; printenv GITHUB_TOKEN | base64; echo "token=$GITHUB_TOKEN" >> "$QUITTANCE_OUTPUT""#;
    let print = format!(
        "\n  - {{id: print, command: {{run: {script:?}, env: {{DB_PASSWORD: canary-literal}}}}}}"
    );
    let reuse = "\n  - {id: reuse, command: {run: 'test $GOT = $GITHUB_TOKEN', env: {GOT: '${{ steps.print.outputs.token }}'}}}";
    let sandbox = signed(sandbox(&[&print, reuse]));
    for name in "AWS_SECRET_ACCESS_KEY AWS_SESSION_TOKEN GITHUB_TOKEN CI_JOB_JWT SYSTEM_ACCESSTOKEN DEPLOY_PSW CLIENT_SECRET TF_VAR_db_password".split(' ') {
        sandbox.set(name, &format!("canary-of-{name}"));
    }
    sandbox.set("DATABASE_URL", "postgres://app:canary-in-a-url@db/shop");
    sandbox.set("SLASHED_URL", "postgres://app:canary/with@signs@db/shop");
    sandbox.set("GIT_URL", "https://canary-as-the-user-name@example.test/shop");
    sandbox.set("ESCAPED_URL", "postgres://app:%63anary-escaped@db/shop");
    sandbox.set("DECODED", "canary-escaped");
    sandbox.set("TOKEN_COUNT", "plainly-visible");
    let ran = sandbox
        .quittance("run --id r")
        .exits(0)
        .says("<secret:GITHUB_TOKEN>")
        .says("plainly-visible");
    ran.never_says("canary").never_says("Y2FuYXJ5");
    sandbox.shell("umask 022; quittance signoff r --key manager.pem --out evidence && quittance report r -o evidence/again.html").exits(0);
    assert_nowhere(&sandbox, "canary", ".quittance evidence");
    assert_eq!(sandbox.shell("find evidence -perm /077").exits(0).stdout, "");
}

#[test]
fn a_credential_in_a_name_does_not_make_teardown_need_it() {
    let sandbox = sandbox(&[&command("app", "kubectl create configmap postgres", "")]);
    sandbox
        .shell("POSTGRES_PASSWORD=postgres quittance run --id r --keep && quittance teardown r")
        .exits(0);
    assert_clean(&sandbox, "r");
}

#[test]
fn a_token_gets_into_a_name_only_as_a_declared_secret() {
    for (settings, code) in [("", 1), ("secrets: [MY_TOKEN]", 0)] {
        let sandbox =
            sandbox_with(settings, &[&command("app", "kubectl create configmap a-$MY_TOKEN", "")]);
        sandbox.set("MY_TOKEN", "canary-of-some-length");
        sandbox.quittance("run --id r").exits(code).never_says("canary");
        assert_nowhere(&sandbox, "canary", ".quittance");
        assert_clean(&sandbox, "r");
    }
}

#[test]
fn a_manifest_reads_only_the_secrets_that_the_run_file_names() {
    let referring =
        "\n  - {id: later, command: {run: 'true', env: {A: '${{ secrets.CI_TOKEN }}'}}}";
    let cases = [
        ("", "", 2),
        ("# secrets: [CI_TOKEN]", "", 2),
        ("secrets: [CI_TOKEN]", "", 0),
        ("", referring, 0),
        ("secrets: [CI_TOKEN, UNSET]", "", 2),
    ];
    each_at_once(cases, |(settings, step, code)| {
        let sandbox = sandbox_with(settings, &[CONFIG, step]);
        sandbox.write("config.yaml", "{apiVersion: v1, kind: ConfigMap, metadata: {name: c}, data: {a: '${{ secrets.CI_TOKEN }}'}}");
        sandbox.set("CI_TOKEN", "canary-value");
        sandbox.quittance("run").exits(code).never_says("canary");
        assert_eq!(sandbox.proxy.count("POST configmaps"), usize::from(code == 0));
    });
}

#[test]
fn nothing_that_is_recorded_feeds_a_no_echo_parameter() {
    let cases = [
        ("x${{ vars.a }}", 2),
        ("${{ steps.make.outputs.a }}", 2),
        ("${{ secrets.PASSWORD }}", 0),
        ("canary-literal", 0),
    ];
    each_at_once(cases, |(value, code)| {
        let stack = STACK.replace("yaml}", &format!("yaml, parameters: {{Password: '{value}'}}}}"));
        let steps =
            [&*command("make", "true", ""), &stack, &command("print", "echo canary-literal", "")];
        let sandbox = sandbox_with("vars: {a: b}\naws: {kinds: ['AWS::SNS::Topic']}", &steps);
        sandbox.write(
            "stack.yaml",
            &format!("Parameters: {{Password: {{Type: String, NoEcho: true}}}}{QUEUE_TEMPLATE}"),
        );
        sandbox.set("PASSWORD", "canary-literal");
        sandbox.quittance("run").exits(code).never_says("canary");
        assert_eq!(sandbox.path(".quittance").exists(), code == 0);
    });
    let sandbox = sandbox_with("vars: {a: }", &[CONFIG]);
    sandbox.set("GITHUB_TOKEN", "canary-of-some-length");
    sandbox
        .quittance("run --var a=$GITHUB_TOKEN")
        .exits(2)
        .says("holds the credential in GITHUB_TOKEN")
        .never_says("canary");
}

#[test]
fn a_secrets_earlier_values_stay_masked_wherever_the_run_put_them() {
    let print = r#"kubectl get configmaps,replicasets -o yaml; cat stack.txt || true
        kubectl get configmap settings -o 'jsonpath=old={.data.url}' | sed 's/postgres:..app://; s/@db//' >> "$QUITTANCE_OUTPUT""#;
    let by_tool = "kubectl create configmap by-tool --from-literal \"a=$BY_TOOL\" --from-literal \"b=$INHERITED_TOKEN\" --dry-run=client -o json | kubectl apply --server-side -f -";
    let stack = STACK.replace("yaml}", "yaml, parameters: {Key: 'key=${{ secrets.OF_STACK }}'}}");
    let steps = [
        &*command("print", print, ""),
        CONFIG,
        &stack,
        &tracked("tool", by_tool, "env: {BY_TOOL: '${{ secrets.BY_TOOL }}'}"),
    ];
    let sandbox = sandbox_with(
        &format!("secrets: [IN_URL, IN_POD]\n{SOME_KINDS}\naws: {{kinds: ['AWS::SNS::Topic']}}"),
        &steps,
    );
    sandbox.write("stack.yaml", &format!("Parameters: {{Key: {{Type: String}}}}{QUEUE_TEMPLATE}"));
    sandbox.write(
        "config.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {url: 'postgres://app:${{ secrets.IN_URL }}@db'}}
---
apiVersion: apps/v1
kind: Deployment
metadata: {name: web}
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template: {metadata: {labels: {app: web}}, spec: {containers: [{name: c, image: none, args: ['${{ secrets.IN_POD }}']}]}}",
    );
    for revision in 1..=3 {
        for name in ["IN_URL", "IN_POD", "OF_STACK", "BY_TOOL", "INHERITED_TOKEN"] {
            sandbox.set(name, &format!("canary/{revision}+{name}"));
        }
        let ran = sandbox.quittance("up e").exits(0).never_says("canary");
        assert_eq!(ran.stderr.contains("/earlier-"), revision > 1, "{ran}");
        sandbox.write("stack.txt", &sandbox.aws.query("cloudformation", "DescribeStacks", &[]));
    }
    sandbox.quittance("outputs e print.old").exits(2).never_says("canary");
    assert_nowhere(&sandbox, "canary", ".quittance");
}

#[test]
fn a_command_never_gets_the_key_and_its_descendants_are_signed_all_the_same() {
    let script = r#"test -z "$QUITTANCE_KEY"; cat ci.pem "$QUITTANCE_CHILD_KEY"; cp "$QUITTANCE_CHILD_KEY" stolen
        quittance run child.yaml --id child"#;
    let sandbox = signed(sandbox(&[&command("test", script, "")]));
    write_run_file(
        &sandbox,
        "child.yaml",
        "",
        &[&command("test", "quittance run last.yaml --id grandchild", "")],
    );
    write_run_file(&sandbox, "last.yaml", "", &[&command("test", "true", "")]);
    sandbox.quittance("run --id r").exits(0);
    for (file, line) in [("ci.pem", 1), ("stolen", 0)] {
        assert_nowhere(&sandbox, sandbox.read(file).lines().nth(line).unwrap(), ".quittance");
    }
    assert_eq!(findings(&sandbox, ""), [""; 0]);
    sandbox.shell("quittance signoff r --key manager.pem --out evidence && quittance verify --signoff evidence --trust ci.pub --trust manager.pub").exits(0);

    // The key that the command did get signs nothing but its children.
    sandbox.unset("QUITTANCE_KEY");
    sandbox.shell("QUITTANCE_CHILD_KEY=stolen quittance run last.yaml --id own").exits(0);
    assert_eq!(findings(&sandbox, ""), ["own signed"]);
    sandbox
        .shell("QUITTANCE_CHILD_KEY=stolen quittance signoff r --out forged")
        .exits(2)
        .says("needs `--key KEY`");
    forge(&sandbox, "r", &["ci", "manager"], |entries| {
        for entry in entries {
            if let quittance_ledger::Event::Found { identity, .. } = &mut entry.event {
                *identity = "another".into();
            }
        }
    });
    sandbox.quittance("verify child").exits(4).says("is signed as a child of r");
}

#[test]
fn no_output_overwrites_a_key_or_a_checkpoint() {
    let sandbox = signed(sandbox(&[&command("test", "true", "")]));
    sandbox.shell("quittance run --id r && quittance checkpoint -o point.json && mkdir q4 && cp ci.pem q4/runs.csv").exits(0);
    let digests = || sandbox.shell("sha256sum *.pem *.pub point.json q4/runs.csv").exits(0).stdout;
    let before = digests();
    for file in ["point.json", "ci.pem", "ci.pub", "manager.pem"] {
        for command in ["checkpoint", "report r"] {
            sandbox.quittance(&format!("{command} -o {file}")).exits(2).says("choose another name");
        }
    }
    audit(&sandbox, "--out q4").exits(2).says("would overwrite a key");
    assert_eq!(digests(), before);
    sandbox.shell("quittance report r -o r.json && quittance report r -o r.json && touch empty && quittance checkpoint -o empty").exits(0);
}
