//! Format 1 is frozen: the ledgers in `golden/` must open, whole, in every later version.

use std::fs::{self, File};
use std::path::PathBuf;

use quittance_lab::checkout;
use quittance_ledger::*;
use quittance_replay::{Archive, Format, report};
use serde_json::{Value, json};

fn golden(path: &str) -> PathBuf {
    checkout().join("tests/golden").join(path)
}

/// An enum's variants in the order of their numbers, which serde lists when it meets none of them.
macro_rules! variants {
    ($($name:ident),*) => {[$({
        let complaint = serde_json::from_value::<$name>(json!("")).unwrap_err().to_string();
        (stringify!($name), complaint.split('`').skip(3).step_by(2).map(String::from).collect::<Vec<_>>())
    }),*]};
}

/// Each folder in `golden/` that has a ledger beside its JSON, and the run that the JSON is of.
const LEDGERS: [(&str, &str); 9] = [
    ("", "golden"),
    ("calls", "called"),
    ("decisions", "approved"),
    ("discards", "preview-1"),
    ("joins", "preview-1"),
    ("links", "unlinked"),
    ("options", "tracked"),
    ("revisions", "preview-1"),
    ("rules-2", "damaged-salvage-41f0c2"),
];

fn entries((folder, run): (&str, &str)) -> Vec<Value> {
    let open = |path: &str| File::open(golden(folder).join("ledger").join(path)).unwrap();
    let run = Reader::<_, Event>::new(open(&format!("runs/{run}.journal")), Series::Run).unwrap();
    let register =
        Reader::<_, Registration>::new(open("register.journal"), Series::Register).unwrap();
    run.map(|it| json!(it.unwrap().entry))
        .chain(register.map(|it| json!(it.unwrap().entry)))
        .collect()
}

#[test]
fn the_golden_ledgers_decode_as_they_always_have_and_verify() {
    for (folder, run) in LEDGERS {
        let expected = fs::read_to_string(golden(folder).join("entries.jsonl")).unwrap();
        let expected = expected.lines().map(|line| serde_json::from_str::<Value>(line).unwrap());
        assert_eq!(entries((folder, run)), expected.collect::<Vec<_>>());
        let run = Archive::new(golden(folder).join("ledger")).load(run).unwrap();
        assert_eq!(
            (run.state.outcome(), run.state.verdict),
            (Some(Outcome::Passed), Some(Verdict::Clean))
        );
    }
}

#[test]
fn they_hold_every_event_and_the_format_page_numbers_every_variant() {
    let entries = LEDGERS.map(entries).concat();
    for (_, names) in variants!(Event, Registration) {
        names.iter().for_each(|name| {
            assert!(entries.iter().any(|entry| entry["event"].get(name).is_some()), "{name}")
        });
    }
    let page = fs::read_to_string(checkout().join("ledger/FORMAT.md")).unwrap().to_lowercase();
    let enums = variants!(
        Event,
        Registration,
        Home,
        Place,
        ClusterAccess,
        StepKind,
        When,
        Purpose,
        Operation,
        Answer,
        Origin,
        Tie,
        Proof,
        Outcome,
        Verdict,
        RunState
    );
    for (name, variants) in enums {
        let (_, section) = page
            .split_once(&format!("**{}**", name.to_lowercase()))
            .unwrap_or_else(|| panic!("{name}"));
        let section = section.split("**").next().unwrap();
        for (number, variant) in
            variants.iter().map(|it| it.to_lowercase().replace('_', "")).enumerate()
        {
            assert!(
                section.contains(&format!("{number} `{variant}`")),
                "{name}: {number} {variant}"
            );
        }
    }
}

#[test]
fn the_report_reads_as_the_snapshot_does() {
    let markdown = report(&Archive::new(golden("ledger")), "golden", Format::Md, false).unwrap();
    assert_eq!(markdown, fs::read_to_string(golden("report.md")).unwrap());
}

struct Discard;

impl Storage for Discard {
    fn commit(&mut self, _: u64, _: &[Vec<u8>]) -> Result<(), Error> {
        Ok(())
    }

    fn set_aside(&mut self, _: u64, _: &[u8]) -> Result<(), Error> {
        Ok(())
    }
}

#[test]
fn a_released_journal_is_written_again_to_the_same_head() {
    let root = golden("dbfff36/ledger");
    let file = File::open(Folder::new(&root).journal_path("closed")).unwrap();
    let reader = Reader::<_, Event>::new(file, Series::Run).unwrap();
    let journal = Journal::new(Chain::start(reader.header()), Box::new(Discard));
    let head = reader.map(|it| journal.append(&it.unwrap().entry).unwrap()).last();
    assert_eq!(head, Some(Archive::new(root).load("closed").unwrap().state.head));
}
