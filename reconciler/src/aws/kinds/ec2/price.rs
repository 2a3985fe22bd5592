//! What a volume's storage costs, from the Pricing API.

use aws_sdk_pricing::Client;
use aws_sdk_pricing::types::{Filter, FilterType};
use quittance_planner::kinds::ebs_volume::Detail;
use serde_json::Value;

use super::Ec2;
use crate::aws::reader::Reader;
use crate::aws::{Access, OrFault, Region};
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
        let volume = Ec2::Volume.get(self, volume).await?;
        let detail = volume.as_ref().and_then(|it| it.detail::<Detail>());
        let Detail { volume_type, size, .. } =
            detail.ok_or_else(|| Fault::invalid("it has gone"))?;
        let client = self.aws.client(served_from, Access::Read, "", Client::new);
        let mut request = client.get_products().service_code("AmazonEC2");
        let terms = [
            ("productFamily", "Storage"),
            ("volumeApiName", volume_type),
            ("regionCode", &self.name),
        ];
        for (field, value) in terms {
            let filter = Filter::builder().r#type(FilterType::TermMatch).field(field).value(value);
            request = request.filters(filter.build().or_fault()?);
        }
        let products = request.send().await.or_fault()?;
        let (currency, per_gib) = (products.price_list().iter())
            .find_map(|product| unit_price(&serde_json::from_str(product).ok()?))
            .ok_or_else(|| {
                Fault::invalid(format!("the price list has no {volume_type} in {}", self.name))
            })?;
        Ok(format!("{:.2} {currency}", per_gib * *size as f64))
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
