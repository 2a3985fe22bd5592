//! What git says of the files that a run reads.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};

use quittance_ledger::{Evidence, evidence};

use crate::runfile::Blueprint;

const MAX_NAMED: usize = 20;

/// Returns `commit`, `dirty` and `untracked_inputs`, as far as there is a repository to ask.
pub(super) fn describe(files: &Blueprint) -> Evidence {
    let folder = files.folder();
    // Files that the run does not read are left out, or the ledger would make the checkout dirty.
    let Some(changes) = git(&folder, &["status", "--porcelain", "--untracked-files=no"]) else {
        return Evidence::new();
    };
    let tracked = tracked_files(&folder).unwrap_or_default();
    let untracked = files.input_files().into_iter().filter(|file| !is_among(file, &tracked));
    let named = Vec::from_iter(
        untracked
            .take(MAX_NAMED)
            .map(|file| file.strip_prefix(&folder).unwrap_or(&file).display().to_string()),
    );
    let mut details = evidence([("dirty", (!changes.is_empty() || !named.is_empty()).to_string())]);
    details.extend(git(&folder, &["rev-parse", "HEAD"]).map(|commit| ("commit".into(), commit)));
    details.extend((!named.is_empty()).then(|| ("untracked_inputs".into(), named.join(", "))));
    details
}

/// Lists the files whose changes `git status` would show. The tag of one that git was told to
/// assume unchanged, or to skip, is not `H`.
fn tracked_files(folder: &Path) -> Option<HashSet<PathBuf>> {
    let top = Path::new(&git(folder, &["rev-parse", "--show-toplevel"])?).canonicalize().ok()?;
    let listed = git(&top, &["ls-files", "-v", "-z", "--recurse-submodules"])?;
    Some(listed.split('\0').filter_map(|it| Some(top.join(it.strip_prefix("H ")?))).collect())
}

/// A link only counts if both it and what it leads to are tracked.
fn is_among(file: &Path, tracked: &HashSet<PathBuf>) -> bool {
    let folder = std::path::absolute(file).ok().and_then(|it| it.parent()?.canonicalize().ok());
    let itself = folder.zip(file.file_name()).map(|(folder, name)| folder.join(name));
    [itself, file.canonicalize().ok()]
        .iter()
        .all(|it| it.as_ref().is_some_and(|it| tracked.contains(it)))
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
