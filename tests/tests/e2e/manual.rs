//! Keeps the manual, its examples and its policies true.

use std::fs;

use proc_macro2::{TokenStream, TokenTree};
use quittance_lab::checkout;
use quittance_ledger::{Event, digest};

use crate::forger::{commit_all, records, signed};
use crate::world::*;

fn page(path: &str) -> String {
    fs::read_to_string(checkout().join(path)).unwrap()
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    text.split(|it: char| !it.is_alphanumeric() && it != '-').filter(|word| !word.is_empty())
}

/// Collects the string literals, without the comments that the compiler turns into some.
fn literals(tokens: TokenStream, found: &mut String) {
    for token in tokens {
        match token {
            TokenTree::Literal(literal) => *found += &literal.to_string(),
            TokenTree::Group(group) if !group.to_string().starts_with("[doc") => {
                literals(group.stream(), found)
            }
            _ => {}
        }
    }
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> Vec<String> {
    let prose = page.split("```").step_by(2).flat_map(str::lines);
    let headings =
        prose.filter(|line| line.starts_with('#')).map(|line| line.trim_start_matches('#').trim());
    let is_kept = |it: &char| it.is_alphanumeric() || " -_".contains(*it);
    headings
        .map(|it| String::from_iter(it.to_lowercase().chars().filter(is_kept)).replace(' ', "-"))
        .collect()
}

#[test]
fn every_command_has_an_example_and_every_flag_is_in_the_reference() {
    let (sandbox, reference) = (sandbox(&[]), page("docs/commands.md"));
    let help = sandbox.quittance("--help").exits(0).stdout;
    let listed =
        help.lines().take_while(|line| *line != "Options:").filter_map(|it| it.strip_prefix("  "));
    let commands = Vec::from_iter(
        listed.filter_map(|it| it.split(' ').next()).filter(|it| *it != "quittance"),
    );
    assert_eq!(commands[..4], ["run", "up", "down", "list"]);
    assert!(commands.len() > 20, "{help}");
    let mut missing = Vec::new();
    for command in commands {
        let help =
            sandbox.quittance(&format!("{command} --help")).exits(0).says("Example: ").stdout;
        // Its own rows must have each flag, unless the flag is explained once for several commands.
        let is_its_row = |row: &&str| words(row).next() == Some(command);
        let rows = Vec::from_iter(
            reference.lines().filter(|line| line.starts_with("| `")).filter(is_its_row),
        );
        assert!(!rows.is_empty(), "{command}");
        let general =
            reference.lines().filter(|line| !line.starts_with("| `") || line.starts_with("| `--"));
        let documented = Vec::from_iter(rows.into_iter().chain(general).flat_map(words));
        for flag in words(&help).filter(|word| word.starts_with("--") && *word != "--help") {
            missing.extend((!documented.contains(&flag)).then(|| format!("{command} {flag}")));
        }
    }
    assert_eq!(missing, [""; 0]);
    sandbox.quittance("completions bash").exits(0).says("teardown");
}

#[test]
fn the_schema_is_current_and_every_key_is_in_the_reference() {
    let printed = sandbox(&[]).quittance("schema").exits(0);
    assert!(
        printed.stdout == page("docs/quittance.schema.json"),
        "run: quittance schema > docs/quittance.schema.json"
    );
    let (schema, reference) = (printed.json(), page("docs/run-file.md"));
    let objects = schema["definitions"].as_object().unwrap().values().chain([&schema]);
    for key in objects.filter_map(|it| it["properties"].as_object()).flat_map(|it| it.keys()) {
        assert!(reference.contains(&format!("`{key}`")), "{key}");
    }
}

#[test]
fn the_package_has_the_same_release_profile_as_the_workspace() {
    let profile = |path| page(path).split_once("[profile.release]").unwrap().1.to_owned();
    assert_eq!(profile("reconciler/Cargo.toml"), profile("Cargo.toml"));
}

#[test]
fn every_message_on_the_recovery_page_is_in_the_source() {
    let files = ["ledger", "replay", "reconciler"]
        .into_iter()
        .flat_map(|it| walkdir::WalkDir::new(checkout().join(it)));
    let sources = files.map(|it| it.unwrap().into_path()).filter(|it| {
        it.extension().is_some_and(|it| it == "rs") && it.iter().any(|it| it == "src")
    });
    let mut source = String::new();
    sources
        .for_each(|path| literals(fs::read_to_string(path).unwrap().parse().unwrap(), &mut source));
    let text = page("docs/recovery.md");
    let messages =
        Vec::from_iter(text.lines().filter_map(|it| it.strip_prefix("| `")?.split('`').next()));
    assert!(messages.len() > 20);
    assert_eq!(Vec::from_iter(messages.into_iter().filter(|it| !source.contains(it))), [""; 0]);
}

#[test]
fn every_link_leads_somewhere() {
    let beside_code = ["ledger/FORMAT.md", "reconciler/catalog/TYPES.md", "tests/README.md"];
    let pages = fs::read_dir(checkout().join("docs"))
        .unwrap()
        .map(|entry| entry.unwrap().path())
        .chain(["README.md", "CHANGELOG.md"].map(|name| checkout().join(name)))
        .chain(beside_code.map(|name| checkout().join(name)));
    let mut broken = Vec::new();
    for path in pages.filter(|path| path.extension().is_some_and(|it| it == "md")) {
        let text = fs::read_to_string(&path).unwrap();
        for link in text.split("](").skip(1).filter_map(|it| it.split(')').next()) {
            let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { path.clone() } else { path.with_file_name(file) };
            let has_anchor =
                || anchors(&fs::read_to_string(&target).unwrap()).iter().any(|it| it == anchor);
            if !target.exists() || !anchor.is_empty() && !has_anchor() {
                broken.push(format!("{}: {link}", path.display()));
            }
        }
    }
    assert_eq!(broken, [""; 0]);
}

#[test]
fn the_getting_started_page_works_as_written() {
    let (sandbox, text) = (sandbox(&[]), page("docs/getting-started.md"));
    for block in text.split("```yaml\n# ").skip(1) {
        let (name, content) = block.split("```").next().unwrap().split_once('\n').unwrap();
        sandbox.write(name, &content.replace("123456789012", "ACCOUNT").replace("staging", "lab"));
    }
    sandbox
        .shell("quittance plan && quittance run --id NS && quittance report NS -o report.html")
        .exits(0)
        .says("Deployment");
    assert_clean(&sandbox, "NS");
    sandbox
        .quittance("run stack.yaml --id NS-2")
        .exits(0)
        .says("AWS::S3::Bucket")
        .says("Deployment");
    assert_clean(&sandbox, "NS-2");
}

#[test]
fn the_rust_example_tears_down_what_its_commands_make() {
    quittance_lab::cargo_build(&["--quiet", "--workspace", "--bins", "--example", "engine"]);
    let sandbox = sandbox_with(FEW_KINDS, &[]);
    let command = make_marked("made").replace("QUITTANCE_LABELS", "LABELS");
    let engine = sandbox
        .command(BINARIES.0.join("examples/engine"))
        .args(["quittance.yaml", "flow", &command])
        .output()
        .unwrap();
    assert!(engine.status.success(), "{engine:?}");
    assert_eq!(fate(&status(&sandbox, "flow"), "/made").0, "absent");
}

#[test]
fn a_terminal_gets_live_progress_and_obeys_no_color_and_rust_log_adds_detail() {
    let sandbox = sandbox(&[&command("wait", "sleep 1", "")]);
    sandbox.set("TERM", "xterm");
    let terminal = |settings: &str| {
        let mut python = sandbox.command(which_python());
        let script = "import pty, sys; pty.spawn(['sh', '-c', sys.argv[1]])";
        String::from_utf8_lossy(
            &python
                .args(["-c", script, &format!("stty cols 100 rows 30; {settings} quittance run")])
                .output()
                .unwrap()
                .stdout,
        )
        .into_owned()
    };
    let (coloured, plain) = (terminal(""), terminal("NO_COLOR=1"));
    assert!(
        coloured.contains("\u{1b}[36m")
            && coloured.contains("wait is waiting for its command to end"),
        "{coloured:?}"
    );
    assert!(!plain.contains("\u{1b}[36m") && plain.contains("closed, passed, clean"), "{plain:?}");
    sandbox.quittance("run").exits(0).never_says("\u{1b}").never_says("about to run");
    sandbox.shell("RUST_LOG=quittance=debug quittance run").exits(0).says("about to run");
}

#[test]
fn the_format_page_has_what_another_verifier_needs() {
    let sandbox = signed(sandbox(&[STACK, &command("test", "true", "approvers: [manager.pub]")]));
    commit_all(&sandbox);
    let script = "echo >> stack.yaml; CI_JOB_URL=x quittance run --id r; quittance approve r test $(reviewed r) --key manager.pem && quittance resume r &&
        quittance signoff r --out bundle && quittance checkpoint -o 1.json && quittance checkpoint --after 1.json -o 2.json";
    sandbox.shell(script).exits(0);
    sandbox.add_tools("ssh");
    let payload = |file: &str| format!("jq -r .payload {file} | base64 -d | jq -r");
    let listings = [
        format!("{} '.predicate | keys[], (.[] | keys[])'", payload("bundle/signoff.dsse.json")),
        format!("{} 'keys[]'", payload("2.json")),
        "quittance replay r --format jsonl | jq -r '.event | .attached.details // .intended.evidence // empty | keys[]'".into(),
    ];
    let format = page("ledger/FORMAT.md");
    for listing in listings {
        let keys = sandbox.shell(&listing).exits(0).stdout;
        assert!(
            keys.lines().count() > 3
                && keys.lines().all(|key| format.contains(&format!("`{key}`"))),
            "{keys}"
        );
    }

    // The digest of a proposal is computed here as that page says.
    let joined =
        |texts: Vec<&str>| String::from_iter(texts.iter().map(|it| format!("{}:{it},", it.len())));
    let events = Vec::from_iter(
        records(&sandbox, ".quittance/runs/r.journal").into_iter().map(|it| it.entry.event),
    );
    let [Event::Opened(opening), Event::Attached(actor), ..] = &events[..] else { panic!() };
    let Some(Event::Proposed(proposal)) = events.iter().find(|it| matches!(it, Event::Proposed(_)))
    else {
        panic!()
    };
    let commit = format!("{}+dirty {}", actor.details["commit"], actor.details["changes"]);
    let inputs = joined(opening.inputs.iter().flat_map(|(name, it)| [&**name, it]).collect());
    let details = joined(proposal.details.iter().flat_map(|(name, it)| [&**name, it]).collect());
    let computed =
        digest(joined(vec![&opening.uid, "0", "test", &commit, "", &inputs, &details, ""]));
    assert!(
        events
            .iter()
            .any(|it| matches!(it, Event::StepApproved { digest, .. } if *digest == computed))
    );
}
