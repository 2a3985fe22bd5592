//! Whether the parts of a network are still there. Their tags can outlive them.

use serde::Deserialize;

use crate::aws::kinds::ec2::calls;
use crate::aws::{Arn, Region};

/// The word in the ARN, the call that describes the part, and that call's id filter.
const PARTS: [(&str, &str, &str); 9] = [
    ("dhcp-options", "DescribeDhcpOptions", "dhcp-options-id"),
    ("elastic-ip", "DescribeAddresses", "allocation-id"),
    ("internet-gateway", "DescribeInternetGateways", "internet-gateway-id"),
    ("natgateway", "DescribeNatGateways", "nat-gateway-id"),
    ("network-acl", "DescribeNetworkAcls", "network-acl-id"),
    ("route-table", "DescribeRouteTables", "route-table-id"),
    ("security-group-rule", "DescribeSecurityGroupRules", "security-group-rule-id"),
    ("subnet", "DescribeSubnets", "subnet-id"),
    ("vpc-endpoint", "DescribeVpcEndpoints", "vpc-endpoint-id"),
];

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Part {
    #[serde(rename = "dhcpOptionsId", alias = "allocationId", alias = "internetGatewayId")]
    #[serde(alias = "natGatewayId", alias = "networkAclId", alias = "routeTableId")]
    #[serde(alias = "securityGroupRuleId", alias = "vpcEndpointId")]
    id: Option<String>,
    /// A NAT gateway has this as well as its own id.
    subnet_id: Option<String>,
    #[serde(default)]
    state: String,
}

impl Region<'_> {
    /// Returns `None` if EC2 does not tell, or if the ARN is of no such part.
    pub(super) async fn is_in_ec2(&self, arn: Arn<'_>) -> Option<bool> {
        let (word, id) = arn.resource.split_once('/').filter(|_| arn.service == "ec2")?;
        let (_, action, filter) = PARTS.iter().find(|it| it.0 == word)?;
        let filter = [("Filter.1.Name", *filter), ("Filter.1.Value.1", id)];
        let page = calls::page::<Part>(self, action, &filter).await.ok()?;
        let has_the_id =
            |part: &&Part| part.id.as_ref().or(part.subnet_id.as_ref()).is_some_and(|it| it == id);
        match page.items.item.iter().find(has_the_id) {
            Some(part) => Some(!part.state.eq_ignore_ascii_case("deleted")),
            None => page.next_token.is_empty().then_some(false),
        }
    }
}
