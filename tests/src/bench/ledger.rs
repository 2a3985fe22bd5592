//! Verifying a ledger, and asking it who held a name.

use std::fs::{self, File};
use std::io::{BufReader, Read};
use std::path::Path;
use std::process::Command;

use anyhow::Result;
use quittance_lab::{Binaries, checkout, tool};
use quittance_ledger::stored::StepSpec;
use quittance_ledger::{
    Actor, Address, Answer, Chain, Entry, Event, Folder, Header, Home, Opening, Operation, Outcome,
    Place, PrivateKey, Proof, Purpose, Registration, ResourceId, Rules, RunState, Series,
    Statement, StepId, Summary, Time, Verdict, evidence, random_id,
};
use sha2::{Digest, Sha256};

use super::{peak_megabytes, race, seconds, target};

const EVENTS_PER_RESOURCE: usize = 7;

/// On the checkout's disk, since a temporary folder may be in memory.
pub fn scratch() -> Result<tempfile::TempDir> {
    Ok(tempfile::tempdir_in(checkout().join("target"))?)
}

pub fn entry(event: Event) -> Entry {
    Entry { at: Time(1_800_000_000_000), event }
}

/// The events that a run records for one Kubernetes object, with fields of the real sizes.
pub fn life_of(index: u32, run: &str) -> Vec<Event> {
    let (resource, uuid) = (ResourceId(index), || format!("{}----", random_id()));
    let address = Address::new(
        "ConfigMap",
        &Place::Host("main".into()),
        format!("checkout-{run}/settings-{index}"),
    );
    let request = |operation| {
        let answered = Event::Answered {
            resource,
            operation,
            answer: Answer::Accepted,
            evidence: evidence([("request_id", uuid())]),
        };
        [
            Event::Intended {
                resource,
                operation,
                deadline: Time(1_800_000_030_000),
                evidence: Default::default(),
            },
            answered,
        ]
    };
    let claimed = Event::Claimed {
        step: StepId(0),
        address,
        nonce: random_id(),
        open_since: Vec::new(),
        facts: Default::default(),
    };
    let bound = Event::Bound {
        resource,
        identity: uuid(),
        created: Some(Time(1_800_000_000_000)),
        facts: Default::default(),
    };
    let absent = Event::Absent {
        resource,
        proof: Proof::Read,
        ended: Time(1_800_000_000_000),
        evidence: Default::default(),
    };
    [&[claimed][..], &request(Operation::Create), &[bound], &request(Operation::Delete), &[absent]]
        .concat()
}

#[derive(Clone, Copy)]
pub enum Shape<'a> {
    Plain,
    /// All of a run's events concern a hundred objects.
    Churn,
    /// Each commit is sealed, and the stop is signed.
    SignedBy(&'a PrivateKey),
}

pub fn timed(command: &mut Command) -> f64 {
    seconds(|| assert!(command.output().is_ok_and(|it| it.status.success()), "{command:?} failed"))
}

/// Writes `runs` closed runs of at least `events` events each, besides their signatures.
pub fn write_ledger(root: &Path, runs: usize, events: usize, shape: Shape) -> Result<()> {
    let churn = matches!(shape, Shape::Churn);
    let key = if let Shape::SignedBy(key) = shape { Some(key) } else { None };
    let commit = "0".repeat(40);
    let folder = Folder::new(root);
    fs::create_dir_all(root.join("runs"))?;
    let mut register = Chain::start(&Header { series: Series::Register, uid: random_id() });
    let mut registered = Vec::new();
    let mut enter = |event| {
        register.extend(&Entry { at: Time(0), event }, true).map(|frame| registered.extend(frame))
    };
    enter(Registration::Founded { home: Home::Folder })?;
    for run in (0..runs).map(|index| format!("run-{index}")) {
        let (uid, step) = (random_id(), StepId(0));
        let opening = Opening {
            run: run.clone(),
            uid: uid.clone(),
            steps: vec![StepSpec::default()],
            ..Opening::default()
        };
        let actor = Actor {
            purpose: Purpose::Run,
            host: String::new(),
            key: key.map(PrivateKey::public),
            details: evidence([("commit", &commit)]),
        };
        let (state, outcome, verdict) =
            (RunState::Closed, Some(Outcome::Passed), Some(Verdict::Clean));
        let start = [
            Event::Opened(opening.into()),
            Event::Attached(actor.into()),
            Event::RulesAdopted(Rules::CURRENT),
            Event::StepStarted { step },
        ];
        let finish = Event::StepFinished {
            step,
            outcome: Outcome::Passed,
            reason: String::new(),
            outputs: Default::default(),
        };
        let end = [
            finish,
            Event::TeardownStarted { only: None },
            Event::Stopped { state, outcome, verdict },
        ];
        let resources = if churn {
            100
        } else {
            (events - start.len() - end.len()).div_ceil(EVENTS_PER_RESOURCE)
        };
        let lives = (0..resources as u32).flat_map(|index| {
            let life = life_of(index, &run);
            let repeats = if churn { events / resources / 2 } else { 1 };
            [&life[..4], &vec![&life[4..6]; repeats].concat(), &life[6..]].concat()
        });
        let (mut chain, mut bytes) =
            (Chain::start(&Header { series: Series::Run, uid: uid.clone() }), Vec::new());
        for event in start.into_iter().chain(lives).chain(end) {
            bytes.extend(chain.extend(&entry(event.clone()), true)?);
            let signature = key.and_then(|key| match event {
                Event::Stopped { .. } => {
                    Some(Event::Signed(key.sign(&Statement::head(&chain.head.hash))))
                }
                Event::Intended { .. } => Some(Event::Sealed {
                    signature: key.sign(&Statement::commit(&chain.head.hash)).value,
                }),
                _ => None,
            });
            bytes.extend(
                signature
                    .map(|it| chain.extend(&entry(it), false))
                    .transpose()?
                    .into_iter()
                    .flatten(),
            );
        }
        fs::write(folder.journal_path(&run), bytes)?;
        let ((name, who, approvals), at) = (Default::default(), Time(1_800_000_000_000));
        let summary = Summary {
            run: run.clone(),
            name,
            state,
            outcome,
            verdict,
            who,
            commit: commit.clone(),
            opened: at,
            last_event: at,
            expires: None,
            approvals,
            exceptions: 0,
        };
        enter(Registration::Opened { run: run.clone(), uid, parent: None })?;
        enter(Registration::Stopped { run, head: chain.head, summary: summary.into() })?;
    }
    Ok(fs::write(folder.register_path(), registered)?)
}

/// Checks a chain's links as ledger/FORMAT.md describes them, on one thread, and decodes nothing.
fn hash_frames(path: &Path) {
    let mut file = BufReader::with_capacity(128 << 10, File::open(path).expect("it was written"));
    let (mut header, mut prefix, mut frame) = ([0; 44], [0; 8], Vec::new());
    file.read_exact(&mut header).expect("it has a header");
    let mut hash = Sha256::digest(header);
    while file.read_exact(&mut prefix).is_ok() {
        let length = (u64::from_le_bytes(prefix) & 0x7fff_ffff) as usize;
        frame.resize(length + hash.len(), 0);
        file.read_exact(&mut frame).expect("the frame is whole");
        hash = Sha256::new().chain_update(hash).chain_update(&frame[..length]).finalize();
        assert!(hash[..] == frame[length..]);
    }
}

pub fn reads(binaries: &Binaries, verify: bool, who: bool) -> Result<()> {
    let root = scratch()?;
    let audit = |ledger: &str, arguments: &[&str]| {
        let mut command = Command::new(binaries.0.join("quittance-audit"));
        command.arg("--ledger").arg(root.path().join(ledger)).args(arguments);
        command
    };
    write_ledger(&root.path().join("many"), 10_000, 100, Shape::Plain)?;
    for (ledger, what) in
        [("one", "as one run"), ("many", "as 10,000 runs"), ("churn", "about 100 resources")]
            .into_iter()
            .filter(|_| verify)
    {
        if ledger != "many" {
            let shape = if ledger == "churn" { Shape::Churn } else { Shape::Plain };
            write_ledger(&root.path().join(ledger), 1, 1_000_000, shape)?;
        }
        let folder = Folder::new(root.path().join(ledger));
        let mut files = vec![folder.register_path()];
        files.extend(folder.run_ids()?.iter().map(|run| folder.journal_path(run)));
        let mut openssl = Command::new(tool("kubernetes").join("openssl"));
        openssl.args(["dgst", "-sha256"]).args(&files);
        println!("Verify a million events, {what}");
        let [ours, frames, whole_files] = race([
            ("verify", &mut || timed(&mut audit(ledger, &["verify"]))),
            ("hashing the frames", &mut || seconds(|| files.iter().for_each(|it| hash_frames(it)))),
            ("openssl dgst -sha256", &mut || timed(&mut openssl)),
        ]);
        target("times the frames' hashing", ours / frames, ..=2.0);
        println!("  times OpenSSL: {:.2}", ours / whole_files);
        println!("  peak memory: {:.0} MB", peak_megabytes(&mut audit(ledger, &["verify"]))?);
    }
    if who {
        let (index, ask) = (root.path().join("many/index"), || {
            timed(&mut audit("many", &["who", "checkout-run-77/settings-3"]))
        });
        let mut without = || {
            // A file in its place keeps the index from being used or built.
            _ = fs::remove_dir_all(&index);
            fs::write(&index, "").expect("there is room");
            (ask(), fs::remove_file(&index)).0
        };
        println!("who, on 10,000 runs");
        let [cold, warm] = race([
            ("without the index", &mut without),
            ("with a warm index", &mut || (ask(), ask()).1),
        ]);
        target("times as fast", cold / warm, 10.0..);
    }
    Ok(())
}
