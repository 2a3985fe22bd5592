//! The report as a release manager gets it: on a phone, on a desk and on paper.

use std::process::Command;

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, checkout, tool};
use serde_json::{Value, json};

use crate::forger::*;
use crate::world::*;

const JOB_URL: &str = "https://ci.example.com/shop/jobs/7?a=1&b=2";
const GREEN: &str = "rgb(20, 102, 58)";

/// Opens the page in Chromium, and requires that nothing sticks out of either screen.
/// `QUITTANCE_PICTURES` names a folder in which to keep what it looked like.
pub fn browse(sandbox: &Sandbox, page: &str) -> Value {
    let found = Command::new("sh").args(["-c", "command -v chromium"]).output().unwrap();
    assert!(found.status.success(), "these tests need `chromium` on the PATH");
    let mut python = sandbox.command(tool("browser").join("python"));
    python.arg("-B").arg(checkout().join("tests/lab/browse.py"));
    let ran = python
        .args([String::from_utf8_lossy(&found.stdout).trim(), page])
        .args(std::env::var_os("QUITTANCE_PICTURES"))
        .env_remove("TMPDIR")
        .output()
        .unwrap();
    assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
    let seen: Value = serde_json::from_slice(&ran.stdout).unwrap();
    for width in [390, 1280] {
        let screen = &seen[width.to_string()];
        assert_eq!(
            [&screen["width"], &screen["outside"], &screen["scripts"]],
            [&json!(width), &json!([]), &json!(0)]
        );
    }
    seen
}

/// Returns the headline's colour, once both first screens are seen to have each of `texts`.
#[track_caller]
fn look(sandbox: &Sandbox, run: &str, texts: &[&str]) -> Value {
    sandbox.quittance(&format!("report {run} -o {run}.html")).exits(0);
    let mut seen = browse(sandbox, &format!("{run}.html"));
    for width in ["390", "1280"] {
        let first = seen[width]["first_screen"].as_str().unwrap();
        assert!(
            first.starts_with(texts[0]) && texts.iter().all(|it| first.contains(it)),
            "{width}: {first}"
        );
        assert_eq!(seen[width]["links"], json!([JOB_URL]));
    }
    let pages = seen["paper"].as_array().unwrap();
    assert!(
        pages.iter().all(|it| it.as_str().unwrap().contains(&format!("Run {run}, at event"))),
        "{pages:?}"
    );
    seen["390"]["colour"].take()
}

fn release(steps: &[&str]) -> Sandbox {
    let sandbox = signed(sandbox_with(&format!("vars: {{version: 1.4.2}}\n{FEW_KINDS}"), steps));
    sandbox.set("CI_JOB_URL", JOB_URL);
    commit_all(&sandbox);
    sandbox
}

#[test]
fn a_failure_leads_with_its_reason_and_the_end_of_its_log() {
    let script = "seq 100 160; printf '\\033[31m<script>x</script> expected 200, got 503\\033[0m\\n'; exit 3";
    let sandbox = release(&[STACK, JOB, &command("smoke", script, "")]);
    sandbox.quittance("run --id rc-failed").exits(1);
    let texts = [
        "Cannot ship: step smoke failed",
        "test 1.4.2",
        "exit status: 3",
        "160\n<script>x</script> expected 200, got 503",
    ];
    assert_ne!(look(&sandbox, "rc-failed", &texts), GREEN);
    let markdown = sandbox.quittance("report rc-failed").says("# Cannot ship: step smoke failed");
    markdown
        .says("\n    160\n    <script>")
        .never_says("    140\n")
        .says(&format!("| CI job | <{JOB_URL}> |"));
    sandbox
        .quittance("report rc-failed --public --format html")
        .never_says("got 503")
        .never_says("example.com");
}

#[test]
fn only_a_run_with_nothing_to_accept_is_green() {
    let sandbox = release(&[&STACK.replace("yaml}", "yaml, approvers: [manager.pub]}"), CONFIG]);
    let approved = |run: &str, flags: &str| {
        format!(
            "quittance run --id {run} {flags}; quittance approve {run} data $(reviewed {run}) --key manager.pem --ticket CHG-12 && quittance resume {run}"
        )
    };
    sandbox.shell(&approved("rc-good", "")).exits(0);
    assert_eq!(look(&sandbox, "rc-good", &["Can ship: every step passed", "test 1.4.2"]), GREEN);

    sandbox.shell(&approved("rc-waived", "--keep")).exits(0);
    sandbox.quittance("report rc-waived").says("# Can ship only if you accept what is unproven");
    sandbox.shell("(unset QUITTANCE_KEY; quittance waive rc-waived settings --reason 'on hold') && quittance teardown rc-waived").exits(0);
    assert_ne!(
        look(&sandbox, "rc-waived", &["Cannot ship: a waiver is unsigned", "on hold"]),
        GREEN
    );
}

#[test]
fn the_headline_says_why_a_run_cannot_ship() {
    let sandbox = release(&[CONFIG, &command("test", "true", "approvers: [manager.pub]")]);
    sandbox.set("CI_JOB_URL", "javascript:alert(1)");
    let headline = |text: &str| sandbox.quittance("report r").says(&format!("# {text}\n"));
    sandbox.quittance("run --id r").exits(6);
    headline("Cannot ship yet: step test waits for approval");
    sandbox.quittance("approve r test $(reviewed r) --key manager.pem").exits(0);
    headline("Cannot ship yet: the run has not finished");
    sandbox.proxy.always("DELETE configmaps", Fault::Error(403, "Forbidden", "no".into()));
    sandbox.quittance("resume r").exits(3);
    headline("Cannot ship: the steps passed, but teardown left 1 resource behind");
    sandbox.proxy.heal();
    sandbox.quittance("teardown r").exits(0);
    headline("Can ship only if you accept what is untracked");
    sandbox.quittance("report r --format html").never_says("href");
}

#[test]
fn a_command_with_no_scope_and_a_child_run_are_things_to_accept() {
    let sandbox = signed(sandbox(&[&command("spawn", "quittance run child.yaml || true", "")]));
    write_run_file(&sandbox, "child.yaml", "", &[&command("test", "false", "")]);
    sandbox.quittance("run --id r").exits(0);
    sandbox
        .quittance("report r")
        .says("# Can ship only if you accept what is untracked and unchecked");
}
