//! The `quittance` crate, used as a program would use it.

use std::sync::{Arc, Mutex};

use quittance::{Observer, Quittance, RunOptions, RunState, Verdict};
use quittance_ledger::Event;
use quittance_replay::State;

#[derive(Default)]
struct Listener(Mutex<Vec<String>>);

impl Observer for Listener {
    fn event(&self, event: &Event, state: &State) {
        self.0.lock().unwrap().push(quittance_replay::narrate(event, state));
    }

    fn output(&self, step: &str, line: &str) {
        self.0.lock().unwrap().push(format!("{step}: {line}"));
    }
}

#[tokio::test]
async fn a_program_drives_a_run_and_follows_it() {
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
