//! What a command has changed in the kubeconfig that it was lent. Later steps count on a login or on
//! a switch of context, so those go on into the user's own file, where the command meant them to go.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::contexts::USER;
use crate::cloud::Fault;
use crate::drivers::kube::kubeconfig_edits::{edit_entry, use_context};
use crate::drivers::kube::{items, kubeconfig, text};
use crate::runfile::read_as_kubectl;

pub(super) struct Lent {
    pub file: PathBuf,
    pub document: Value,
    /// False if the run file decides where the step works.
    pub is_carried_back: bool,
}

fn entry<'a>(config: &'a Value, section: &str, name: &Value) -> &'a Value {
    items(&config[section]).find(|it| it["name"] == *name).unwrap_or(&Value::Null)
}

impl Lent {
    pub fn edited(&self) -> Option<Value> {
        let text = self.document.to_string();
        let is_edited =
            self.file.is_file() && std::fs::read(&self.file).is_ok_and(|it| it != text.as_bytes());
        is_edited.then(|| read_as_kubectl(&self.file).ok()?.into_iter().next())?
    }

    /// Returns the context whose port `cluster` leads to, unless it leads around the gateway.
    fn context_behind(&self, cluster: &Value) -> Option<&Value> {
        let server = &cluster["cluster"]["server"];
        items(&self.document["clusters"])
            .find(|it| it["cluster"]["server"] == *server)
            .map(|it| &it["name"])
    }

    fn added_clusters<'a>(&self, edited: &'a Value) -> impl Iterator<Item = &'a Value> {
        items(&edited["clusters"]).filter(|it| self.context_behind(it).is_none())
    }

    /// Lists the hosts. The rest of a URL can hold a password.
    pub fn added_servers(&self, edited: &Value) -> Vec<String> {
        let host = |cluster: &Value| {
            Some(text(&cluster["cluster"]["server"]).parse::<http::Uri>().ok()?.host()?.to_owned())
        };
        self.added_clusters(edited).map(|it| host(it).unwrap_or("a-server".into())).collect()
    }

    pub fn carry_back(&self, edited: &Value) -> Result<(), Fault> {
        if !self.is_carried_back {
            return Ok(());
        }
        let put = |section, new: &Value| {
            edit_entry(section, text(&new["name"]), |old| *old = new.clone())
        };
        let theirs = kubeconfig::read().map(|it| json!(it)).unwrap_or_default();
        self.added_clusters(edited).try_for_each(|cluster| put("clusters", cluster))?;
        items(&edited["users"])
            .filter(|it| it["name"] != USER)
            .try_for_each(|user| put("users", user))?;
        for context in items(&edited["contexts"])
            .filter(|it| *it != entry(&self.document, "contexts", &it["name"]))
        {
            let mut context = context.clone();
            if let Some(name) =
                self.context_behind(entry(edited, "clusters", &context["context"]["cluster"]))
            {
                let real = &entry(&theirs, "contexts", name)["context"];
                if real.is_null() {
                    continue;
                }
                context["context"]["cluster"] = real["cluster"].clone();
                if context["context"]["user"] == USER {
                    context["context"]["user"] = real["user"].clone();
                }
            }
            put("contexts", &context)?;
        }
        let current = text(&edited["current-context"]);
        match current.is_empty() || self.document["current-context"] == current {
            true => Ok(()),
            false => use_context(current),
        }
    }
}
