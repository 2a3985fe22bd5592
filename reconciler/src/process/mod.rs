//! Local processes: finding and stopping those of one attempt, even after Quittance was killed.

pub(crate) mod log;
pub(crate) mod terminal;

use std::path::PathBuf;
use std::time::Duration;

use nix::sys::signal::{Signal, kill};
use nix::unistd::{Pid, getpgid};
use quittance_ledger::evidence;
use quittance_planner::world::CommandWork;
use quittance_planner::world::processes::OnAnotherHost;
use sysinfo::{Process, ProcessRefreshKind, ProcessStatus, ProcessesToUpdate, System, UpdateKind};

use crate::cloud::{Class, Fault, Presence, Receipt, Sighting, Target};
use crate::runfile::UNKNOWN;

/// A variable that every process of an attempt inherits, whatever group or session it moves to.
pub(crate) const MARKER: &str = "QUITTANCE_PROCESSES";
/// Ends the marker of a command that has no process group of its own.
pub(crate) const IN_OUR_GROUP: &str = "-shared-group";
/// Names the file of the key with which a command's child runs sign.
pub(crate) const CHILD_KEY: &str = "QUITTANCE_CHILD_KEY";
pub(crate) const LEADER_FILE: &str = "leader";
/// A list of processes is not taken at one instant, so its parents could form a circle.
const MAX_DESCENT: usize = 100;
pub(crate) const MAX_GRACE: Duration = Duration::from_secs(10);
pub(crate) const GRACE_POLL: Duration = Duration::from_millis(50);

/// Returns the name by which the ledger knows this machine.
pub(crate) fn host_name() -> String {
    let system = || nix::unistd::gethostname().unwrap_or_default().to_string_lossy().into();
    std::env::var("QUITTANCE_HOST").unwrap_or_else(|_| system())
}

/// Says whether the command's program exists and may be executed.
/// One whose name is not known yet passes.
pub(crate) fn can_start(command: &CommandWork) -> bool {
    let program = &command.argv[0];
    let search_path = command.env.get("PATH").map(Into::into).or(std::env::var_os("PATH"));
    let folder = std::path::absolute(command.folder.join(".")).unwrap_or_default();
    // The program starts in the run file's folder, so a relative entry of `PATH` starts there too.
    let entries = search_path.iter().flat_map(std::env::split_paths).map(|it| folder.join(it));
    let search_path = std::env::join_paths(entries).ok().or(search_path);
    program.contains(UNKNOWN) || which::which_in(program, search_path, folder).is_ok()
}

/// Returns the folder for the attempt's output file, its kubeconfig, and the record
/// of its process group's leader.
pub(crate) fn scratch_folder(nonce: &str) -> PathBuf {
    std::env::temp_dir().join(format!("quittance-{}", quittance_ledger::digest(nonce)))
}

pub(crate) fn snapshot(which: ProcessesToUpdate) -> Result<System, sysinfo::Error> {
    let mut system = System::new()?;
    system.refresh_processes_specifics(
        which,
        true,
        ProcessRefreshKind::nothing().without_tasks().with_environ(UpdateKind::Always),
    );
    Ok(system)
}

/// Identifies a process by its id and its start time, which together are never reused.
pub(crate) fn process_identity(system: &System, pid: sysinfo::Pid) -> Option<String> {
    system.process(pid).map(|process| format!("{pid} {}", process.start_time()))
}

/// Lists the attempt's living processes: those with its marker, its recorded leader, and any that
/// have cleared their environment but descend from one of them or share its group. A one-line run's
/// group does not count, since the user's own shell and pipeline are in it.
pub(crate) fn survivors(nonce: &str) -> Result<Vec<Pid>, sysinfo::Error> {
    let system = snapshot(ProcessesToUpdate::All)?;
    let marker = format!("{MARKER}={nonce}");
    let shared_marker = format!("{marker}{IN_OUR_GROUP}");
    let leader = std::fs::read_to_string(scratch_folder(nonce).join(LEADER_FILE)).ok();
    let pid = |process: &Process| Pid::from_raw(process.pid().as_u32() as i32);
    let group = |process: &Process| getpgid(Some(pid(process))).ok();
    let has = |process: &Process, marker: &str| process.environ().iter().any(|it| *it == *marker);
    let is_the_leader =
        |it: &Process| leader.is_some() && process_identity(&system, it.pid()) == leader;
    let living = system.processes().values().filter(|it| it.status() != ProcessStatus::Zombie);
    let marked = Vec::from_iter(
        living
            .clone()
            .filter(|it| has(it, &marker) || has(it, &shared_marker) || is_the_leader(it)),
    );
    let in_own_groups = marked.iter().filter(|it| has(it, &marker) || group(it) == Some(pid(it)));
    let groups = Vec::from_iter(in_own_groups.filter_map(|it| group(it)));
    let belongs = |process: &&Process| {
        let mut line = std::iter::successors(Some(*process), |it| system.process(it.parent()?))
            .take(MAX_DESCENT);
        line.any(|it| marked.iter().any(|marked| marked.pid() == it.pid()))
            || group(process).is_some_and(|it| groups.contains(&it))
    };
    Ok(living.filter(belongs).map(pid).filter(|pid| *pid != Pid::this()).collect())
}

pub(crate) async fn find(nonce: &str) -> Result<Vec<Pid>, Fault> {
    let nonce = nonce.to_owned();
    let what = "cannot list processes";
    match tokio::task::spawn_blocking(move || survivors(&nonce)).await {
        Ok(found) => found.map_err(|error| Fault::caused_by(Class::Unavailable, what, error)),
        Err(error) => Err(Fault::caused_by(Class::Unavailable, what, error)),
    }
}

pub(crate) async fn presence(host: &str, target: &Target) -> Result<Presence, Fault> {
    let sighting = Sighting::new(target.address.clone(), target.id(), None);
    if host != host_name() {
        let elsewhere = sighting.with_detail(OnAnotherHost { host: host.into() });
        return Ok(Presence::read(Some(elsewhere)));
    }
    let alive = !find(target.id()).await?.is_empty();
    if !alive {
        _ = std::fs::remove_dir_all(scratch_folder(target.id()));
    }
    Ok(Presence::read(alive.then_some(sighting)))
}

/// Sends SIGTERM to the attempt's processes, and SIGKILL to those that are left after `grace`.
pub(crate) async fn stop(target: &Target, grace: Duration) -> Result<Receipt, Fault> {
    let first = find(target.id()).await?;
    first.iter().for_each(|pid| _ = kill(*pid, Signal::SIGTERM));
    let deadline = tokio::time::Instant::now() + grace.min(MAX_GRACE);
    while tokio::time::Instant::now() < deadline && !find(target.id()).await?.is_empty() {
        tokio::time::sleep(GRACE_POLL).await;
    }
    find(target.id()).await?.iter().for_each(|pid| _ = kill(*pid, Signal::SIGKILL));
    Ok(Receipt { evidence: evidence([("processes", first.len().to_string())]), made: None })
}
