//! What the planner must know of a type.

use serde::Deserialize;

#[derive(Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields)]
pub struct Traits {
    /// Data that no deployment could make again.
    pub holds_data: bool,
    /// A stack can leave a snapshot of it.
    pub has_snapshots: bool,
    /// The log groups that its service makes for it. `{}` stands for the last segment of its name,
    /// and a name that ends in a slash stands for all that start with it.
    pub log_groups: Vec<String>,
    /// What is named after it goes with it, even without `purge`.
    pub owns_namesakes: bool,
    /// Network plugins leak these, and they hold nothing.
    pub owns_detached_interfaces: bool,
    /// Services make one of its name again whenever they miss it.
    pub is_made_on_demand: bool,
    /// Its scheduled deletion can be cancelled.
    pub can_be_restored: bool,
    /// A member's name is known to follow from its physical id on AWS itself. So "not found" shows
    /// its absence even if no read has found it.
    pub name_is_certain: bool,
    /// The type that it is surely deleted with, and means nothing without.
    pub part_of: Option<String>,
    /// While it exists, the user's code may run and create things.
    pub runs_code: bool,
    pub is_checked: bool,
    pub has_links: bool,
    pub can_be_busy: bool,
}

impl Traits {
    pub fn log_groups_of(&self, name: &str) -> impl Iterator<Item = String> {
        let last = name.rsplit('/').next().unwrap_or(name);
        self.log_groups.iter().map(move |pattern| pattern.replace("{}", last))
    }
}
