//! What lies in a resource, uses it, or was made for it.

use quittance_catalog::{self as catalog, Row, Source};
use quittance_planner::world::aws::LOG_GROUP;
use quittance_planner::world::calls::LOGS_TO;
use serde_json::Value;

use super::item::shows_absence;
use crate::aws::client::{entries, text};
use crate::aws::{Arn, Region, gather};
use crate::cloud::{Class, Fault, Relation, Relative, Sighting, Target, fact};

const PARAMETER: &str = "AWS::SSM::Parameter";

fn checked(kind: &str) -> Result<&'static Row, Fault> {
    catalog::checked(kind).ok_or_else(|| Fault::invalid(format!("{kind} has no checked row")))
}

impl Region<'_> {
    /// `row` is the one that can read the target by its name, if any can.
    pub(in crate::aws) async fn relatives_by(
        &self,
        row: Option<&'static Row>,
        target: &Target,
    ) -> Result<Vec<Relative>, Fault> {
        let mut relatives = Relation::NamedAfter.of(self.log_groups_of(target).await?);
        if let Some(row) = row {
            let searches =
                Vec::from_iter(row.relatives.iter().map(|it| self.search(row, it, target)));
            relatives.extend(gather(searches).await?.into_iter().flatten());
        }
        if relatives.iter().any(|relative| relative.relation == Relation::NamedAfter) {
            let successor = match row {
                Some(row) => self.get(row, &target.address.name).await?,
                None => self.successor_of(target).await?,
            };
            relatives.extend(Relation::SameName.of(successor));
        }
        Ok(relatives)
    }

    /// A late log line brings one back.
    async fn log_groups_of(&self, target: &Target) -> Result<Vec<Sighting>, Fault> {
        let (traits, row) = (catalog::traits(&target.address.kind), checked(LOG_GROUP)?);
        let mut names = Vec::from_iter(LOGS_TO.of(target).map(String::from));
        for name in traits.iter().flat_map(|it| it.log_groups_of(&target.address.name)) {
            match name.ends_with('/') {
                true => names.extend(
                    self.list_by_prefix(row, Some(&name)).await?.into_iter().map(|it| it.name),
                ),
                false => names.push(name),
            }
        }
        Ok(gather(names.iter().map(|name| self.get(row, name)))
            .await?
            .into_iter()
            .flatten()
            .collect())
    }

    async fn search(
        &self,
        row: &'static Row,
        wanted: &catalog::Relative,
        target: &Target,
    ) -> Result<Vec<Relative>, Fault> {
        let relation = match wanted.relation {
            catalog::Relation::Inside => Relation::Inside,
            catalog::Relation::UsedBy => Relation::User,
            catalog::Relation::NamedAfter => Relation::NamedAfter,
            catalog::Relation::Provisioned => Relation::ProvisionedFor,
        };
        let is_an_obstacle = matches!(relation, Relation::Inside | Relation::User);
        if is_an_obstacle && target.is_absent {
            return Ok(Vec::new());
        }
        let mut found = match self.find_relatives(row, wanted, target).await {
            // The service itself refuses the deletion if one is in the way.
            Err(fault) if is_an_obstacle && fault.class == Class::Denied => Vec::new(),
            found => found?,
        };
        found.retain(|it| !fact::IMPLICIT.of(it) && (it.marks.show_a_run() || !wanted.only_marked));
        Ok(relation.of(found))
    }

    async fn find_relatives(
        &self,
        row: &'static Row,
        wanted: &catalog::Relative,
        target: &Target,
    ) -> Result<Vec<Sighting>, Fault> {
        let (name, other) = (&target.address.name, checked(&wanted.kind)?);
        let picked = match &wanted.search {
            Source::Item { pick } => match self.item(row, name).await? {
                Some(item) => item.get(pick)?,
                None => Value::Null,
            },
            Source::Call(call) => {
                // Once it has gone, only its record has its facts.
                let (mut scope, input) = (self.scope_at(row, name)?, call.input.to_string());
                for fact in row.facts.keys().filter(|it| input.contains(&format!("{{{it}}}"))) {
                    let Some(value) = target.facts.get(fact).filter(|it| !it.is_empty()) else {
                        return Ok(Vec::new());
                    };
                    scope.insert(fact.clone(), value.as_str().into());
                }
                match self.read(call, &Value::Null, &scope).await {
                    Err(fault) if shows_absence(row, &fault) => Value::Null,
                    picked => picked?,
                }
            }
        };
        // A list of ARNs can have those of other types, and of accounts that AWS runs for itself.
        let is_of_the_type = |it: &Value| {
            let arn = text(it).and_then(|id| Some((id, Arn::parse(id)?)));
            arn.is_none_or(|(id, arn)| {
                other.has_arns_like(id) && ["", &*self.caller.account].contains(&arn.account)
            })
        };
        let listed =
            self.listed(other, entries(picked).into_iter().filter(is_of_the_type).collect())?;
        self.read_listed(other, listed).await
    }

    /// Lists every parameter at any depth below `paths`.
    pub(in crate::aws) async fn parameters_under(
        &self,
        paths: &[&str],
    ) -> Result<Vec<Sighting>, Fault> {
        let (row, mut names) = (checked(PARAMETER)?, Vec::new());
        for path in paths {
            let listed =
                self.ask("parameters_under", [("Path", path.trim_end_matches('/').into())]);
            names.extend(entries(listed.await?));
        }
        let read = names.iter().filter_map(text).map(|name| self.get(row, name));
        Ok(gather(read).await?.into_iter().flatten().collect())
    }
}
