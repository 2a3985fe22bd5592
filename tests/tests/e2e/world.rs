//! The lab that the tests share, and the small inputs that many of them use.

use std::sync::LazyLock;

use quittance_lab::proxy::Fault;
use quittance_lab::{Aws, Binaries, Lab, Running, Sandbox, cargo_build, eventually};
use serde_json::Value;

pub static LAB: LazyLock<Lab> = LazyLock::new(Lab::start);
/// With this target's features, so nothing but the binaries is built again.
pub static BINARIES: LazyLock<Binaries> = LazyLock::new(|| {
    cargo_build(&["--quiet", "--workspace", "--bins", "--example=with_row", "--test", "e2e"])
});

pub const QUEUE_TEMPLATE: &str = "
Resources:
  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: !Ref AWS::StackName}}
Outputs:
  Name: {Value: !Ref AWS::StackName}
";

pub const STACK: &str = "
  - id: data
    stack: {name: 'data-${{ run.id }}', template: stack.yaml}";

pub const JOB: &str = "
  - id: app
    kubernetes: {manifests: [job.yaml]}";

pub const CONFIG: &str = "
  - id: config
    kubernetes: {manifests: [config.yaml]}";

/// `outcome` is what the lab's kubelet does with its pod.
pub fn job(name: &str, outcome: &str) -> String {
    format!(
        "
apiVersion: batch/v1
kind: Job
metadata: {{name: {name}}}
spec:
  backoffLimit: 0
  template:
    metadata: {{annotations: {{lab/outcome: {outcome}}}}}
    spec: {{restartPolicy: Never, containers: [{{name: main, image: busybox}}]}}
"
    )
}

/// A sandbox that has the files of `STACK`, `JOB` and `CONFIG`, and a run file with `steps`.
pub fn sandbox(steps: &[&str]) -> Sandbox {
    sandbox_with("", steps)
}

/// `settings` are top-level lines of the run file.
pub fn sandbox_with(settings: &str, steps: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new(&LAB, &BINARIES);
    sandbox.write("stack.yaml", QUEUE_TEMPLATE);
    sandbox.write("job.yaml", &job("work", "succeed"));
    sandbox.write(
        "config.yaml",
        "{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {a: b}}",
    );
    write_run_file(&sandbox, "quittance.yaml", settings, steps);
    sandbox
}

/// A sandbox with no run file, whose `./deploy.sh` deploys `NS-app` to both clouds.
pub fn with_deploy_script() -> Sandbox {
    let sandbox = Sandbox::new(&LAB, &BINARIES);
    std::fs::copy(
        quittance_lab::checkout().join("docs/examples/deploy.sh"),
        sandbox.path("deploy.sh"),
    )
    .unwrap();
    sandbox.add_tools("awscli");
    sandbox.set("NAME", &sandbox.fill("NS-app"));
    sandbox
}

/// Starts a run, and kills it once its command has made the file `ready`.
pub fn kill_when_ready(sandbox: &Sandbox, arguments: &str) {
    let running = sandbox.spawn(arguments);
    eventually("the command is ready", || std::fs::remove_file(sandbox.path("ready")).is_ok());
    running.signal(nix::sys::signal::Signal::SIGKILL);
    running.wait().was_killed();
}

pub fn with_stack(settings: &str, options: &str, template: &str) -> Sandbox {
    let sandbox = sandbox_with(settings, &[&STACK.replace("yaml}", &format!("yaml, {options}}}"))]);
    sandbox.write("stack.yaml", template);
    sandbox
}

pub fn held(options: &str, template: &str) -> Sandbox {
    let sandbox = with_stack("", options, template);
    sandbox.quittance("run --id r --keep").exits(0);
    sandbox
}

/// Shows the members of one type as another, which the emulator cannot make.
pub fn show_type_as(sandbox: &Sandbox, real: &'static str, shown: &'static str) {
    for action in ["ListStackResources", "DescribeStackEvents", "GetTemplate"] {
        sandbox.proxy.always(action, Fault::replace(real, shown));
    }
}

pub fn write_run_file(sandbox: &Sandbox, path: &str, settings: &str, steps: &[&str]) {
    let defaults = ["settle: 1s", "request_timeout: 6s"]
        .into_iter()
        .filter(|line| !settings.contains(&line[..6]));
    let head: Vec<_> = ["name: test"].into_iter().chain(defaults).chain([settings]).collect();
    sandbox.write(path, &format!("{}\nsteps:{}\n", head.join("\n"), steps.concat()));
}

pub fn example_yaml(path: &str) -> Value {
    let path = quittance_lab::checkout().join("docs/examples").join(path);
    serde_saphyr::from_str(&std::fs::read_to_string(path).unwrap()).unwrap()
}

pub fn status(sandbox: &Sandbox, run: &str) -> Value {
    sandbox.quittance(&format!("status {run} --json")).exits(0).json()
}

/// The state of the newest resource whose name ends in `name`, and its reason.
#[track_caller]
pub fn fate(status: &Value, name: &str) -> (String, String) {
    let resources = status["resources"].as_array().unwrap();
    let resource = resources.iter().rfind(|it| it["name"].as_str().unwrap().ends_with(name));
    let resource = resource.unwrap_or_else(|| panic!("no resource is called {name}: {status:#}"));
    (
        resource["state"].as_str().unwrap().into(),
        resource["reason"].as_str().unwrap_or_default().into(),
    )
}

#[track_caller]
pub fn assert_left(sandbox: &Sandbox, expected: &[&str]) {
    assert_eq!(sandbox.contents(), expected.iter().map(|it| sandbox.fill(it)).collect::<Vec<_>>());
}

/// The ledger verifies, the run is closed and clean, and an independent look agrees.
#[track_caller]
pub fn assert_clean(sandbox: &Sandbox, run: &str) {
    let status = status(sandbox, run);
    assert_eq!([&status["state"], &status["verdict"]], ["closed", "clean"], "{status:#}");
    sandbox.quittance("verify").exits(0);
    assert_left(sandbox, &[]);
}

/// Runs a few cases at a time, since each mostly waits.
pub fn each_at_once<T: Send>(cases: impl IntoIterator<Item = T>, check: impl Fn(T) + Sync) {
    let cases = std::sync::Mutex::new(cases.into_iter().collect::<Vec<_>>());
    let next = || cases.lock().unwrap().pop();
    std::thread::scope(|scope| {
        (0..4).for_each(|_| _ = scope.spawn(|| std::iter::from_fn(next).for_each(&check)))
    });
}

/// `first` is among the changes, and only before any `second`.
#[track_caller]
pub fn assert_order(sandbox: &Sandbox, first: &str, second: &str) {
    let changes = sandbox.proxy.changes();
    let positions =
        changes.iter().rposition(|it| it == first).zip(changes.iter().position(|it| it == second));
    assert!(
        positions.is_some_and(|(first, second)| first < second),
        "{first} is not before {second}: {changes:?}"
    );
}

/// Servers count whole seconds, so "older" takes one.
pub fn next_second() {
    std::thread::sleep(std::time::Duration::from_millis(1100));
}

/// A command step that runs `script` in a shell. `more` are further keys of the step.
pub fn command(id: &str, script: &str, more: &str) -> String {
    format!("\n  - {{id: {id}, command: {{run: {}}}, {more}}}", serde_json::json!(script))
}

/// The same step with `track: false`.
pub fn untracked(id: &str, script: &str) -> String {
    format!("\n  - {{id: {id}, command: {{run: {}, track: false}}}}", serde_json::json!(script))
}

/// Shell words that create a ConfigMap with the command's marks.
pub fn make_marked(name: &str) -> String {
    format!(
        "kubectl create configmap {name} --dry-run=client -o json | kubectl label --local -f - $(echo $QUITTANCE_LABELS | tr , ' ') -o json | kubectl create --validate=false -f -"
    )
}

/// Keeps the scans for open claims short.
pub const FEW_KINDS: &str = "clusters: {main: {namespaces: [NS], kinds: [ConfigMap, Job]}}";

/// A command step that lets the test act in its place, through [`as_the_command`].
pub const PUPPET: &str = "
  - id: make
    command: {run: 'echo $QUITTANCE_TAGS > tags.new && mv tags.new tags && until [ -e done ]; do sleep 0.05; done'}";

/// Starts `quittance`, and gives `act` the account and the marks while `PUPPET` runs.
pub fn as_the_command(
    sandbox: &Sandbox,
    arguments: &str,
    act: impl FnOnce(&Aws, &[(&str, &str)]),
) -> Running {
    let running = sandbox.spawn(arguments);
    eventually("the command starts", || sandbox.path("tags").exists());
    let tags = sandbox.read("tags");
    let aws = Aws { url: sandbox.proxy.aws_url.clone(), ..sandbox.aws.clone() };
    act(&aws, &Vec::from_iter(tags.trim().split(',').filter_map(|it| it.split_once('='))));
    sandbox.write("done", "");
    running
}

pub fn tag_list(tags: &[(&str, &str)]) -> Value {
    tags.iter().map(|(key, value)| serde_json::json!({"Key": key, "Value": value})).collect()
}

pub fn log_group(aws: &Aws, name: &str) {
    aws.json("logs", "CreateLogGroup", &serde_json::json!({"logGroupName": name}));
}

/// The sandbox has its own `PATH`, which may hold no Python.
pub fn which_python() -> String {
    let found = std::process::Command::new("python3")
        .args(["-c", "import sys; print(sys.executable)"])
        .output()
        .unwrap();
    String::from_utf8_lossy(&found.stdout).trim().into()
}

/// Returns the manual's block of shell commands that has `needle` in it.
pub fn manual_script(page: &str, needle: &str) -> String {
    let text = std::fs::read_to_string(quittance_lab::checkout().join(page)).unwrap();
    let mut blocks = text.split("```sh\n").skip(1).filter_map(|it| it.split("```").next());
    format!("set -e\n{}", blocks.find(|block| block.contains(needle)).unwrap())
}
