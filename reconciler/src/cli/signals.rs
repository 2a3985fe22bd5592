//! What signals do. The first winds the run down, and the second ends the process at once.

use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use signal_hook::consts::{SIGHUP, SIGINT, SIGQUIT, SIGTERM};
use signal_hook::iterator::SignalsInfo;
use signal_hook::iterator::exfiltrator::WithOrigin;
use signal_hook::low_level::emulate_default_handler;
use signal_hook::low_level::siginfo::Cause;

use super::exit_code::INTERRUPTED;
use super::progress::Progress;
use crate::Error;
use crate::session::Quittance;

/// How long, after a second signal, the process waits for its last line to be read.
const HASTY_EXIT: Duration = Duration::from_millis(300);
/// `timeout` sends its signal twice, to the process and then to its group.
const ECHO_TIME: Duration = Duration::from_millis(50);
/// A command can have died of a Ctrl-C before we hear of it.
const CTRL_C_LAG: Duration = Duration::from_millis(500);

static COMMAND_GOT_CTRL_C: AtomicBool = AtomicBool::new(false);
/// Held from the first signal until it has been announced.
static ANNOUNCING: Mutex<()> = Mutex::new(());

pub fn listen(quittance: Quittance, progress: Arc<Progress>) -> Result<(), Error> {
    let mut signals = SignalsInfo::<WithOrigin>::new([SIGINT, SIGTERM, SIGHUP, SIGQUIT])
        .map_err(|error| Error::Internal(error.to_string()))?;
    std::thread::spawn(move || {
        while let Some(origin) = signals.forever().next() {
            let is_typed =
                origin.cause == Cause::Kernel && progress.screen.was_lent_within(CTRL_C_LAG);
            match origin.signal {
                // The command got it too, and may well go on.
                SIGINT if is_typed => COMMAND_GOT_CTRL_C.store(true, SeqCst),
                SIGQUIT if is_typed => {}
                SIGQUIT => _ = emulate_default_handler(SIGQUIT),
                // A closing terminal and its shell send one each.
                SIGHUP if quittance.was_interrupted() => {}
                _ if quittance.was_interrupted() => stop_at_once(&quittance, &progress),
                signal => {
                    let _announcing = ANNOUNCING.lock();
                    quittance.interrupt(signal);
                    std::thread::sleep(ECHO_TIME);
                    signals.pending().for_each(drop);
                    progress.line("interrupted: winding down; a second signal stops at once");
                }
            }
        }
    });
    Ok(())
}

fn stop_at_once(quittance: &Quittance, progress: &Progress) {
    progress.screen.last_line(&match progress.finishing_command() {
        Some(command) => {
            format!("stopped at once; finish with: {}", quittance.command_line(&command))
        }
        None => "stopped at once; nothing was changed".into(),
    });
    progress.screen.finish(HASTY_EXIT);
    std::process::exit(INTERRUPTED.into());
}

/// A run can wind down within [`ECHO_TIME`], and would then end without saying why.
pub fn await_announcement() {
    drop(ANNOUNCING.lock());
}

/// Ends the process as Ctrl-C ended its command. Only that stops a script or a loop around it.
pub fn pass_on_ctrl_c(code: u8) {
    if code == INTERRUPTED && COMMAND_GOT_CTRL_C.load(SeqCst) {
        _ = emulate_default_handler(SIGINT);
    }
}
