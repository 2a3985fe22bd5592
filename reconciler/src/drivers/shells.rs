//! An interactive shell reads its user's start-up files, and those often set `KUBECONFIG` or a proxy.
//! That would lead every command in it around the gateway, so our variables are set again afterwards.

use std::io;
use std::path::Path;

use quittance_replay::shell_word;

use crate::gateway::Environment;

/// In the order of reading, each with the condition under which a later one is read.
const ZSH_FILES: [(&str, &str); 4] = [
    (".zshenv", "[[ -o login || -o interactive ]]"),
    (".zprofile", "true"),
    (".zshrc", "[[ -o login ]]"),
    (".zlogin", "false"),
];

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
        // Zsh looks for each file in ZDOTDIR, so that only leads to the user's own after the last.
        Some("zsh") => {
            let ours = std::path::absolute(scratch)?.to_string_lossy().into_owned();
            let theirs = std::env::var("ZDOTDIR").map_or("~".into(), |own| shell_word(&own));
            for (name, more_follow) in ZSH_FILES {
                let script = format!(
                    "ZDOTDIR=${{_quittance_zdotdir:-{theirs}}}\n\
                    if [[ -f $ZDOTDIR/{name} ]]; then . \"$ZDOTDIR/{name}\"; fi\n{again}\
                    if {more_follow}; then _quittance_zdotdir=$ZDOTDIR; ZDOTDIR={}; fi\n",
                    shell_word(&ours)
                );
                write(name, script)?;
            }
            environment.set.insert("ZDOTDIR".into(), ours);
            Ok(Vec::new())
        }
        _ => Ok(Vec::new()),
    }
}
