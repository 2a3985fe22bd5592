//! The top-level help, with the commands grouped by job.

use clap::{Command, CommandFactory};

use super::args::Cli;

const GROUPS: [(&str, &str); 7] = [
    ("Every day", "run up down list status who reap"),
    ("When a run stops or stays", "resume teardown extend prove waive salvage"),
    ("Run files", "init plan outputs schema"),
    ("Evidence", "report replay verify audit"),
    ("Approvals and signing", "approve signoff checkpoint keygen"),
    ("Workflow engines", "open claim finish"),
    ("Setting up", "table types completions"),
];
const TO_START: &str = "\
To start:
  quittance run -- pytest             run it, then delete what it made
  quittance up pr-7 -- ./deploy.sh    leave it up until `quittance down pr-7`
  quittance run -- bash               try things by hand; leave, and they are gone";
const EXIT_CODES: &str = "\
Exit codes: 0 done, 1 a step failed, 2 bad input, 3 residue or unproven, 4 ledger trouble,
5 held by another process, 6 waiting for approval, 7 a control of the policy failed,
130 interrupted. If nothing is left, `run -- COMMAND` exits as the command did";

pub fn command() -> Command {
    let command = Cli::command();
    let line = |name: &str| {
        let about = command.find_subcommand(name).and_then(Command::get_about);
        format!("  {name:12} {}\n", about.cloned().unwrap_or_default())
    };
    let group = |(title, names): (&str, &str)| {
        format!("{title}:\n{}\n", String::from_iter(names.split(' ').map(line)))
    };
    let groups = GROUPS.map(group).concat();
    command.help_template(format!(
        "{{about}}\n\n{TO_START}\n\n{groups}Options:\n{{options}}\n\n{EXIT_CODES}\n"
    ))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_command_is_in_one_group() {
        let mut grouped = Vec::from_iter(GROUPS.iter().flat_map(|it| it.1.split(' ')));
        let command = command();
        let shown = command.get_subcommands().filter(|it| !it.is_hide_set());
        let mut shown = Vec::from_iter(shown.map(Command::get_name));
        grouped.sort_unstable();
        shown.sort_unstable();
        assert_eq!(grouped, shown);
    }
}
