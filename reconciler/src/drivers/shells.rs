//! An interactive shell reads its user's start-up files, and those often set `KUBECONFIG` or a proxy.
//! That would lead every command in it around the gateway, so our variables are set again afterwards.

use std::io;
use std::path::Path;

use quittance_replay::shell_word;

use crate::gateway::Environment;

/// Returns the arguments to put before the user's own, and adds to `environment`.
pub(crate) fn keep_tracked(
    program: &str,
    environment: &mut Environment,
    scratch: &Path,
) -> io::Result<Vec<String>> {
    let sets = environment
        .set
        .iter()
        .map(|(name, value)| format!("export {name}={}\n", shell_word(value)));
    let unsets = environment.unset.iter().map(|name| format!("unset {name}\n"));
    let again = String::from_iter(unsets.chain(sets));
    let write = |name: &str, text: String| {
        let file = std::path::absolute(scratch.join(name))?;
        std::fs::write(&file, text).map(|()| file.to_string_lossy().into_owned())
    };
    match program.rsplit('/').next() {
        // Bash only reads this file if it is interactive, and no login shell.
        Some("bash") => {
            let own = "if [ -f ~/.bashrc ]; then . ~/.bashrc; fi";
            Ok(vec!["--rcfile".into(), write("bashrc", format!("{own}\n{again}"))?])
        }
        // Zsh takes its other files from the folder that this one leaves in ZDOTDIR.
        Some("zsh") => {
            let restore = std::env::var("ZDOTDIR")
                .map_or("unset ZDOTDIR".into(), |own| format!("ZDOTDIR={}", shell_word(&own)));
            let script = format!(
                "{restore}\nif [ -f \"${{ZDOTDIR:-$HOME}}/.zshenv\" ]; then . \"${{ZDOTDIR:-$HOME}}/.zshenv\"; fi\n\
                _quittance() {{\nprecmd_functions=(${{precmd_functions:#_quittance}})\n{again}}}\n\
                _quittance\nprecmd_functions+=(_quittance)\n"
            );
            let folder = write(".zshenv", script)?.replace("/.zshenv", "");
            environment.set.insert("ZDOTDIR".into(), folder);
            Ok(Vec::new())
        }
        _ => Ok(Vec::new()),
    }
}
