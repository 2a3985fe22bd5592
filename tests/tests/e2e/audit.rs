//! What an auditor with a copy of the ledger and a public key can catch, and can ask.

use std::fs;

use quittance_lab::proxy::Fault;
use quittance_lab::{Sandbox, checkout};
use quittance_ledger::{Event, Folder, Operation};

use crate::forger::*;
use crate::world::*;

const JOURNAL: &str = ".quittance/runs/one.journal";

/// Two signed runs, a checkpoint, and in `older` a copy from between them.
fn ledger() -> Sandbox {
    let sandbox = sandbox(&[STACK, CONFIG]);
    sandbox.set("QUITTANCE_KEY", "ci.pem");
    let script = "quittance keygen ci && quittance run --id one && cp -R .quittance older && quittance run --id two && quittance checkpoint -o checkpoint.json";
    sandbox.shell(&format!("{script} && cp -R .quittance original")).exits(0);
    sandbox
}

#[test]
fn any_flipped_bit_and_any_cut_is_caught_and_placed() {
    let sandbox = sandbox(&[&command("test", "true", "")]);
    sandbox.quittance("run --id one").exits(0);
    let original = fs::read(sandbox.path(JOURNAL)).unwrap();
    let registered =
        Folder::new(sandbox.path(".quittance")).register().unwrap().unwrap().runs.remove("one");
    let flips = (0..original.len() * 8).map(|bit| {
        let mut bytes = original.clone();
        bytes[bit / 8] ^= 1 << (bit % 8);
        bytes
    });
    for (case, bytes) in
        flips.chain((0..original.len()).map(|length| original[..length].to_vec())).enumerate()
    {
        let error = quittance_replay::replay(
            "journal".as_ref(),
            &bytes[..],
            registered.as_ref(),
            |_, _| {},
        )
        .unwrap_err();
        assert!(
            error.exit_code() == 4 && error.to_string().contains("byte "),
            "case {case}: {error}"
        );
        if case % 499 == 0 {
            sandbox.write_bytes(JOURNAL, bytes);
            sandbox.quittance("verify").exits(4).says("one.journal").says("byte ");
        }
    }
    sandbox.quittance("prove one").exits(4);
}

#[test]
fn every_way_of_tampering_is_caught() {
    let sandbox = ledger();
    let everything = "--trust ci.pub --checkpoint checkpoint.json";
    verify(&sandbox, everything)
        .exits(0)
        .never_says("not ruled out: that someone")
        .says("a runner vouched for itself");
    verify(&sandbox, "")
        .exits(0)
        .says("not ruled out: that someone rewrote")
        .says("not ruled out: that this is an older copy");
    let restore = || sandbox.shell("rm -rf .quittance; cp -R original .quittance").exits(0);

    let (bytes, records) = (fs::read(sandbox.path(JOURNAL)).unwrap(), records(&sandbox, JOURNAL));
    let [a, b, c, last] = [5, 6, 7, records.len() - 1].map(|index| records[index].offset as usize);
    let splices = [
        [&bytes[..a + 12], b"X", &bytes[a + 13..]].concat(),
        [&bytes[..a], &bytes[b..]].concat(),
        [&bytes[..a], &bytes[b..c], &bytes[a..b], &bytes[c..]].concat(),
        [&bytes[..b], &bytes[a..]].concat(),
        bytes[..last].to_vec(),
    ];
    for spliced in splices {
        sandbox.write_bytes(JOURNAL, spliced);
        verify(&sandbox, "").exits(4).says("one.journal").says("event ");
    }
    let moves = [
        ("rm .quittance/runs/one.journal", "", "its journal is missing"),
        (
            "cd .quittance/runs; mv one.journal x; mv two.journal one.journal; mv x two.journal",
            "",
            "not the journal that the register has",
        ),
        ("rm -rf .quittance; cp -R older .quittance", everything, "rolled back"),
    ];
    for (script, flags, finding) in moves {
        restore();
        sandbox.shell(script).exits(0);
        verify(&sandbox, flags).exits(4).says(finding);
    }

    restore();
    forge(&sandbox, "one", &[], strip_signatures);
    verify(&sandbox, "").exits(0);
    verify(&sandbox, "--trust ci.pub").exits(4).says("has no trusted signature");
    verify(&sandbox, "--checkpoint checkpoint.json").exits(4).says("the ledger was rewritten");
    forge(&sandbox, "one", &[], |entries| {
        entries.retain(|entry| !matches!(entry.event, Event::Absent { .. }))
    });
    verify(&sandbox, "").exits(4).says("the verdict does not follow from the observations");
    restore();
    forge(&sandbox, "one", &[], |entries| {
        strip_signatures(entries);
        let create = entries.iter_mut().find_map(|entry| match &mut entry.event {
            Event::Intended { operation: operation @ Operation::Create, .. } => Some(operation),
            _ => None,
        });
        *create.unwrap() = Operation::Delete;
    });
    verify(&sandbox, "").exits(4).says("something is deleted that the run does not own");
    restore();
    sandbox.shell("quittance keygen other").exits(0);
    verify(&sandbox, "--trust other.pub").exits(4).says("is not trusted");
}

#[test]
fn only_a_checkpoint_tells_a_crashed_run_from_one_that_was_cut_short() {
    let sandbox = sandbox(&[&command("test", "kill -9 $PPID", "")]);
    sandbox.quittance("keygen ci").exits(0);
    sandbox.quittance("run --id r --key ci.pem").was_killed();
    verify(&sandbox, "--trust ci.pub").exits(4).says("no trusted signature or checkpoint covers");
    sandbox.quittance("checkpoint --key ci.pem -o checkpoint.json").exits(0);
    verify(&sandbox, "--trust ci.pub --checkpoint checkpoint.json").exits(0);
}

#[test]
fn a_script_written_from_the_format_page_recomputes_the_head() {
    let sandbox = sandbox(&[STACK]);
    let head = sandbox.quittance("run --id one --json").exits(0).json()["head"].take();
    let script = std::process::Command::new("python3")
        .arg(checkout().join("docs/examples/chain_head.py"))
        .arg(sandbox.path(JOURNAL))
        .output()
        .unwrap();
    assert_eq!(
        String::from_utf8_lossy(&script.stdout).trim(),
        format!("{} {}", head["seq"], head["hash"].as_str().unwrap())
    );
}

#[test]
fn history_can_be_asked_and_the_index_never_changes_an_answer() {
    let sandbox = ledger();
    let bound = records(&sandbox, JOURNAL)
        .into_iter()
        .find(|it| matches!(it.entry.event, Event::Applied { .. }))
        .unwrap();
    sandbox
        .quittance(&format!("replay one --until {}", bound.head.seq))
        .exits(0)
        .says("2 owned")
        .never_says("teardown started");
    sandbox
        .quittance(&format!("replay one --until {}", bound.entry.at))
        .exits(0)
        .says("owned")
        .never_says("teardown started");
    assert_eq!(
        sandbox
            .quittance(&format!("list --until {} --json", bound.entry.at))
            .json()
            .as_array()
            .unwrap()
            .len(),
        1
    );
    assert_eq!(sandbox.quittance("list --since 2999-01-01 --json").json(), serde_json::json!([]));
    let ask = || {
        sandbox
            .shell("quittance-audit who settings --json && quittance-audit list --format csv")
            .exits(0)
            .says("\"two\"")
            .stdout
    };
    let expected = ask();
    let mishaps = [
        "true",
        "for f in $(find .quittance/index -type f); do yes | head -c 9000 > $f; done",
        "rm -rf .quittance/index; touch .quittance/index",
    ];
    for mishap in mishaps {
        sandbox.shell(mishap).exits(0);
        assert_eq!(ask(), expected, "{mishap}");
    }
    sandbox.shell("rm .quittance/index").exits(0);
    assert_eq!(ask(), expected);
    let lock = fs::File::open(sandbox.path(".quittance/index/db")).unwrap();
    lock.lock().unwrap();
    assert_eq!(ask(), expected);
    let sums = || sandbox.shell("sha256sum .quittance/*.journal .quittance/runs/*").stdout;
    let before = sums();
    sandbox.shell("chmod -R a-w .quittance && quittance-audit verify && quittance-audit report one && chmod -R u+w .quittance").exits(0);
    assert_eq!(sums(), before);
    sandbox
        .shell(&format!(
            "cp {JOURNAL} lone.journal && quittance-audit status lone.journal --ledger nowhere"
        ))
        .exits(0)
        .says("closed");
}

#[test]
fn a_foreign_oversized_or_newer_journal_gets_an_error_with_its_position() {
    let sandbox = sandbox(&[]);
    let header = |format: u8| [b"QUITTRUN", &[format, 0, 0, 0][..], &[b'0'; 32]].concat();
    let word = 0x7fff_ffff_u32;
    let huge = [
        header(1),
        word.to_le_bytes().into(),
        (!word.wrapping_mul(0x9E37_79B1)).to_le_bytes().into(),
    ]
    .concat();
    for (bytes, finding) in [
        (b"PK not a journal".to_vec(), "byte 0"),
        (header(2), "format 2"),
        (huge, "event 1 at byte 44"),
    ] {
        sandbox.write_bytes("bad.journal", bytes);
        sandbox
            .shell("ulimit -d 200000; quittance-audit status bad.journal")
            .exits(4)
            .says(finding);
    }
}

#[test]
fn text_from_the_cloud_stays_text_and_reports_are_the_same_every_time() {
    let sandbox = sandbox(&[CONFIG]);
    sandbox.write(
        "quittance.yaml",
        &sandbox.read("quittance.yaml").replace("name: test", "name: '=cmd()'"),
    );
    sandbox.proxy.always(
        "POST configmaps",
        Fault::Error(422, "Invalid", "<script>x</script> \u{1b}[2J | [a](b) ]]>".into()),
    );
    sandbox.quittance("run --id r").exits(1).never_says("\u{1b}");
    for format in ["html", "md", "junit"] {
        let report =
            sandbox.quittance(&format!("report r --format {format}")).exits(0).says("script");
        let report = report.never_says("<script>x").never_says("\u{1b}").never_says("compliant");
        assert_eq!(
            report.stdout,
            sandbox
                .shell(&format!(
                    "quittance-audit report .quittance/runs/r.journal --format {format}"
                ))
                .stdout
        );
    }
    sandbox.quittance("report r").never_says("[a](b)");
    roxmltree::Document::parse(
        &sandbox.quittance("report r --format junit").says("<failure").stdout,
    )
    .unwrap();
    sandbox.quittance("list --format csv").says(",'=cmd()");
}

#[test]
fn the_audit_binary_has_no_cloud_sdk_and_no_network_code() {
    let arguments = [
        "tree",
        "--offline",
        "--package",
        "quittance-replay",
        "--edges",
        "normal",
        "--prefix",
        "none",
    ];
    let tree = std::process::Command::new(env!("CARGO"))
        .current_dir(checkout())
        .args(arguments)
        .output()
        .unwrap();
    let tree = String::from_utf8_lossy(&tree.stdout);
    assert!(
        tree.contains("sled")
            && !["aws-", "kube", "tokio", "hyper", "reqwest", "ureq", "socket2", "mio "]
                .iter()
                .any(|it| tree.lines().any(|line| line.starts_with(it))),
        "{tree}"
    );
    // A program that opens a socket has to import the call from the C library.
    let imports = |program: &str| {
        let listed =
            format!("nm --dynamic --undefined-only '{}'", BINARIES.0.join(program).display());
        sandbox(&[]).shell(&listed).exits(0)
    };
    imports("quittance").says(" connect@").says(" socket@");
    imports("quittance-audit").never_says(" connect@").never_says(" socket@");
}
