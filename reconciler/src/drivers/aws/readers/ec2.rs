//! VPCs, instances, interfaces, security groups and volumes. Their ids are never reused.

use async_trait::async_trait;
use aws_sdk_ec2::Client;
use aws_sdk_ec2::operation::RequestId;
use aws_sdk_ec2::types::{Filter, NetworkInterface, Tag};
use quittance_ledger::{Tie, Time};

use super::related;
use super::{Found, Listing, Reader};
use crate::drivers::aws::fault::OrMissing;
use crate::cloud::{Bond, Cause, Fault, Phase, Receipt, Relative, Sighting, Target, fact};
use crate::drivers::aws::{Arn, Region, time};

/// Without a page size, EC2 refuses some lists in a large account.
const PAGE: i32 = 500;

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ec2 {
    Vpc,
    Instance,
    Interface,
    SecurityGroup,
    Volume,
}

/// A resource, with what an EC2 filter can select it by.
struct Described {
    sighting: Sighting,
    keys: Vec<(String, String)>,
    /// How it stands to the VPC or security group that it is in.
    bond: Option<Bond>,
}

impl Ec2 {
    /// The type, the word in its ARN, and the filter for its id.
    fn words(self) -> [&'static str; 3] {
        match self {
            Self::Vpc => ["AWS::EC2::VPC", "vpc", "vpc-id"],
            Self::Instance => ["AWS::EC2::Instance", "instance", "instance-id"],
            Self::Interface => ["AWS::EC2::NetworkInterface", "network-interface", "network-interface-id"],
            Self::SecurityGroup => ["AWS::EC2::SecurityGroup", "security-group", "group-id"],
            Self::Volume => ["AWS::EC2::Volume", "volume", "volume-id"],
        }
    }

    pub async fn matching(self, region: &Region<'_>, filter: Option<(&str, &str)>) -> Result<Vec<Sighting>, Fault> {
        Ok(self.describe(region, filter).await?.into_iter().map(|it| it.sighting).collect())
    }

    /// Deletions rest on this, so the filter is checked again on what comes back.
    async fn describe(self, region: &Region<'_>, filter: Option<(&str, &str)>) -> Result<Vec<Described>, Fault> {
        let client = region.reads(Client::new);
        let filters = filter.map(|(name, value)| vec![Filter::builder().name(name).values(value).build()]);
        let mut all: Vec<Described> = match self {
            Self::Vpc => {
                let vpcs = client.describe_vpcs().max_results(PAGE).set_filters(filters).into_paginator().items().send().try_collect().await?;
                vpcs.iter().map(|vpc| self.described(region, vpc.vpc_id(), None, None, vpc.tags())).collect()
            }
            Self::Instance => {
                let reservations = client.describe_instances().include_managed_resources(true).max_results(PAGE).set_filters(filters).into_paginator().items().send().try_collect().await?;
                let instances = reservations.iter().flat_map(|reservation| reservation.instances());
                let described = instances.filter_map(|instance| {
                    let state = instance.state().and_then(|state| state.name()).map_or("", |name| name.as_str());
                    let mut it = self.described(region, instance.instance_id(), instance.vpc_id(), None, instance.tags());
                    it.sighting.phase = if state == "shutting-down" { Phase::Deleting } else { Phase::Ready };
                    (state != "terminated").then_some(it)
                });
                described.collect()
            }
            Self::Interface => {
                let found = client.describe_network_interfaces().include_managed_resources(true).max_results(PAGE).set_filters(filters).into_paginator().items().send().try_collect().await?;
                found.iter().map(|interface| self.interface(region, interface)).collect()
            }
            Self::SecurityGroup => {
                let groups = client.describe_security_groups().max_results(PAGE).set_filters(filters).into_paginator().items().send().try_collect().await?;
                // A VPC's default group comes and goes with the VPC.
                let groups = groups.iter().filter(|group| group.group_name() != Some("default"));
                groups.map(|group| self.described(region, group.group_id(), group.vpc_id(), None, group.tags())).collect()
            }
            Self::Volume => {
                let volumes = client.describe_volumes().include_managed_resources(true).max_results(PAGE).set_filters(filters).into_paginator().items().send().try_collect().await?;
                volumes.iter().filter_map(|volume| self.volume(region, volume)).collect()
            }
        };
        all.retain(|it| filter.is_none_or(|(name, value)| it.keys.iter().any(|key| key.0 == name && key.1 == value)));
        Ok(all)
    }

    fn described(self, region: &Region, id: Option<&str>, vpc: Option<&str>, created: Option<Time>, tags: &[Tag]) -> Described {
        let ([_, word, id_filter], id) = (self.words(), id.unwrap_or_default());
        let tags: Vec<_> = tags.iter().filter_map(|tag| tag.key().zip(tag.value())).collect();
        let keys = tags.iter().map(|(key, value)| (format!("tag:{key}"), (*value).into()));
        let keys = keys.chain([(id_filter.into(), id.into())]).chain(vpc.map(|vpc| ("vpc-id".into(), vpc.into()))).collect();
        let arn = &region.arn("ec2", &format!("{word}/{id}"));
        let sighting = Found { name: id, arn, unique_id: Some(id), created, tags }.sighting(&self, region);
        Described { sighting, keys, bond: Some(Bond::Occupant) }
    }

    fn interface(self, region: &Region, interface: &NetworkInterface) -> Described {
        let mut it = self.described(region, interface.network_interface_id(), interface.vpc_id(), None, interface.tag_set());
        it.keys.extend(interface.groups().iter().filter_map(|group| Some(("group-id".into(), group.group_id()?.into()))));
        let sort = interface.interface_type().map_or("interface", |sort| sort.as_str());
        let managed = interface.requester_managed() == Some(true) || !["interface", "efa", "trunk", "branch"].contains(&sort);
        let attached = interface.status().is_some_and(|status| status.as_str() != "available");
        it.sighting.note = Cause::new(sort, interface.description().unwrap_or_default());
        it.sighting.shield = (managed || attached).then(|| "it is attached, or managed by a service".into());
        // One that is attached to an instance goes the way of the instance.
        it.bond = if managed { Some(Bond::Guest) } else { (!attached).then_some(Bond::Tied(Tie::Inside)) };
        it
    }

    fn volume(self, region: &Region, volume: &aws_sdk_ec2::types::Volume) -> Option<Described> {
        let mut it = self.described(region, volume.volume_id(), None, time(volume.create_time()), volume.tags());
        let claim = volume.tags().iter().find(|tag| tag.key() == Some("kubernetes.io/created-for/pvc/name")).and_then(Tag::value);
        let claim = claim.map(|claim| format!(", claim {claim}")).unwrap_or_default();
        it.sighting.facts.insert(fact::DETAIL.into(), format!("{} GiB{claim}", volume.size().unwrap_or_default()));
        let holder = volume.attachments().first().map(|attachment| attachment.instance_id().unwrap_or("an instance"));
        it.sighting.shield = holder.map(|instance| format!("it is attached to {instance}"));
        let state = volume.state().map_or("", |state| state.as_str());
        it.sighting.phase = if state == "deleting" { Phase::Deleting } else { Phase::Ready };
        (state != "deleted").then_some(it)
    }
}

#[async_trait]
impl Reader for Ec2 {
    fn kind(&self) -> &'static str {
        self.words()[0]
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource.strip_prefix(self.words()[1])?.strip_prefix('/').filter(|_| arn.service == "ec2")
    }

    /// An instance's launch time changes when it is stopped and started, so it does not count.
    fn is_dated(&self) -> bool {
        *self == Self::Volume
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        // Outside a VPC of its own, a security group's physical id is its name.
        if *self == Self::SecurityGroup && !name.starts_with("sg-") {
            let named = region.reads(Client::new).describe_security_groups().group_names(name).send().await;
            let groups = named.or_missing(&["InvalidGroup.NotFound", "VPCIdNotSpecified"])?.and_then(|it| it.security_groups).unwrap_or_default();
            return Ok(groups.first().map(|group| self.described(region, group.group_id(), None, None, group.tags()).sighting));
        }
        Ok(self.matching(region, Some((self.words()[2], name))).await?.pop())
    }

    async fn names(&self, region: &Region<'_>) -> Result<Vec<String>, Fault> {
        Ok(self.matching(region, None).await?.into_iter().map(|sighting| sighting.address.name).collect())
    }

    async fn list(&self, region: &Region<'_>) -> Result<Listing, Fault> {
        Ok(self.matching(region, None).await?.into_iter().map(|sighting| Ok(Some(sighting))).collect())
    }

    async fn kin(&self, region: &Region<'_>, target: &Target) -> Result<Vec<Relative>, Fault> {
        let inside: &[Self] = match self {
            Self::Vpc => &[Self::Instance, Self::Interface, Self::SecurityGroup],
            Self::SecurityGroup => &[Self::Interface],
            _ => &[],
        };
        let mut kin = Vec::new();
        for sort in inside {
            for Described { sighting, bond, .. } in sort.describe(region, Some((self.words()[2], &target.address.name))).await? {
                // Using our group does not make an interface ours, as being in our VPC does.
                let outside = *self == Self::SecurityGroup && bond != Some(Bond::Guest);
                kin.extend(bond.map(|bond| related(if outside { Bond::Occupant } else { bond }, [sighting])).unwrap_or_default());
            }
        }
        Ok(kin)
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let (client, id) = (region.writes(Client::new), target.id());
        Ok(match self {
            Self::Vpc => Receipt::with_request_id(client.delete_vpc().vpc_id(id).send().await?.request_id()),
            Self::Instance => Receipt::with_request_id(client.terminate_instances().instance_ids(id).send().await?.request_id()),
            Self::Interface => Receipt::with_request_id(client.delete_network_interface().network_interface_id(id).send().await?.request_id()),
            Self::SecurityGroup => Receipt::with_request_id(client.delete_security_group().group_id(id).send().await?.request_id()),
            Self::Volume => Receipt::with_request_id(client.delete_volume().volume_id(id).send().await?.request_id()),
        })
    }
}
