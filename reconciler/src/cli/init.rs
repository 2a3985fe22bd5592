//! `init`: a run file whose one step suits the project in its folder.

use std::io::Write;
use std::path::Path;

use quittance_replay::shell_word;
use serde_json::json;
use walkdir::WalkDir;

use super::output::Output;
use crate::Error;
use crate::runfile::name_of_folder;

const STARTER: &str = include_str!("starter.yaml");
/// For a project with no chart. The first file that exists decides. Terraform and the CDK are left
/// out, since they would update the project's real deployment.
const COMMANDS: [(&str, &str); 8] = [
    ("kustomization.yaml", "kubectl apply -k ."),
    ("pytest.ini", "pytest"),
    ("conftest.py", "pytest"),
    ("tests/conftest.py", "pytest"),
    ("pyproject.toml", "pytest"),
    ("package.json", "npm test"),
    ("go.mod", "go test -count=1 ./..."),
    ("Cargo.toml", "cargo test"),
];
/// For any other project: the least that shows a cloud being reached and left clean.
const TRIALS: [(&str, &str); 2] = [
    ("kubectl", r#"kubectl create configmap "$QUITTANCE_RUN""#),
    ("aws", r#"aws sqs create-queue --queue-name "$QUITTANCE_RUN""#),
];

pub fn run(file: &Path, out: &Output) -> Result<u8, Error> {
    let cannot = |error| {
        Error::Input(format!("cannot write {}: {error}; nothing was changed", file.display()))
    };
    let mut folder = std::path::absolute(file).map_err(cannot)?;
    folder.pop();
    let command = command_for(&folder);
    let text = STARTER
        .replace("COMMAND", &command)
        .replace("RELEASE", &json!(name_of_folder(&folder)).to_string());
    std::fs::File::create_new(file)
        .and_then(|mut it| it.write_all(text.as_bytes()))
        .map_err(cannot)?;
    let said =
        format!("wrote {}, whose one step is `{command}`; `quittance run` runs it", file.display());
    out.result(&json!({"file": file}), &said)
}

fn command_for(folder: &Path) -> String {
    let files = WalkDir::new(folder).max_depth(3).into_iter().flatten();
    let charts = files.filter(|it| it.file_name() == "Chart.yaml");
    let outermost = charts.min_by_key(|it| (it.depth(), it.path().to_owned()));
    if let Some(chart) =
        outermost.as_ref().and_then(|it| it.path().parent()?.strip_prefix(folder).ok())
    {
        let chart = shell_word(&format!("./{}", chart.display()));
        return format!(
            r#"helm install app {chart} -n "$QUITTANCE_RUN" --create-namespace --wait"#
        );
    }
    let usual = COMMANDS.iter().find(|(sign, _)| folder.join(sign).is_file());
    let installed = || TRIALS.iter().find(|(tool, _)| which::which(tool).is_ok());
    usual.or_else(installed).unwrap_or(&TRIALS[0]).1.into()
}
