//! The archive, the wheel, the GitHub Action and the workflows.

use std::sync::LazyLock;

use quittance_lab::{Binaries, Ran, Sandbox, checkout, pack, tool};
use serde_json::{Value, json};
use tempfile::TempDir;

use crate::world::*;

/// The binaries are stripped, as a release build is.
static RELEASE: LazyLock<TempDir> = LazyLock::new(|| {
    let folder = tempfile::tempdir_in(env!("CARGO_TARGET_TMPDIR")).unwrap();
    for name in ["quittance", "quittance-audit"] {
        let mut strip = std::process::Command::new("strip");
        strip.arg(BINARIES.0.join(name)).arg("-o").arg(folder.path().join(name));
        assert!(strip.status().unwrap().success());
    }
    pack(&Binaries(folder.path().into()), &folder.path().join("dist"));
    folder
});

fn action() -> Value {
    example_yaml("../../action.yml")
}

/// Runs a step as GitHub's `bash` shell does. `settings` stand for its `env`.
fn run_step(sandbox: &Sandbox, step: usize, settings: &[(&str, &str)]) -> Ran {
    sandbox.write("step.sh", action()["runs"]["steps"][step]["run"].as_str().unwrap());
    settings.iter().for_each(|(name, value)| sandbox.set(name, value));
    sandbox.shell("PATH=$(cat path):$PATH bash -eo pipefail step.sh")
}

#[test]
fn the_action_installs_the_archive_runs_and_publishes_a_failure_too() {
    let test = "\n  - {id: test, command: {run: [sh, -c, 'command -v quittance; test \"$0\" = x\\ y\\$z', '${{ vars.a }}${{ vars.b }}']}}";
    let sandbox = sandbox_with("vars: {a: '', b: ''}", &[CONFIG, test]);
    for (name, file) in [
        ("RUNNER_TEMP", ""),
        ("GITHUB_PATH", "path"),
        ("GITHUB_OUTPUT", "output"),
        ("GITHUB_STEP_SUMMARY", "summary"),
    ] {
        sandbox.set(name, sandbox.path(file).to_str().unwrap());
    }
    sandbox
        .shell(&format!("touch path && cp -r {} release", RELEASE.path().join("dist").display()))
        .exits(0);
    let release = format!("file://{}", sandbox.path("release").display()).replace(' ', "%20");
    sandbox.set("GITHUB_ACTION_PATH", quittance_lab::checkout().to_str().unwrap());
    let job = [("RELEASE", &*release), ("GITHUB_RUN_ID", "17"), ("GITHUB_RUN_ATTEMPT", "1")];
    run_step(&sandbox, 0, &job).exits(0);
    let id = sandbox.read("output").trim().replace("id=", "");
    for (id, vars, code) in [(&*id, "a=x y\n\nb=$z\n", 0), ("fails", "", 1)] {
        let ran = run_step(&sandbox, 1, &[("FILE", "quittance.yaml"), ("ID", id), ("VARS", vars)]);
        ran.exits(code).says(sandbox.read("path").trim());
        run_step(&sandbox, 2, &[]).exits(0);
        assert!(sandbox.read("summary").contains(id));
        assert_clean(&sandbox, id);
    }
    let command = "kubectl create configmap made\nkubectl create secret generic kept\nexit 7";
    run_step(&sandbox, 1, &[("ID", "typed"), ("COMMAND", command), ("SHARED", "Secret/kept\n")])
        .exits(7);
    assert_left(&sandbox, &["secrets/kept"]);
    // Pinned by a commit, it finds the release by its own version.
    let tag = format!("releases/v{}", env!("CARGO_PKG_VERSION"));
    sandbox.shell(&format!("mkdir releases && ln -s ../release {tag}")).exits(0);
    run_step(&sandbox, 0, &[("RELEASE", ""), ("RELEASES", &format!("{release}s"))]).exits(0);
    sandbox.shell("for archive in release/*.gz; do echo >> $archive; done").exits(0);
    run_step(&sandbox, 0, &[]).exits(1).says("did NOT match");
}

#[test]
fn pip_installs_both_programs_from_the_wheel() {
    let (sandbox, dist) = (sandbox(&[CONFIG]), RELEASE.path().join("dist"));
    let (python, dist) = (which_python(), dist.display());
    let install = format!("{python} -m venv it && it/bin/pip install --no-index {dist}/*.whl");
    sandbox.shell(&format!("(cd {dist} && sha256sum --check *.sha256) && {install}")).exits(0);
    sandbox.shell("it/bin/quittance run --id r && it/bin/quittance-audit verify").exits(0);
    sandbox
        .shell("cat it/lib/*/site-packages/quittance-*/licenses/THIRD-PARTY.txt")
        .says("tokio 1.");
    assert_clean(&sandbox, "r");
}

/// actionlint only reads an action's inputs, so its steps are linted as those of a workflow.
#[test]
fn the_workflows_and_the_actions_pass_actionlint() {
    let sandbox = sandbox(&[]);
    for (name, action) in [("action", action()), ("setup", example_yaml("setup-action.yml"))] {
        let inputs = action["inputs"].as_object().unwrap().keys();
        let inputs = Value::from_iter(inputs.map(|it| (it, json!({"type": "string"}))));
        let job = json!({"runs-on": "ubuntu-latest", "steps": action["runs"]["steps"]});
        let workflow = json!({"on": {"workflow_call": {"inputs": inputs}}, "jobs": {"it": job}});
        sandbox.write(&format!(".github/workflows/{name}.yml"), &workflow.to_string());
    }
    for (from, to) in [
        ("action.yml", "action.yml"),
        (".github/workflows/release.yml", ".github/workflows/release.yml"),
        ("docs/examples/setup-action.yml", ".github/actions/quittance/action.yml"),
        ("docs/examples/github-actions.yml", ".github/workflows/validation.yml"),
        ("docs/examples/preview/workflow.yml", ".github/workflows/preview.yml"),
    ] {
        sandbox.write_bytes(to, std::fs::read(checkout().join(from)).unwrap());
    }
    let lint = format!("git init -q && PATH={}:$PATH actionlint", tool("actionlint").display());
    sandbox.shell(&lint).exits(0);
    sandbox.shell("sed -i 's/file: \"\"/fiel: x/' .github/workflows/release.yml").exits(0);
    sandbox.shell(&lint).exits(1).says("fiel");
}
