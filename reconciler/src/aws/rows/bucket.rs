//! The hook for buckets, whose own calls show neither their date nor their region.

use quittance_catalog::Row;
use serde_json::{Value, json};

use super::item::shows_absence;
use crate::aws::Region;
use crate::aws::client::{entries, scope_of};
use crate::cloud::{Class, Fault};

impl Region<'_> {
    /// Lists the names and dates of this region's buckets.
    pub(super) async fn buckets(
        &self,
        row: &Row,
        prefix: Option<&str>,
    ) -> Result<Vec<Value>, Fault> {
        // In any other region, S3 gives the time of a bucket's last edit as its creation date.
        let asked = self.in_region(self.home().unwrap_or(&self.name));
        let list = row.list.as_ref().ok_or_else(|| Fault::invalid("its row has no list"))?;
        let scope = self.scope(scope_of([("Prefix", prefix.into())]));
        Ok(entries(asked.read(list, &Value::Null, &scope).await?))
    }

    pub(super) async fn bucket(&self, row: &Row, name: &str) -> Result<Option<Value>, Fault> {
        let tagged = self.read(&row.read, &Value::Null, &self.scope_at(row, name)?).await;
        if tagged.as_ref().is_err_and(|fault| shows_absence(row, fault)) {
            return Ok(None);
        }
        let listed = self.buckets(row, Some(name)).await?.into_iter().find(|it| it[0] == name);
        match (listed, tagged) {
            // The name is in use in another account or region.
            (None, Err(fault)) if matches!(fault.class, Class::Denied | Class::Invalid) => Ok(None),
            (None, Ok(_)) => {
                Err(Fault::new(Class::Unavailable, "the list of buckets is behind", ""))
            }
            (Some(listed), Ok(tagged)) => {
                let created = self.home().map(|_| &listed[1]);
                Ok(Some(json!({"TagSet": tagged["TagSet"], "CreationDate": created})))
            }
            (_, Err(fault)) => Err(fault),
        }
    }
}
