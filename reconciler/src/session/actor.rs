//! Who is writing, where, and from which source.

use std::path::Path;
use std::process::{Command, Stdio};

use quittance_ledger::{Actor, Evidence, Purpose, evidence};

use super::Quittance;
use crate::drivers::processes::host_name;

impl Quittance {
    /// Describes this process for the ledger. `identities` are what the clouds call us, and
    /// `checkout` is the run file's folder, if it is in use.
    pub(super) fn actor(
        &self,
        purpose: Purpose,
        identities: Evidence,
        checkout: Option<&Path>,
    ) -> Actor {
        let variable = |name| std::env::var(name).ok();
        let github = ["GITHUB_SERVER_URL", "GITHUB_REPOSITORY", "GITHUB_RUN_ID"].map(variable);
        let ci_job = match github {
            [Some(server), Some(repository), Some(id)] => {
                Some(format!("{server}/{repository}/actions/runs/{id}"))
            }
            _ => [
                "CI_JOB_URL",
                "BUILDKITE_BUILD_URL",
                "CIRCLE_BUILD_URL",
                "BUILD_URL",
                "CODEBUILD_BUILD_ARN",
            ]
            .into_iter()
            .find_map(variable),
        };
        let commit = checkout.and_then(|folder| git(folder, &["rev-parse", "HEAD"]));
        // Untracked files are ignored, or the ledger itself would make the checkout dirty.
        let changes = checkout
            .and_then(|folder| git(folder, &["status", "--porcelain", "--untracked-files=no"]));
        let details = [
            ("user", login_name()),
            ("ci_job", ci_job),
            ("commit", commit),
            ("dirty", changes.map(|changes| (!changes.is_empty()).to_string())),
            ("version", Some(env!("CARGO_PKG_VERSION").into())),
        ];
        let details =
            evidence(details.into_iter().filter_map(|(name, value)| Some((name, value?))));
        let key = self.key.as_ref().map(|key| key.public());
        Actor {
            purpose,
            host: host_name(),
            key,
            details: details.into_iter().chain(identities).collect(),
        }
    }
}

pub(crate) fn login_name() -> Option<String> {
    nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name)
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
