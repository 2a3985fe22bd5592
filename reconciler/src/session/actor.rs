//! Who is writing, where, and from which source.

use quittance_ledger::{Actor, Delegation, Evidence, Purpose, evidence, fact};

use super::{Quittance, checkout};
use crate::process::host_name;
use crate::runfile::Blueprint;

/// Where GitHub, GitLab, Jenkins, Buildkite and CircleCI name the person who started a job.
const CI_ACTORS: [&str; 6] = [
    "GITHUB_ACTOR",
    "GITLAB_USER_LOGIN",
    "BUILD_USER_ID",
    "CHANGE_AUTHOR",
    "BUILDKITE_BUILD_CREATOR",
    "CIRCLE_USERNAME",
];

impl Quittance {
    /// Describes this process for the ledger. `identities` are what the clouds call us, and
    /// `files` is the run file, if it is in use.
    pub(super) fn actor(
        &self,
        purpose: Purpose,
        identities: Evidence,
        files: Option<&Blueprint>,
    ) -> Actor {
        let variable = |name| std::env::var(name).ok().filter(|it| !it.is_empty());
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
        let details = [
            (fact::USER.0, login_name()),
            (fact::CI_JOB.0, ci_job),
            (fact::CI_ACTOR.0, CI_ACTORS.into_iter().find_map(variable)),
            (fact::TEARDOWN_TIMEOUT.name, self.teardown_timeout.map(|it| it.as_secs().to_string())),
            (Delegation::DETAIL, self.delegation.as_ref().map(|it| it.chain.clone())),
            ("version", Some(env!("CARGO_PKG_VERSION").into())),
        ];
        let details =
            evidence(details.into_iter().filter_map(|(name, value)| Some((name, value?))));
        let source = files.map(checkout::describe).unwrap_or_default();
        let key = self.key.as_ref().map(|key| key.public());
        Actor {
            purpose,
            host: host_name(),
            key,
            details: details.into_iter().chain(source).chain(identities).collect(),
        }
    }
}

pub(crate) fn login_name() -> Option<String> {
    nix::unistd::User::from_uid(nix::unistd::getuid()).ok().flatten().map(|user| user.name)
}
