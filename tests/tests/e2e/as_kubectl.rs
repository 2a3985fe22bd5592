//! Manifests have the values that kubectl gives them.

use std::collections::BTreeMap;

use fastrand::Rng;
use serde_json::Value;

use crate::kubernetes::with_manifest;
use crate::world::*;

const WORDS: &str = r#"on off y n Y No yes TRUE tRUE ~ null Null 010 08 09.5 0o17 0x1F 0b11 -0b11 1_000 1e3 1E+3
    1.10 .5 5. -.5e1 +1 -0 0.0 1:30 190:20:30 2026-01-01 2026-01-01T10:00:00Z 1.2.3 12e03 1e 0e0 _1 1_ 0x 1e999
    9223372036854775807 9223372036854775808 99999999999999999999 = < a:b a#b -a --a ?a :a é http://a/b"#;
const PHRASES: [&str; 16] = [
    "two words",
    "'on'",
    "'it''s'",
    r#""it\'s""#,
    r#""\x41\u00e9\t\N\_\e""#,
    r#""a"#,
    r#""\q""#,
    "!!str 010",
    "!!int '12'",
    "!!float 1",
    "!!binary aGk=",
    "!custom 010",
    "*base",
    "*missing",
    "-",
    "",
];
/// No two of these are the same key, since kubectl would then keep one at random.
const KEYS: [&str; 12] =
    ["a", "b", "c", "on", "no", "010", "1.50", "'y'", "0x10", "1e7", "2026-01-01", "two words"];

fn scalar(random: &mut Rng) -> String {
    match random.u8(..10) {
        0..5 => random.choice(Vec::from_iter(WORDS.split_whitespace())).unwrap().into(),
        5 => random.choice(PHRASES).unwrap().into(),
        _ => (0..random.u8(1..6))
            .map(|_| random.choice(b"0011789._e+-xob").map(|it| *it as char).unwrap())
            .collect(),
    }
}

fn keys(random: &mut Rng) -> Vec<&'static str> {
    let mut keys = KEYS.to_vec();
    random.shuffle(&mut keys);
    keys.truncate(random.usize(1..4));
    keys
}

fn flow(random: &mut Rng, depth: usize) -> String {
    match random.u8(..if depth > 3 { 1 } else { 4 }) {
        0 | 1 => scalar(random),
        2 => {
            let items: Vec<_> = (0..random.u8(..4)).map(|_| flow(random, depth + 1)).collect();
            format!("[{}]", items.join(random.choice([", ", ","]).unwrap()))
        }
        _ => {
            let entry = |key| format!("{key}: {}", flow(random, depth + 1));
            let keys = keys(&mut Rng::with_seed(depth as u64));
            format!("{{{}}}", keys.into_iter().map(entry).collect::<Vec<_>>().join(", "))
        }
    }
}

/// The entries of a block mapping, each on lines of its own.
fn block(random: &mut Rng, depth: usize) -> String {
    let indent = "  ".repeat(depth);
    let entries = keys(random).into_iter().map(|key| {
        let value = match random.u8(..if depth > 2 { 7 } else { 9 }) {
            0..3 => {
                format!("{}{}\n", scalar(random), random.choice(["", "", " # note", "  "]).unwrap())
            }
            3 => format!("{}\n", flow(random, depth)),
            4 => format!(
                "{}\n{indent}  one\n\n{indent}   two \n\n",
                random.choice(["|", "|-", "|+", ">", ">-", "|2"]).unwrap()
            ),
            5 => format!("\n{indent}- {}\n{indent}- 'a'# note\n", flow(random, depth)),
            6 => format!(
                "{}\n{indent}<<: {}\n",
                scalar(random),
                random.choice(["*base", "[*base, {a: 2, z: 3}]"]).unwrap()
            ),
            _ => format!("\n{}", block(random, depth + 1)),
        };
        format!("{indent}{key}: {value}")
    });
    entries.collect()
}

/// One or two objects, as someone might save them.
fn manifest(seed: u64) -> String {
    let mut random = Rng::with_seed(seed);
    let object = |part| {
        let head = format!(
            "apiVersion: example.test/v1\nkind: Thing\nmetadata: {{name: '{seed}-{part}'}}"
        );
        format!("{head}\nbase: &base {{a: 1, b: 010}}\nspec:\n{}", block(&mut random, 1))
    };
    let objects: Vec<_> = (0..1 + seed % 2).map(object).collect();
    let separators =
        ["---\n", "--- # next\n", "---\n\u{feff}", "---\n# nothing\n---\n", "...\n---\n"];
    let text = objects.join(random.choice(separators).unwrap());
    match random.u8(..8) {
        0 => text.replace('\n', "\r\n"),
        1 => format!("\u{feff}{text}"),
        2 => format!("---\n{}", text.trim_end()),
        _ => text,
    }
}

/// Go and Rust write some floats differently, so each number is compared as it is parsed.
fn same(ours: &Value, theirs: &Value) -> bool {
    match (ours, theirs) {
        (Value::Array(a), Value::Array(b)) => {
            a.len() == b.len() && a.iter().zip(b).all(|(a, b)| same(a, b))
        }
        (Value::Object(a), Value::Object(b)) => {
            a.len() == b.len() && a.iter().all(|(key, a)| b.get(key).is_some_and(|b| same(a, b)))
        }
        (Value::Number(a), Value::Number(b)) if !a.is_i64() && !b.is_i64() => {
            a.as_f64() == b.as_f64()
        }
        _ => ours == theirs,
    }
}

#[test]
fn generated_manifests_are_taken_or_refused_as_by_kubectl_with_the_same_values() {
    let sandbox = sandbox(&[]);
    let seeds = 0..std::env::var("QUITTANCE_SEEDS").map_or(3000, |count| count.parse().unwrap());
    seeds.clone().for_each(|seed| sandbox.write_bytes(&format!("all/{seed}.yaml"), manifest(seed)));
    let printed = sandbox.shell("kubectl label --local -f all seen=yes -o json").stdout;
    let objects =
        serde_json::Deserializer::from_str(&printed).into_iter::<Value>().map(Result::unwrap);
    let theirs: BTreeMap<_, _> =
        objects.map(|it| (it["metadata"]["name"].as_str().unwrap().to_owned(), it)).collect();
    let (mut taken, mut differences) = (0, Vec::new());
    for seed in seeds.clone() {
        let expected: Option<Vec<_>> =
            (0..1 + seed % 2).map(|part| theirs.get(&format!("{seed}-{part}"))).collect();
        let read = quittance::internal::read_as_kubectl(&sandbox.path(&format!("all/{seed}.yaml")));
        let agrees = match (&read, &expected) {
            (Ok(ours), Some(theirs)) => {
                ours.len() == theirs.len()
                    && ours.iter().zip(theirs).all(|(a, b)| same(&a["spec"], &b["spec"]))
            }
            (read, expected) => read.is_err() && expected.is_none(),
        };
        taken += u64::from(read.is_ok());
        differences.extend((!agrees).then(|| {
            format!(
                "seed {seed}:\n{}\nours: {}\nkubectl's: {}\n",
                manifest(seed),
                serde_json::json!(read),
                serde_json::json!(expected)
            )
        }));
    }
    differences.sort_by_key(String::len);
    assert!(
        differences.is_empty(),
        "{} differ:\n{}",
        differences.len(),
        differences[..differences.len().min(8)].concat()
    );
    assert!(taken > seeds.end / 2 && taken < seeds.end, "{taken} were taken");
}

#[test]
fn streams_lists_and_repeats_make_what_kubectl_apply_makes() {
    let map = |name: &str, data: &str| {
        format!(
            r#"{{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {{"name": "{name}"}}, "data": {{{data}}}}}"#
        )
    };
    let head = "apiVersion: v1\nkind: ConfigMap\nmetadata: {name: a}\n";
    let cases = [
        format!("{}\n{}", map("a", ""), map("b", "")),
        format!("# twice\n{0}\n---\n{0}", map("a", r#""k": "v""#)),
        format!("# the last wins\n{}\n---\n{}", map("a", r#""k": "1""#), map("a", r#""k": "2""#)),
        "apiVersion: v1\nkind: ConfigMapList\nitems: [{metadata: {name: a}}, {metadata: {name: b}}]".into(),
        format!("# first\n---\n\u{feff}{head}data: {{on: \"it\\'s\", 010: 1.2.3, k: 1:30}}"),
        format!("{head}data:\n  k: 'first'# no space\n  <<: {{k: merged, dash: -}}"),
    ];
    each_at_once(cases, |manifest| {
        let sandbox = with_manifest("", &manifest);
        let show = "kubectl get configmaps --field-selector metadata.name!=kube-root-ca.crt -o jsonpath='{range .items[*]}{.metadata.name} {.data};{end}'";
        let made_by = |line: &str| sandbox.shell(&format!("{line} >&2 && {show}")).exits(0).stdout;
        let ours = made_by("quittance run --id r --keep");
        assert_eq!(
            ours,
            made_by("quittance teardown r >&2 && kubectl apply --validate=false -f config.yaml")
        );
    });
}
