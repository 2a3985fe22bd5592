//! Seeded property tests for the frame reader, the journal, manifests and interpolation.

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use quittance::internal::{Reference, interpolate, read_as_kubectl};
use quittance_ledger::{Chain, Entry, Error, Event, Folder, Header, Journal, Reader, Series, Time};

fn header() -> Header {
    Header { series: Series::Run, uid: "0".repeat(32) }
}

fn entry(text: &str) -> Entry {
    Entry { at: Time(0), event: Event::TakenOver { from: text.into() } }
}

/// The bytes of a chain with one commit for each text, and where each ends.
fn chain_of(texts: &[String]) -> (Vec<u8>, Vec<usize>) {
    let (mut chain, mut bytes, mut ends) = (Chain::start(&header()), Vec::new(), Vec::new());
    for text in texts {
        bytes.extend(chain.extend(&entry(text), true).unwrap());
        ends.push(bytes.len());
    }
    (bytes, ends)
}

fn read(bytes: &[u8]) -> (Vec<Entry>, Option<Error>) {
    let mut entries = Vec::new();
    let reader = Reader::new(bytes, Series::Run);
    let result = reader.and_then(|mut reader| {
        reader.try_for_each(|record| record.map(|it| entries.push(it.entry)))
    });
    (entries, result.err())
}

fn texts() -> impl Strategy<Value = Vec<String>> {
    prop::collection::vec(".{0,60}", 1..12)
}

proptest! {
    #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::with_cases(1000) })]

    #[test]
    fn a_cut_keeps_exactly_the_whole_frames_before_it(texts in texts(), cut in any::<prop::sample::Index>()) {
        let (bytes, ends) = chain_of(&texts);
        let length = 44 + cut.index(bytes.len() - 43);
        let (entries, error) = read(&bytes[..length]);
        let whole = ends.iter().filter(|end| **end <= length).count();
        prop_assert_eq!(entries, texts[..whole].iter().map(|it| entry(it)).collect::<Vec<_>>());
        let torn = matches!(error, Some(Error::Damaged(damage)) if damage.in_last_commit);
        prop_assert_eq!(torn, length != 44 && !ends.contains(&length));
    }

    #[test]
    fn damage_is_placed_and_only_the_last_commit_can_pass_for_torn(texts in texts(), at in any::<prop::sample::Index>(), flip in 1..=255_u8) {
        let (mut bytes, ends) = chain_of(&texts);
        let position = 44 + at.index(bytes.len() - 44);
        bytes[position] ^= flip;
        let frame = ends.iter().position(|end| position < *end).unwrap();
        let (_, Some(Error::Damaged(damage))) = read(&bytes) else { panic!("the damage was not seen") };
        prop_assert_eq!((damage.seq, damage.in_last_commit), (frame as u64 + 1, frame + 1 == texts.len()));
    }

    #[test]
    fn a_well_hashed_body_of_any_bytes_is_an_event_or_an_error(body in prop::collection::vec(any::<u8>(), 0..24)) {
        let mut padded = [0; 24];
        padded[..body.len()].copy_from_slice(&body);
        let (entries, error) = read(&Chain::start(&header()).extend(&padded, true).unwrap());
        prop_assert_eq!(entries.len() + usize::from(error.is_some()), 1);
    }

    #[test]
    fn an_inserted_value_is_never_looked_at_again(before in "[^$]{0,8}", value in r"[${} a-z.]{0,24}", after in "[^$]{0,8}") {
        let filled = interpolate(&format!("{before}${{{{ vars.x }}}}{after}"), |reference| {
            assert_eq!(reference, Reference::Var("x"));
            Ok(value.clone())
        });
        prop_assert_eq!(filled, Ok(format!("{before}{value}{after}")));
    }

    #[test]
    fn any_manifest_is_documents_or_an_error(text in r#"([-:?,!&*|>%@#'"\\\[\]{} \t\n\r\x00\x{85}\x{feff}]|a|é|1|: |- |---\n|!!|<<|%TAG |%YAML |\.\.\.|\\u){0,16}"#) {
        let file = tempfile::NamedTempFile::new().unwrap();
        std::fs::write(&file, text).unwrap();
        if let Err(error) = read_as_kubectl(file.path()) {
            prop_assert!(error.starts_with(&format!("{}:", file.path().display())), "{error}");
        }
    }

    #[test]
    fn any_text_can_be_written_literally(text in r"(\$|\{|\}|\$\{\{| run\.id |é){0,12}") {
        prop_assert_eq!(interpolate(&text.replace("${{", "$${{"), |_| Err(String::new())), Ok(text));
    }
}

#[test]
fn concurrent_appenders_share_one_chain_and_lose_nothing() {
    let root = tempfile::tempdir().unwrap();
    let folder = Folder::new(root.path());
    let journal = Journal::new(Chain::start(&header()), Box::new(folder.hold_run("r").unwrap()));
    let append = |text: String| journal.sync(journal.append(&entry(&text)).unwrap().seq).unwrap();
    std::thread::scope(|scope| {
        (0..16).for_each(|thread| {
            _ = scope.spawn(move || (0..50).for_each(|it| append(format!("{thread}/{it}"))))
        })
    });
    let (entries, error) = read(&std::fs::read(folder.journal_path("r")).unwrap());
    let distinct: std::collections::HashSet<_> =
        entries.iter().map(|it| format!("{it:?}")).collect();
    assert!(error.is_none() && distinct.len() == 800);
    assert!(matches!(folder.hold_run("r"), Err(Error::Locked)));
}
