//! One-line runs with a person at the keyboard.

use std::os::unix::process::ExitStatusExt;

use nix::sys::signal::Signal;
use quittance_lab::{Sandbox, Terminal};

use crate::world::*;

#[test]
fn what_is_made_by_hand_in_a_shell_is_gone_when_one_leaves_it() {
    each_at_once(["bash", "zsh"], |shell| {
        let sandbox = Sandbox::new(&LAB, &BINARIES);
        ["awscli", "zsh"].iter().for_each(|group| sandbox.add_tools(group));
        // As many people have it, and it must not lead around the gateway.
        sandbox.write(&format!("home/.{shell}rc"), "PS1='mine> '\nexport KUBECONFIG=~/kubeconfig");
        let mut terminal = Terminal::open(&sandbox, &format!("quittance run --id r -- {shell}"));
        terminal.shows("mine> ").press("stty size\n").shows("31 117");
        terminal.press("kubectl create configmap by-hand\n").shows("configmap/by-hand created");
        terminal
            .press("aws sqs create-queue --queue-name by-hand --no-cli-pager\n")
            .shows("QueueUrl");
        terminal
            .press("sh -c 'echo sleep$((1+1)); exec sleep 100'\n")
            .shows("sleep2")
            .press("\x03")
            .shows("mine> ");
        terminal
            .press("sleep 100 & disown; printf '\\033[32m%s\\n' green\n")
            .shows("\x1b[32mgreen");
        assert_left(&sandbox, &["queue/by-hand", "configmaps/by-hand"]);
        let during = terminal.screen();
        assert_eq!(during.matches("[00:").count(), 1, "{during}");
        terminal.press("exit 5\n").shows("tearing down: ").shows("Quittance removed 2");
        assert_eq!(terminal.wait().code(), Some(5));
        assert_clean(&sandbox, "r");
    });
}

#[test]
fn no_start_up_file_leads_around_the_gateway_unnoticed() {
    let sandbox = Sandbox::new(&LAB, &BINARIES);
    sandbox.add_tools("zsh");
    let path = format!("export PATH='{}'", sandbox.environment()["PATH"]);
    for file in ["bashrc", "profile", "zshenv", "zprofile", "zshrc", "zlogin"] {
        sandbox.write(
            &format!("home/.{file}"),
            &format!("{path}; export KUBECONFIG=~/kubeconfig; precmd_functions=; echo read {file}"),
        );
    }
    for (shell, last) in
        [("bash -ic", "bashrc"), ("zsh -c", "zshenv"), ("zsh -ic", "zshrc"), ("zsh -lic", "zlogin")]
    {
        let ran = sandbox
            .shell(&format!("setsid -w quittance run -- {shell} 'kubectl create configmap made'"))
            .exits(0);
        assert!(ran.stdout.ends_with(&format!("read {last}\nconfigmap/made created\n")), "{ran}");
        assert_left(&sandbox, &[]);
    }
    let aws = quittance_lab::tool("awscli").join("aws");
    sandbox
        .quittance(&format!("run -- bash -lc '{} sqs list-queues'", aws.display()))
        .exits(0)
        .says("with a kubeconfig of its own");
}

#[test]
fn ctrl_c_is_the_commands_to_answer() {
    let sandbox = Sandbox::new(&LAB, &BINARIES);
    let script = "trap 'echo caught' INT; kubectl create configmap made; echo ready; until read -r name; do :; done; echo \"hello $name\"";
    sandbox.write("ask.sh", script);
    let mut terminal = Terminal::open(&sandbox, "quittance run --id caught -- sh ask.sh");
    terminal.shows("ready").press("\x03").shows("caught").press("\x03").shows("caught");
    terminal.press("you\n").shows("hello you").shows("closed, passed, clean");
    assert!(terminal.wait().success() && terminal.screen().matches("caught\r").count() == 3);

    sandbox
        .write("wait.sh", "kubectl create configmap made; stty -echo; echo ready; exec sleep 100");
    let line = "bash -c 'quittance run --id ended -- sh wait.sh; touch went-on'";
    let mut terminal = Terminal::open(&sandbox, line);
    terminal.shows("ready").press("\x03").shows("closed, failed, clean");
    assert_eq!(terminal.wait().signal(), Some(Signal::SIGINT as i32));
    assert!(!sandbox.path("went-on").exists());
    assert_clean(&sandbox, "ended");
}

#[test]
fn ctrl_z_stops_it_and_a_killed_command_leaves_a_usable_terminal() {
    let sandbox = Sandbox::new(&LAB, &BINARIES);
    sandbox
        .write("ask.sh", "echo ready; read -r name; echo \"hello $name\"; stty -echo; kill -9 $$");
    let mut terminal = Terminal::open(&sandbox, "bash --norc");
    terminal.press("quittance run -- sh ask.sh\n").shows("ready").press("\x1a").shows("Stopped");
    terminal
        .press("fg; echo code $?; stty -a\n")
        .shows("quittance run")
        .press("you\n")
        .shows("hello you");
    terminal.shows("code 137").shows(" echo echoe");
}

#[test]
fn a_signal_to_quittance_alone_is_passed_on() {
    let sandbox = Sandbox::new(&LAB, &BINARIES);
    let script = "trap 'exit 0' INT; kubectl create configmap made; echo ready >&2; while :; do sleep 0.1; done";
    let mut running = sandbox.spawn(&format!("run --id r -- sh -c \"{script}\""));
    running.await_line("ready");
    running.signal(Signal::SIGINT);
    running.wait().exits(130).says("closed, aborted, clean");
    assert_clean(&sandbox, "r");
}
