//! An environment with a stack, manifests and a Helm release, and small helpers for environments.

use quittance_lab::Sandbox;
use serde_json::{Value, json};

use crate::tool::{SOME_KINDS, object, tracked, write_chart};
use crate::world::*;

pub const OBJECTS: &str = "\n  - {id: objects, kubernetes: {manifests: [objects.yaml]}}";
const EXTRA: &str = "\n  - {id: extra, stack: {name: 'extra-${{ run.id }}', template: extra.yaml}}";
const EXTRA_TEMPLATE: &str = "Resources: {Flag: {Type: AWS::SSM::Parameter, Properties: {Name: !Ref AWS::StackName, Type: String, Value: v}}}";
const DATA: &str = "\n  - {id: data, stack: {name: 'data-${{ run.id }}', template: data.yaml, parameters: {Version: '${{ vars.v }}'}}}";
const TEMPLATE: &str = "
Parameters: {Version: {Type: String}}
Resources:
  Setting: {Type: AWS::SSM::Parameter, Properties: {Name: version, Type: String, Value: !Ref Version}}
Outputs: {Url: {Value: !Sub 'https://example.com/${Version}'}}
";
const CHART: &str = "
{apiVersion: v1, kind: ConfigMap, metadata: {name: chart}, data: {v: '{{ .Values.v }}'}}
---
{apiVersion: v1, kind: ConfigMap, metadata: {name: 'chart-{{ .Values.v }}'}}
";
const RELEASE: &str = "\n  - {id: release, command: {track: true, run: [helm, upgrade, --install, shop, chart, --set, 'v=${{ vars.v }}']}}";

/// A ConfigMap that holds `value` under `v`.
pub fn holding(name: &str, value: &str) -> String {
    json!({"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": name}, "data": {"v": value}})
        .to_string()
}

pub fn write_objects(sandbox: &Sandbox, objects: &[&str]) {
    sandbox.write("objects.yaml", &format!("---\n{}", objects.join("\n---\n")));
}

/// A sandbox with the step `OBJECTS` and then `more`, whose environment `e` is up.
pub fn environment(objects: &[&str], more: &[&str]) -> Sandbox {
    let sandbox = sandbox_with(SOME_KINDS, &[&[OBJECTS], more].concat());
    write_objects(&sandbox, objects);
    sandbox.quittance("up e").exits(0);
    sandbox.proxy.forget();
    sandbox
}

pub fn set_steps(sandbox: &Sandbox, steps: &[&str]) {
    write_run_file(sandbox, "quittance.yaml", SOME_KINDS, steps);
}

/// Reads the UID of `plural/name` in the sandbox's namespace straight from the cluster.
#[track_caller]
pub fn uid(sandbox: &Sandbox, object_name: &str) -> Value {
    read(sandbox, object_name)["metadata"]["uid"].take()
}

#[track_caller]
pub fn read(sandbox: &Sandbox, name: &str) -> Value {
    let group = match name.split('/').next().unwrap() {
        "jobs" => "apis/batch/v1",
        "deployments" | "statefulsets" => "apis/apps/v1",
        _ => "api/v1",
    };
    object(sandbox, &format!("/{group}/namespaces/NS/{name}"))
}

/// Writes the shop's files. Without `extras`, they lack one object and one stack.
pub fn write_shop(sandbox: &Sandbox, settings: &str, extras: bool) {
    let test = tracked("test", "[ ! -e broken ]", "");
    let steps = [DATA, if extras { EXTRA } else { "" }, OBJECTS, RELEASE, &test];
    let settings = format!("{settings}\n{SOME_KINDS}\naws: {{kinds: ['AWS::SQS::Queue']}}");
    write_run_file(sandbox, "quittance.yaml", &settings, &steps);
    sandbox.write("data.yaml", TEMPLATE);
    sandbox.write("extra.yaml", EXTRA_TEMPLATE);
    let migration = job("migrate", "succeed").replace("busybox", "'shop:${{ vars.v }}'");
    let objects = [
        holding("fixed", "same"),
        holding("settings", "${{ vars.v }}"),
        migration,
        holding("extra", ""),
    ];
    write_objects(sandbox, &objects.each_ref().map(String::as_str)[..3 + usize::from(extras)]);
    write_chart(sandbox, CHART);
}

/// An independent look finds version `v` everywhere and nothing else, as does the ledger.
#[track_caller]
pub fn assert_shop(sandbox: &Sandbox, run: &str, v: &str, extras: bool) {
    let mut expected = vec![format!("stack/data-{run}"), format!("configmaps/chart-{v}")];
    expected.extend(
        [
            "parameter/version",
            "configmaps/chart",
            "configmaps/fixed",
            "configmaps/settings",
            "jobs/migrate",
        ]
        .map(String::from),
    );
    if extras {
        expected.extend([
            format!("stack/extra-{run}"),
            format!("parameter/extra-{run}"),
            "configmaps/extra".into(),
        ]);
    }
    let (mut there, pods): (Vec<_>, Vec<_>) =
        sandbox.contents().into_iter().partition(|it| !it.starts_with("pods/"));
    let status = status(sandbox, run);
    let owned = status["resources"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|it| it["state"] == "owned" && it["kind"] != "Pod");
    let last_part = |name: &str| name.rsplit('/').next().unwrap().to_owned();
    let mut names = [
        Vec::from_iter(owned.map(|it| last_part(it["name"].as_str().unwrap()))),
        there.iter().map(|it| last_part(it)).collect(),
    ];
    names.iter_mut().for_each(|it| it.sort());
    assert_eq!(names[0], names[1], "the ledger and the cloud differ");

    there.retain(|it| !it.starts_with("secrets/sh.helm.release.v1.shop."));
    [&mut there, &mut expected].into_iter().for_each(|it| it.sort());
    assert_eq!((there, pods.len()), (expected, 1));
    let parameter = sandbox.aws.json("ssm", "GetParameter", &json!({"Name": "version"}));
    let values = [
        &parameter["Parameter"]["Value"],
        &read(sandbox, "configmaps/settings")["data"]["v"],
        &read(sandbox, "configmaps/chart")["data"]["v"],
    ];
    assert_eq!(values, [v; 3]);
    let migration = read(sandbox, "jobs/migrate");
    assert_eq!(
        migration["spec"]["template"]["spec"]["containers"][0]["image"],
        format!("shop:{v}")
    );
    assert_eq!(migration["status"]["succeeded"], 1);
    sandbox.shell("helm status shop").exits(0).says("STATUS: deployed");
}
