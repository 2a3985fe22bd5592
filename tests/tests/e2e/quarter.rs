//! One `audit` of a quarter of mixed runs.

use serde_json::{Value, json};

use crate::forger::*;
use crate::world::*;

#[test]
fn one_audit_finds_exactly_the_runs_that_break_the_policy() {
    let gated = STACK.replace("id: data", "id: data\n    approvers: [manager.pub, laptop.pub]");
    let sandbox = signed(sandbox_with(FEW_KINDS, &[&gated]));
    let variant = |path: &str, name: &str, steps: &[&str]| {
        write_run_file(&sandbox, path, FEW_KINDS, steps);
        sandbox.write(path, &sandbox.read(path).replace("name: test", &format!("name: '{name}'")));
    };
    variant("old.yaml", "checkout", &[&gated]);
    variant("new.yaml", "checkout", &[&gated, CONFIG]);
    variant("ungated.yaml", "checkout", &[STACK, CONFIG]);
    variant("failing.yaml", "checkout", &[&command("test", "false", ""), &gated]);
    variant("preview.yaml", "=preview()", &[CONFIG]);
    sandbox.shell("for name in old laptop; do quittance keygen $name; done").exits(0);
    let policy = format!(
        "keys:
  - {{name: ci, key: old.pub, roles: [run], until: {}}}
  - {{name: ci, key: ci.pub, roles: [run], from: {}}}
  - {{name: ci, key: laptop.pub, roles: [approve]}}
  - {{name: release-manager, key: manager.pub, roles: [approve, waive, signoff]}}
  - {{name: auditor, key: auditor.pub, roles: [checkpoint]}}
require:
  - {{releases: 'checkout*', approval: [data], committed: true, signoff: true, closed_within: 7d}}
  - {{releases: '*'}}
accepted:
  - {{run: keyless, control: signed, reason: the key was missing on a new runner}}",
        day(45),
        day(44)
    );
    sandbox.write("policy.yaml", &policy);
    commit_all(&sandbox);
    log_in_as_runner(&sandbox);
    let release = |run: &str, file: &str, key: &str, approver: &str| {
        let script = format!(
            "export QUITTANCE_KEY={key}.pem; quittance run {file} --id {run} ||
            {{ quittance approve {run} data $(reviewed {run}) --key {approver}.pem --name Manager --ticket CHG-{run} && quittance resume {run}; }} &&
            quittance signoff {run} --key manager.pem --out bundles/{run}"
        );
        sandbox.shell(&script).exits(0);
    };
    for (run, key, days_ago) in [
        ("last-quarter", "ci", 120),
        ("old-key", "old", 80),
        ("retired-key", "old", 30),
        ("new-key", "ci", 20),
    ] {
        release(run, "old.yaml", key, "manager");
        forge(&sandbox, run, &[key, "manager"], backdate(days_ago, true));
    }
    release("good", "new.yaml", "ci", "manager");
    release("self-approved", "new.yaml", "ci", "laptop");
    release("no-gate", "ungated.yaml", "ci", "manager");
    sandbox.quittance("run failing.yaml --id failed").exits(1);
    sandbox.shell("unset QUITTANCE_KEY; quittance run preview.yaml --id keyless").exits(0);
    sandbox.shell("kubectl create configmap by-hand").exits(0);
    for (run, key) in [("waived", "--key manager.pem"), ("unsigned-waiver", "")] {
        let script = format!(
            "quittance run preview.yaml --id {run} --keep && (unset QUITTANCE_KEY; quittance waive {run} settings --reason '<b>needed</b>' {key}) && quittance teardown {run}"
        );
        sandbox.shell(&script).exits(0);
        sandbox.cluster.delete(&sandbox.fill("/api/v1/namespaces/NS/configmaps/settings"));
    }
    sandbox.quittance("checkpoint --key auditor.pem -o end.json").exits(0);
    fetch_audit_log(&sandbox);

    let flags = format!(
        "--since {} --checkpoint end.json --kube-audit audit.log --sample 3 --seed 2027 --out paper",
        day(91)
    );
    let expected = [
        "- kube_audit",
        "no-gate approval",
        "retired-key signed",
        "self-approved separation",
        "unsigned-waiver roles",
    ];
    assert_eq!(findings(&sandbox, &flags), expected);
    let paper: Value = serde_json::from_str(&sandbox.read("paper/workpaper.json")).unwrap();
    let column = |list: &str, field: &str| {
        Vec::from_iter(
            paper[list].as_array().unwrap().iter().map(|it| it[field].as_str().unwrap_or_default()),
        )
    };
    let population = [
        "old-key",
        "retired-key",
        "new-key",
        "good",
        "self-approved",
        "no-gate",
        "failed",
        "keyless",
        "waived",
        "unsigned-waiver",
    ];
    assert_eq!(column("runs", "run"), population);
    // The retired key signed two writers, and one finding is accepted.
    assert_eq!(column("findings", "control").len(), expected.len() + 2);
    assert!(
        column("findings", "detail")
            .last()
            .unwrap()
            .contains(&sandbox.fill("create configmaps NS/by-hand"))
    );
    assert!(
        paper["runs"][3]["controls"].as_object().unwrap().values().eq([&json!("pass"); 12]),
        "{paper:#}"
    );
    let decisions =
        Vec::from_iter(column("decisions", "kind").into_iter().zip(column("decisions", "who")));
    let count = |wanted| decisions.iter().filter(|it| **it == wanted).count();
    let kinds = [
        ("approval", "release-manager"),
        ("approval", "ci"),
        ("sign-off", "release-manager"),
        ("waiver", "release-manager"),
        ("waiver", ""),
    ];
    assert_eq!((kinds.map(count), decisions.len()), ([4, 1, 6, 1, 1], 13));

    // The sample can be drawn again without Quittance.
    let draw = format!(
        "for run in {}; do echo $(printf \"2027 $run\" | sha256sum) $run; done | sort | head -3 | cut -d' ' -f3",
        population.join(" ")
    );
    let drawn = sandbox.shell(&draw).stdout;
    assert_eq!(paper["sample"]["runs"], json!(Vec::from_iter(drawn.lines())));
    for run in drawn.lines() {
        assert_eq!(
            sandbox.read(&format!("paper/reports/{run}.html")),
            sandbox.quittance(&format!("report {run} --format html")).stdout
        );
    }
    assert_eq!(sandbox.read("paper/runs.csv").lines().count(), population.len() + 1);
    sandbox
        .shell("cat paper/*.csv")
        .says(",'=preview()")
        .says("CHG-good")
        .says("a new runner")
        .says("by-hand");
    sandbox.shell("cat paper/workpaper.html").says("needed").never_says("<b>needed");

    let seen = crate::pages::browse(&sandbox, "paper/workpaper.html");
    for width in ["390", "1280"] {
        let first = seen[width]["first_screen"].as_str().unwrap();
        assert!(
            first.starts_with("The policy is not met: 10 runs tested, with 6 open findings")
                && first.contains("retired-key"),
            "{first}"
        );
    }
    let printed =
        Vec::from_iter(seen["paper"].as_array().unwrap().iter().map(|it| it.as_str().unwrap()));
    assert!(printed.iter().all(|page| page.contains("Workpaper of")), "{printed:?}");
}
