//! Each key of the run file and of the policy, left empty or mistyped, means what it seems to or exits 2.

use std::collections::BTreeSet;

use quittance_lab::Sandbox;
use serde_json::{Value, json};

use crate::forger::*;
use crate::world::*;

const RUN_FILE: &str = "
$schema: schema.json
name: test
vars: {entry: a}
secrets: [PIN]
expires_after: 1h
settle: 1s
request_timeout: 5s
teardown_timeout: 1h
on_signal: suspend
aws: {account: '123456789012', regions: [us-east-1], exclusive: true, ignore: [a], require_clean: true, protect: [a], kinds: ['AWS::SQS::Queue']}
clusters:
  main: {context: lab, in_cluster: false, namespaces: [a], kinds: [Job], exclusive: true, ignore: [a]}
  hosted: {eks: a, region: us-east-1}
steps:
  - id: first
    needs: []
    timeout: 1m
    retries: 0
    once: true
    when: always
    approvers: [manager.pub]
    cluster: main
    command: {run: 'true', track: true, cleanup: 'true', shared: [Namespace], env: {entry: a}, produces: [cdk.out], purge: true, cluster: main}
  - id: data
    stack: {name: a, template: stack.yaml, parameters_file: parameters.json, region: us-east-1, parameters: {entry: a}, tags: {entry: a}, capabilities: [CAPABILITY_IAM], role: a, template_bucket: a, purge: true, keep: [Queue], keep_volumes: true, ssm_paths: [/a], approvers: [manager.pub]}
  - id: app
    cdk: {assembly: cdk.out, stacks: [a], bootstrap: a, cli: [a], region: us-east-1, parameters: {entry: a}, tags: {entry: a}, capabilities: [CAPABILITY_IAM], role: a, template_bucket: a, purge: true, keep: [A/B], keep_volumes: true, ssm_paths: [/a], approvers: [manager.pub]}
  - id: objects
    kubernetes: {manifests: [config.yaml], references: true, namespace: a, wait: true, shared: [Namespace], cluster: main}
  - id: work
    queue:
      {table: a, key: {id: a}, item: {entry: a}, wait: true, region: us-east-1, cluster: main, keep_record: true, worker_copies_marks: true,
       submit: {method: POST, url: 'http://127.0.0.1', headers: {entry: a}, body: a, sigv4: a},
       cancel: {method: POST, url: 'http://127.0.0.1', headers: {entry: a}, body: a, sigv4: a},
       attributes: {status: a, claim_generation: b, k8s_job_name: c, k8s_job_namespace: d, k8s_job_uid: e, workload_not_created: f, queued: g, succeeded: h, failed: i, cancelled: j}}
  - id: web
    check: {http: {url: 'http://127.0.0.1', sigv4: a, region: us-east-1, headers: {entry: a}, json: true}, assert: ['true']}
  - id: named
    check: {kubernetes: {kind: Job, namespace: a, name: a, cluster: main}, assert: ['true']}
  - id: labelled
    check: {kubernetes: {kind: Job, labels: {entry: a}}, cluster: main, assert: ['true']}
";

const POLICY: &str = "
keys: [{name: ci, key: ci.pub, roles: [run], from: '2020-01-01', until: '2100-01-01'}]
timestamps: tsa/root.pem
require: [{releases: '*', approval: [test], committed: true, signoff: true, closed_within: 7d}]
accepted: [{run: r, control: signed, reason: a}, {request: r, control: cloudtrail, reason: a}]
";

/// Keys whose entries can all be commented out, which then means that there are none.
const NO_ENTRIES: &str = "vars secrets ignore env shared produces parameters tags keep ssm_paths headers item attributes accepted";
/// Keys for which `[]` or `{}` is a choice.
const EMPTY_ON_PURPOSE: &str = "aws main hosted needs capabilities";
/// Keys whose value is the user's own data, or is not for Quittance.
const DATA: &str = "entry body $schema";

fn pointers(value: &Value, at: &str) -> Vec<String> {
    let children: Vec<_> = match value {
        Value::Object(fields) => fields.iter().map(|(key, it)| (key.clone(), it)).collect(),
        Value::Array(items) => {
            (0..).zip(items).map(|(index, it)| (index.to_string(), it)).collect()
        }
        _ => Vec::new(),
    };
    let below = |(key, child)| {
        [vec![format!("{at}/{key}")], pointers(child, &format!("{at}/{key}"))].concat()
    };
    children.into_iter().flat_map(below).collect()
}

/// Spoils each value of `document` in each way, and lists the spoilt files that `command` takes.
fn accepted_slips(sandbox: &Sandbox, document: &Value, command: &str) -> Vec<String> {
    let slips = std::sync::Mutex::new(Vec::new());
    each_at_once(pointers(document, "").into_iter().enumerate(), |(number, pointer)| {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let is = |keys: &str| keys.split(' ').any(|it| it == key);
        let original = document.pointer(&pointer).unwrap();
        let wrong_type = match original {
            Value::Bool(_) | Value::Number(_) | Value::Array(_) | Value::Object(_) => {
                json!("maybe")
            }
            _ => json!({"a": ["b"]}),
        };
        let with = |value: Value| {
            let mut spoilt = document.clone();
            *spoilt.pointer_mut(&pointer).unwrap() = value.clone();
            (value.to_string(), spoilt)
        };
        let empty = if original.is_object() { json!({}) } else { json!([]) };
        let mut files = vec![with(json!("")), with(wrong_type)];
        files.extend((!is(NO_ENTRIES)).then(|| with(Value::Null)));
        files.extend((!is(NO_ENTRIES) && !is(EMPTY_ON_PURPOSE)).then(|| with(empty)));
        let mut misspelt = document.clone();
        if let Some(fields) =
            misspelt.pointer_mut(parent).unwrap().as_object_mut().filter(|_| !is("main hosted id"))
        {
            let value = fields.remove(key).unwrap();
            fields.insert(format!("{key}x"), value);
            files.push(("a typo".into(), misspelt));
        }
        for (slip, file) in files.into_iter().filter(|_| !is(DATA)) {
            sandbox.write_bytes(&format!("{number}.json"), format!("{file:#}"));
            if sandbox.shell(&format!("{command} {number}.json")).code != Some(2) {
                slips.lock().unwrap().push(format!("{pointer}: {slip}"));
            }
        }
    });
    slips.into_inner().unwrap()
}

fn keys_in_schema(schema: &Value) -> BTreeSet<String> {
    let all = pointers(schema, "").into_iter();
    all.filter_map(|it| Some(it.rsplit_once("/properties/")?.1.to_owned()))
        .filter(|it| !it.contains('/'))
        .collect()
}

fn full_run_file() -> (Sandbox, Value) {
    let sandbox = signed(sandbox(&[]));
    sandbox.set("PIN", "canary");
    sandbox.write("parameters.json", "[]");
    sandbox.write(
        "stack.yaml",
        &format!("Parameters: {{entry: {{Type: String, Default: a}}}}{QUEUE_TEMPLATE}")
            .replace("Queue: {", "Queue: {DeletionPolicy: Retain, UpdateReplacePolicy: Retain, "),
    );
    (sandbox, serde_saphyr::from_str(RUN_FILE).unwrap())
}

#[test]
fn no_key_of_the_run_file_is_turned_off_by_a_slip() {
    let (sandbox, file) = full_run_file();
    let written = BTreeSet::from_iter(
        pointers(&file, "").iter().map(|it| it.rsplit('/').next().unwrap().to_owned()),
    );
    let keys = keys_in_schema(&sandbox.quittance("schema").json());
    assert_eq!(Vec::from_iter(keys.difference(&written)), [""; 0]);
    sandbox.write("quittance.yaml", RUN_FILE);
    sandbox.quittance("plan --offline").exits(0);
    assert_eq!(accepted_slips(&sandbox, &file, "quittance plan --offline"), [""; 0]);
}

#[test]
fn a_key_whose_entries_are_commented_out_is_as_if_left_out() {
    let (sandbox, file) = full_run_file();
    let may_be_bare =
        |pointer: &String| NO_ENTRIES.split(' ').any(|it| pointer.ends_with(&format!("/{it}")));
    for pointer in
        pointers(&file, "").into_iter().filter(may_be_bare).filter(|it| !it.ends_with("produces"))
    {
        let (parent, key) = pointer.rsplit_once('/').unwrap();
        let plans = [true, false].map(|is_written| {
            let mut file = file.clone();
            let fields = file.pointer_mut(parent).unwrap().as_object_mut().unwrap();
            _ = if is_written {
                fields.insert(key.into(), Value::Null)
            } else {
                fields.remove(key)
            };
            sandbox.write_bytes("quittance.yaml", file.to_string());
            sandbox.quittance("plan --offline --id r").exits(0).stdout
        });
        assert_eq!(plans[0], plans[1], "{pointer}");
    }
}

#[test]
fn a_setting_that_cannot_take_effect_is_refused() {
    let cases = [
        ("aws: {ignore: [a]}", "", "only counts with `exclusive: true`"),
        ("clusters: {main: {region: us-east-1}}", "", "only counts with `eks`"),
        ("", "shared: [CustomResourceDefinitions]", "did you mean `CustomResourceDefinition`"),
        ("", "shared: [Configmap/a]", "did you mean `ConfigMap`"),
        ("", "cleanup: ' '", "`cleanup` is empty"),
    ];
    for (settings, keys, why) in cases {
        let step = format!("\n  - {{id: a, command: {{run: 'true', {keys}}}}}");
        sandbox_with(settings, &[&step]).quittance("run").exits(2).says(why);
    }
    let commented = "\n  - id: a\n    approvers:\n    #  - manager.pub\n    command: {run: 'true', track: [kubernetes]}";
    sandbox(&[commented]).quittance("run").exits(2).says("quittance.yaml:7: `approvers` is empty");
}

#[test]
fn no_key_of_the_policy_is_turned_off_by_a_slip() {
    let sandbox = signed(sandbox(&[&command("test", "true", "")]));
    quittance_lab::Authority::start(&sandbox, "tsa", "rsa:2048");
    sandbox.write("policy.yaml", POLICY);
    sandbox.quittance("run --id r").exits(0);
    audit(&sandbox, "").exits(7);
    let policy = serde_saphyr::from_str(POLICY).unwrap();
    assert_eq!(accepted_slips(&sandbox, &policy, "quittance-audit audit --policy"), [""; 0]);
}
