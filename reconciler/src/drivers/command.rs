//! Runs one command: its environment, its log, its time limit and its outputs.

use std::fs::{self, DirBuilder, File};
use std::io::{self, Read};
use std::os::unix::fs::{DirBuilderExt, OpenOptionsExt};
use std::os::unix::process::ExitStatusExt;
use std::path::Path;
use std::process::ExitStatus;
use std::time::Duration;

use nix::sys::signal::Signal;
use quittance_ledger::{Evidence, Home, Parent, evidence, fact};
use quittance_planner::world::CommandWork;
use quittance_planner::world::processes::{CUT_SHORT, CutShort, OUTPUT, PRODUCED};
use tokio::io::AsyncReadExt;
use tokio::net::unix::pipe;
use tokio::time::{Instant, sleep, timeout};

use super::Drivers;
use super::spawning::{Running, spawn};
use crate::cloud::{Class, Fault, Marks, Receipt, Target};
use crate::gateway::{Caller, Closed, Environment, Gateway, aws};
use crate::process::log::Log;
use crate::process::terminal::Loan;
use crate::process::{CHILD_KEY, MAX_GRACE, scratch_folder};
use crate::runfile::{digest_path, open_regular, transcript};
use crate::store::hide_from_git;

const MAX_OUTPUT_BYTES: u64 = 64 << 10;
/// How long output is read after the command ends. A process that has left the group could keep the
/// pipe open for ever.
const DRAIN_TIME: Duration = Duration::from_secs(1);

impl Drivers {
    pub(super) async fn run_command(
        &self,
        target: &Target,
        work: &CommandWork,
        marks: &Marks,
        log_name: &str,
    ) -> Result<Receipt, Fault> {
        let cannot = |error: io::Error| {
            Fault::invalid(format!("cannot run {}: {error}", work.argv[0])).with_source(error)
        };
        let (scratch, logs) = (scratch_folder(target.id()), self.host.ledger.join("logs"));
        let mut private = DirBuilder::new();
        private
            .mode(0o700)
            .create(&scratch)
            .and_then(|()| hide_from_git(&self.host.ledger))
            .and_then(|()| private.recursive(true).create(&logs))
            .map_err(cannot)?;
        // Hyphens can give two runs' logs one name, and the first has its digest on record.
        let log_name = match logs.join(format!("{log_name}.log")).exists() {
            true => format!("{log_name}.{}", target.id()),
            false => log_name.into(),
        };
        let log_path = logs.join(format!("{log_name}.log"));
        let log = File::options()
            .create(true)
            .write(true)
            .truncate(true)
            .mode(0o600)
            .open(&log_path)
            .map_err(cannot)?;
        let mut set = self.environment(work, marks, &scratch).await?;
        set.extend(work.env.clone());
        let mut environment = Environment { set, unset: Vec::new() };
        let gateway = self.open_gateway(target, work, &scratch, &mut environment).await?;
        let began = Instant::now();
        let log_command_line = || {
            let text = work.salt.as_ref().map(|salt| transcript(&work.argv, salt, &self.secrets));
            text.map_or(Ok(()), |text| fs::write(&log_path, text))
        };
        log_command_line().map_err(cannot)?;
        let loan = work.salt.as_ref().map(|_| Loan::begin(&*self.host.observer));
        let (running, printed) = spawn(work, environment, target.id(), &scratch).map_err(cannot)?;
        let mut log = Log::new(&work.step, &self.secrets, &*self.host.observer, log);
        let ((ended, Closed { facts, unsaved, hint }), copied) = {
            let mut copying = std::pin::pin!(copy_output(printed, &mut log));
            let mut ending = std::pin::pin!(async {
                let ended = self.await_end(running, work).await;
                // A process that has left the group must not be served any longer.
                let has_failed = ended.as_ref().is_ok_and(|(status, _)| !status.success());
                (ended, gateway.map(|it| it.close(has_failed)).unwrap_or_default())
            });
            tokio::select! {
                ended = &mut ending => (ended, timeout(DRAIN_TIME, copying).await.unwrap_or(Ok(()))),
                copied = &mut copying => (ending.await, copied),
            }
        };
        // What the command has put in a Secret is only known now.
        let copied = copied.and(log.finish()).and_then(|()| log_command_line());
        let (status, cut_short) = ended.map_err(cannot)?;
        loan.into_iter().for_each(|loan| loan.end(status));
        let mut ran = evidence([
            ("duration_ms", began.elapsed().as_millis().to_string()),
            (fact::LOG.0, format!("logs/{log_name}.log")),
        ]);
        ran.insert(
            fact::EXIT_CODE.0.into(),
            status.code().map_or_else(|| status.to_string(), |code| code.to_string()),
        );
        ran.extend(digest_path(&log_path).ok().map(|digest| fact::LOG_DIGEST.is(digest)));
        ran.extend(status.signal().map(|number| fact::SIGNAL.is(number as u8)));
        ran.extend(facts);
        ran.extend(cut_short.map(|by| CUT_SHORT.is(by)));
        let results = match (cut_short, copied) {
            (Some(CutShort::Timeout), _) => {
                Err(format!("it did not end within {}", humantime::format_duration(work.timeout)))
            }
            _ if !status.success() => {
                let hint = hint.or_else(|| work.tracks_aws.then(|| aws::hint_from(&log_path))?);
                let hint = hint.map(|it| format!("; {it}")).unwrap_or_default();
                Err(format!("it ended with {status}{hint}"))
            }
            (_, Err(error)) => Err(format!("its log could not be written: {error}")),
            _ => unsaved.map_or_else(|| results(work, &scratch), Err),
        };
        let failure = |why| {
            let log = format!("; its output is in logs/{log_name}.log in the ledger folder");
            let log = if work.salt.is_some() { "" } else { &log };
            evidence([fact::FAILURE.is(format!("{}: {why}{log}", work.argv[0]))])
        };
        ran.extend(results.unwrap_or_else(failure));
        Ok(Receipt { evidence: ran, made: None })
    }

    async fn open_gateway(
        &self,
        target: &Target,
        work: &CommandWork,
        scratch: &Path,
        environment: &mut Environment,
    ) -> Result<Option<Gateway>, Fault> {
        if !work.track && !work.tracks_aws {
            return Ok(None);
        }
        let (processes, secrets) = (target.address.clone(), &self.secrets);
        let caller =
            Caller { processes, work, scratch, secrets, to_the_loop: &self.tool_requests.0 };
        Gateway::open(&self.clusters, &self.accounts, &caller, environment).await.map(Some)
    }

    async fn environment(
        &self,
        work: &CommandWork,
        marks: &Marks,
        scratch: &Path,
    ) -> Result<Evidence, Fault> {
        let absolute = |path: &Path| {
            std::path::absolute(path).unwrap_or_default().to_string_lossy().into_owned()
        };
        let mut environment = evidence([
            ("QUITTANCE_RUN", self.opening.run.clone()),
            ("QUITTANCE_OUTPUT", absolute(&scratch.join("output"))),
            ("QUITTANCE_LEDGER", absolute(&self.host.ledger)),
        ]);
        if !marks.claim.is_empty() {
            environment.extend(evidence([
                ("QUITTANCE_LABELS", marks.joined(Marks::LABELS)),
                ("QUITTANCE_TAGS", marks.joined(Marks::TAGS)),
                ("QUITTANCE_PARENT", format!("{}/{}", self.opening.run, marks.claim)),
            ]));
        }
        let region = self.opening.scope.aws.iter().flat_map(|aws| aws.regions.first());
        let region = region.filter(|_| !work.keeps_its_region);
        environment.extend(evidence(
            region.flat_map(|region| [("AWS_REGION", region), ("AWS_DEFAULT_REGION", region)]),
        ));
        if let Home::Table(arn) = self.host.runs.store().await?.home() {
            environment.insert("QUITTANCE_TABLE".into(), arn);
        }
        if let Some((key, child_key)) =
            self.host.key.as_ref().zip(self.child_key.as_ref()).filter(|_| !marks.claim.is_empty())
        {
            let parent = Parent { run: self.opening.run.clone(), claim: marks.claim.clone() };
            let cannot =
                |error| Fault::caused_by(Class::Invalid, "there is no key for child runs", error);
            let granted = child_key
                .grant(key, self.host.delegation.as_ref(), &parent)
                .map_err(|it| cannot(it.to_string()))?;
            let file = scratch.join("child-key");
            fs::write(&file, granted.to_text()).map_err(|it| cannot(it.to_string()))?;
            environment.insert(CHILD_KEY.into(), absolute(&file));
        }
        if let Some(cluster) = &work.cluster {
            let kubeconfig =
                self.cluster(cluster)?.kubeconfig_for_commands(&scratch.join("kubeconfig")).await?;
            environment.extend(kubeconfig.map(|paths| ("KUBECONFIG".into(), paths)));
        }
        Ok(environment)
    }

    /// Returns how the command ended, and what cut it short if anything did.
    async fn await_end(
        &self,
        mut running: Running,
        work: &CommandWork,
    ) -> io::Result<(ExitStatus, Option<CutShort>)> {
        let heeds_signals = !work.is_cleanup || self.opening.policy.suspend_on_signal;
        let mut interruption = self.interruption.subscribe();
        let interrupted =
            async { interruption.wait_for(Option::is_some).await.ok().and_then(|signal| *signal) };
        let (signal, by) = tokio::select! {
            status = running.child.wait() => return Ok((status?, None)),
            () = sleep(work.timeout) => (Signal::SIGTERM, CutShort::Timeout),
            Some(signal) = interrupted, if heeds_signals => (Signal::try_from(signal).unwrap_or(Signal::SIGTERM), CutShort::Signal),
        };
        let grace = self.opening.policy.request_timeout.min(MAX_GRACE);
        Ok((running.stop(signal, grace).await?, Some(by)))
    }
}

async fn copy_output(printed: Option<pipe::Receiver>, log: &mut Log<'_>) -> io::Result<()> {
    let (Some(mut printed), mut block) = (printed, vec![0; 16 << 10]) else { return Ok(()) };
    loop {
        match printed.read(&mut block).await? {
            0 => return Ok(()),
            read => log.push(&block[..read]),
        }
        // A command that never stops printing must not keep its own time limit from being seen.
        tokio::task::yield_now().await;
    }
}

/// Collects the outputs that the command wrote, and the digests of what it produced.
fn results(work: &CommandWork, scratch: &Path) -> Result<Evidence, String> {
    let mut bytes = Vec::new();
    let read = open_regular(&scratch.join("output"))
        .and_then(|file| file.take(MAX_OUTPUT_BYTES + 1).read_to_end(&mut bytes));
    if read.map_err(|error| format!("cannot read QUITTANCE_OUTPUT: {error}"))? as u64
        > MAX_OUTPUT_BYTES
    {
        return Err(
            "it wrote more than 64 KiB to QUITTANCE_OUTPUT; pass large results through `produces`"
                .into(),
        );
    }
    let mut results = Evidence::new();
    for (number, line) in (1..)
        .zip(encoding_rs::UTF_8.decode(&bytes).0.lines())
        .filter(|(_, line)| !line.trim().is_empty())
    {
        let (name, value) = line
            .split_once('=')
            .ok_or_else(|| format!("line {number} of QUITTANCE_OUTPUT is not `name=value`"))?;
        results.extend([OUTPUT.is(name.trim(), value)]);
    }
    for path in &work.produces {
        let digest = digest_path(&work.folder.join(path))
            .map_err(|why| format!("it did not produce {path}: {why}"))?;
        results.extend([PRODUCED.is(path, digest)]);
    }
    Ok(results)
}
