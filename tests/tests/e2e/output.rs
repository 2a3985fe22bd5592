//! Commands that print a great deal, and readers who stop reading.

use std::process::Stdio;

use nix::sys::signal::{Signal, kill};
use nix::unistd::Pid;
use quittance_lab::{Sandbox, eventually};

use crate::world::*;

fn log(sandbox: &Sandbox) -> String {
    sandbox.shell("find .quittance/logs -type f -exec cat {} +").exits(0).stdout
}

#[test]
fn a_log_keeps_its_start_and_its_end_within_the_limit() {
    let script =
        "echo first; head -c 30000000 /dev/zero | tr '\\0' x | fold -w 9999; echo; echo last";
    let sandbox = sandbox(&[CONFIG, &command("talk", script, "")]);
    // In blocks of 512 bytes. No file can grow past this, as on a disk with little room.
    sandbox.shell("ulimit -f 20000; quittance run --id r 2>/dev/null").exits(0);
    let log = log(&sandbox);
    assert!(log.starts_with("first\n") && log.ends_with("last\n") && log.len() < (8 << 20) + 100);
    assert!(log.contains("bytes of this log are left out"));
    assert_clean(&sandbox, "r");
}

#[test]
fn a_secret_is_masked_wherever_it_falls_in_a_long_line() {
    // It straddles each multiple of 64 KiB, up to 17 MiB.
    let script = "head -c 65520 /dev/zero | tr '\\0' x > filler; printf 12345678; for i in $(seq 272); do cat filler; printf %s $WORD; done";
    let step =
        command("talk", script, "").replace("\"}", "\", env: {WORD: '${{ secrets.WORD }}'}}");
    let sandbox = sandbox(&[&step]);
    sandbox.set("WORD", "canary-Zk47pL-9Q");
    let printed = sandbox.quittance("run --id r").exits(0).stderr;
    let log = log(&sandbox);
    assert!(log.contains("<secret:WORD>"));
    for text in [log, printed] {
        assert!(!text.contains("canary-") && !text.contains("pL-9Q"));
    }
}

#[test]
fn timeouts_and_signals_work_while_nobody_reads_standard_error() {
    let flood = "trap '' TERM INT; seq 300000; touch flooded; sleep 20";
    for (timeout, signals, code) in [("3s", 0, 1), ("1h", 2, 130)] {
        let step = command("talk", flood, &format!("timeout: {timeout}"));
        let sandbox = sandbox_with(&format!("request_timeout: 3s\n{FEW_KINDS}"), &[CONFIG, &step]);
        let mut unread = sandbox.command(BINARIES.0.join("quittance"));
        unread.args(["run", "--id", "r"]).stdout(Stdio::null()).stderr(Stdio::piped());
        let mut child = unread.spawn().unwrap();
        for _ in 0..signals {
            eventually("the pipe is full", || sandbox.path("flooded").exists());
            kill(Pid::from_raw(child.id() as i32), Signal::SIGTERM).unwrap();
            next_second();
        }
        eventually("it ends", || child.try_wait().unwrap().is_some());
        assert_eq!(child.wait().unwrap().code(), Some(code));
        sandbox.quittance("teardown r").exits(0);
        assert_clean(&sandbox, "r");
    }
}

#[test]
fn a_steps_colours_are_dropped_and_hide_no_secret() {
    let script = r"printf '\033[32mApply complete\033[0m canary-\033[1mtoken\n'";
    let sandbox = sandbox(&[&command("talk", script, "")]);
    sandbox.set("API_TOKEN", "canary-token");
    sandbox.quittance("run").exits(0).says("talk | Apply complete <secret:API_TOKEN>\n");
}
