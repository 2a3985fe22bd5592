//! The policy file, and the controls that the quarter's test does not reach.

use quittance_lab::Sandbox;

use crate::forger::*;
use crate::world::*;

fn ledger(require: &str) -> Sandbox {
    let sandbox = signed(sandbox(&[&command("test", "true", "")]));
    sandbox.write("policy.yaml", &format!("{KEYS}require: [{{releases: test, {require}}}]\n"));
    sandbox
}

#[test]
fn an_input_that_git_does_not_vouch_for_is_dirty() {
    let cases = [
        ("true", ""),
        ("cp quittance.yaml release.yaml", "release.yaml"),
        ("ln -s quittance.yaml release.yaml", "release.yaml"),
        (
            "git rm -q --cached config.yaml; echo config.yaml > .gitignore; git commit -qm t",
            "config.yaml",
        ),
        ("git update-index --assume-unchanged config.yaml; echo >> config.yaml", "config.yaml"),
        ("mv config.yaml real.yaml; ln -s real.yaml config.yaml; git commit -qam t", "config.yaml"),
    ];
    each_at_once(cases, |(change, untracked)| {
        let sandbox = ledger("committed: true");
        write_run_file(&sandbox, "quittance.yaml", "", &[CONFIG]);
        commit_all(&sandbox);
        let file = if untracked == "release.yaml" { untracked } else { "quittance.yaml" };
        let git = "git config user.name t; git config user.email t@example.com";
        sandbox.shell(&format!("set -e; {git}; {change}; cd home; quittance run ../{file} --id r --key ../ci.pem --ledger ../.quittance")).exits(0);
        assert_eq!(
            sandbox.quittance("list -v").stdout.contains("+dirty"),
            !untracked.is_empty(),
            "{change}"
        );
        match untracked {
            "" => audit(&sandbox, "r").exits(0),
            file => audit(&sandbox, "r").exits(7).says(&format!("git does not track: {file}")),
        };
    });
}

#[test]
fn a_run_must_close_in_time_and_a_later_proof_does_not_make_it_late() {
    let sandbox = ledger("closed_within: 7d");
    for (run, days) in [("prompt", 20), ("late", 20), ("forgotten", 20), ("recent", 2)] {
        sandbox
            .quittance(&format!("run --id {run} {}", if run == "prompt" { "" } else { "--keep" }))
            .exits(0);
        forge(&sandbox, run, &["ci"], backdate(days, true));
    }
    sandbox.shell("quittance prove prompt && quittance teardown late").exits(0);
    assert_eq!(findings(&sandbox, ""), ["forgotten closed_within", "late closed_within"]);
}

#[test]
fn the_gate_only_opens_for_a_run_that_has_passed() {
    let sandbox = ledger("");
    write_run_file(&sandbox, "failing.yaml", "", &[&command("test", "false", "")]);
    sandbox.shell("quittance run failing.yaml --id failed; quittance up env").exits(0);
    assert_eq!(findings(&sandbox, ""), [""; 0]);
    assert_eq!(findings(&sandbox, "failed"), ["failed passed"]);
    sandbox
        .quittance("audit env --policy policy.yaml")
        .exits(0)
        .says("The policy is met: run env-1");
    sandbox
        .quittance("audit missing --policy policy.yaml")
        .exits(2)
        .says("there is no run missing");
    sandbox
        .shell("(quittance audit failed --policy policy.yaml; echo $? >&2) | true")
        .says("\n7\n");
}

#[test]
fn a_forgotten_key_or_a_damaged_journal_is_one_finding_that_can_be_accepted() {
    let sandbox = ledger("");
    sandbox.shell("quittance run --id good && quittance run --id damaged --keep && unset QUITTANCE_KEY && quittance run --id rc-06").exits(0);
    verify(&sandbox, "--trust ci.pub").exits(4).says("a policy can accept it");
    assert_eq!(findings(&sandbox, ""), ["rc-06 signed"]);
    let accepted = "accepted:\n  - {run: rc-06, control: signed, reason: a new runner}\n";
    sandbox.write("policy.yaml", &format!("{KEYS}{accepted}"));
    audit(&sandbox, "").exits(0).says("accepted: signed: run rc-06").says("and 1 accepted");

    sandbox
        .shell("truncate -s -300 .quittance/runs/damaged.journal && quittance salvage damaged")
        .exits(0);
    let salvage = quittance_ledger::salvage_id("damaged");
    verify(&sandbox, &format!("{salvage} --trust ci.pub"))
        .exits(0)
        .says("no signatures of their own");
    assert_eq!(findings(&sandbox, ""), ["damaged intact".into(), format!("{salvage} signed")]);
    assert_eq!(findings(&sandbox, "good"), [""; 0]);
    let more = format!(
        "  - {{run: damaged, control: intact, reason: disk}}\n  - {{run: {salvage}, control: signed, reason: disk}}"
    );
    sandbox.write("policy.yaml", &format!("{KEYS}{accepted}{more}"));
    audit(&sandbox, "--out paper").exits(0);
}

#[test]
fn a_mistake_in_the_policy_is_refused_by_name() {
    let sandbox = ledger("");
    sandbox.quittance("run --id r").exits(0);
    let mistakes = [
        ("requires: []", "requires"),
        ("require: [{releases: a, signof: true}]", "line 6"),
        ("require: [{releases: a, closed_within: 7}]", "not a duration"),
        ("accepted: [{run: r, control: sign, reason: x}]", "sign"),
        ("accepted: [{control: signed, reason: x}]", "either `run` or `request`"),
        ("accepted: [{run: r, control: signed, reason: ' '}]", "needs a `reason`"),
        ("timestamps: ci.pub", "no certificate"),
        ("  - {name: b, key: ci.pub, roles: [approve]}", "have the same key"),
        ("  - {name: b, key: ci.pem, roles: [approve]}", "not an Ed25519 public key"),
        ("  - {name: ci, key: ci.pub, roles: [admin]}", "admin"),
        ("  - {name: ci, key: ci.pub, roles: [run], until: 31/03/2027}", "give a day"),
        (
            "  - {name: ci, key: ci.pub, roles: [run], from: 2027-01-02, until: 2027-01-01}",
            "later than",
        ),
    ];
    for (line, why) in mistakes {
        sandbox.write("policy.yaml", &format!("{KEYS}{line}\n"));
        audit(&sandbox, "").exits(2).says("policy.yaml").says(why);
    }
    // Paths are relative to the policy, which Notepad may have saved.
    sandbox.write(
        "keys/policy.yaml",
        &format!("\u{feff}{}", KEYS.replace("key: ", "key: ../").replace('\n', "\r\n")),
    );
    sandbox.quittance("audit --policy keys/policy.yaml").exits(0);
}

#[test]
fn the_gate_does_not_open_for_a_run_that_went_around_its_steps() {
    let sandbox = ledger("approval: [data]");
    let never = STACK.replace("yaml}", "yaml, approvers: [manager.pub]}\n    when: failure");
    write_run_file(&sandbox, "quittance.yaml", FEW_KINDS, &[CONFIG, &never]);
    write_run_file(
        &sandbox,
        "decoy.yaml",
        "",
        &[CONFIG, &command("data", "true", "when: failure")],
    );
    let script = "quittance prove --account --id proof && quittance open --id empty && quittance teardown empty &&
        quittance run --id never && quittance run decoy.yaml --id decoy";
    sandbox.shell(script).exits(0);
    for run in ["proof", "empty"] {
        audit(&sandbox, run).exits(7).says("it ran no step");
        sandbox.quittance(&format!("report {run}")).says("# Nothing to ship: no step ran");
    }
    audit(&sandbox, "never").exits(7).says("the run passed without step data");
    audit(&sandbox, "decoy").exits(7).says("step data has no `approvers`");
    assert_eq!(findings(&sandbox, ""), ["decoy approval", "empty approval", "never approval"]);
}
