//! Reading inputs within stated limits, and saying where in them something is wrong.

use std::fmt::Display;
use std::fs::File;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Component, Path, PathBuf};

use quittance_ledger::digest;
use serde::de::DeserializeOwned;
use serde_saphyr::{DuplicateKeyPolicy, NonFiniteFloatPolicy, Options, UserMessageFormatter};
use sha2::{Digest, Sha256};
use walkdir::{DirEntry, WalkDir};

use super::limits::{MAX_DEPTH, MAX_FILE_BYTES, MAX_FILE_VALUES as MAX_NODES};

/// A mistake in an input, worded for the user.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[error("{0}")]
pub struct Mistake(pub String);

impl From<Mistake> for crate::Error {
    fn from(mistake: Mistake) -> Self {
        Self::Input(mistake.0)
    }
}

#[derive(Debug)]
pub struct Document {
    /// Empty for a one-line run.
    pub path: PathBuf,
    pub text: String,
    /// Of the bytes as stored, before any decoding.
    pub digest: String,
}

/// How a file's plain scalars and repeated keys are read.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Dialect {
    RunFile,
    /// A template is only inspected, so it is read leniently. CloudFormation has the last word.
    Template,
}

impl Document {
    pub fn read(path: &Path) -> Result<Self, String> {
        let mut bytes = Vec::new();
        let read = File::open(path)
            .and_then(|file| file.take(MAX_FILE_BYTES as u64 + 1).read_to_end(&mut bytes));
        read.map_err(|error| format!("cannot read {}: {error}", path.display()))?;
        if bytes.len() > MAX_FILE_BYTES {
            return Err(format!("{} is over the limit of 16 MiB; split it", path.display()));
        }
        match encoding_rs::UTF_8.decode(&bytes) {
            (text, _, false) => {
                Ok(Self { path: path.into(), text: text.into(), digest: digest(&bytes) })
            }
            _ => Err(format!("{} is not UTF-8; save it as UTF-8", path.display())),
        }
    }

    pub fn at(&self, line: u64) -> String {
        match self.path.as_os_str().is_empty() {
            true => "the command line".into(),
            false => format!("{}:{}", self.path.display(), line.max(1)),
        }
    }

    pub fn mistake(&self, line: u64, what: impl Display) -> Mistake {
        Mistake(format!("{}: {what}", self.at(line)))
    }

    /// Finds the first line from `start` on that holds `needle`, or else returns `start`. This
    /// locates values that are parsed without positions.
    pub fn line_of(&self, needle: &str, start: u64) -> u64 {
        let mut lines = (1..).zip(self.text.lines()).skip(start.saturating_sub(1) as usize);
        lines.find(|(_, line)| line.contains(needle)).map_or(start, |(number, _)| number)
    }

    /// Parses each YAML or JSON document in the file that is not empty.
    pub fn parse<T: DeserializeOwned>(&self, dialect: Dialect) -> Result<Vec<T>, Mistake> {
        serde_saphyr::from_multiple_with_options(&self.text, options(dialect)).map_err(|error| {
            let line = error.location().map_or(1, |location| location.line());
            let written = self.text.lines().nth(line.saturating_sub(1) as usize);
            self.mistake(line, explain(error.original_error(), written.unwrap_or_default()))
        })
    }
}

/// Errors show no snippet, since the line next to a mistake may hold a Secret.
pub fn options(dialect: Dialect) -> Options {
    serde_saphyr::options! {
        with_snippet: false,
        // A commit such as 12e4567 reads as an infinite number, and its text is still needed.
        non_finite_float_policy: NonFiniteFloatPolicy::PassThrough,
        legacy_octal_numbers: false,
        leading_zero_numbers_as_strings: true,
        strict_booleans: dialect == Dialect::RunFile,
        duplicate_keys: if dialect == Dialect::RunFile { DuplicateKeyPolicy::Error } else { DuplicateKeyPolicy::LastWins },
        alias_limits: serde_saphyr::alias_limits! { max_total_replayed_events: MAX_NODES },
        budget: serde_saphyr::budget! {
            max_nodes: MAX_NODES,
            max_events: 4 * MAX_NODES,
            max_depth: MAX_DEPTH,
            max_documents: MAX_NODES,
            max_total_scalar_bytes: 2 * MAX_FILE_BYTES,
            enforce_alias_anchor_ratio: false,
        },
    }
}

fn explain(error: &serde_saphyr::Error, line: &str) -> String {
    use serde_saphyr::Error::*;
    let column = error.location().map_or(1, |location| location.column());
    let needs = |what: &str| format!("the value at column {column} must be {what}");
    match error {
        SerdeUnknownField { field, expected, .. } => {
            let keys = expected.iter().copied().filter(|key| *key != "$schema");
            format!("unknown key `{field}`; {}", suggest(field, keys))
        }
        SerdeMissingField { field, .. } => format!("`{field}` is missing; add it"),
        DuplicateMappingKey { key: Some(key), .. } => format!("`{key}` is given twice; keep one"),
        Unexpected { expected: "sequence start", .. } => {
            needs("a list; write `[a, b]`, or start each item with `- `")
        }
        Unexpected { expected: "mapping start", .. } => {
            needs("keys with values, as in `key: value`")
        }
        Unexpected { expected: "string scalar", .. } => {
            needs("text; put it in quotes, and join the items of a list with commas")
        }
        SerdeInvalidType { expected, .. } => needs(expected),
        InvalidScalar { ty: "u32", .. } => needs("a whole number, 0 or more"),
        InvalidBooleanStrict { .. } => needs("`true` or `false`"),
        NullIntoString { .. } => "a value is empty; give one, or remove its key".into(),
        _ if error.budget_breach().is_some()
            || matches!(error, AliasReplayLimitExceeded { .. }) =>
        {
            format!(
                "it is over a limit ({MAX_NODES} values with aliases expanded, {MAX_DEPTH} levels); split it: {error}"
            )
        }
        _ => {
            let hint = syntax_hint(line)
                .filter(|_| matches!(error, ExternalMessage { .. }) || line.contains('\u{a0}'));
            format!(
                "{}{}",
                error.render_with_formatter(&UserMessageFormatter),
                hint.unwrap_or_default()
            )
        }
    }
}

/// Names the usual cause of a syntax error in `line`, to go after the parser's own message.
pub fn syntax_hint(line: &str) -> Option<&'static str> {
    if line.contains('\u{a0}') {
        return Some("; there is a no-break space, so retype the spaces");
    }
    if line.trim_start_matches(' ').starts_with('\t') {
        return Some("; indent with spaces");
    }
    line.contains("${{").then_some("; inside `{…}` or `[…]`, put quotes around a value with `${{`")
}

/// Points to the choice closest to `wrong`, or lists them all.
pub fn suggest<'a>(wrong: &str, choices: impl IntoIterator<Item = &'a str>) -> String {
    let choices: Vec<_> = choices.into_iter().collect();
    let likeness =
        |choice: &str| strsim::jaro_winkler(&wrong.to_lowercase(), &choice.to_lowercase());
    match choices.iter().max_by(|one, other| likeness(one).total_cmp(&likeness(other))) {
        Some(closest) if likeness(closest) > 0.8 => format!("did you mean `{closest}`?"),
        Some(_) => format!("the choices are {}", choices.join(", ")),
        None => "there are none".into(),
    }
}

/// Turns `./a/b/` into `a/b`, so that one file has one name.
pub fn tidy(path: impl AsRef<Path>) -> PathBuf {
    path.as_ref().components().filter(|component| *component != Component::CurDir).collect()
}

/// Lists the files at or under `path`, in order. Hidden entries and `.lock` files at the top are
/// left out, since editors and the CDK CLI use them as scratch files.
pub fn files_under(path: &Path) -> Result<Vec<PathBuf>, String> {
    let wanted = |entry: &DirEntry| {
        entry.depth() == 0 || !entry.file_name().as_encoded_bytes().starts_with(b".")
    };
    let mut files = Vec::new();
    for entry in
        WalkDir::new(path).follow_links(true).sort_by_file_name().into_iter().filter_entry(wanted)
    {
        let entry = entry.map_err(|error| match error.io_error() {
            Some(cause) => {
                format!("cannot read {}: {cause}", error.path().unwrap_or(path).display())
            }
            None => error.to_string(),
        })?;
        let lock = entry.depth() == 1
            && entry.path().extension().is_some_and(|extension| extension == "lock");
        if entry.file_type().is_file() && !lock {
            files.push(entry.into_path());
        }
    }
    Ok(files)
}

/// Returns the SHA-256 of a file, or of the lines `DIGEST  PATH` for the files in a folder.
pub fn digest_path(path: &Path) -> Result<String, String> {
    if !path.is_dir() {
        return digest_file(path)
            .map_err(|error| format!("cannot read {}: {error}", path.display()));
    }
    let line = |file: &PathBuf| {
        Ok(format!(
            "{}  {}\n",
            digest_path(file)?,
            file.strip_prefix(path).unwrap_or(file).display()
        ))
    };
    files_under(path)?.iter().map(line).collect::<Result<String, String>>().map(digest)
}

/// Opens a file that a command could have replaced. Reading a FIFO or a device might never end.
pub fn open_regular(path: &Path) -> std::io::Result<File> {
    let file = File::options().read(true).custom_flags(nix::libc::O_NONBLOCK).open(path)?;
    match file.metadata()?.is_file() {
        true => Ok(file),
        false => Err(std::io::Error::other("it is not a regular file")),
    }
}

fn digest_file(path: &Path) -> std::io::Result<String> {
    let (mut file, mut hash, mut block) = (open_regular(path)?, Sha256::new(), vec![0; 1 << 16]);
    loop {
        match file.read(&mut block)? {
            0 => return Ok(hex::encode(hash.finalize())),
            read => hash.update(&block[..read]),
        }
    }
}
