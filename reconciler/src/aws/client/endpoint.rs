//! Where a service is reached, by the SDK's settings and the catalog's hosts.

use aws_config::SdkConfig;
use aws_smithy_runtime_api::box_error::BoxError;
use aws_types::service_config::ServiceConfigKey;
use quittance_catalog::model::Service;

#[derive(Debug)]
pub struct Endpoint {
    pub url: String,
    /// A global service is signed for its partition's main region.
    pub signed_for: String,
}

/// Returns the endpoint that the user has set for the service, or for all of them.
pub fn custom_endpoint(config: &SdkConfig, service_id: &str) -> Option<String> {
    let key = ServiceConfigKey::builder().service_id(service_id);
    let key = key.env("AWS_ENDPOINT_URL").profile("endpoint_url").build().ok();
    let per_service = config.service_config().zip(key).and_then(|(it, key)| it.load_config(key));
    per_service.or(config.endpoint_url().map(String::from))
}

pub fn of(
    config: &SdkConfig,
    service: &Service,
    partition: &str,
    host_prefix: &str,
) -> Result<Endpoint, BoxError> {
    let region = config.region().ok_or("no region is set")?.to_string();
    let [fips, dual_stack] =
        [config.use_fips(), config.use_dual_stack()].map(|it| it == Some(true));
    match custom_endpoint(config, &service.id) {
        Some(_) if fips => Err("FIPS and custom endpoint are not supported together".into()),
        Some(_) if dual_stack => {
            Err("dual stack and custom endpoint are not supported together".into())
        }
        Some(url) => Ok(Endpoint { url, signed_for: region }),
        None => {
            let (url, signed_for) = (service.endpoint(partition, &region, fips, dual_stack))
                .ok_or("its partition has none for these settings of FIPS and dual stack")?;
            Ok(Endpoint { url: url.replacen("://", &format!("://{host_prefix}"), 1), signed_for })
        }
    }
}

#[cfg(test)]
mod tests {
    use aws_config::{Region, SdkConfig};
    use quittance_catalog::service;

    #[test]
    fn the_endpoint_follows_the_service_the_partition_fips_and_dual_stack() {
        let cases = [
            ("ec2 aws eu-west-1", "ec2.eu-west-1.amazonaws.com eu-west-1"),
            ("ec2 aws eu-west-1 dual", "ec2.eu-west-1.api.aws eu-west-1"),
            ("ec2 aws us-east-1 fips", "ec2-fips.us-east-1.amazonaws.com us-east-1"),
            ("ec2 aws us-east-1 fips dual", "ec2-fips.us-east-1.api.aws us-east-1"),
            ("ec2 aws xx-north-9", "ec2.xx-north-9.amazonaws.com xx-north-9"),
            ("ec2 aws-cn cn-north-1", "ec2.cn-north-1.amazonaws.com.cn cn-north-1"),
            ("ec2 aws-iso us-iso-east-1 fips", "ec2-fips.us-iso-east-1.c2s.ic.gov us-iso-east-1"),
            ("ec2 aws-us-gov us-gov-east-1 fips", "ec2.us-gov-east-1.amazonaws.com us-gov-east-1"),
            (
                "ecs aws-us-gov us-gov-east-1 fips",
                "ecs-fips.us-gov-east-1.amazonaws.com us-gov-east-1",
            ),
            ("iam aws eu-west-1", "iam.amazonaws.com us-east-1"),
            ("iam aws-us-gov us-gov-east-1", "iam.us-gov.amazonaws.com us-gov-west-1"),
            ("route53 aws eu-west-1", "route53.amazonaws.com us-east-1"),
            ("acm aws eu-west-1", "acm.eu-west-1.amazonaws.com eu-west-1"),
            ("ecr aws eu-west-1", "api.ecr.eu-west-1.amazonaws.com eu-west-1"),
            ("s3 aws eu-west-1 dual", "s3.dualstack.eu-west-1.amazonaws.com eu-west-1"),
        ];
        for (settings, expected) in cases {
            let words = Vec::from_iter(settings.split(' '));
            let config = (SdkConfig::builder().region(Region::new(words[2])))
                .use_fips(words.contains(&"fips"))
                .use_dual_stack(words.contains(&"dual"));
            let found = super::of(&config.build(), service(words[0]), words[1], "").unwrap();
            assert_eq!(
                format!("{} {}", found.url, found.signed_for),
                format!("https://{expected}")
            );
        }
    }

    #[test]
    fn a_custom_endpoint_is_used_as_it_is_and_refused_with_fips() {
        let custom = |fips| {
            let config = SdkConfig::builder().region(Region::new("us-east-1")).use_fips(fips);
            let config = config.endpoint_url("https://proxy.test").build();
            super::of(&config, service("ec2"), "aws", "api.")
        };
        assert_eq!(custom(false).unwrap().url, "https://proxy.test");
        let refusal = custom(true).unwrap_err();
        assert!(refusal.to_string().contains("FIPS and custom endpoint"), "{refusal}");
    }
}
