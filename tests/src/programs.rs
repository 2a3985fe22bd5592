//! Where the programs under test, and the tools beside them, come from.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use serde_json::Value;

pub fn checkout() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).parent().expect("the tests are inside the workspace")
}

pub(crate) fn python(script: &str) -> Command {
    let mut command = Command::new("python3");
    command.arg("-B").arg(checkout().join("tests/lab").join(script));
    command
}

/// The folder of a group's programs, which are installed on first use.
pub fn tool(group: &str) -> PathBuf {
    static FOLDERS: Mutex<BTreeMap<String, PathBuf>> = Mutex::new(BTreeMap::new());
    let folders = || FOLDERS.lock().expect("nothing panics while it is held");
    let known = folders().get(group).cloned();
    let folder = known.unwrap_or_else(|| install(group));
    folders().insert(group.into(), folder.clone());
    folder
}

fn install(group: &str) -> PathBuf {
    let output = python("install.py")
        .arg(group)
        .stderr(Stdio::inherit())
        .output()
        .expect("the lab needs python3");
    assert!(output.status.success(), "the lab could not install {group}");
    String::from_utf8_lossy(&output.stdout).trim().into()
}

/// The folder that holds freshly built binaries.
#[derive(Clone)]
pub struct Binaries(pub PathBuf);

pub fn cargo() -> Command {
    let mut cargo = Command::new(env!("CARGO"));
    // Build scripts watch these, and cargo sets them for the program that it is running.
    for (name, _) in std::env::vars_os() {
        if ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR"]
            .iter()
            .any(|it| name.to_string_lossy().starts_with(it))
        {
            cargo.env_remove(name);
        }
    }
    cargo.current_dir(checkout());
    cargo
}

pub fn cargo_build(arguments: &[&str]) -> Binaries {
    let mut cargo = cargo();
    cargo.args(["build", "--message-format=json-render-diagnostics"]).args(arguments);
    let output = cargo.stderr(Stdio::inherit()).output().expect("cargo runs");
    assert!(output.status.success(), "the build failed");
    let mut messages =
        serde_json::Deserializer::from_slice(&output.stdout).into_iter::<Value>().flatten();
    let binary = messages.find_map(|it| {
        it["executable"].as_str().filter(|_| it["target"]["name"] == "quittance").map(PathBuf::from)
    });
    Binaries(
        binary
            .and_then(|path| path.parent().map(Path::to_owned))
            .expect("the build makes quittance"),
    )
}

/// Writes the archive, the wheel and their checksums to `out`.
pub fn pack(binaries: &Binaries, out: &Path) {
    let status = python("dist.py").current_dir(checkout()).args([&binaries.0, out]).status();
    assert!(status.expect("packing needs python3").success(), "the binaries could not be packed");
}
