//! `check` steps.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use quittance_ledger::{Place, StepDefinition, StepKind};
use quittance_planner::world::{CheckWork, Source, Work};
use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value, json};

use super::{ClusterUse, Step, StepKeys, cluster_of};
use crate::runfile::interpolate::interpolate;
use crate::runfile::limits::Size;
use crate::runfile::render::{Rendered, Renderer, Use, unfilled};
use crate::runfile::schema::{Text, Texts, or_empty};

/// Reads something back until every assertion holds.
#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Check {
    pub http: Option<HttpSource>,
    pub kubernetes: Option<ObjectSource>,
    /// CEL expressions over `status` and `body`, or `items`; and `vars`, `steps`, `run` and `aws`.
    pub assert: Vec<Text>,
    pub cluster: Option<Text>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct HttpSource {
    pub url: Text,
    /// The AWS service to sign the request for, such as `execute-api`.
    pub sigv4: Option<Text>,
    pub region: Option<Text>,
    #[serde(default, deserialize_with = "or_empty")]
    pub headers: Texts,
    /// With false, `body` is text. Default true.
    pub json: Option<bool>,
}

#[derive(Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct ObjectSource {
    /// `Kind`, or `Kind.group`.
    pub kind: Text,
    pub namespace: Option<Text>,
    pub name: Option<Text>,
    #[serde(default, deserialize_with = "or_empty")]
    pub labels: Texts,
    pub cluster: Option<Text>,
}

impl StepKeys for Check {
    fn kind(&self) -> StepKind {
        StepKind::Check
    }

    fn render(
        &self,
        renderer: &mut Renderer,
        step: &Step,
        spec: &StepDefinition,
    ) -> Rendered<Work> {
        renderer.check(self, cluster_of(spec), step.id.line)
    }

    fn default_timeout(&self) -> Duration {
        Duration::from_secs(300)
    }

    fn uses_aws(&self) -> bool {
        self.http.as_ref().is_some_and(|http| http.sigv4.is_some())
    }

    fn cluster_use(&self) -> ClusterUse {
        if self.kubernetes.is_some() { ClusterUse::Always } else { ClusterUse::Never }
    }

    fn cluster(&self) -> Option<&Text> {
        self.kubernetes.as_ref().and_then(|it| it.cluster.as_ref()).or(self.cluster.as_ref())
    }
}

impl Renderer<'_> {
    fn check(&mut self, check: &Check, place: Place, line: u64) -> Rendered<Work> {
        let document = &self.blueprint.document;
        let source = match (&check.http, &check.kubernetes) {
            _ if check.assert.is_empty() => {
                return Err(
                    document.mistake(line, "`assert` is empty, so the check could never fail")
                );
            }
            (Some(http), None) => {
                let region = self.region(http.region.as_ref())?;
                Source::Http {
                    url: self.text(&http.url, Use::Value)?,
                    headers: self.map(&http.headers, Use::Value)?,
                    sigv4: self.optional(http.sigv4.as_ref())?.map(|service| (service, region)),
                    json: http.json.unwrap_or(true),
                }
            }
            (None, Some(objects)) => Source::Objects {
                place,
                kind: self.name(&objects.kind)?,
                namespace: self.optional(objects.namespace.as_ref())?,
                name: self.optional(objects.name.as_ref())?,
                labels: self.map(&objects.labels, Use::Name)?,
            },
            _ => {
                return Err(document.mistake(
                    line,
                    "a check reads either `http` or `kubernetes`; give exactly one",
                ));
            }
        };
        let assertion = |text: &Text| {
            let refused =
                "a value could become code here; use the CEL variables vars, steps, run and aws";
            let expression = interpolate(&text.value, |_| Err(refused.into()))
                .map_err(|it| unfilled(document, text.line, it))?;
            crate::assertion::compile(&expression)
                .map_err(|why| document.mistake(text.line, why))?;
            Ok(expression.trim().to_owned())
        };
        let assertions: Vec<String> =
            check.assert.iter().map(assertion).collect::<Rendered<_>>()?;
        for (index, step) in self.blueprint.file.steps.iter().enumerate() {
            let id = &step.id.value;
            let mentions =
                [format!("steps.{id}."), format!("steps['{id}']"), format!("steps[\"{id}\"]")];
            if assertions
                .iter()
                .any(|assertion| mentions.iter().any(|mention| assertion.contains(mention)))
            {
                self.touched.steps.insert(index);
            }
        }
        // Each check holds a copy of the variables.
        let copied = Size::of_text(self.blueprint.vars.values().map(String::len).sum());
        self.touched.size.spend(copied).map_err(|why| document.mistake(line, why))?;
        Ok(Work::Check(Arc::new(CheckWork { source, assertions, variables: self.variables() })))
    }

    fn variables(&self) -> BTreeMap<&'static str, Value> {
        let mut steps = json!({});
        for (step, outputs) in self.attempt.iter().flat_map(|attempt| &attempt.outputs) {
            steps[step] = json!({"outputs": {}});
            for (name, value) in outputs {
                let value = json!(self.blueprint.secrets.unmask(value));
                match name.rsplit_once('/') {
                    Some((stack, name)) => steps[step]["stacks"][stack]["outputs"][name] = value,
                    None => steps[step]["outputs"][name] = value,
                }
            }
        }
        let aws = self.aws.map(|aws| {
            json!({"account": aws.account, "partition": aws.partition, "region": aws.regions.first(), "regions": aws.regions})
        });
        let run = json!({"id": self.blueprint.run});
        BTreeMap::from([
            ("vars", json!(self.blueprint.vars)),
            ("steps", steps),
            ("run", run),
            ("aws", json!(aws)),
        ])
    }
}
