//! Files as people save them, and mistakes as people make them.

use serde_json::json;

use crate::world::*;

#[test]
fn a_mistake_exits_2_with_the_file_the_line_and_the_fix() {
    let stack = |options: &str| STACK.replace("yaml}", &format!("yaml, {options}}}"));
    let cases = [
        (STACK.replace("template:", "templat:"), "quittance.yaml:7", "did you mean `template`?"),
        (
            STACK.replace("stack.yaml", "nowhere.yaml"),
            "quittance.yaml:7",
            "cannot read nowhere.yaml",
        ),
        (STACK.replace("run.id", "vars.nothing"), "quittance.yaml:7", "--var nothing=VALUE"),
        (
            STACK.replace("run.id", "secrets.HOME"),
            "quittance.yaml:7",
            "a secret cannot go in a name",
        ),
        (STACK.replace("data-$", "1_$"), "quittance.yaml:7", "is not a stack name"),
        (
            stack("parameters: {A: '${{ secrets.UNSET }}'}"),
            "quittance.yaml:7",
            "set the environment variable UNSET",
        ),
        (stack("parameters: {A: b}"), "quittance.yaml:7", "has no parameter `A`"),
        (stack("region: eu-west-1"), "quittance.yaml:7", "add it to `aws.regions`"),
        (format!("{STACK}{STACK}"), "quittance.yaml:8", "another step has the id"),
        (format!("{STACK}\n    timeout: 10"), "quittance.yaml:8", "like 90s"),
        (format!("{STACK}\n    needs: [app]{JOB}"), "quittance.yaml:6", "cycle: data, app"),
        (format!("{STACK}{JOB}\n    needs: [dta]"), "quittance.yaml:10", "did you mean `data`?"),
        (
            format!(
                "{STACK}{}",
                JOB.replace("]}", "], namespace: '${{ steps.data.outputs.Nme }}'}")
            ),
            "quittance.yaml:9",
            "did you mean `Name`?",
        ),
        (command("a", "echo ${{ run.id }}", ""), "quittance.yaml:6", "pass it under `env`"),
        (
            "\n  - {id: a, command: {run: [./missing.sh]}}".into(),
            "quittance.yaml:6",
            "no program ./missing.sh",
        ),
        (
            "\n  - {id: a, check: {http: {url: x}, assert: ['1 +']}}".into(),
            "quittance.yaml:6",
            "not a CEL expression",
        ),
        ("\n  - {id: a}".into(), "quittance.yaml:6", "exactly one of"),
        (STACK.replace('\'', ""), "quittance.yaml:7", "put quotes around"),
        (JOB.replace("[job.yaml]", "job.yaml"), "quittance.yaml:7", "must be a list"),
        ("\n  - {id: a, command: make}".into(), "quittance.yaml:6", "must be keys with values"),
        (stack("parameters: {A: {b: c}}"), "quittance.yaml:7", "must be text"),
        (STACK.replace("stack.yaml", "null"), "quittance.yaml:7", "a value is empty"),
        (format!("{STACK}\n    timeout:\u{a0}1m"), "quittance.yaml:8", "no-break space"),
        (stack("purge: maybe"), "quittance.yaml:7", "`true` or `false`"),
        (stack("name: again"), "quittance.yaml:7", "`name` is given twice"),
        (format!("{STACK}\n    retries: two"), "quittance.yaml:8", "a whole number"),
        (JOB.replace("job.yaml", "nameless.yaml"), "nameless.yaml:3", "no `metadata.name`"),
        (JOB.replace("job.yaml", "unknown.yaml"), "unknown.yaml:1", "has no kind Deploymnt"),
        (JOB.replace("job.yaml", "tabbed.yaml"), "tabbed.yaml:2", "indent with spaces"),
        (JOB.replace("job.yaml", "pasted.yaml"), "pasted.yaml:2", "no-break space"),
        (JOB.replace("job.yaml", "tagged.yaml"), "tagged.yaml:2", "put quotes around"),
        (JOB.replace("job.yaml", "comments.yaml"), "quittance.yaml:7", "hold no objects"),
    ];
    let sandbox = sandbox(&[]);
    sandbox.write("nameless.yaml", "# first\n---\n{apiVersion: v1, kind: ConfigMap}");
    sandbox.write("unknown.yaml", "{apiVersion: apps/v1, kind: Deploymnt, metadata: {name: a}}");
    sandbox.write("comments.yaml", "# nothing\n");
    sandbox.write("tabbed.yaml", "metadata:\n\tname: a");
    sandbox.write("pasted.yaml", "apiVersion:\u{a0}v1\nkind: Pod");
    sandbox.write("tagged.yaml", "kind: Pod\nargs: [!first, second]");
    for (steps, place, fix) in cases {
        write_run_file(&sandbox, "quittance.yaml", "", &[&steps]);
        sandbox.quittance("run --id r").exits(2).says(place).says(fix);
    }
    assert_eq!(sandbox.proxy.changes(), [""; 0]);
    assert!(!sandbox.path(".quittance").exists());
}

#[test]
fn a_missing_namespace_ledger_or_login_says_what_to_do() {
    let sandbox = sandbox(&[&JOB.replace("]}", "], namespace: NS-missing}")]);
    for command in ["list", "reap", "resume --all"] {
        sandbox.quittance(command).exits(2).says("there is no ledger at .quittance");
    }
    sandbox.quittance("run").exits(1).says("add a Namespace to the manifests");
    sandbox.quittance("reap").exits(0).never_says("no ledger");
    write_run_file(&sandbox, "quittance.yaml", "", &[STACK]);
    sandbox.unset("AWS_ACCESS_KEY_ID");
    sandbox.quittance("run").exits(2).says("there are no AWS credentials; log in");
}

const RUN_FILE: &str = "name: café ☕
aws: {account: ACCOUNT}
steps:
  - id: data
    timeout: &limit 5m
    stack: {name: data, template: my files/stäck.yaml, parameters: {Version: 1.10}}
  - id: config
    timeout: *limit
    kubernetes: {manifests: [my files/k8s]}
";
const TEMPLATE: &str = "Description: größe\nParameters: {Version: {Type: String}}\nResources:\n  P: {Type: AWS::SSM::Parameter, Properties: {Name: v, Type: String, Value: !Ref Version}}\n";
const MANIFEST: &str = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\ndata:\n  text: &text |\n    größe $${{ literal }}\n    ☕\n  again: *text\n";

#[test]
fn files_give_the_same_result_however_they_were_saved() {
    type Save = fn(String) -> Vec<u8>;
    let ways: [Save; 5] = [
        String::into_bytes,
        |text| format!("\u{feff}{text}").into(),
        |text| text.replace('\n', "\r\n").into(),
        |text| format!("# a comment\n---\n{text}---\n").into(),
        |text| format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect(),
    ];
    each_at_once(ways, |save| {
        let sandbox = sandbox(&[]);
        let files = [
            ("quittance.yaml", RUN_FILE),
            ("my files/stäck.yaml", TEMPLATE),
            ("my files/k8s/a.yaml", MANIFEST),
            ("my files/k8s/b.yml", "# only a comment\n"),
        ];
        files.iter().for_each(|(path, text)| sandbox.write_bytes(path, save(sandbox.fill(text))));
        sandbox.write("my files/k8s/README.md", "not: [a manifest");
        sandbox.quittance("run --id r --keep").exits(0);
        assert_eq!(
            sandbox.aws.json("ssm", "GetParameter", &json!({"Name": "v"}))["Parameter"]["Value"],
            "1.10"
        );
        let text = "größe ${{ literal }}\n☕\n";
        assert_eq!(
            sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS/configmaps/a")).unwrap()["data"],
            json!({"text": text, "again": text})
        );
    });
}

#[test]
fn json_works_in_place_of_yaml() {
    let sandbox = sandbox(&[]);
    sandbox.write("run.json", "{\n\t\"name\": \"j\",\n\t\"steps\": [{\"id\": \"a\", \"kubernetes\": {\"manifests\": [\"a.json\"]}}]\n}");
    sandbox.write("a.json", r#"{"apiVersion":"v1","kind":"ConfigMap","metadata":{"name":"a"},"data":{"a":"\ud83d\ude00\/"}}"#);
    sandbox.quittance("run run.json --keep").exits(0);
    assert_eq!(
        sandbox.cluster.get(&sandbox.fill("/api/v1/namespaces/NS/configmaps/a")).unwrap()["data"]["a"],
        "😀/"
    );
}

#[test]
fn a_manifest_means_what_it_means_to_kubectl() {
    let sandbox = sandbox(&[JOB]);
    let manifest = "
# Source: chart/templates/job.yaml
apiVersion: batch/v1
kind: Job
metadata: {name: work, creationTimestamp: null, labels: ~, annotations: {date: 2026-01-01, 8080: port, version: 1.2.3}}
spec:
  suspend: yes
  activeDeadlineSeconds: 1e3
  backoffLimit: 0x10
  template:
    spec:
      restartPolicy: Never
      automountServiceAccountToken: off
      containers: [{<<: {name: main}, image: busybox, resources: {limits: {cpu: 0.5, memory: 1_000}}}]
      volumes: [{name: v, configMap: {name: c, defaultMode: 0644}}]";
    sandbox.write("job.yaml", manifest);
    let meaning = || {
        let job =
            sandbox.cluster.get(&sandbox.fill("/apis/batch/v1/namespaces/NS/jobs/work")).unwrap();
        let spec = &job["spec"];
        json!([
            job["metadata"]["annotations"],
            spec["suspend"],
            spec["activeDeadlineSeconds"],
            spec["backoffLimit"],
            spec["template"]["spec"]
        ])
    };
    sandbox.shell("kubectl create --validate=false -f job.yaml").exits(0);
    let expected = meaning();
    sandbox.shell("kubectl get jobs -o yaml --show-managed-fields > exported.yaml && kubectl delete job work").exits(0);
    for script in ["true", "cp exported.yaml job.yaml"] {
        sandbox
            .shell(&format!("{script}; rm -rf .quittance; quittance run --id r --keep"))
            .exits(0);
        assert_eq!(meaning(), expected);
        sandbox.quittance("teardown r").exits(0);
    }
}

#[test]
fn a_helm_chart_works_rendered_and_installed() {
    let render = "\n  - {id: render, command: {run: 'helm create web && helm template rendered web --skip-tests > out.yaml', produces: [out.yaml]}}";
    let labelled = "sed -i \"s|^helm.sh/chart:.*|&\\n$(echo $QUITTANCE_LABELS | sed 's/=/: \"/g; s/,/\"\\\\n/')\\\"|\" web/templates/_helpers.tpl";
    let install = command(
        "install",
        &format!("{labelled}; helm install installed web --labels $QUITTANCE_LABELS --no-hooks"),
        "",
    );
    let sandbox = sandbox_with(
        "clusters: {main: {namespaces: [NS]}}",
        &[render, &CONFIG.replace("config.yaml", "out.yaml"), &install],
    );
    sandbox.add_tools("helm");
    let status = sandbox.quittance("run --id r --json").exits(0).json();
    assert_eq!(
        [fate(&status, "/rendered-web").0, fate(&status, "/installed-web").0],
        ["absent"; 2]
    );
    assert_clean(&sandbox, "r");
}

#[test]
fn init_writes_a_file_that_runs_and_never_overwrites_one() {
    let sandbox = sandbox(&[]);
    sandbox.quittance("init").exits(2).says("nothing was changed");
    sandbox
        .shell("mkdir new && cd new && quittance init && quittance plan && quittance run")
        .exits(0)
        .says("Quittance removed 1: 1 ConfigMap");
    sandbox.add_tools("helm");
    sandbox.copy_example("helm");
    sandbox
        .shell("rm quittance.yaml && quittance init && cat quittance.yaml")
        .exits(0)
        .says("helm install app ./chart ");
    sandbox.quittance("plan").exits(0);
}
