EC2::VPC/peer:
  create: {create_vpc: {CidrBlock: 10.1.0.0/16}}
  keep: {id: Vpc.VpcId}
  delete: {delete_vpc: {VpcId: <id>}}
EC2::VPC:
  create: {create_vpc: {CidrBlock: 10.0.0.0/16}}
  keep: {id: Vpc.VpcId}
  at: {VpcId: <id>}
  change: {modify_vpc_attribute: {EnableDnsHostnames: {Value: true}}}
  describe: {describe_vpcs: , describe_vpc_attribute: {Attribute: enableDnsHostnames}}
  delete: delete_vpc
EC2::Subnet/second:
  create: {create_subnet: {VpcId: <VPC>, CidrBlock: 10.0.1.0/24, AvailabilityZone: <region>b}}
  keep: {id: Subnet.SubnetId}
  delete: {delete_subnet: {SubnetId: <id>}}
EC2::Subnet:
  create: {create_subnet: {VpcId: <VPC>, CidrBlock: 10.0.0.0/24, AvailabilityZone: <region>a}}
  keep: {id: Subnet.SubnetId}
  at: {SubnetId: <id>}
  change: {modify_subnet_attribute: {MapPublicIpOnLaunch: {Value: true}}}
  describe: describe_subnets
  delete: delete_subnet
EC2::InternetGateway/attached:
  create: create_internet_gateway
  keep: {id: InternetGateway.InternetGatewayId}
  at: {InternetGatewayId: <id>, VpcId: <VPC>}
  then: attach_internet_gateway
  first: detach_internet_gateway
  delete: delete_internet_gateway
EC2::InternetGateway:
  create: create_internet_gateway
  keep: {id: InternetGateway.InternetGatewayId}
  at: {InternetGatewayId: <id>, VpcId: <VPC/peer>}
  change: attach_internet_gateway
  describe: describe_internet_gateways
  first: detach_internet_gateway
  delete: delete_internet_gateway
EC2::EgressOnlyInternetGateway:
  create: {create_egress_only_internet_gateway: {VpcId: <VPC>}}
  keep: {id: EgressOnlyInternetGateway.EgressOnlyInternetGatewayId}
  at: {EgressOnlyInternetGatewayId: <id>}
  change: &tag {create_tags: {Resources: [<id>], Tags: *pairs}}
  describe: describe_egress_only_internet_gateways
  delete: delete_egress_only_internet_gateway
EC2::RouteTable:
  create: {create_route_table: {VpcId: <VPC>}}
  keep: {id: RouteTable.RouteTableId}
  at: {RouteTableId: <id>}
  change: {create_route: {DestinationCidrBlock: 0.0.0.0/0, GatewayId: <InternetGateway/attached>}}
  describe: describe_route_tables
  delete: delete_route_table
EC2::EIP/nat:
  create: {allocate_address: {Domain: vpc}}
  keep: {id: AllocationId}
  delete: {release_address: {AllocationId: <id>}}
EC2::EIP:
  create: {allocate_address: {Domain: vpc}}
  keep: {id: AllocationId}
  at: {AllocationId: <id>}
  change: {associate_address: {NetworkInterfaceId: <NetworkInterface>}}
  describe: describe_addresses
  delete: release_address
EC2::NatGateway:
  create: {create_nat_gateway: {SubnetId: <Subnet>, AllocationId: <EIP/nat>}}
  keep: {id: NatGateway.NatGatewayId}
  at: {NatGatewayId: <id>}
  ready: nat_gateway_available
  change: *tag
  describe: describe_nat_gateways
  delete: delete_nat_gateway
  gone: nat_gateway_deleted
EC2::NetworkAcl:
  create: {create_network_acl: {VpcId: <VPC>}}
  keep: {id: NetworkAcl.NetworkAclId}
  at: {NetworkAclId: <id>}
  change: {create_network_acl_entry: {RuleNumber: 1, Protocol: '-1', RuleAction: deny, Egress: false, CidrBlock: 192.0.2.0/24}}
  describe: describe_network_acls
  delete: delete_network_acl
EC2::SecurityGroup:
  create: {create_security_group: {VpcId: <VPC>, GroupName: <name>, Description: first}}
  keep: {id: GroupId}
  at: {GroupId: <id>}
  again: *Again
  change: {authorize_security_group_ingress: {IpPermissions: [{IpProtocol: tcp, FromPort: 80, ToPort: 80, IpRanges: &inside [{CidrIp: 10.0.0.0/8}]}]}}
  describe: describe_security_groups
  delete: delete_security_group
EC2::SecurityGroupIngress:
  create: {authorize_security_group_ingress: {IpPermissions: [{IpProtocol: tcp, FromPort: 81, ToPort: 81, IpRanges: *inside}]}}
  keep: {id: 'SecurityGroupRules[0].SecurityGroupRuleId'}
  at: {GroupId: <SecurityGroup>, SecurityGroupRuleId: <id>}
  change: {modify_security_group_rules: {SecurityGroupRules: [{SecurityGroupRuleId: <id>, SecurityGroupRule: {IpProtocol: tcp, FromPort: 81, ToPort: 81, CidrIpv4: 10.0.0.0/8, Description: changed}}]}}
  describe: describe_security_group_rules
  delete: revoke_security_group_ingress
EC2::SecurityGroupEgress:
  create: {authorize_security_group_egress: {IpPermissions: [{IpProtocol: tcp, FromPort: 82, ToPort: 82, IpRanges: *inside}]}}
  keep: {id: 'SecurityGroupRules[0].SecurityGroupRuleId'}
  at: {GroupId: <SecurityGroup>, SecurityGroupRuleId: <id>}
  change: {modify_security_group_rules: {SecurityGroupRules: [{SecurityGroupRuleId: <id>, SecurityGroupRule: {IpProtocol: tcp, FromPort: 82, ToPort: 82, CidrIpv4: 10.0.0.0/8, Description: changed}}]}}
  describe: describe_security_group_rules
  delete: revoke_security_group_egress
EC2::NetworkInterface:
  create: {create_network_interface: {SubnetId: <Subnet>}}
  keep: {id: NetworkInterface.NetworkInterfaceId}
  at: {NetworkInterfaceId: <id>}
  change: {attach_network_interface: {InstanceId: <Instance>, DeviceIndex: 1}}
  describe: describe_network_interfaces
  delete: delete_network_interface
EC2::VPCEndpoint:
  create: {create_vpc_endpoint: {VpcId: <VPC>, ServiceName: com.amazonaws.<region>.s3}}
  keep: {id: VpcEndpoint.VpcEndpointId}
  at: {VpcEndpointId: <id>}
  change: {modify_vpc_endpoint: {AddRouteTableIds: [<RouteTable>]}}
  describe: describe_vpc_endpoints
  delete: delete_vpc_endpoints
EC2::VPCPeeringConnection:
  create: {create_vpc_peering_connection: {VpcId: <VPC>, PeerVpcId: <VPC/peer>}}
  keep: {id: VpcPeeringConnection.VpcPeeringConnectionId}
  at: {VpcPeeringConnectionId: <id>}
  change: accept_vpc_peering_connection
  describe: describe_vpc_peering_connections
  delete: delete_vpc_peering_connection
EC2::DHCPOptions:
  create: {create_dhcp_options: {DhcpConfigurations: [{Key: domain-name, Values: [<name>.example.com]}]}}
  keep: {id: DhcpOptions.DhcpOptionsId}
  at: {DhcpOptionsId: <id>}
  change: *tag
  describe: describe_dhcp_options
  delete: delete_dhcp_options
EC2::FlowLog:
  create: {create_flow_logs: {ResourceType: VPC, ResourceIds: [<VPC>], TrafficType: ALL, LogGroupName: <LogGroup>, DeliverLogsPermissionArn: <Role.arn>}}
  keep: {id: 'FlowLogIds[0]'}
  at: {FlowLogId: <id>}
  change: *tag
  describe: describe_flow_logs
  delete: delete_flow_logs
EC2::PrefixList:
  create: {create_managed_prefix_list: {PrefixListName: <name>, MaxEntries: 1, AddressFamily: IPv4}}
  keep: {id: PrefixList.PrefixListId}
  at: {PrefixListId: <id>}
  change: {modify_managed_prefix_list: {PrefixListName: changed}}
  describe: describe_managed_prefix_lists
  delete: delete_managed_prefix_list
EC2::VPNGateway:
  create: {create_vpn_gateway: {Type: ipsec.1}}
  keep: {id: VpnGateway.VpnGatewayId}
  at: {VpnGatewayId: <id>, VpcId: <VPC>}
  change: attach_vpn_gateway
  describe: describe_vpn_gateways
  first: detach_vpn_gateway
  delete: delete_vpn_gateway
EC2::CustomerGateway:
  create: {create_customer_gateway: {Type: ipsec.1, BgpAsn: 65000, IpAddress: 192.0.2.<octet>}}
  keep: {id: CustomerGateway.CustomerGatewayId}
  at: {CustomerGatewayId: <id>}
  change: *tag
  describe: describe_customer_gateways
  delete: delete_customer_gateway
EC2::VPNConnection:
  create: {create_vpn_connection: {Type: ipsec.1, VpnGatewayId: <VPNGateway>, CustomerGatewayId: <CustomerGateway>, Options: {StaticRoutesOnly: true}}}
  keep: {id: VpnConnection.VpnConnectionId}
  at: {VpnConnectionId: <id>}
  ready: vpn_connection_available
  change: {create_vpn_connection_route: {DestinationCidrBlock: 172.16.0.0/24}}
  describe: describe_vpn_connections
  delete: delete_vpn_connection
EC2::KeyPair:
  create: {create_key_pair: {KeyType: ed25519}}
  keep: {id: KeyPairId}
  at: {KeyName: <name>}
  again: {KeyType: rsa}
  change: *tag
  describe: describe_key_pairs
  delete: delete_key_pair
EC2::PlacementGroup:
  create: {create_placement_group: {Strategy: spread}}
  keep: {id: PlacementGroup.GroupId}
  at: {GroupName: <name>}
  again: {Strategy: cluster}
  change: *tag
  describe: describe_placement_groups
  delete: delete_placement_group
EC2::LaunchTemplate:
  create: {create_launch_template: {LaunchTemplateName: <name>, LaunchTemplateData: {ImageId: <image>, InstanceType: t3.micro}}}
  keep: {id: LaunchTemplate.LaunchTemplateId}
  at: {LaunchTemplateId: <id>}
  again: {LaunchTemplateData: {InstanceType: t3.nano}}
  change: {create_launch_template_version: {LaunchTemplateData: {InstanceType: t3.small}}}
  describe: describe_launch_templates
  delete: delete_launch_template
EC2::Volume:
  create: {create_volume: {AvailabilityZone: <region>a, Size: 1}}
  keep: {id: VolumeId}
  at: {VolumeId: <id>}
  change: {modify_volume: {Size: 2}}
  describe: describe_volumes
  delete: delete_volume
EC2::Instance:
  create: {run_instances: {ImageId: <image>, InstanceType: t3.micro, MinCount: 1, MaxCount: 1, SubnetId: <Subnet>}}
  keep: {id: 'Instances[0].InstanceId'}
  at: {InstanceId: <id>}
  ready: instance_running
  change: stop_instances
  describe: describe_instances
  delete: terminate_instances
  gone: instance_terminated
AutoScaling::LaunchConfiguration:
  create: {create_launch_configuration: {ImageId: <image>, InstanceType: t3.micro}}
  at: {LaunchConfigurationName: <name>}
  again: {InstanceType: t3.nano}
  describe: describe_launch_configurations
  delete: delete_launch_configuration
AutoScaling::AutoScalingGroup:
  create: {create_auto_scaling_group: {MinSize: 0, MaxSize: 0, LaunchConfigurationName: <LaunchConfiguration.name>, VPCZoneIdentifier: <Subnet>}}
  at: {AutoScalingGroupName: <name>}
  again: {MaxSize: 1}
  change: {update_auto_scaling_group: {MaxSize: 2}}
  describe: describe_auto_scaling_groups
  delete: delete_auto_scaling_group
