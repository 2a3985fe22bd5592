//! A program written against commit dbfff36. It is never edited: if it stops compiling, a release
//! has been broken. Its matches and struct patterns are exhaustive wherever that release allowed.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{Arc, Mutex};

use quittance::{Observer, Outcomes, Quittance, RunOptions, Signer, StepMarks};
use quittance_lab::checkout;
use quittance_ledger::*;
use quittance_replay::{Archive, Impossible, Needs, Stamp, State, Status, Teardown};

/// Fails to compile if the type gains or loses a variant.
macro_rules! variants {
    ($($name:ident { $($variant:pat),+ })+) => {$({
        use $name::*;
        let _ = |value: $name| match value { $($variant => ()),+ };
    })+};
}

/// Fails to compile if the type gains or loses a field.
macro_rules! fields {
    ($($name:ident: $($field:ident),+;)+) => {$(
        let _ = |$name { $($field: _),+ }: $name| ();
    )+};
}

const _: fn() = || {
    variants! {
        Place { Region(_), Cluster(_), Host(_), Ledger }
        Home { Folder, Table(_) }
        ClusterAccess { Context(_), InCluster, Eks { name: _, region: _ } }
        StepKind { Stack, Cdk, Kubernetes, Queue, Command, Check, External }
        Purpose { Run, Teardown, Prove, Approve, Waive }
        Operation { Create, Update, Prepare, Execute, Run, Cancel, Empty, Delete }
        Answer { Accepted, Refused(_), Deferred(_), Lost(_) }
        Origin { Marked { claim: _ }, Derived { parent: _, tie: _ }, Sighted { step: _ } }
        Tie { Member, Dependant, Follower, Named, Inside }
        Proof { Read, Replaced, StackEvent, Container }
        Outcome { Passed, Failed, Aborted }
        Verdict { Clean, Unproven, Residue }
        RunState { Running, Interrupted, Waiting, Held, Unresolved, Closed }
        Series { Run, Register }
        Teardown { Partial, Full }
        Needs { Nothing, Run(_), OpenRuns, Everything }
    }
    fields! {
        Address: kind, place, name;
        Actor: purpose, host, key, details;
        AwsScope: partition, account, regions, exclusive, ignore, kinds;
        Change: action, logical_id, resource_type, replacement;
        ChangeSet: step, arn, stack_arn, creates, template_digest, changes;
        Cluster: access, namespaces, kinds, after, pin;
        ClusterPin: access, namespace_uids;
        Damage: seq, offset, what, in_last_commit;
        Entry: at, event;
        Head: seq, hash;
        Header: series, uid;
        Opening: run, uid, name, home, parent, run_file, inputs, vars, secrets, policy, scope, steps;
        Parent: run, claim;
        Policy: expires, settle, request_timeout, teardown_timeout, keep, keep_on_failure,
            suspend_on_signal, engine_driven, account_wide;
        Record: head, offset, entry;
        Registered: uid, parent, heads, summary;
        Scan: baseline, place, covered, blind_spots, found, failure;
        Scope: aws, clusters;
        Signature: key, value;
        Signer: name, ticket;
        Stamp: seq, at;
        StepSpec: id, kind, needs, cluster, timeout, retries, once, open_claim, purge, keep,
            keep_volumes, keep_record, approvers;
        Summary: run, name, state, outcome, verdict, who, commit, opened, last_event, expires,
            approvals, exceptions;
    }
    let _ = |Impossible(why): Impossible| why;
    let _ = every_call;
    let _ = |event: Event| match event {
        Event::Opened(_)
        | Event::Attached(_)
        | Event::TailSetAside { bytes: _, digest: _ }
        | Event::TakenOver { from: _ }
        | Event::ClusterPinned { cluster: _, pin: _ }
        | Event::Baselined { identities: _ }
        | Event::Protected { address: _, fingerprint: _ }
        | Event::StepAdded(_)
        | Event::StepStarted { step: _ }
        | Event::InputsPinned { step: _, digests: _ }
        | Event::Checked { step: _, assertion: _, passed: _, saw: _ }
        | Event::StepFinished { step: _, outcome: _, reason: _, outputs: _ }
        | Event::Claimed { step: _, address: _, nonce: _, open_since: _, facts: _ }
        | Event::Intended { resource: _, operation: _, deadline: _, evidence: _ }
        | Event::Answered { resource: _, operation: _, answer: _, evidence: _ }
        | Event::Bound { resource: _, identity: _, created: _, facts: _ }
        | Event::Found { origin: _, address: _, identity: _, created: _, facts: _ }
        | Event::Noted { resource: _, facts: _ }
        | Event::Prepared { resource: _, change_set: _ }
        | Event::Approved { change_set: _, name: _, ticket: _, signature: _ }
        | Event::Applied { resource: _, step: _, outputs: _ }
        | Event::Released { resource: _, reason: _ }
        | Event::Absent { resource: _, proof: _, ended: _, evidence: _ }
        | Event::Reappeared { resource: _ }
        | Event::Unresolved { resource: _, remains: _, reason: _ }
        | Event::Excepted { resource: _, reason: _ }
        | Event::Waived { resource: _, reason: _, name: _, ticket: _, signature: _ }
        | Event::TeardownStarted { only: _ }
        | Event::Scanned(_)
        | Event::Stopped { state: _, outcome: _, verdict: _ }
        | Event::Signed(_) => "released",
        _ => "newer",
    };
};

/// Only compiled, for the signatures.
async fn every_call(options: &RunOptions, signer: &Signer) -> Result<(), quittance::Error> {
    let it = Quittance::new("l").with_table("t").with_pod_logs("p").with_key(Path::new("k"))?;
    it.interrupt(2);
    let _: [Status; 10] = [
        it.run(options).await?,
        it.open(options).await?,
        it.prove_account(options).await?,
        it.resume("r", Some(Path::new("f"))).await?,
        it.teardown("r").await?,
        it.teardown_step("r", "s").await?,
        it.prove("r").await?,
        it.finish("r", "s", true).await?,
        it.approve("r", "s", signer).await?,
        it.waive("r", "name", "reason", signer).await?,
    ];
    let _: Result<StepMarks, Box<Status>> = it.claim("r", "s").await?;
    let _: [Outcomes; 3] = [it.due().await?, it.reap().await?, it.resume_all().await?];
    let (archive, key) = (Archive::new("l"), PrivateKey::generate());
    quittance_replay::sign_off(&archive, "r", &key, ("name", "ticket"), Path::new("out"))?;
    quittance_replay::report(&archive, "r", quittance_replay::Format::Html, false)?;
    quittance_replay::replay(Path::new("j"), &[][..], None, |_: &Record, _: &State| {})?;
    Ok(())
}

#[derive(Default)]
struct Listener(Mutex<Vec<String>>);

impl Observer for Listener {
    fn event(&self, event: &Event, state: &State) {
        self.0.lock().unwrap().push(quittance_replay::narrate(event, state));
    }

    fn waiting(&self, _: &BTreeMap<String, String>) {}

    fn output(&self, step: &str, line: &str) {
        self.0.lock().unwrap().push(format!("{step}: {line}"));
    }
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

#[tokio::test]
async fn it_drives_a_run_and_follows_it() {
    let folder = tempfile::tempdir().unwrap();
    let file = folder.path().join("quittance.yaml");
    std::fs::write(&file, "{name: n, steps: [{id: a, command: {run: echo hello}}]}").unwrap();
    let listener = Arc::new(Listener::default());
    let quittance = Quittance::new(folder.path().join("ledger")).with_observer(listener.clone());
    let mut options = RunOptions::new(file);
    (options.id, options.keep) = (Some("r".into()), true);
    assert_eq!(quittance.run(&options).await.unwrap().state, RunState::Held);
    assert_eq!(quittance.teardown("r").await.unwrap().verdict, Some(Verdict::Clean));
    let heard = listener.0.lock().unwrap();
    assert!(heard.contains(&"a: hello".into()) && heard.contains(&"step a passed".into()));
}

#[test]
fn it_rewrites_a_journal_to_the_same_head() {
    let root = checkout().join("tests/golden/dbfff36/ledger");
    let file = std::fs::File::open(Folder::new(&root).journal_path("closed")).unwrap();
    let reader = Reader::<_, Event>::new(file, Series::Run).unwrap();
    let journal = Journal::new(Chain::start(reader.header()), Box::new(Discard));
    let head = reader.map(|it| journal.append(&it.unwrap().entry).unwrap()).last();
    assert_eq!(head, Some(Archive::new(root).load("closed").unwrap().state.head));
}
