//! An approval with no `--expect`: shows the work at a terminal, and asks.

use std::io::{IsTerminal, Write, stderr, stdin};

use quittance_replay::Status;

use crate::Error;
use crate::session::Quittance;

/// Returns the digests of the work that the person has seen and agreed to.
pub(super) async fn ask(
    quittance: &Quittance,
    run: &str,
    step: &str,
) -> Result<Vec<String>, Error> {
    let state = quittance.store().await?.load(run).await?.state;
    let mut pending = Status::of(&state, state.run_state(false)).awaiting_approval;
    pending.retain(|it| it.step() == step);
    // With nothing to show, the approval itself says what is wrong.
    let digests = pending.iter().map(|it| it.digest().map(String::from));
    let Some(digests) = Option::<Vec<_>>::from_iter(digests).filter(|it| !it.is_empty()) else {
        return Ok(Vec::new());
    };
    if !stdin().is_terminal() || !stderr().is_terminal() {
        return Err(Error::Input(format!(
            "there is no terminal to show the work at, so `approve` needs `--expect DIGEST`; `quittance status {run}` shows the work and its digest"
        )));
    }
    let answer = tokio::task::spawn_blocking(move || {
        pending.iter().try_for_each(|it| it.write(&mut stderr()))?;
        write!(stderr(), "Approve this? [y/N] ")?;
        stdin().lines().next().transpose()
    });
    match answer
        .await
        .ok()
        .and_then(|read| read.ok()?)
        .unwrap_or_default()
        .trim()
        .to_lowercase()
        .as_str()
    {
        "y" | "yes" if !quittance.was_interrupted() => Ok(digests),
        _ => Err(Error::Input("nothing was approved".into())),
    }
}
