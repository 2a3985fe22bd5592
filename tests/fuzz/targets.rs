//! What must hold of each parser whatever bytes it is given, and where to start looking.

use std::path::Path;

use quittance::internal::{check_aws_request, check_gateway_request, interpolate};
use quittance_ledger::{Event, Register, intact_entries};
use quittance_replay::{SoundPart, Status, Style, narrate, read_log, replay};
use sha2::{Digest, Sha256};

pub struct Target {
    pub name: &'static str,
    pub check: fn(&[u8]),
    pub seeds: fn() -> Vec<Vec<u8>>,
}

pub const TARGETS: [Target; 5] = [
    Target { name: "frames", check: frames, seeds: journals },
    Target { name: "references", check: references, seeds: || samples("references") },
    Target { name: "gateway", check: check_gateway_request, seeds: requests },
    Target { name: "aws", check: check_aws_request, seeds: calls },
    Target { name: "logs", check: logs, seeds: || samples("logs") },
];

/// A file of samples has an empty line between each two.
fn samples(name: &str) -> Vec<Vec<u8>> {
    let path = quittance_lab::checkout().join(format!("tests/fuzz/{name}.txt"));
    std::fs::read_to_string(path).unwrap().trim().split("\n\n").map(Vec::from).collect()
}

fn requests() -> Vec<Vec<u8>> {
    let head = b"/api/v1/namespaces/a/secrets application/vnd.kubernetes.protobuf\n";
    let secret = b"k8s\0\x0a\x00\x12\x0d\x0a\x03\x0a\x01s\x12\x06\x0a\x01k\x12\x01v";
    [samples("gateway"), vec![[&head[..], secret].concat()]].concat()
}

fn calls() -> Vec<Vec<u8>> {
    let head = b"monitoring POST https://a/service/GraniteServiceVersion20100801/operation/PutMetricAlarm cbor\n";
    let alarm = b"\xa2\x69AlarmName\x61a\x64Tags\x81\xa2\x63Key\x61k\x65Value\x61v";
    [samples("aws"), vec![[&head[..], alarm].concat()]].concat()
}

fn journals() -> Vec<Vec<u8>> {
    let golden = walkdir::WalkDir::new(quittance_lab::checkout().join("tests/golden"));
    let files = golden.sort_by_file_name().into_iter().map(|it| it.unwrap().into_path());
    let journals = files.filter(|it| it.extension().is_some_and(|it| it == "journal"));
    journals.map(|path| std::fs::read(path).unwrap()).collect()
}

/// Makes every length and hash right, as a forger would, so that the bytes get as far as the fold.
fn rehashed(bytes: &[u8]) -> Option<Vec<u8>> {
    let (header, mut rest) = bytes.split_at_checked(44)?;
    let (mut hash, mut forged) = (Sha256::digest(header), header.to_vec());
    while let Some((prefix, after)) = rest.split_first_chunk::<8>() {
        let word = u64::from_le_bytes(*prefix) as u32 & 0x8000_ffff;
        let Some((body, after)) = after.split_at_checked(word as u16 as usize) else { break };
        hash = Sha256::new().chain_update(hash).chain_update(body).finalize();
        let check = !word.wrapping_mul(0x9E37_79B1);
        forged.extend([&word.to_le_bytes(), &check.to_le_bytes(), body, &hash].concat());
        rest = after.get(32..).unwrap_or_default();
    }
    Some(forged)
}

/// The readers agree on how far a journal is sound, and what verifies can be shown.
fn frames(bytes: &[u8]) {
    let path = Path::new("journal");
    for bytes in [Some(bytes.to_vec()), rehashed(bytes)].into_iter().flatten() {
        _ = (Register::read(&bytes[..]), intact_entries::<Event>(&bytes, 0));
        let sound = SoundPart::of(path, &bytes, None);
        let run = replay(path, &bytes[..], None, |it, state| _ = narrate(&it.entry.event, state));
        if let Ok(run) = run {
            assert_eq!(sound.unwrap().state.head, run.state.head);
            let status = Status::of(&run.state, run.state.run_state(false));
            [Style::Verbose, Style::Json]
                .into_iter()
                .for_each(|style| status.write(&mut Vec::new(), style).unwrap());
        }
    }
}

/// Text without references stays as it is, and any text can be escaped.
fn references(bytes: &[u8]) {
    let text = String::from_utf8_lossy(bytes);
    let filled = interpolate(&text, |reference| Ok(format!("{reference:?}")));
    assert!(text.contains("${{") || filled.as_deref() == Ok(&text));
    let escaped = interpolate(&text.replace("${{", "$${{"), |_| Err(String::new()));
    assert_eq!(escaped.as_deref(), Ok(&*text));
}

/// A log is records, or an error that names its file.
fn logs(bytes: &[u8]) {
    let file = tempfile::NamedTempFile::new().unwrap();
    std::fs::write(&file, bytes).unwrap();
    for error in read_log(file.path()).into_iter().filter_map(Result::err) {
        assert!(error.to_string().contains(file.path().to_str().unwrap()), "{error}");
    }
}
