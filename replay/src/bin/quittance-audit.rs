//! Reads and verifies a Quittance ledger, offline.

use std::io::{BufWriter, Write, stderr, stdout};
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use quittance_replay::{Archive, Error, Offline, ReadCommand, ReadOptions, printable};

/// Reads and verifies a Quittance ledger, with no cloud access
#[derive(Parser)]
#[command(name = "quittance-audit", version)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    options: ReadOptions,
}

#[derive(Subcommand)]
enum Command {
    #[command(flatten)]
    Read(ReadCommand),
    /// Print a completion script
    #[command(after_help = "Example: source <(quittance-audit completions bash)")]
    Completions { shell: clap_complete::Shell },
}

/// A long journal is partly decoded on another thread, and glibc is slow to free what that allocates.
#[cfg(target_os = "linux")]
#[global_allocator]
static ALLOCATOR: mimalloc::MiMalloc = mimalloc::MiMalloc;

fn main() -> ExitCode {
    let Cli { command, options } = Cli::parse();
    let mut out = BufWriter::new(stdout());
    let result = match command {
        Command::Read(command) => {
            command.run(&Archive::new(&options.ledger), &options, &Offline, &mut out)
        }
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(shell, &mut Cli::command(), "quittance-audit", &mut script);
            out.write_all(&script).map_err(Error::from)
        }
    };
    match result.and(out.flush().map_err(Error::from)) {
        Err(error) if error.exit_code() != 0 => {
            _ = writeln!(stderr(), "error: {}", printable(&error.to_string()));
            error.exit_code().into()
        }
        _ => ExitCode::SUCCESS,
    }
}
