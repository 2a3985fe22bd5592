//! Reads what a `check` step asserts on.

use std::collections::BTreeMap;

use quittance_ledger::{Evidence, Place};
use quittance_planner::steps::check::Assessment;
use quittance_planner::world::{CheckWork, Source};
use serde_json::Value;

use super::Drivers;
use crate::assertion::assess;
use crate::cloud::{Class, Fault, HttpCall};
use crate::secrets::values_in;

type Variables = BTreeMap<&'static str, Value>;

impl Drivers {
    /// Reads the check's source and assesses each assertion.
    /// A failed read counts as an assertion that does not hold.
    pub(super) async fn read_back(&self, check: &CheckWork) -> Vec<Assessment> {
        let read = match &check.source {
            Source::Http { url, headers, sigv4, json } => {
                self.fetch(url, headers, sigv4.as_ref(), *json).await
            }
            Source::Objects { place: Place::Cluster(cluster), kind, namespace, name, labels } => {
                let items = async {
                    self.cluster(cluster)?
                        .items(kind, namespace.as_deref(), name.as_deref(), labels)
                        .await
                };
                items.await.map(|items| Variables::from([("items", items.into())]))
            }
            Source::Objects { .. } => Err(Fault::invalid("the check has no cluster")),
        };
        let mut variables = match read {
            Ok(variables) => variables,
            Err(fault) => {
                let saw = self.secrets.mask(&fault.to_string());
                return vec![Assessment {
                    assertion: "the source can be read".into(),
                    passed: false,
                    saw,
                }];
            }
        };
        let has_secrets = variables.get("items").is_some_and(|items| self.learn_secrets(items));
        variables.extend(check.variables.clone());
        let mask = |saw: &str| {
            if has_secrets {
                "values that are not shown, since they come from a Secret".into()
            } else {
                self.secrets.mask(saw)
            }
        };
        check.assertions.iter().map(|assertion| assess(assertion, &variables, &mask)).collect()
    }

    fn learn_secrets(&self, items: &Value) -> bool {
        let secrets: Vec<_> = items
            .as_array()
            .into_iter()
            .flatten()
            .filter(|item| item["kind"] == "Secret")
            .collect();
        for secret in &secrets {
            let name = secret["metadata"]["name"].as_str().unwrap_or_default();
            for (key, value) in values_in(secret) {
                self.secrets.learn_from_object(&format!("{name}/{key}"), &value);
            }
        }
        !secrets.is_empty()
    }

    async fn fetch(
        &self,
        url: &str,
        headers: &Evidence,
        sigv4: Option<&(String, String)>,
        json: bool,
    ) -> Result<Variables, Fault> {
        let (url, headers, sigv4) = (url.into(), headers.clone(), sigv4.cloned());
        let call = HttpCall { method: "GET".into(), url, headers, sigv4, ..HttpCall::default() };
        let (status, text) = self.exchange(&call).await?;
        let start = || self.quote(&text);
        let body = match serde_json::from_str(&text) {
            _ if matches!(status, 401 | 403) => {
                return Err(Fault::new(Class::Denied, format!("HTTP {status}"), start()));
            }
            _ if !json => text.into(),
            Ok(body) => body,
            Err(_) => {
                return Err(Fault::new(
                    Class::Invalid,
                    format!("HTTP {status} with a body that is not JSON"),
                    start(),
                ));
            }
        };
        Ok(Variables::from([("status", status.into()), ("body", body)]))
    }
}
