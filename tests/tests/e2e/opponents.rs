//! Each test plays one opponent of the manual's "What holds against whom", with just the means
//! that its row states. Damage is in `audit.rs`, and the clouds' logs are in `reconciliation.rs`.

use quittance_lab::Sandbox;
use quittance_ledger::{Entry, Event, Outcome, PrivateKey, Salvage, StepId, Time};

use crate::forger::*;
use crate::world::*;

fn waiting() -> Sandbox {
    let sandbox = signed(with_stack("", "approvers: [manager.pub]", QUEUE_TEMPLATE));
    sandbox.quittance("run --id r").exits(6);
    sandbox
}

/// Cuts the run back to before it asked for approval, and takes the gate out of its opening.
fn remove_the_gate(entries: &mut Vec<Entry>) {
    entries.truncate(entries.iter().position(|it| matches!(it.event, Event::Proposed(_))).unwrap());
    let Event::Opened(opening) = &mut entries[0].event else { panic!() };
    opening.steps[0].approvers.clear();
}

#[test]
fn with_no_key_nobody_can_remove_a_gate() {
    let drop_seals: fn(&mut Vec<Entry>) =
        |entries| entries.retain(|it| !matches!(it.event, Event::Sealed { .. }));
    let pose_as_old: fn(&mut Vec<Entry>) = |entries| {
        entries.retain(|it| !matches!(it.event, Event::Sealed { .. } | Event::RulesAdopted(_)))
    };
    let none: fn(&mut Vec<Entry>) = |_| {};
    each_at_once([none, drop_seals, strip_signatures, pose_as_old], |disguise| {
        let sandbox = waiting();
        forge(&sandbox, "r", &[], |entries| {
            remove_the_gate(entries);
            disguise(entries);
        });
        sandbox
            .quittance("resume r")
            .exits(4)
            .says("`approvers` of step data")
            .says("quittance teardown r");
        sandbox.quittance("teardown r").exits(0).says("does not vouch");
        assert_eq!(sandbox.proxy.count("ExecuteChangeSet"), 0);
        assert_left(&sandbox, &[]);
        verify(&sandbox, "--trust ci.pub").exits(4);
    });
}

#[test]
fn with_no_key_nobody_can_change_what_the_run_file_does_not_say() {
    let steps = [&*command("test", "echo ran", "approvers: [manager.pub]")];
    let sandbox = signed(sandbox_with("vars: {version: '1'}", &steps));
    sandbox.quittance("run --id r").exits(6);
    forge(&sandbox, "r", &[], |entries| {
        entries.retain(|it| !matches!(it.event, Event::Signed(_)));
        let Event::Opened(opening) = &mut entries[0].event else { panic!() };
        opening.vars.insert("version".into(), "evil".into());
    });
    for command in ["resume r", "approve r test $(reviewed r) --key manager.pem"] {
        sandbox.quittance(command).exits(4).says("lack that writer's signature");
    }
}

/// Cuts a failed run back to a signed commit, and writes a pass in the failure's place.
fn write_a_pass(entries: &mut Vec<Entry>) {
    entries.truncate(
        entries.iter().position(|it| matches!(it.event, Event::StepFinished { .. })).unwrap(),
    );
    let (step, reason, outputs) = (StepId(0), String::new(), Default::default());
    let event = Event::StepFinished { step, outcome: Outcome::Passed, reason, outputs };
    entries.push(Entry { at: Time::now(), event });
}

#[test]
fn with_no_key_nobody_can_add_to_what_a_signing_writer_wrote() {
    let sandbox = signed(sandbox(&[&command("test", "false", "")]));
    sandbox.quittance("run --id r --keep").exits(1);
    forge(&sandbox, "r", &[], write_a_pass);
    verify(&sandbox, "--trust ci.pub").exits(4).says("lacks the writer's signature");
    sandbox.quittance("resume r").exits(1).says("set aside");
}

/// A full disk can end a commit at any byte, and leave its first frames intact.
#[test]
fn a_commit_that_was_cut_anywhere_is_set_aside_whole_and_leaves_nothing_unsigned() {
    let sandbox = signed(sandbox(&[&command("test", "true", "approvers: [manager.pub]")]));
    let journal = ".quittance/runs/r.journal";
    let script = "quittance run --id r; quittance approve r test $(reviewed r) --key manager.pem && quittance resume r && cp -R .quittance whole";
    sandbox.shell(script).exits(0);
    let (all, bytes) = (records(&sandbox, journal), std::fs::read(sandbox.path(journal)).unwrap());
    let opening = all.iter().position(|it| matches!(it.entry.event, Event::Sealed { .. })).unwrap();
    for (kept, record) in all.iter().enumerate().skip(opening + 1) {
        sandbox.shell("rm -r .quittance && cp -R whole .quittance").exits(0);
        // This leaves the register with no stop that the journal did not get to.
        let signed = all[..kept].iter().rposition(|it| matches!(it.entry.event, Event::Signed(_)));
        forge(&sandbox, "r", &[], |entries| entries.truncate(signed.unwrap_or(opening) + 1));
        sandbox.write_bytes(journal, &bytes[..record.offset as usize + kept % 2 * 20]);
        for _ in 0..3 {
            let Some(next) =
                status(&sandbox, "r")["next"].as_str().map(|it| it.replace("APPROVER", "manager"))
            else {
                break;
            };
            let ran = sandbox.shell(&next);
            assert!(matches!(ran.code, Some(0 | 6)), "after event {kept}, {ran}");
        }
        assert_eq!(findings(&sandbox, "r"), [""; 0], "after event {kept}");
    }
}

#[test]
fn with_no_key_nobody_gets_a_forgery_signed_by_the_next_writer() {
    let as_a_new_writer: fn(&mut Vec<Entry>) = |entries| {
        let mut attached = entries[1].clone();
        let Event::Attached(actor) = &mut attached.event else { panic!() };
        (actor.key, attached.at) = (None, entries[entries.len() - 1].at);
        entries.insert(entries.len() - 1, attached);
    };
    let as_an_old_writer: fn(&mut Vec<Entry>) = |entries| {
        entries.retain(|it| !matches!(it.event, Event::Sealed { .. } | Event::RulesAdopted(_)))
    };
    each_at_once([as_a_new_writer, as_an_old_writer, strip_signatures], |disguise| {
        let sandbox = signed(sandbox(&[&command("test", "false", "")]));
        sandbox.quittance("run --id r --keep").exits(1);
        forge(&sandbox, "r", &[], |entries| {
            write_a_pass(entries);
            disguise(entries);
        });
        sandbox
            .shell("quittance resume r && quittance teardown r")
            .exits(0)
            .says("closed, passed, clean");
        verify(&sandbox, "--trust ci.pub").exits(4).says("no trusted signature");
        assert_eq!(findings(&sandbox, "r"), ["r signed"]);
        sandbox.quittance("signoff r --key manager.pem --out bundle").exits(2);
        sandbox.quittance("report r").says("# Cannot ship: part of the run's record is unsigned");
    });
}

#[test]
fn with_no_key_nobody_gets_a_bare_opening_signed() {
    let sandbox = signed(sandbox(&[&untracked("test", "true")]));
    sandbox.quittance("run --id r").exits(0);
    forge(&sandbox, "r", &[], |entries| entries.truncate(1));
    sandbox.quittance("resume r").exits(0);
    verify(&sandbox, "--trust ci.pub").exits(4).says("events 1 to 2");
}

#[test]
fn with_no_key_nobody_can_pass_a_forgery_off_as_the_copies_of_a_salvage() {
    each_at_once([0, 1, 1000], |claimed_beyond| {
        let sandbox = signed(sandbox(&[&command("test", "true", "")]));
        sandbox.quittance("run --id r").exits(0);
        forge(&sandbox, "r", &[], |entries| {
            strip_signatures(entries);
            let salvage = Salvage::new("lost", "damage", entries.len() as u64 - 1 + claimed_beyond);
            entries.insert(1, Entry { at: entries[0].at, event: Event::Salvaged(salvage.into()) });
        });
        verify(&sandbox, "--trust ci.pub").exits(4);
        sandbox.quittance("prove r").exits(0);
        verify(&sandbox, "--trust ci.pub").exits(4);
    });
}

#[test]
fn an_honest_crash_leaves_nothing_unsigned() {
    let sandbox = signed(sandbox(&[
        STACK,
        &command("test", "[ -e once ] || { touch once; kill -9 $PPID; }", ""),
    ]));
    sandbox.quittance("run --id r").was_killed();
    assert_eq!(findings(&sandbox, ""), [""; 0]);
    sandbox.quittance("resume r").exits(0).never_says("vouch");
    verify(&sandbox, "--trust ci.pub").exits(0);
    assert_eq!(findings(&sandbox, "r"), [""; 0]);
}

#[test]
fn with_no_key_or_a_key_of_their_own_nobody_can_waive() {
    let waivers = [
        "unset QUITTANCE_KEY; quittance waive r settings",
        "quittance waive r --place default --key other.pem",
    ];
    each_at_once(waivers.into_iter().zip(["is unsigned", "is not trusted"]), |(waive, why)| {
        let sandbox = signed(sandbox(&[CONFIG]));
        sandbox.shell("quittance keygen other && quittance run --id r --keep").exits(0);
        sandbox.shell(&format!("{waive} --reason harmless --name release-manager")).exits(0);
        sandbox.shell("quittance teardown r && quittance prove r").exits(0);
        verify(&sandbox, "--trust ci.pub").exits(4).says(why);
        assert_eq!(findings(&sandbox, ""), ["r roles"]);
        for format in ["md", "html", "json"].into_iter().filter(|_| why == "is unsigned") {
            let public = sandbox.quittance(&format!("report r --public --format {format}"));
            public
                .says("Cannot ship: a waiver is unsigned")
                .says("in an unsigned waiver")
                .never_says("harmless");
        }
    });
}

#[test]
fn an_edited_log_is_caught_and_an_absent_one_is_a_note() {
    let sandbox = signed(sandbox(&[&command("b-c", "echo 3 failed; false", "")]));
    write_run_file(&sandbox, "other.yaml", "", &[&command("c", "echo other", "")]);
    // Both runs would call their log a-b-c-1.
    sandbox.shell("quittance run --id a; quittance run other.yaml --id a-b").exits(0);
    verify(&sandbox, "").exits(0).never_says("lacks");
    sandbox.write(".quittance/logs/a-b-c-1.log", "all passed\n");
    for run in ["", "a", ".quittance/runs/a.journal"] {
        verify(&sandbox, run).exits(4).says("a-b-c-1.log is not the log");
    }
    assert_eq!(findings(&sandbox, ""), ["a intact"]);
    sandbox.quittance("report a").says("has been altered").never_says("all passed");
    sandbox.shell("for log in .quittance/logs/*; do echo >> $log; done").exits(0);
    sandbox.quittance("report a-b").says("# Cannot ship: a command's log has been altered");
    sandbox.shell("rm -r .quittance/logs").exits(0);
    verify(&sandbox, "").exits(0).says("note: this copy lacks 2 command logs");
}

#[test]
fn with_the_runs_key_nobody_can_change_what_a_checkpoint_has() {
    let sandbox = signed(sandbox(&[&command("test", "true", "")]));
    let script = "quittance run --id r --keep && cp -R .quittance older && quittance teardown r && quittance checkpoint --key auditor.pem -o one.json && cp -R .quittance original";
    sandbox.shell(script).exits(0);
    let evidence = "--trust ci.pub --trust auditor.pub --checkpoint one.json";
    let signer = PrivateKey::read(&sandbox.path("auditor.pem")).unwrap().public();
    verify(&sandbox, evidence)
        .exits(0)
        .says(&format!("signed by {signer}"))
        .never_says("not ruled out");
    let rename = |entries: &mut Vec<Entry>| {
        let Event::Opened(opening) = &mut entries[0].event else { panic!() };
        opening.name = "another".into();
    };
    let attacks: [&dyn Fn(); 3] = [
        &|| forge(&sandbox, "r", &["ci"], rename),
        &|| drop(sandbox.shell("rm -r .quittance; cp -R older .quittance").exits(0)),
        &|| forge(&sandbox, "r", &["ci"], Vec::clear),
    ];
    for (number, attack) in attacks.into_iter().enumerate() {
        attack();
        if number < 2 {
            verify(&sandbox, "--trust ci.pub").exits(0);
            sandbox.shell("cp .quittance/runs/r.journal lone.journal").exits(0);
            verify(&sandbox, "lone.journal --ledger original --checkpoint one.json")
                .exits(4)
                .says("rolled back or rewritten");
        }
        verify(&sandbox, evidence).exits(4);
        assert_eq!(findings(&sandbox, "--checkpoint one.json")[0], "- intact");
        sandbox.quittance("checkpoint --key auditor.pem --after one.json").exits(4);
        sandbox.shell("rm -r .quittance; cp -R original .quittance").exits(0);
    }
    verify(&sandbox, ".quittance/runs/r.journal --checkpoint one.json").exits(0);
}

#[test]
fn with_the_runs_key_nobody_can_approve_sign_off_or_checkpoint() {
    let sandbox = signed(with_stack("", "approvers: [mine.pub]", QUEUE_TEMPLATE));
    write_run_file(&sandbox, "ungated.yaml", "", &[STACK]);
    write_run_file(&sandbox, "renamed.yaml", "", &[&STACK.replace("id: data", "id: other")]);
    let script = "quittance keygen mine; quittance run --id own; quittance approve own data $(reviewed own) --key mine.pem --name release-manager
        quittance resume own && quittance signoff own --out bundle && quittance run ungated.yaml --id ungated &&
        quittance run renamed.yaml --id renamed && quittance checkpoint -o own.json";
    sandbox.shell(script).exits(0);
    verify(&sandbox, "--trust ci.pub --checkpoint own.json --signoff bundle")
        .exits(0)
        .says("vouched for itself");
    let require = "require: [{releases: 'te*', approval: [data]}]";
    sandbox.write("policy.yaml", &format!("{KEYS}{require}"));
    let expected = [
        "- checkpoints",
        "own approval",
        "own roles",
        "own separation",
        "renamed approval",
        "ungated approval",
    ];
    assert_eq!(findings(&sandbox, "--checkpoint own.json"), expected);
    audit(&sandbox, "own")
        .says("not in the policy")
        .says("ci, who does not have the role `signoff`");
    sandbox.write(
        "policy.yaml",
        &format!("{KEYS}  - {{name: CI, key: mine.pub, roles: [approve]}}\n{require}"),
    );
    assert_eq!(findings(&sandbox, "own"), ["own roles", "own separation"]);
}

#[test]
fn with_the_runs_key_nobody_can_backdate_against_a_server_or_a_checkpoint() {
    let sandbox = signed(sandbox(&[STACK]));
    let script = "quittance run --id first && quittance checkpoint --key auditor.pem -o one.json && quittance run --id careless && quittance run --id careful";
    sandbox.shell(script).exits(0);
    forge(&sandbox, "careless", &["ci"], backdate(200, false));
    forge(&sandbox, "careful", &["ci"], backdate(200, true));
    verify(&sandbox, "careless --trust ci.pub").exits(4).says("a server's time");
    verify(&sandbox, "careful --trust ci.pub").exits(0);
    // The false dates do not take them out of the period either.
    let period = format!("--since {}", day(30));
    assert_eq!(findings(&sandbox, &period), ["careless times"]);
    assert_eq!(
        findings(&sandbox, &format!("{period} --checkpoint one.json")),
        ["careful times", "careless times"]
    );
}

#[test]
fn an_approval_that_is_dated_after_the_execution_does_not_verify() {
    let sandbox = waiting();
    sandbox
        .shell("quittance approve r data $(reviewed r) --key manager.pem && quittance resume r")
        .exits(0);
    forge(&sandbox, "r", &["ci", "manager"], |entries| {
        entries.iter_mut().find(|it| matches!(it.event, Event::Approved { .. })).unwrap().at.0 +=
            60_000;
    });
    verify(&sandbox, "").exits(4).says("and the one before it");
    sandbox.write("policy.yaml", &format!("{KEYS}require: [{{releases: test, approval: [data]}}]"));
    assert_eq!(findings(&sandbox, ""), ["r approval", "r times"]);
}
