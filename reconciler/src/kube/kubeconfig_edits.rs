//! Changes the user's kubeconfig, where kubectl or a tracked command would have done so.

use std::fs::File;
use std::io::Write;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use quittance_ledger::{private_folder, random_id};
use serde_json::{Value, json};

use super::items;
use super::kubeconfig::{paths, unusable};
use crate::cloud::{Class, Fault};
use crate::runfile::read_as_kubectl;

/// Changes the entry `name` of a section such as `users`, and adds it if no file has it.
pub(crate) fn edit_entry(
    section: &str,
    name: &str,
    change: impl FnOnce(&mut Value),
) -> Result<(), Fault> {
    let position = |file: &Value| items(&file[section]).position(|it| it["name"] == name);
    edit(
        |file| position(file).is_some(),
        |file| {
            let mut entries = Vec::from_iter(items(&file[section]).cloned());
            let position = position(file).unwrap_or(entries.len());
            entries.resize(entries.len().max(position + 1), json!({"name": name}));
            change(&mut entries[position]);
            file[section] = entries.into();
        },
    )
}

pub(crate) fn use_context(name: &str) -> Result<(), Fault> {
    edit(|_| true, |file| file["current-context"] = name.into())
}

/// Changes the first file that `fits`, or else the first that exists, or else makes the first.
fn edit(fits: impl Fn(&Value) -> bool, change: impl FnOnce(&mut Value)) -> Result<(), Fault> {
    let read = |path: PathBuf| {
        let document = read_as_kubectl(&path).map_err(unusable)?.into_iter().find(Value::is_object);
        Ok::<_, Fault>((path, document.unwrap_or_else(empty)))
    };
    let files =
        Result::<Vec<_>, _>::from_iter(paths().into_iter().filter(|it| it.exists()).map(read))?;
    let new = paths().into_iter().next().map(|path| (path, empty()));
    let chosen = files.iter().find(|(_, file)| fits(file)).or(files.first()).cloned().or(new);
    let (path, mut file) = chosen.ok_or_else(|| unusable("`KUBECONFIG` names no file"))?;
    change(&mut file);
    let text = serde_saphyr::to_string(&file).map_err(unusable)?;
    replace(&path, &text).map_err(|error| {
        Fault::caused_by(Class::Invalid, format!("{} cannot be written", path.display()), error)
    })
}

fn empty() -> Value {
    json!({"apiVersion": "v1", "kind": "Config"})
}

/// A crash leaves the old file or the new one, and never half of the user's logins.
pub(crate) fn replace(path: &Path, text: impl AsRef<[u8]>) -> std::io::Result<()> {
    let path = path.canonicalize().unwrap_or(path.into());
    private_folder().create(path.parent().unwrap_or(&path))?;
    let draft = path.with_extension(&random_id()[..8]);
    let mut file = File::options().write(true).create_new(true).mode(0o600).open(&draft)?;
    file.write_all(text.as_ref())?;
    file.sync_all()?;
    std::fs::rename(draft, path)
}
