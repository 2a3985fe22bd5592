//! Lending the terminal to a one-line run's command.
//!
//! The command stays in our process group, as it would be in a pipeline without us. So the terminal's
//! own signals reach it directly, and Ctrl-Z stops us both.

use std::fs::File;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;

use nix::sys::signal::{SigSet, Signal};
use nix::sys::termios::{SetArg, Termios, tcgetattr, tcsetattr};
use nix::unistd::{getpgrp, tcgetpgrp, tcsetpgrp};

use crate::Observer;

pub(crate) struct Loan<'a> {
    observer: &'a dyn Observer,
    /// The terminal and its modes, if we are in its foreground.
    terminal: Option<(File, Termios)>,
}

impl<'a> Loan<'a> {
    pub fn begin(observer: &'a dyn Observer) -> Self {
        observer.terminal_is_lent(true);
        let terminal = File::open("/dev/tty").ok().filter(|it| tcgetpgrp(it) == Ok(getpgrp()));
        Self {
            observer,
            terminal: terminal.and_then(|it| tcgetattr(&it).ok().map(|modes| (it, modes))),
        }
    }

    /// Does what a shell does when a signal has ended its job: a killed editor leaves the terminal
    /// raw, and a killed shell leaves its own group in the foreground.
    pub fn end(self, status: ExitStatus) {
        let Some((terminal, modes)) = self.terminal.as_ref().filter(|_| status.signal().is_some())
        else {
            return;
        };
        let stop = SigSet::from(Signal::SIGTTOU);
        let is_deserted = |group| nix::sys::signal::killpg(group, None).is_err();
        if stop.thread_block().is_ok() {
            if tcgetpgrp(terminal).is_ok_and(is_deserted) {
                _ = tcsetpgrp(terminal, getpgrp());
            }
            if tcgetpgrp(terminal) == Ok(getpgrp()) {
                _ = tcsetattr(terminal, SetArg::TCSANOW, modes);
            }
            _ = stop.thread_unblock();
        }
    }
}

impl Drop for Loan<'_> {
    fn drop(&mut self) {
        self.observer.terminal_is_lent(false);
    }
}
