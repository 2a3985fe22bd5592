//! What a volume's storage costs, from the Pricing API.

use serde_json::Value;

use super::Region;
use super::client::{entries, text};
use crate::cloud::Fault;

impl Region<'_> {
    /// The monthly list price, such as `0.64 USD`.
    pub async fn monthly_price(&self, volume: &str) -> Result<String, Fault> {
        // Few regions serve the API, and each has the prices of its whole partition.
        let served_from = match self.caller.partition.as_str() {
            "aws" => "us-east-1",
            "aws-cn" => "cn-northwest-1",
            _ => return Err(Fault::invalid("its partition has no Pricing API")),
        };
        let volume = entries(self.ask("volume_size", [("Id", volume.into())]).await?).pop();
        let volume = volume.ok_or_else(|| Fault::invalid("it has gone"))?;
        let (volume_type, size) = (text(&volume[0]).unwrap_or_default(), volume[1].as_f64());
        let terms = [("Type", volume_type.into()), ("Region", self.name.as_str().into())];
        let products = entries(self.in_region(served_from).ask("volume_prices", terms).await?);
        let (currency, per_gib) = (products.iter())
            .find_map(|product| unit_price(&serde_json::from_str(text(product)?).ok()?))
            .ok_or_else(|| {
                Fault::invalid(format!("the price list has no {volume_type} in {}", self.name))
            })?;
        Ok(format!("{:.2} {currency}", per_gib * size.unwrap_or_default()))
    }
}

fn unit_price(product: &Value) -> Option<(String, f64)> {
    let offers = product["terms"]["OnDemand"].as_object()?.values();
    let mut dimensions =
        offers.filter_map(|it| it["priceDimensions"].as_object()).flat_map(|it| it.values());
    let is_storage = |dimension: &&Value| {
        dimension["unit"].as_str().is_some_and(|it| it.to_lowercase().starts_with("gb-mo"))
    };
    let (currency, amount) =
        dimensions.find(is_storage)?["pricePerUnit"].as_object()?.iter().next()?;
    Some((currency.clone(), amount.as_str()?.parse().ok()?))
}
