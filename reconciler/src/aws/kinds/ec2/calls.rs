//! The shapes that EC2's calls have in common.

use serde::de::{DeserializeOwned, IgnoredAny};

use super::replies::Page;
use crate::aws::plain_client::Service;
use crate::aws::{Access, Region};
use crate::cloud::{Fault, Receipt};

pub const EC2: Service = Service { name: "ec2", id: "EC2", version: "2016-11-15" };
/// Without a page size, EC2 refuses some lists in a large account.
const PAGE_SIZE: &str = "500";

/// Every item of every page.
pub async fn list<T: DeserializeOwned>(
    region: &Region<'_>,
    action: &str,
    parameters: &[(&str, &str)],
) -> Result<Vec<T>, Fault> {
    let (mut items, mut token) = (Vec::new(), String::new());
    loop {
        let mut parameters = [parameters, &[("MaxResults", PAGE_SIZE)]].concat();
        parameters.extend((!token.is_empty()).then_some(("NextToken", &*token)));
        let page: Page<T> = page(region, action, &parameters).await?;
        items.extend(page.items.item);
        match page.next_token {
            next if next.is_empty() => return Ok(items),
            next if next == token => return Err(Fault::incomplete("token for a further page")),
            next => token = next,
        }
    }
}

pub async fn page<T: DeserializeOwned>(
    region: &Region<'_>,
    action: &str,
    parameters: &[(&str, &str)],
) -> Result<Page<T>, Fault> {
    Ok(region.plain(EC2, Access::Read).query(action, parameters).await?.0)
}

pub async fn change(
    region: &Region<'_>,
    action: &str,
    parameters: &[(&str, &str)],
) -> Result<Receipt, Fault> {
    let (IgnoredAny, request_id) =
        region.plain(EC2, Access::Write).query(action, parameters).await?;
    Ok(Receipt::with_request_id(request_id.as_deref()))
}
