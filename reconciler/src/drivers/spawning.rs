//! Starting a command's process, and stopping it.

use std::fs::{self, File};
use std::io;
use std::path::Path;
use std::process::{ExitStatus, Stdio};
use std::time::Duration;

use nix::sys::signal::{Signal, kill, killpg};
use nix::unistd::Pid;
use quittance_planner::world::CommandWork;
use sysinfo::ProcessesToUpdate;
use tokio::net::unix::pipe;
use tokio::process::{Child, Command};
use tokio::time::{sleep, timeout};

use super::shells::keep_tracked;
use crate::gateway::Environment;
use crate::process::{
    CHILD_KEY, GRACE_POLL, IN_OUR_GROUP, LEADER_FILE, MARKER, process_identity, snapshot,
};

/// Dropping it kills the command, with its process group if it has its own.
pub(super) struct Running {
    pub child: Child,
    group: Option<Pid>,
}

impl Drop for Running {
    fn drop(&mut self) {
        self.send(Signal::SIGKILL);
    }
}

impl Running {
    fn send(&self, signal: Signal) {
        match (self.group, self.child.id()) {
            (Some(group), _) => _ = killpg(group, signal),
            (None, Some(pid)) => _ = kill(Pid::from_raw(pid as i32), signal),
            (None, None) => {}
        }
    }

    /// Sends `signal`, and SIGKILL after `grace`.
    pub async fn stop(mut self, signal: Signal, grace: Duration) -> io::Result<ExitStatus> {
        self.send(signal);
        // A shell dies at once, while what it started may still be cleaning up.
        let emptied = async {
            _ = self.child.wait().await;
            while self.group.is_some_and(|group| killpg(group, None).is_ok()) {
                sleep(GRACE_POLL).await;
            }
        };
        _ = timeout(grace, emptied).await;
        self.send(Signal::SIGKILL);
        self.child.wait().await
    }
}

/// Also returns what the command prints, unless it has the terminal.
pub(super) fn spawn(
    work: &CommandWork,
    mut environment: Environment,
    nonce: &str,
    scratch: &Path,
) -> io::Result<(Running, Option<pipe::Receiver>)> {
    let (folder, program) = (std::path::absolute(work.folder.join("."))?, &work.argv[0]);
    File::create(scratch.join("output"))?;
    let mut command =
        Command::new(if program.contains('/') { folder.join(program) } else { program.into() });
    let printed = if work.salt.is_some() {
        command.args(keep_tracked(program, &mut environment, scratch)?);
        command.arg0(program);
        environment.set.insert(MARKER.into(), format!("{nonce}{IN_OUR_GROUP}"));
        None
    } else {
        let (reader, writer) = io::pipe()?;
        command.process_group(0);
        environment.set.insert(MARKER.into(), nonce.into());
        command.stdin(Stdio::null()).stdout(writer.try_clone()?).stderr(writer);
        Some(pipe::Receiver::from_owned_fd(reader.into())?)
    };
    environment.unset.iter().for_each(|name| _ = command.env_remove(name));
    command.args(&work.argv[1..]).current_dir(folder);
    command.env_remove("QUITTANCE_KEY").env_remove(CHILD_KEY);
    let child = command.envs(environment.set).spawn()?;
    let pid = sysinfo::Pid::from_u32(child.id().unwrap_or(i32::MAX as u32));
    // Without this record the marker still finds all but a command that cleared its environment.
    _ = snapshot(ProcessesToUpdate::Some(&[pid]))
        .ok()
        .and_then(|system| process_identity(&system, pid))
        .map(|it| fs::write(scratch.join(LEADER_FILE), it));
    let group = printed.as_ref().map(|_| Pid::from_raw(pid.as_u32() as i32));
    Ok((Running { child, group }, printed))
}
