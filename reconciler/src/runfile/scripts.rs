//! The scripts that a command names. No input pins them, yet approvals and passes depend on them.

use std::os::unix::fs::PermissionsExt;
use std::path::Path;

use quittance_ledger::Evidence;

use super::files::digest_path;

const EXTENSIONS: &str = "bash cjs go js mjs php pl ps1 py rb sh sql ts zsh";
const INTERPRETERS: &str = ". bash node perl python python3 ruby sh source zsh";
/// The digests must fit in one event.
const MAX_SCRIPTS: usize = 200;

/// Returns the digest of each file under `folder` that a word of `argv` names, and that is code. A
/// digest of any other file, such as one with a password, could help a guess.
pub(super) fn named_in<'a>(argv: impl Iterator<Item = &'a String>, folder: &Path) -> Evidence {
    let is_separator = |it: char| it.is_whitespace() || "\"'`;&|()<=".contains(it);
    let words = argv.flat_map(|argument| argument.split(is_separator)).filter(|it| !it.is_empty());
    let words = Vec::from_iter([""].into_iter().chain(words));
    let is_among = |list: &str, word: &str| list.split(' ').any(|it| it == word);
    let scripts = words.iter().zip(&words[1..]).filter_map(|(before, word)| {
        let path =
            Some(folder.join(word)).filter(|_| !word.starts_with('/') && !before.ends_with('>'))?;
        let mode = path.metadata().ok().filter(|it| it.is_file())?.permissions().mode();
        let is_code = mode & 0o100 != 0 && word.contains('/')
            || is_among(INTERPRETERS, before) && !word.ends_with("env")
            || word.rsplit_once('.').is_some_and(|(_, it)| is_among(EXTENSIONS, it));
        Some((word.to_string(), is_code.then(|| digest_path(&path))?.ok()?))
    });
    scripts.take(MAX_SCRIPTS).collect()
}

/// Says whether the command, or one of its `scripts`, points a tool at a kubeconfig of its own. The
/// gateway cannot see that if the cluster is on this machine, as kind's are.
pub(super) fn name_a_kubeconfig(argv: &[String], scripts: &Evidence, folder: &Path) -> bool {
    let read = |script: &String| std::fs::read_to_string(folder.join(script)).ok();
    let mut texts = [argv.join(" ")].into_iter().chain(scripts.keys().filter_map(read));
    texts.any(|text| {
        let code = text.lines().filter(|it| !it.trim_start().starts_with('#'));
        let rests = code
            .flat_map(|it| ["--kubeconfig", "KUBECONFIG="].map(|flag| it.split_once(flag)))
            .flatten();
        rests.filter_map(|it| it.1.split_whitespace().next()).any(|it| !it.contains("KUBECONFIG"))
    })
}

/// Says whether `argv` starts a shell whose start-up files set a kubeconfig, and have the last word.
pub(super) fn start_with_a_kubeconfig(argv: &[String]) -> bool {
    let mut flags = argv[1..].iter().take_while(|it| it.starts_with('-'));
    let logs_in = flags.any(|it| it == "--login" || !it.starts_with("--") && it.contains('l'));
    let files: &[&str] = match argv[0].rsplit('/').next() {
        Some("bash" | "sh" | "dash" | "ksh") if logs_in => {
            &[".profile", ".bash_profile", ".bashrc"]
        }
        Some("fish") => &[".config/fish/config.fish"],
        _ => &[],
    };
    let read = |file: &&str| std::fs::read_to_string(std::env::home_dir()?.join(file)).ok();
    files.iter().filter_map(read).any(|text| text.contains("KUBECONFIG"))
}
