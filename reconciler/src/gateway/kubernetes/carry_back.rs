//! What a command has changed in the kubeconfig that it was lent. Later steps count on a login or on
//! a switch of context, so those go on into the user's own file, where the command meant them to go.

use std::sync::Arc;

use quittance_planner::world::object::items;
use serde_json::{Value, json};

use super::TOKEN_PREFIX;
use super::contexts::USER;
use super::lent::{Lent, POLL, version_of};
use crate::cloud::Fault;
use crate::kube::kubeconfig_edits::{edit_entry, replace, use_context};
use crate::kube::{kubeconfig, text};
use crate::locks::locked;
use crate::runfile::read_as_kubectl;

/// Each list of a kubeconfig, and the key of its entries' settings. Contexts refer to the other two.
const SECTIONS: [(&str, &str); 3] =
    [("clusters", "cluster"), ("users", "user"), ("contexts", "context")];

fn entry<'a>(config: &'a Value, section: &str, name: &Value) -> &'a Value {
    items(&config[section]).find(|it| it["name"] == *name).unwrap_or(&Value::Null)
}

fn users_kubeconfig() -> Value {
    kubeconfig::read().map(|it| json!(it)).unwrap_or_default()
}

impl Lent {
    /// A script may save what `kubectl config view --flatten` prints over the user's own file, which
    /// then leads to the gateway. The file is put back, with whatever else the script has changed.
    pub fn restore_overwritten(&self) -> Result<(), Fault> {
        let is_ours = |cluster: &Value| self.leads_to_the_gateway(&cluster["cluster"]["server"]);
        for (path, original) in locked(&self.originals).iter_mut() {
            let changed = std::fs::read(&path).ok().filter(|it| it != original);
            let read =
                changed.and_then(|it| Some((it, read_as_kubectl(path).ok()?.into_iter().next()?)));
            match read {
                Some((_, saved)) if items(&saved["clusters"]).any(is_ours) => {
                    replace(path, &original).map_err(kubeconfig::unusable)?;
                    self.carry_back(&saved)?;
                }
                Some((bytes, _)) => *original = bytes,
                None => {}
            }
        }
        Ok(())
    }

    /// The command may need the file again, and this process may not live to see its end.
    pub async fn guard_originals(self: Arc<Self>) {
        let mut seen = Vec::new();
        loop {
            let versions =
                Vec::from_iter(locked(&self.originals).iter().map(|(path, _)| version_of(path)));
            if std::mem::replace(&mut seen, versions) != seen {
                // `close` tries again, and reports a failure.
                _ = self.restore_overwritten();
            }
            tokio::time::sleep(POLL).await;
        }
    }

    /// Copies the settings that have changed, and deletes no entry.
    pub fn carry_back(&self, edited: &Value) -> Result<(), Fault> {
        for (section, key) in SECTIONS {
            let theirs = users_kubeconfig();
            for new in items(&edited[section]) {
                let (name, after) = (&new["name"], &new[key]);
                let before = &entry(&self.document, section, name)[key];
                let is_the_gateways = match before {
                    Value::Null => {
                        self.leads_to_the_gateway(&after["server"])
                            || text(&after["token"]).starts_with(TOKEN_PREFIX)
                    }
                    _ => entry(&theirs, section, name).is_null(),
                };
                let leads_nowhere =
                    key == "context" && entry(&theirs, "clusters", &after["cluster"]).is_null();
                if before != after && !is_the_gateways && !leads_nowhere {
                    edit_entry(section, text(name), |real| merge(&mut real[key], before, after))?;
                }
            }
        }
        let current = &edited["current-context"];
        let exists = [edited, &users_kubeconfig()]
            .iter()
            .all(|it| !entry(it, "contexts", current).is_null());
        match exists && self.document["current-context"] != *current {
            true => use_context(text(current)),
            false => Ok(()),
        }
    }
}

/// Makes the changes from `before` to `after` in `real`, which has settings that neither shows.
fn merge(real: &mut Value, before: &Value, after: &Value) {
    let mut settings = real.as_object().cloned().unwrap_or_default();
    let changed = |side: &Value| {
        let keys = side.as_object().into_iter().flatten().map(|(key, _)| key.clone());
        Vec::from_iter(keys.filter(|key| before[key] != after[key]))
    };
    // A certificate is given as data or as a path, and the one replaces the other.
    for key in changed(before) {
        settings.remove(key.trim_end_matches("-data"));
        settings.remove(&key);
    }
    for key in changed(after).into_iter().filter(|key| key != "user" || after[key] != USER) {
        settings.remove(key.trim_end_matches("-data"));
        settings.remove(&format!("{key}-data"));
        settings.insert(key.clone(), after[&key].clone());
    }
    *real = settings.into();
}
