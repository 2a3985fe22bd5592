//! What `quittance run --` adds to a command that does nothing.

use quittance_lab::Sandbox;

use super::{race, seconds, target};

const REPEATS: usize = 50;

pub fn measure(sandbox: &Sandbox) {
    let each = |command: &str| {
        let line = format!("for _ in $(seq {REPEATS}); do {command} || exit; done");
        seconds(|| sandbox.shell(&line).exits(0)) / REPEATS as f64
    };
    let commit = "git -c user.name=t -c user.email=t@example.com commit -qm t";
    sandbox
        .shell(&format!("git init -q && seq 1000 | xargs touch && git add [0-9]* && {commit}"))
        .exits(0);
    println!("A command that does nothing, in a checkout of 1,000 files");
    let [bare, tracked] = race([
        ("true", &mut || each("/bin/true")),
        ("quittance run -- true", &mut || each("quittance run -- /bin/true")),
    ]);
    target("milliseconds added", (tracked - bare) * 1000.0, ..100.0);
}
