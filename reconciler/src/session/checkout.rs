//! What git says of the files that a run reads.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use quittance_ledger::{Actor, Evidence, Purpose, digest, evidence, fact};
use quittance_planner::world::processes::SCRIPT;
use quittance_replay::{State, checkout_of};

use super::Quittance;
use super::reload::Unusable;
use crate::Error;
use crate::runfile::{Blueprint, digest_path};

const MAX_NAMED: usize = 20;
const CHANGE_DIGITS: usize = 32;

impl Quittance {
    /// Fails if the run's finished steps ran on other code, so that their results are stale.
    pub(super) fn require_same_checkout(
        &self,
        state: &State,
        files: &Blueprint,
    ) -> Result<(), Error> {
        let now = self.actor(Purpose::Run, Evidence::new(), Some(files));
        let then = state.writers.iter().rfind(|it| it.used_the_files).map(|it| &it.actor);
        // A step that is under way may itself be changing files that git tracks.
        let version = |actor: &Actor| {
            let commit = fact::COMMIT.of(actor)?.to_owned();
            Some((commit, state.outcome().map(|_| checkout_of(actor))))
        };
        let checkout = match then.and_then(version).zip(version(&now)) {
            Some((then, now)) if then.0 != now.0 => Some("the git commit".into()),
            Some((then, now)) if then != now => Some("a file that git tracks".into()),
            _ => None,
        };
        let ended = state.steps.iter().filter(|step| step.is_over());
        let ran =
            ended.flat_map(|step| state.resources_of(step).filter(|it| it.attempt == step.attempt));
        let mut scripts = ran.flat_map(|processes| SCRIPT.all(processes));
        let script = scripts.find(|(path, then)| {
            digest_path(&files.folder().join(path)).is_ok_and(|now| now != *then)
        });
        let run = &state.opening.run;
        script.map(|(path, _)| path).or(checkout).map_or(Ok(()), |what| {
            Err(Error::Input(Unusable::Changed { what, run: run.clone() }.with_advice(run)))
        })
    }
}

/// Returns `commit`, `dirty`, `changes` and `untracked_inputs`, as far as there is a repository.
pub(super) fn describe(files: &Blueprint) -> Evidence {
    let folder = files.folder();
    let top = git(&folder, &["rev-parse", "--show-toplevel"])
        .and_then(|it| Path::new(&it).canonicalize().ok());
    // Files that the run does not read are left out, or the ledger would make the checkout dirty.
    let status = git(&folder, &["status", "--porcelain", "--untracked-files=no"]);
    let Some((top, status)) = top.zip(status) else { return Evidence::new() };
    let (tracked, unwatched) = listed_files(&top);
    let untracked = files.input_files().into_iter().filter(|file| !is_tracked(file, &tracked));
    let named =
        untracked.map(|file| file.strip_prefix(&folder).unwrap_or(&file).display().to_string());
    let named = Vec::from_iter(named.take(MAX_NAMED));
    let has_changes = !status.is_empty() || !unwatched.is_empty();
    let details = [
        (fact::COMMIT.0, git(&top, &["rev-parse", "HEAD"])),
        (fact::DIRTY.name, Some((has_changes || !named.is_empty()).to_string())),
        (fact::CHANGES.0, has_changes.then(|| digest_changes(&top, &unwatched))),
        (fact::UNTRACKED_INPUTS.0, (!named.is_empty()).then(|| named.join(", "))),
    ];
    evidence(details.into_iter().filter_map(|(name, value)| Some((name, value?))))
}

/// Lists the files whose changes `git status` shows, and then those that git was told to assume
/// unchanged or to skip. What a sparse checkout leaves out is in neither.
fn listed_files(top: &Path) -> (HashSet<PathBuf>, Vec<PathBuf>) {
    let listed = git(top, &["ls-files", "-v", "-z", "--recurse-submodules"]).unwrap_or_default();
    let entries = listed.split('\0').filter_map(|entry| entry.split_once(' '));
    let (watched, unwatched): (Vec<_>, Vec<_>) = entries.partition(|(tag, _)| *tag == "H");
    let path = |(_, name): (&str, &str)| top.join(name);
    (
        watched.into_iter().map(path).collect(),
        unwatched.into_iter().map(path).filter(|it| it.is_file()).collect(),
    )
}

/// Tells one dirty checkout of a commit from another, and does not show what either holds.
fn digest_changes(top: &Path, unwatched: &[PathBuf]) -> String {
    let flags = [
        "diff",
        "--no-ext-diff",
        "--no-textconv",
        "--no-color",
        "--full-index",
        "--submodule=diff",
        "HEAD",
    ];
    let contents = unwatched.iter().map(|file| digest_path(file).unwrap_or_default());
    digest(git(top, &flags).unwrap_or_default() + &String::from_iter(contents))[..CHANGE_DIGITS]
        .into()
}

/// A link only counts if both it and what it leads to are tracked.
fn is_tracked(file: &Path, tracked: &HashSet<PathBuf>) -> bool {
    let folder = std::path::absolute(file).ok().and_then(|it| it.parent()?.canonicalize().ok());
    let itself = folder.zip(file.file_name()).map(|(folder, name)| folder.join(name));
    [itself, file.canonicalize().ok()]
        .iter()
        .all(|path| path.as_ref().is_some_and(|it| tracked.contains(it)))
}

fn git(folder: &Path, arguments: &[&str]) -> Option<String> {
    let output = Command::new("git")
        .arg("--no-optional-locks")
        .args(arguments)
        .current_dir(folder)
        .stdin(Stdio::null())
        .output()
        .ok()?;
    output.status.success().then(|| String::from_utf8_lossy(&output.stdout).trim().into())
}
