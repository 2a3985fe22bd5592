//! Keeps secrets where the run file sends them, and out of what is recorded.

use std::collections::BTreeSet;
use std::path::PathBuf;

use quittance_ledger::StepKind;
use quittance_planner::world::StackWork;

use super::Blueprint;
use super::files::Mistake;
use super::interpolate::{Reference, interpolate};
use super::parameters::Parameters;
use super::render::{Rendered, Renderer, UNKNOWN};
use crate::credentials;
use crate::secrets::Secrets;

impl Blueprint {
    /// Objects to each secret that only a manifest asks for. `asked` pairs secrets with files.
    pub(super) fn undeclared_secrets(&self, asked: &BTreeSet<(String, PathBuf)>) -> Vec<Mistake> {
        let is_declared =
            |name: &String| asked.contains(&(name.clone(), self.document.path.clone()));
        let undeclared = asked.iter().filter(|(name, _)| !is_declared(name));
        Vec::from_iter(undeclared.map(|(name, file)| {
            Mistake(format!(
                "{}: `${{{{ secrets.{name} }}}}`: {}",
                file.display(),
                undeclared_advice(name)
            ))
        }))
    }

    /// Objects to each variable that holds a credential which is not declared as a secret.
    pub(super) fn credentials_in_vars(&self, declared: &BTreeSet<String>) -> Vec<Mistake> {
        let undeclared = Secrets::default();
        credentials::learn_inherited(&undeclared, |name| !declared.contains(name));
        Vec::from_iter(self.vars.iter().filter_map(|(var, value)| {
            let name = undeclared.credential_in(value)?;
            let name = name.split('/').next()?;
            Some(Mistake(format!(
                "the variable {var} holds the credential in {name}, and variables are recorded; use `${{{{ secrets.{name} }}}}` in its place"
            )))
        }))
    }
}

pub(super) fn undeclared_advice(name: &str) -> String {
    format!(
        "the run file does not declare this secret; add `secrets: [{name}]` to it, or set `references: false` if the manifest means the text"
    )
}

impl Renderer<'_> {
    pub(super) fn declare_secrets(&mut self) -> Rendered<()> {
        for name in &self.blueprint.file.secrets {
            self.resolve(Reference::Secret(&name.value))
                .map_err(|why| self.mistake(name, format!("`secrets`: {why}")))?;
        }
        Ok(())
    }

    /// Objects to a recorded value in a `NoEcho` parameter, and masks whatever else it is given.
    pub(super) fn guard_no_echo(&mut self, work: &StackWork, written: &Parameters) -> Rendered<()> {
        let Blueprint { document, file, secrets, .. } = self.blueprint;
        let is_a_command = |id: &str| {
            let mut kinds =
                file.steps.iter().filter(|it| it.id.value == id).flat_map(|it| it.kinds());
            kinds.any(|it| it.kind() == StepKind::Command)
        };
        for name in &work.no_echo {
            let keys = [name.clone(), format!("{}{name}", work.output_prefix)];
            let mut has_references = false;
            for parameter in keys.iter().filter_map(|key| written.get(key)) {
                let checked =
                    interpolate(&parameter.as_written(document), |reference| match reference {
                        Reference::Var(_) => Err("use `${{ secrets.NAME }}`".into()),
                        Reference::Output { step, .. } if is_a_command(step) => {
                            Err("have the command produce a `parameters_file`".into())
                        }
                        _ => {
                            has_references = true;
                            Ok(String::new())
                        }
                    });
                if let Err(unfilled) = checked {
                    let (reference, fix) = (unfilled.reference, unfilled.why);
                    let why = format!(
                        "the parameter {name} is `NoEcho`, and `{reference}` is recorded in the ledger; {fix}"
                    );
                    self.object_to(document.mistake(parameter.line, why))?;
                }
            }
            let literal =
                work.parameters.get(name).filter(|it| !has_references && !it.contains(UNKNOWN));
            literal.inspect(|value| {
                secrets.learn_credential(&format!("{}/{name}", work.address.name), value)
            });
        }
        Ok(())
    }
}
