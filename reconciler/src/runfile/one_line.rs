//! A command from the command line, in place of a run file.
//!
//! Its arguments may hold secrets. So the ledger only has their salted digest, and they and the salt
//! are in the command's log, from which a later writer on the same machine reads them back.

use std::io::IsTerminal;
use std::os::unix::fs::FileTypeExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::{Evidence, Opening, digest, netstrings, random_id};
use quittance_replay::{State, shell_word};

use super::Blueprint;
use super::files::{Document, Mistake};
use super::schema::{RunFile, Text};
use super::scope::LONGEST;
use super::steps::{Command, Step};
use crate::credentials;
use crate::secrets::Secrets;

const STEP: &str = "command";
const INPUT_LINE: &str = "\n# Its output is not logged. Its input was ";
const SALT_LINE: &str = "\n# The salt of its digest is ";
const NO_INPUT: &str = "empty";
const TYPED_INPUT: &str = "a terminal";

/// One command, and the few settings that it can have.
#[derive(Clone, Debug, Default)]
pub struct OneLine {
    /// The program and its arguments.
    pub argv: Vec<String>,
    /// The release's name. Defaults to the folder's.
    pub name: Option<String>,
    /// As in a run file.
    pub shared: Vec<String>,
    /// As in a run file.
    pub expires_after: Option<String>,
    /// The limit for the command, which has none by default.
    pub timeout: Option<Duration>,
}

/// A command as its log has it.
struct Logged {
    salt: String,
    argv: Vec<String>,
    input: String,
}

fn describe_input() -> &'static str {
    match std::fs::metadata("/dev/stdin") {
        _ if std::io::stdin().is_terminal() => TYPED_INPUT,
        Ok(input) if input.file_type().is_char_device() => NO_INPUT,
        _ => "a pipe or a file",
    }
}

impl Logged {
    /// Yields the commands that the run's attempts have logged in `ledger`, latest first.
    fn all<'a>(ledger: &'a Path, state: &'a State) -> impl Iterator<Item = Self> + 'a {
        let attempts = (1..=state.steps.first().map_or(0, |step| step.attempt)).rev();
        attempts.filter_map(move |attempt| {
            let log = ledger.join(format!("logs/{}-{STEP}-{attempt}.log", state.opening.run));
            let log = std::fs::read_to_string(log).ok()?;
            let (line, salt) = log.strip_prefix("$ ")?.rsplit_once(SALT_LINE)?;
            let (line, input) = line.rsplit_once(INPUT_LINE)?;
            Some(Self { salt: salt.trim().into(), input: input.into(), argv: shlex::split(line)? })
        })
    }
}

impl OneLine {
    fn digest(&self, salt: &str) -> String {
        let [argv, shared] =
            [&self.argv, &self.shared].map(|it| netstrings(it.iter().map(|it| &**it)));
        digest(netstrings([salt, &argv, &shared]))
    }

    /// Finds the salt under which `state` has this very command.
    fn salt_in(&self, ledger: &Path, state: &State) -> Option<String> {
        let recorded = state.opening.inputs.get(Opening::COMMAND_LINE)?;
        Logged::all(ledger, state).map(|it| it.salt).find(|salt| self.digest(salt) == *recorded)
    }

    /// Reads back the command of a one-line run, if its log is here and its masks can be undone.
    /// A command that lacked the input that it had could pass without doing its work.
    pub(crate) fn of(ledger: &Path, state: &State, secrets: &Secrets) -> Option<Self> {
        let spec = &state.steps.first()?.spec;
        let can_have_its_input = |it: &Logged| {
            it.input == NO_INPUT || [&*it.input, describe_input()] == [TYPED_INPUT; 2]
        };
        let mut logged = Logged::all(ledger, state).take(1).filter(can_have_its_input).map(
            |Logged { argv, .. }| Self {
                argv: argv.iter().map(|word| secrets.unmask(word)).collect(),
                name: Some(state.opening.name.clone()),
                shared: spec.shared.clone(),
                expires_after: None,
                timeout: Some(spec.timeout),
            },
        );
        logged.find(|it| it.salt_in(ledger, state).is_some())
    }
}

impl Blueprint {
    /// Makes a run of one step, which runs `command` in `folder`. `earlier` is the ledger's folder
    /// and the run that this one goes on with.
    pub fn of_one_line(
        command: &OneLine,
        folder: &Path,
        run: impl FnOnce(&str) -> String,
        secrets: Arc<Secrets>,
        earlier: Option<(&Path, &State)>,
    ) -> Result<Self, Mistake> {
        let inherited =
            earlier.map(|it| &it.1.opening).filter(|it| folder.starts_with(&it.run_file));
        let name = (command.name.clone())
            .or(inherited.map(|opening| opening.name.clone()))
            .unwrap_or_else(|| name_of_folder(folder));
        let text = |value: &String| Text { value: value.clone(), line: 0 };
        let timeout = humantime::format_duration(command.timeout.unwrap_or(LONGEST)).to_string();
        let step = Step {
            id: text(&STEP.into()),
            timeout: Some(text(&timeout)),
            command: Some(Command::typed(
                command.argv.clone(),
                command.shared.iter().map(text).collect(),
            )),
            ..Step::default()
        };
        let file = RunFile {
            name: text(&name),
            expires_after: command.expires_after.as_ref().map(text),
            steps: vec![step],
            ..RunFile::default()
        };
        let salt = earlier.and_then(|(ledger, state)| command.salt_in(ledger, state));
        let salt = salt.unwrap_or_else(random_id);
        let document =
            Document { path: PathBuf::new(), text: String::new(), digest: String::new() };
        let mut blueprint = Self::new(document, file, folder.into(), run, secrets);
        blueprint.salt = Some(salt.clone());
        blueprint.compile(&Evidence::new())?;
        blueprint.draft.run_file = folder.to_string_lossy().into();
        blueprint.draft.inputs = [(Opening::COMMAND_LINE.into(), command.digest(&salt))].into();
        Ok(blueprint)
    }

    /// Whether a revision may only lengthen the run's life, since nobody has said how long it is.
    pub fn has_no_say_in_expiry(&self) -> bool {
        self.salt.is_some() && self.file.expires_after.is_none()
    }
}

pub(crate) fn name_of_folder(folder: &Path) -> String {
    folder.file_name().map_or("root".into(), |name| name.to_string_lossy().into())
}

/// Returns the log of a one-line run's command. Beside the known `secrets`, it masks what an
/// argument such as `--password VALUE` or `API_TOKEN=VALUE` gives away.
pub(crate) fn transcript(argv: &[String], salt: &str, secrets: &Secrets) -> String {
    let evident = credentials::in_arguments(argv);
    let mask = |word: &String| evident.mask(&secrets.mask(word));
    let line = Vec::from_iter(argv.iter().map(|word| shell_word(&mask(word)))).join(" ");
    format!("$ {line}{INPUT_LINE}{}{SALT_LINE}{salt}\n", describe_input())
}
