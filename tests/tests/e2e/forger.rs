//! What a dishonest person can do with write access to a ledger, and a policy to catch it with.

use std::fs::File;

use quittance_lab::{Ran, Sandbox};
use quittance_ledger::*;
use quittance_replay::State;

use crate::world::*;

pub const DAY: i64 = 86_400_000;
pub const KEYS: &str = "
keys:
  - {name: ci, key: ci.pub, roles: [run]}
  - {name: release-manager, key: manager.pub, roles: [approve, waive, signoff]}
  - {name: auditor, key: auditor.pub, roles: [checkpoint]}
";

/// Makes the keys of `KEYS` and that policy, and has every command sign as `ci`.
pub fn signed(sandbox: Sandbox) -> Sandbox {
    sandbox.shell("for name in ci manager auditor; do quittance keygen $name; done").exits(0);
    sandbox.set("QUITTANCE_KEY", "ci.pem");
    sandbox.write("policy.yaml", KEYS);
    sandbox
}

pub fn commit_all(sandbox: &Sandbox) {
    let git = "git -c user.name=t -c user.email=t@example.com";
    sandbox.shell(&format!("git init -q . && git add *.yaml *.pub && {git} commit -qm t")).exits(0);
}

pub fn verify(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.shell(&format!("quittance-audit verify {flags}"))
}

pub fn audit(sandbox: &Sandbox, flags: &str) -> Ran {
    sandbox.shell(&format!("quittance-audit audit --policy policy.yaml {flags}"))
}

/// Lists the findings that are not accepted, each once as `RUN CONTROL`.
pub fn findings(sandbox: &Sandbox, flags: &str) -> Vec<String> {
    let ran = audit(sandbox, &format!("{flags} --json"));
    let paper = ran.json();
    let open = paper["findings"].as_array().unwrap().iter().filter(|it| it["accepted"].is_null());
    let mut open = Vec::from_iter(open.map(|it| {
        format!("{} {}", it["run"].as_str().unwrap_or("-"), it["control"].as_str().unwrap())
    }));
    open.sort();
    open.dedup();
    let is_broken = open.iter().any(|it| it.ends_with("intact"));
    ran.exits(if open.is_empty() {
        0
    } else if is_broken {
        4
    } else {
        7
    });
    open
}

pub fn records(sandbox: &Sandbox, path: &str) -> Vec<Record> {
    Reader::new(File::open(sandbox.path(path)).unwrap(), Series::Run)
        .unwrap()
        .map(Result::unwrap)
        .collect()
}

/// Edits a run, and gives its journal and the register fresh hashes. With no entries left, the run
/// is removed. What the named `keys` signed is signed again, and other signatures stay as they are.
pub fn forge(sandbox: &Sandbox, run: &str, keys: &[&str], edit: impl FnOnce(&mut Vec<Entry>)) {
    let keys = Vec::from_iter(
        keys.iter().map(|it| PrivateKey::read(&sandbox.path(&format!("{it}.pem"))).unwrap()),
    );
    let path = format!(".quittance/runs/{run}.journal");
    let mut entries = Vec::from_iter(records(sandbox, &path).into_iter().map(|it| it.entry));
    let Event::Opened(opening) = entries[0].event.clone() else { panic!("{run} has no opening") };
    edit(&mut entries);
    let mut chain = Chain::start(&Header { series: Series::Run, uid: opening.uid.clone() });
    let (mut bytes, mut state, mut stop) = (Vec::new(), Some(State::default()), None);
    let (mut key, mut found) = (None, chain.head.hash);
    for mut entry in entries {
        match (&mut entry.event, key) {
            (Event::Attached(actor), _) => {
                (key, found) =
                    (keys.iter().find(|it| Some(it.public()) == actor.key), chain.head.hash)
            }
            (Event::Signed(signature), Some(key)) => {
                *signature = key.sign(&Statement::head(&chain.head.hash))
            }
            (Event::Sealed { signature }, Some(key)) => {
                *signature = key.sign(&Statement::commit(&chain.head.hash)).value
            }
            (Event::SignedOff(it), Some(key)) => {
                it.signature =
                    key.sign(&Statement::sign_off(&opening.uid, &found, &it.name, &it.ticket))
            }
            _ => {}
        }
        bytes.extend(chain.extend(&entry, true).unwrap());
        let stops = matches!(entry.event, Event::Stopped { .. } | Event::Signed(_));
        state = state.and_then(|mut state| state.apply(chain.head, entry).ok().map(|()| state));
        stop = state.as_ref().filter(|_| stops).map(|it| (chain.head, it.summary())).or(stop);
    }
    match bytes.is_empty() {
        true => std::fs::remove_file(sandbox.path(&path)).unwrap(),
        false => sandbox.write_bytes(&path, &bytes),
    }
    let stop =
        stop.map(|(head, it)| Registration::Stopped { run: run.into(), head, summary: it.into() });
    forge_register(sandbox, run, !bytes.is_empty(), stop);
}

fn forge_register(sandbox: &Sandbox, forged: &str, stays: bool, stop: Option<Registration>) {
    let path = ".quittance/register.journal";
    let reader =
        Reader::<_, Registration>::new(File::open(sandbox.path(path)).unwrap(), Series::Register)
            .unwrap();
    let mut chain = Chain::start(reader.header());
    let kept = reader.map(|it| it.unwrap().entry).filter(|entry| match &entry.event {
        Registration::Opened { run, .. } => run != forged || stays,
        Registration::Stopped { run, .. } => run != forged,
        _ => true,
    });
    let entries = kept.chain(stop.map(|event| Entry { at: Time::now(), event }));
    sandbox
        .write_bytes(path, Vec::from_iter(entries.flat_map(|it| chain.extend(&it, true).unwrap())));
}

/// Leaves no trace that the run ever had a key.
pub fn strip_signatures(entries: &mut Vec<Entry>) {
    entries.retain(|entry| !matches!(entry.event, Event::Signed(_) | Event::Sealed { .. }));
    for entry in entries {
        if let Event::Attached(actor) = &mut entry.event {
            actor.key = None;
        }
    }
}

/// Moves a run's own times back by `days`, and with `thoroughly` its servers' times too.
pub fn backdate(days: i64, thoroughly: bool) -> impl FnOnce(&mut Vec<Entry>) {
    let back = move |time: &mut Time| time.0 -= days * DAY;
    move |entries| {
        for Entry { at, event } in entries {
            back(at);
            match event {
                Event::Intended { deadline, .. } => back(deadline),
                Event::Claimed { open_since, .. } if thoroughly => {
                    open_since.iter_mut().for_each(|(_, it)| back(it))
                }
                Event::Bound { created, .. } | Event::Found { created, .. } if thoroughly => {
                    created.iter_mut().for_each(back)
                }
                _ => {}
            }
        }
    }
}

pub fn day(days_ago: i64) -> String {
    Time(Time::now().0 - days_ago * DAY).to_string()[..10].into()
}

/// Makes the sandbox a service account of its own, whose requests the API server logs.
pub fn log_in_as_runner(sandbox: &Sandbox) {
    let script = "kubectl create serviceaccount ci >&2 && kubectl create clusterrolebinding NS-ci --clusterrole cluster-admin --serviceaccount NS:ci >&2 && kubectl create token ci";
    sandbox.proxy.act_as(sandbox.shell(script).exits(0).stdout.trim());
}

/// Copies the lab's audit log to `audit.log`, once it has all that the sandbox has done.
pub fn fetch_audit_log(sandbox: &Sandbox) {
    let marker = format!("end-{}", random_id());
    sandbox.shell(&format!("kubectl get configmap {marker}")).exits(1);
    quittance_lab::eventually("the audit log is written", || {
        std::fs::copy(&LAB.audit_log, sandbox.path("audit.log")).unwrap();
        sandbox.read("audit.log").contains(&marker)
    });
}
