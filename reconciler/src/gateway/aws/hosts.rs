//! Which hosts are AWS's APIs.

/// What a command sees in place of the user's own endpoint. An emulator takes any keys, so the
/// command must not know where that is.
pub const STAND_IN: &str = "endpoint.quittance.invalid";

pub const DOMAINS: [&str; 12] = [
    "amazonaws.com",
    "amazonaws.com.cn",
    "amazonaws.eu",
    "amazonwebservices.com.cn",
    "amazonwebservices.eu",
    "api.aws",
    "on.aws",
    "c2s.ic.gov",
    "sc2s.sgov.gov",
    "cloud.adc-e.uk",
    "csp.hci.ic.gov",
    STAND_IN,
];

/// Under these labels are the user's own servers, which have their own certificates and logins.
const SERVERS: [&str; 12] = [
    "elb",
    "eks",
    "rds",
    "cache",
    "compute",
    "compute-1",
    "redshift",
    "redshift-serverless",
    "mq",
    "kafka",
    "dkr",
    "transfer",
];
/// What can come before a service's own label in the host of its API.
const API_PREFIXES: [&str; 2] = ["api", "fips"];

pub fn is_within(host: &str, domain: &str) -> bool {
    host.strip_suffix(domain).is_some_and(|it| it.is_empty() || it.ends_with('.'))
}

pub fn is_of_aws(host: &str) -> bool {
    DOMAINS.iter().any(|it| is_within(host, it))
}

pub fn is_an_api(host: &str) -> bool {
    let labels = Vec::from_iter(host.split('.'));
    let is_a_server = labels[1..].iter().any(|it| SERVERS.contains(it))
        && !API_PREFIXES.contains(&labels[0])
        && !labels.iter().any(|it| *it == "vpce" || is_s3(it));
    is_within(host, STAND_IN) || is_of_aws(host) && !is_a_server
}

pub fn is_an_eks_cluster(host: &str) -> bool {
    is_of_aws(host) && !is_an_api(host) && host.contains(".eks.") && !host.starts_with("oidc.")
}

fn is_s3(label: &str) -> bool {
    label == "s3"
        || label.starts_with("s3express-")
        || label.starts_with("s3-") && !label.starts_with("s3-control")
}

/// Returns the bucket of a request to S3, if it is in the host and not in the path.
pub fn bucket_in<'a>(host: &'a str, path: &str) -> Option<&'a str> {
    let before = match host.strip_suffix(STAND_IN) {
        // S3 Control has the account there.
        Some(_) if path.starts_with("/v20180820/") => return None,
        Some(before) => before,
        None => {
            let mut starts = host.rmatch_indices('.').map(|(dot, _)| dot + 1);
            let start = starts.find(|it| host[*it..].split('.').next().is_some_and(is_s3))?;
            let before = &host[..start];
            before.find("bucket.vpce-").map_or(before, |endpoint| &before[..endpoint])
        }
    };
    before.strip_suffix('.')
}

/// Returns the region that a host names, if it names one.
pub fn region_in(host: &str) -> Option<&str> {
    let is_a_region =
        |it: &&str| it.matches('-').count() >= 2 && it.ends_with(|it: char| it.is_ascii_digit());
    host.rsplit('.').map(|it| it.trim_start_matches("s3-")).take(5).find(is_a_region)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_users_own_server_in_aws_is_no_api() {
        let apis = "iam.amazonaws.com rds.eu-west-1.amazonaws.com fips.eks.us-east-1.amazonaws.com \
            my.rds.dumps.s3.amazonaws.com ec2.cn-north-1.amazonaws.com.cn ec2.eu-west-1.api.aws \
            abc.execute-api.us-east-1.amazonaws.com vpce-1.rds.us-east-1.vpce.amazonaws.com";
        let others = "web-1.us-east-1.elb.amazonaws.com web.elb.us-east-1.amazonaws.com example.com \
            ab12.gr7.us-east-1.eks.amazonaws.com db.abc.us-east-1.rds.amazonaws.com notamazonaws.com \
            1.dkr.ecr.us-east-1.amazonaws.com amazonaws.com.example.com localhost";
        apis.split(' ').for_each(|host| assert!(is_an_api(host), "{host}"));
        others.split(' ').for_each(|host| assert!(!is_an_api(host), "{host}"));
    }

    #[test]
    fn a_bucket_is_found_in_each_form_of_host() {
        let cases = [
            ("logs.s3.amazonaws.com", Some("logs")),
            ("a.s3.b.s3.dualstack.eu-west-1.amazonaws.com", Some("a.s3.b")),
            ("s3-logs.s3-us-west-2.amazonaws.com", Some("s3-logs")),
            ("logs.bucket.vpce-1.s3.us-east-1.vpce.amazonaws.com", Some("logs")),
            ("bucket.vpce-1.s3.us-east-1.vpce.amazonaws.com", None),
            ("s3.eu-west-1.amazonaws.com", None),
            ("123456789012.s3-control.eu-west-1.amazonaws.com", None),
            ("logs.endpoint.quittance.invalid", Some("logs")),
            (STAND_IN, None),
        ];
        cases.iter().for_each(|(host, bucket)| assert_eq!(bucket_in(host, "/"), *bucket, "{host}"));
    }
}
