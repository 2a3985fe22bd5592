//! VPCs, instances, interfaces, security groups and volumes. Their ids are never reused.

pub mod calls;
mod price;
pub mod replies;

use async_trait::async_trait;
use quittance_ledger::Time;
use quittance_planner::kinds::{ebs_volume, network_interface, security_group, vpc};

use self::replies::{Set, Tag};
use crate::aws::reader::{Found, Listed, Reader};
use crate::aws::{Arn, OrFault, Region};
use crate::cloud::{Cause, Fault, Phase, Receipt, Relation, Relative, Sighting, Target, fact};

/// A service manages an interface of any other type.
const PLAIN_INTERFACES: [&str; 5] = ["interface", "efa", "efa-only", "trunk", "branch"];

#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Ec2 {
    Vpc,
    Instance,
    Interface,
    SecurityGroup,
    Volume,
}

/// EC2's API names for one type.
struct ApiNames {
    kind: &'static str,
    in_arn: &'static str,
    id_filter: &'static str,
    describe: &'static str,
    delete: &'static str,
    id_parameter: &'static str,
}

/// A filter's name and value.
type Filter<'a> = (&'a str, &'a str);

/// A resource, with the filters that select it.
struct Described {
    sighting: Sighting,
    filters: Vec<(String, String)>,
}

impl Ec2 {
    pub const ALL: [Self; 5] =
        [Self::Vpc, Self::Instance, Self::Interface, Self::SecurityGroup, Self::Volume];

    fn api_names(self) -> ApiNames {
        match self {
            Self::Vpc => ApiNames {
                kind: vpc::KIND,
                in_arn: "vpc",
                id_filter: "vpc-id",
                describe: "DescribeVpcs",
                delete: "DeleteVpc",
                id_parameter: "VpcId",
            },
            Self::Instance => ApiNames {
                kind: "AWS::EC2::Instance",
                in_arn: "instance",
                id_filter: "instance-id",
                describe: "DescribeInstances",
                delete: "TerminateInstances",
                id_parameter: "InstanceId.1",
            },
            Self::Interface => ApiNames {
                kind: network_interface::KIND,
                in_arn: "network-interface",
                id_filter: "network-interface-id",
                describe: "DescribeNetworkInterfaces",
                delete: "DeleteNetworkInterface",
                id_parameter: "NetworkInterfaceId",
            },
            Self::SecurityGroup => ApiNames {
                kind: security_group::KIND,
                in_arn: "security-group",
                id_filter: "group-id",
                describe: "DescribeSecurityGroups",
                delete: "DeleteSecurityGroup",
                id_parameter: "GroupId",
            },
            Self::Volume => ApiNames {
                kind: ebs_volume::KIND,
                in_arn: "volume",
                id_filter: "volume-id",
                describe: "DescribeVolumes",
                delete: "DeleteVolume",
                id_parameter: "VolumeId",
            },
        }
    }

    /// Deletions rest on this, so the filter is checked again on what comes back.
    pub async fn matching(
        self,
        region: &Region<'_>,
        filter: Option<Filter<'_>>,
    ) -> Result<Vec<Sighting>, Fault> {
        let matches_filter = |described: &Described| {
            filter.is_none_or(|(name, value)| {
                described.filters.iter().any(|it| it.0 == name && it.1 == value)
            })
        };
        Ok(self
            .describe(region, filter)
            .await?
            .into_iter()
            .filter(matches_filter)
            .map(|it| it.sighting)
            .collect())
    }

    async fn describe(
        self,
        region: &Region<'_>,
        filter: Option<Filter<'_>>,
    ) -> Result<Vec<Described>, Fault> {
        let action = self.api_names().describe;
        let filter =
            filter.map(|(name, value)| [("Filter.1.Name", name), ("Filter.1.Value.1", value)]);
        let mut parameters = Vec::from_iter(filter.into_iter().flatten());
        if matches!(self, Self::Instance | Self::Interface | Self::Volume) {
            parameters.push(("IncludeManagedResources", "true"));
        }
        Ok(match self {
            Self::Vpc => {
                let vpcs = calls::list::<replies::Vpc>(region, action, &parameters).await?;
                vpcs.iter()
                    .map(|it| self.described(region, &it.vpc_id, None, None, &it.tag_set))
                    .collect()
            }
            Self::Instance => {
                let reservations =
                    calls::list::<replies::Reservation>(region, action, &parameters).await?;
                let instances = reservations.iter().flat_map(|it| &it.instances_set.item);
                instances.filter_map(|it| self.instance(region, it)).collect()
            }
            Self::Interface => {
                let interfaces = calls::list(region, action, &parameters).await?;
                interfaces.iter().map(|it| self.interface(region, it)).collect()
            }
            Self::SecurityGroup => {
                let groups =
                    calls::list::<replies::SecurityGroup>(region, action, &parameters).await?;
                // A VPC's default group comes and goes with the VPC.
                groups
                    .iter()
                    .filter(|it| it.group_name != "default")
                    .map(|it| self.group(region, it))
                    .collect()
            }
            Self::Volume => {
                let volumes = calls::list(region, action, &parameters).await?;
                volumes.iter().filter_map(|it| self.volume(region, it)).collect()
            }
        })
    }

    fn described(
        self,
        region: &Region,
        id: &str,
        vpc: Option<&String>,
        created: Option<Time>,
        tags: &Set<Tag>,
    ) -> Described {
        let api_names = self.api_names();
        let tags: Vec<_> = tags.item.iter().map(|tag| (&*tag.key, &*tag.value)).collect();
        let filters = (tags.iter().map(|(key, value)| (format!("tag:{key}"), (*value).into())))
            .chain([(api_names.id_filter.into(), id.into())])
            .chain(vpc.map(|vpc| ("vpc-id".into(), vpc.clone())))
            .collect();
        let arn = &region.arn("ec2", &format!("{}/{id}", api_names.in_arn));
        let found = Found { name: id, arn, unique_id: Some(id), created, tags };
        Described { sighting: found.sighting(&self, region), filters }
    }

    fn instance(self, region: &Region, instance: &replies::Instance) -> Option<Described> {
        let (id, vpc) = (&instance.instance_id, instance.vpc_id.as_ref());
        let mut described = self.described(region, id, vpc, None, &instance.tag_set);
        described.sighting.phase = match &*instance.instance_state.name {
            "terminated" => return None,
            "shutting-down" => Phase::Deleting,
            _ => Phase::Ready,
        };
        Some(described)
    }

    fn interface(self, region: &Region, interface: &replies::Interface) -> Described {
        let (id, vpc) = (&interface.network_interface_id, interface.vpc_id.as_ref());
        let Described { mut sighting, mut filters } =
            self.described(region, id, vpc, None, &interface.tag_set);
        filters.extend(
            interface.group_set.item.iter().map(|it| ("group-id".into(), it.group_id.clone())),
        );
        let sort = interface.interface_type.as_deref().unwrap_or("interface");
        sighting.note = Cause::new(sort, &interface.description);
        let detail = network_interface::Detail {
            managed: interface.requester_managed || !PLAIN_INTERFACES.contains(&sort),
            attached: interface.status.as_ref().is_some_and(|status| status != "available"),
        };
        Described { sighting: sighting.with_detail(detail), filters }
    }

    fn group(self, region: &Region, group: &replies::SecurityGroup) -> Described {
        self.described(region, &group.group_id, group.vpc_id.as_ref(), None, &group.tag_set)
    }

    fn volume(self, region: &Region, volume: &replies::Volume) -> Option<Described> {
        let created = volume.create_time.as_ref().and_then(|time| time.parse().ok());
        let Described { mut sighting, filters } =
            self.described(region, &volume.volume_id, None, created, &volume.tag_set);
        sighting.phase = match &*volume.status {
            "deleted" => return None,
            "deleting" => Phase::Deleting,
            _ => Phase::Ready,
        };
        let claim =
            volume.tag_set.item.iter().find(|it| it.key == "kubernetes.io/created-for/pvc/name");
        let claim = claim.map(|tag| format!(", claim {}", tag.value)).unwrap_or_default();
        let attachment = volume.attachment_set.item.first();
        let attached_to =
            attachment.map(|it| it.instance_id.clone().unwrap_or("an instance".into()));
        let sighting = sighting
            .with([fact::DETAIL.is(format!("{} GiB{claim}", volume.size))])
            .with_detail(ebs_volume::Detail {
                attached_to,
                volume_type: volume.volume_type.clone(),
                size: volume.size.parse().unwrap_or_default(),
            });
        Some(Described { sighting, filters })
    }

    /// Outside a VPC of its own, a security group's physical id is its name.
    async fn group_named(self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        let page = calls::page(region, self.api_names().describe, &[("GroupName.1", name)]).await;
        let page = page.or_missing(&["InvalidGroup.NotFound", "VPCIdNotSpecified"])?;
        Ok(page.and_then(|page| Some(self.group(region, page.items.item.first()?).sighting)))
    }
}

#[async_trait]
impl Reader for Ec2 {
    fn kind(&self) -> &str {
        self.api_names().kind
    }

    fn name_in<'a>(&self, arn: Arn<'a>, _: &'a str) -> Option<&'a str> {
        arn.resource
            .strip_prefix(self.api_names().in_arn)?
            .strip_prefix('/')
            .filter(|_| arn.service == "ec2")
    }

    /// An instance's launch time changes when it is stopped and started, so it does not count.
    fn is_listed_with_dates(&self) -> bool {
        *self == Self::Volume
    }

    async fn get(&self, region: &Region<'_>, name: &str) -> Result<Option<Sighting>, Fault> {
        if *self == Self::SecurityGroup && !name.starts_with("sg-") {
            return self.group_named(region, name).await;
        }
        Ok(self.matching(region, Some((self.api_names().id_filter, name))).await?.pop())
    }

    async fn list(&self, region: &Region<'_>) -> Result<Vec<Listed>, Fault> {
        Ok(self.matching(region, None).await?.into_iter().map(Listed::in_full).collect())
    }

    async fn related(&self, region: &Region<'_>, target: &Target) -> Result<Vec<Relative>, Fault> {
        let inside: &[Self] = match self {
            Self::Vpc => &[Self::Instance, Self::Interface, Self::SecurityGroup],
            Self::SecurityGroup => &[Self::Interface],
            _ => &[],
        };
        let (mut relatives, filter) =
            (Vec::new(), (self.api_names().id_filter, &*target.address.name));
        for sort in inside {
            relatives.extend(Relation::Inside.of(sort.matching(region, Some(filter)).await?));
        }
        Ok(relatives)
    }

    async fn delete(&self, region: &Region<'_>, target: &Target) -> Result<Receipt, Fault> {
        let ApiNames { delete, id_parameter, .. } = self.api_names();
        calls::change(region, delete, &[(id_parameter, target.id())]).await
    }
}
