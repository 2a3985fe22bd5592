//! The arguments of `audit`.

use std::io::Write;
use std::path::PathBuf;

use clap::Args;

use crate::audit::{Engagement, Policy, audit};
use crate::period::Period;
use crate::text::json;
use crate::{Archive, Error};

#[derive(Args, Clone, Debug)]
pub struct Options {
    /// Only this run, which must also have passed, as a gate for its release
    #[arg(conflicts_with_all = ["since", "until", "sample"])]
    pub(super) run: Option<String>,
    /// The keys, their roles, and what each release requires
    #[arg(long, value_name = "FILE")]
    policy: PathBuf,
    #[command(flatten)]
    period: Period,
    /// Require the ledger to extend this checkpoint; may be repeated
    #[arg(long = "checkpoint", value_name = "FILE")]
    checkpoints: Vec<PathBuf>,
    /// Draw this many runs, and write their reports
    #[arg(long, value_name = "N", requires = "seed")]
    sample: Option<usize>,
    /// Any text; the same seed draws the same sample
    #[arg(long, value_name = "S", requires = "sample")]
    seed: Option<String>,
    /// Reconcile with a Kubernetes audit log, or a folder of them; may be repeated
    #[arg(long, value_name = "PATH")]
    kube_audit: Vec<PathBuf>,
    /// Reconcile with a CloudTrail file, or a folder of them; may be repeated
    #[arg(long, value_name = "PATH")]
    cloudtrail: Vec<PathBuf>,
    /// Write the workpaper into this folder
    #[arg(long, value_name = "DIR")]
    out: Option<PathBuf>,
}

impl Options {
    /// Returns the run, if no other is read. A log may hold the changes of any run.
    pub(super) fn only_run(&self) -> Option<&str> {
        self.run.as_deref().filter(|_| self.kube_audit.is_empty() && self.cloudtrail.is_empty())
    }

    pub(super) fn run(
        &self,
        archive: &Archive,
        as_json: bool,
        out: &mut dyn Write,
    ) -> Result<(), Error> {
        if self.period.is_backwards() {
            return Err(Error::Input("`--since` is later than `--until`".into()));
        }
        let engagement = Engagement {
            policy: &Policy::read(&self.policy)?,
            run: self.run.as_deref(),
            period: self.period,
            checkpoints: &self.checkpoints,
            sample: self.sample.zip(self.seed.as_deref()),
            kube_audit: &self.kube_audit,
            cloudtrail: &self.cloudtrail,
        };
        let workpaper = audit(archive, &engagement)?;
        let written = self.out.as_deref().map(|folder| workpaper.write_files(archive, folder));
        let written = written.transpose()?;
        let shown = match as_json {
            true => json(out, &workpaper),
            false => workpaper.write_summary(out, written.as_deref()),
        };
        // A closed pipe must not turn a failed gate into success.
        workpaper.conclusion().and(shown.map_err(Error::from))
    }
}
