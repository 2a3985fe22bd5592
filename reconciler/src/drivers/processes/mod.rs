//! Local processes: finding and stopping those of one attempt, even after Quittance was killed.

mod command;
mod log;

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};
use quittance_ledger::evidence;
use sysinfo::{ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::cloud::{Cause, Class, CommandWork, Fault, Phase, Presence, Receipt, Sighting, Target};
use crate::runfile::UNKNOWN;

/// Every process of an attempt inherits this, whatever group or session it moves to.
const MARKER: &str = "QUITTANCE_PROCESSES";
const LEADER_FILE: &str = "leader";
const MAX_GRACE: Duration = Duration::from_secs(10);
const GRACE_POLL: Duration = Duration::from_millis(50);

/// This machine's name in the ledger.
pub(crate) fn host_name() -> String {
    let system = || nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into();
    std::env::var("QUITTANCE_HOST").unwrap_or_else(|_| system())
}

/// Whether the command's program exists and may be executed.
pub(crate) fn can_start(command: &CommandWork) -> bool {
    let program = &command.argv[0];
    let search_path =
        command.env.get("PATH").map(Into::into).or(std::env::var_os("PATH")).unwrap_or_default();
    let folders: Vec<_> = if program.contains('/') {
        vec![PathBuf::new()]
    } else {
        std::env::split_paths(&search_path).collect()
    };
    let executable =
        |file: std::fs::Metadata| file.is_file() && file.permissions().mode() & 0o111 != 0;
    program.contains(UNKNOWN)
        || folders.iter().any(|folder| {
            command.folder.join(folder).join(program).metadata().is_ok_and(executable)
        })
}

/// Holds the attempt's output file, its kubeconfig, and who leads its process group.
fn scratch_folder(nonce: &str) -> PathBuf {
    std::env::temp_dir().join(format!("quittance-{}", quittance_ledger::digest(nonce)))
}

fn snapshot(which: ProcessesToUpdate) -> Result<System, sysinfo::Error> {
    let mut system = System::new()?;
    system.refresh_processes_specifics(
        which,
        true,
        ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always),
    );
    Ok(system)
}

/// A process id with its start time, which together are never reused.
fn birth_certificate(system: &System, pid: sysinfo::Pid) -> Option<String> {
    system.process(pid).map(|process| format!("{pid} {}", process.start_time()))
}

/// The marked processes, and those that share a group with one but have cleared their environment.
fn survivors(nonce: &str) -> Result<Vec<Pid>, sysinfo::Error> {
    let system = snapshot(ProcessesToUpdate::All)?;
    let marker = format!("{MARKER}={nonce}");
    let leader = std::fs::read_to_string(scratch_folder(nonce).join(LEADER_FILE)).ok();
    let living =
        system.processes().values().filter(|process| process.status() != ProcessStatus::Zombie);
    let (marked, others): (Vec<_>, Vec<_>) = living.partition(|process| {
        process.environ().iter().any(|entry| *entry == *marker)
            || leader.is_some() && birth_certificate(&system, process.pid()) == leader
    });
    let pid = |process: &sysinfo::Process| Pid::from_raw(process.pid().as_u32() as i32);
    let groups: Vec<_> =
        marked.iter().filter_map(|process| getpgid(Some(pid(process))).ok()).collect();
    let grouped = others
        .into_iter()
        .filter(|process| getpgid(Some(pid(process))).is_ok_and(|group| groups.contains(&group)));
    Ok(marked.iter().copied().chain(grouped).map(pid).filter(|pid| *pid != Pid::this()).collect())
}

async fn find(nonce: &str) -> Result<Vec<Pid>, Fault> {
    let nonce = nonce.to_owned();
    let found =
        tokio::task::spawn_blocking(move || survivors(&nonce).map_err(|error| error.to_string()))
            .await;
    found
        .unwrap_or_else(|error| Err(error.to_string()))
        .map_err(|why| Fault::new(Class::Unavailable, "cannot list processes", why))
}

pub(super) async fn presence(host: &str, target: &Target) -> Result<Presence, Fault> {
    let sighting = Sighting::new(target.address.clone(), target.id(), None);
    if host != host_name() {
        let note = Cause::new(
            format!(
                "they ran on {host}, which cannot be seen from here; they end with that machine"
            ),
            "",
        );
        return Ok(Presence::read(Some(Sighting { phase: Phase::Doomed, note, ..sighting })));
    }
    let alive = !find(target.id()).await?.is_empty();
    if !alive {
        _ = std::fs::remove_dir_all(scratch_folder(target.id()));
    }
    Ok(Presence::read(alive.then_some(sighting)))
}

/// Asks first, and after `grace` insists.
pub(super) async fn stop(target: &Target, grace: Duration) -> Result<Receipt, Fault> {
    let first = find(target.id()).await?;
    first.iter().for_each(|pid| _ = kill(*pid, Signal::SIGTERM));
    let deadline = tokio::time::Instant::now() + grace.min(MAX_GRACE);
    while tokio::time::Instant::now() < deadline && !find(target.id()).await?.is_empty() {
        tokio::time::sleep(GRACE_POLL).await;
    }
    find(target.id()).await?.iter().for_each(|pid| _ = kill(*pid, Signal::SIGKILL));
    Ok(Receipt { evidence: evidence([("processes", first.len().to_string())]), made: None })
}
