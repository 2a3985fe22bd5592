//! How to reach the API server of an EKS cluster.

use super::Region;
use super::client::text;
use crate::cloud::Fault;

impl Region<'_> {
    /// Returns the API server's URL, and its certificate authority in base64.
    pub async fn eks_endpoint(&self, name: &str) -> Result<(String, Option<String>), Fault> {
        let cluster = self.ask("eks_endpoint", [("Id", name.into())]).await?;
        if cluster.is_null() {
            return Err(Fault::invalid(format!("there is no EKS cluster {name} in {}", self.name)));
        }
        let url = text(&cluster["url"]).ok_or_else(|| Fault::incomplete("endpoint"))?;
        Ok((url.into(), text(&cluster["authority"]).map(String::from)))
    }
}
