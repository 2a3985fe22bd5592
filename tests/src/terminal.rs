//! A pseudo-terminal with a program in its foreground, and a person at its keyboard.

use std::fs::File;
use std::io::{Read, Write};
use std::process::{Child, ExitStatus};
use std::sync::{Arc, Mutex};

use nix::pty::{Winsize, openpty};

use crate::{Sandbox, eventually};

pub struct Terminal {
    child: Child,
    keyboard: File,
    screen: Arc<Mutex<Vec<u8>>>,
    /// How much of the screen earlier waits have consumed.
    read: usize,
}

impl Terminal {
    /// Runs a shell command line, in a window of 31 rows and 117 columns.
    pub fn open(sandbox: &Sandbox, line: &str) -> Self {
        let size = Winsize { ws_row: 31, ws_col: 117, ws_xpixel: 0, ws_ypixel: 0 };
        let pair = openpty(&size, None).expect("there is a free terminal");
        // A copy is not inherited by the programs that other tests start.
        let copy = |end: &std::os::fd::OwnedFd| File::from(end.try_clone().expect("there is room"));
        let line = format!("exec {}", sandbox.fill(line));
        // Tests that a script starts in the background inherit an ignored Ctrl-C.
        let child = sandbox
            .command("env")
            .args(["--default-signal", "setsid", "--ctty", "sh", "-c", &line])
            .env("TERM", "xterm")
            .stdin(copy(&pair.slave))
            .stdout(copy(&pair.slave))
            .stderr(copy(&pair.slave))
            .spawn()
            .expect("there is an env");
        let (screen, mut output) = (Arc::<Mutex<Vec<u8>>>::default(), copy(&pair.master));
        let filled = screen.clone();
        std::thread::spawn(move || {
            let mut block = [0; 4096];
            while let Ok(read @ 1..) = output.read(&mut block) {
                filled.lock().expect("no test panicked here").extend(&block[..read]);
            }
        });
        Self { child, keyboard: copy(&pair.master), screen, read: 0 }
    }

    pub fn screen(&self) -> String {
        String::from_utf8_lossy(&self.screen.lock().expect("no test panicked here")).into()
    }

    pub fn press(&mut self, keys: &str) -> &mut Self {
        self.keyboard.write_all(keys.as_bytes()).expect("the terminal is open");
        self
    }

    /// Waits for `text` to appear after all that was awaited before.
    #[track_caller]
    pub fn shows(&mut self, text: &str) -> &mut Self {
        let mut found = None;
        eventually(&format!("the terminal shows `{text}`"), || {
            found = self.screen()[self.read..].find(text);
            found.is_some()
        });
        self.read += found.unwrap_or_default() + text.len();
        self
    }

    pub fn wait(&mut self) -> ExitStatus {
        eventually("it ends", || self.child.try_wait().expect("it is our child").is_some());
        self.child.wait().expect("it is our child")
    }
}

impl Drop for Terminal {
    fn drop(&mut self) {
        if std::thread::panicking() {
            eprintln!("the terminal showed:\n{}", self.screen());
        }
        _ = self.child.kill();
        _ = self.child.wait();
    }
}
