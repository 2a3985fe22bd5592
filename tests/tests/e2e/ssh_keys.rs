//! People sign with the SSH keys that they have, and OpenSSH checks the result.

use quittance_lab::{Ran, Sandbox};

use crate::forger::*;
use crate::world::*;

/// The run `rc-42` waits for the holder of `id_ed25519`, whom the policy knows as the manager.
fn waiting(passphrase: &str) -> Sandbox {
    let sandbox = signed(sandbox(&[
        &CONFIG.replace("id: config", "id: config\n    approvers: [id_ed25519.pub]")
    ]));
    sandbox.add_tools("ssh");
    sandbox.write("policy.yaml", &KEYS.replace("manager.pub", "id_ed25519.pub"));
    sandbox
        .shell(&format!(
            "ssh-keygen -q -t ed25519 -C 'manager at work' -N '{passphrase}' -f id_ed25519"
        ))
        .exits(0);
    sandbox.quittance("run --id rc-42 --keep").exits(6);
    sandbox
}

/// Runs `line` in a terminal, and types `passphrase` when it is asked for.
fn typing(sandbox: &Sandbox, passphrase: &str, line: &str) -> Ran {
    let script = "
import os, pty, sys, termios, time
pid, terminal = pty.fork()
if pid == 0:
    os.execvp('sh', ['sh', '-c', sys.argv[2]])
try:
    while shown := os.read(terminal, 4096):
        os.write(1, shown)
        if b'assphrase for' in shown:
            while termios.tcgetattr(terminal)[3] & termios.ECHO:
                time.sleep(0.01)
            os.write(terminal, sys.argv[1].encode() + b'\\n')
except OSError:
    pass
sys.exit(os.waitstatus_to_exitcode(os.waitpid(pid, 0)[1]))";
    sandbox.write("typing.py", script);
    sandbox.shell(&format!("'{}' typing.py '{passphrase}' '{line}'", which_python()))
}

/// Approves, waives and signs off through `sign`, and has OpenSSH check each of them.
fn decide_all(sandbox: &Sandbox, sign: impl Fn(&str) -> Ran) {
    sign("approve rc-42 config $(reviewed rc-42) --ticket CHG-12").exits(0);
    sandbox.quittance("resume rc-42").exits(0);
    sign("waive rc-42 settings --reason harmless").exits(0);
    sandbox.quittance("teardown rc-42").exits(0);
    sign("signoff rc-42 --out evidence").exits(0);
    assert_eq!(findings(sandbox, "rc-42"), [""; 0]);
    verify(sandbox, "--trust ci.pub --trust id_ed25519.pub").exits(0);
    verify(sandbox, "--signoff evidence --trust id_ed25519.pub").exits(0);

    sandbox.shell("echo manager $(cat id_ed25519.pub) > allowed_signers").exits(0);
    let script = manual_script("docs/auditing.md", "ssh-keygen -Y verify");
    for event in ["step_approved", "waived", "signed_off"] {
        let checked = sandbox.shell(&script.replace("step_approved", event)).exits(0);
        assert_eq!(
            checked.stdout.matches("Good \"quittance\" signature for manager").count(),
            2,
            "{checked}"
        );
    }
    sandbox.shell(&script.replace("-j .statement", "-r .statement")).exits(255);
}

#[test]
fn a_key_with_no_passphrase_signs() {
    let sandbox = waiting("");
    sandbox.shell("sed -i 's/$/\\r/' id_ed25519").exits(0);
    decide_all(&sandbox, |command| sandbox.quittance(&format!("{command} --key id_ed25519")));
}

#[test]
fn a_passphrase_is_asked_for_at_the_terminal_and_never_shown() {
    let sandbox = waiting("correct horse");
    let approve = "quittance approve rc-42 config $(reviewed rc-42) --key id_ed25519";
    sandbox.shell(approve).exits(2).says("has a passphrase").says("ssh-add");
    typing(&sandbox, "wrong", approve).exits(2).says("the passphrase is wrong");
    decide_all(&sandbox, |command| {
        typing(&sandbox, "correct horse", &format!("quittance {command} --key id_ed25519"))
            .never_says("horse")
    });
}

#[test]
fn the_agent_signs_for_a_locked_key_and_for_a_public_one() {
    each_at_once(["id_ed25519", "id_ed25519.pub"], |key| {
        let sandbox = waiting("correct horse");
        sandbox.set("SSH_AUTH_SOCK", "agent");
        let _agent = sandbox.spawn_shell("exec ssh-agent -D -a agent");
        quittance_lab::eventually("the agent listens", || sandbox.path("agent").exists());
        sandbox.shell("ssh-keygen -q -t rsa -N '' -f id_rsa && ssh-add id_rsa").exits(0);
        sandbox
            .quittance(&format!("approve rc-42 config $(reviewed rc-42) --key {key}"))
            .exits(2)
            .says("ssh-add");
        sandbox
            .quittance("approve rc-42 config $(reviewed rc-42) --key id_rsa")
            .exits(2)
            .says("not an Ed25519");
        typing(&sandbox, "correct horse", "ssh-add id_ed25519").exits(0);
        decide_all(&sandbox, |command| sandbox.quittance(&format!("{command} --key {key}")));
    });
}
