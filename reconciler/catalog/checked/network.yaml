# A VPC and its parts. EC2 never uses an id again.

AWS::EC2::VPC:
  <<: &ec2 {service: ec2, absent: [unlisted], tags: Tags, unique: '{Id}', list: same}
  arn: ec2:vpc/{Id}
  read: {call: DescribeVpcs, filter: {vpc-id: '{Id}'}, pick: Vpcs}
  id: VpcId
  scan: always
  name_is_certain: true
  owns_detached_interfaces: true
  uses: {AWS::EC2::DHCPOptions: DhcpOptionsId}
  inside:
    AWS::EC2::Instance: &in_vpc {filter: {vpc-id: '{Id}'}, where: 'VpcId == {Id}'}
    AWS::EC2::NetworkInterface: *in_vpc
    AWS::EC2::SecurityGroup: *in_vpc
    AWS::EC2::Subnet: *in_vpc
    AWS::EC2::RouteTable: *in_vpc
    AWS::EC2::NetworkAcl: *in_vpc
    AWS::EC2::VPCEndpoint: *in_vpc
    AWS::EC2::EgressOnlyInternetGateway: {where: 'Attachments[?VpcId == {Id}]'}
  used_by:
    AWS::EC2::InternetGateway:
      {filter: {attachment.vpc-id: '{Id}'}, where: 'Attachments[?VpcId == {Id}]'}
    AWS::EC2::VPNGateway:
      filter: {attachment.vpc-id: '{Id}'}
      where: "VpcAttachments[?VpcId == {Id} && State != 'detached']"
  lookups:
    cidr_association:
      call: DescribeVpcs
      pick: >-
        Vpcs[?CidrBlockAssociationSet[?AssociationId == {Association}]
        || Ipv6CidrBlockAssociationSet[?AssociationId == {Association}]].VpcId
  delete: {call: DeleteVpc, input: {VpcId: '{Id}'}}

AWS::EC2::Subnet:
  <<: *ec2
  arn: ec2:subnet/{Id}
  read: {call: DescribeSubnets, filter: {subnet-id: '{Id}'}, pick: Subnets}
  id: SubnetId
  scan: baseline
  owns_detached_interfaces: true
  uses: {AWS::EC2::VPC: VpcId}
  inside:
    AWS::EC2::Instance: &in_subnet {filter: {subnet-id: '{Id}'}, where: 'SubnetId == {Id}'}
    AWS::EC2::NetworkInterface: *in_subnet
    AWS::EC2::NatGateway: *in_subnet
  lookups:
    cidr_association:
      call: DescribeSubnets
      pick: Subnets[?Ipv6CidrBlockAssociationSet[?AssociationId == {Association}]].SubnetId
    route_table_association:
      call: DescribeRouteTables
      filter: {association.route-table-association-id: '{Association}'}
      pick: RouteTables[].Associations[] | [?RouteTableAssociationId == {Association}].SubnetId
    acl_association:
      call: DescribeNetworkAcls
      filter: {association.association-id: '{Association}'}
      pick: NetworkAcls[].Associations[] | [?NetworkAclAssociationId == {Association}].SubnetId
  delete: {call: DeleteSubnet, input: {SubnetId: '{Id}'}}

AWS::EC2::RouteTable:
  <<: *ec2
  arn: ec2:route-table/{Id}
  read: {call: DescribeRouteTables, filter: {route-table-id: '{Id}'}, pick: RouteTables}
  id: RouteTableId
  implicit: Associations[?Main]
  scan: baseline
  uses: {AWS::EC2::VPC: VpcId}
  links:
    - what: association with the subnet
      list: {pick: "Associations[?SubnetId && AssociationState.State != 'disassociated']"}
      id: SubnetId
      other: AWS::EC2::Subnet
      going: AssociationState.State == 'disassociating'
      undo: &disassociate
        {call: DisassociateRouteTable, input: {AssociationId: $RouteTableAssociationId}}
    - what: association with the gateway
      list: {pick: "Associations[?GatewayId && AssociationState.State != 'disassociated']"}
      id: GatewayId
      other: AWS::EC2::InternetGateway
      going: AssociationState.State == 'disassociating'
      undo: *disassociate
  lookups:
    association:
      call: DescribeRouteTables
      filter: {association.route-table-association-id: '{Association}'}
      pick: RouteTables[?Associations[?RouteTableAssociationId == {Association}]].RouteTableId
  delete: {call: DeleteRouteTable, input: {RouteTableId: '{Id}'}}

AWS::EC2::InternetGateway:
  <<: *ec2
  arn: ec2:internet-gateway/{Id}
  read:
    {call: DescribeInternetGateways, filter: {internet-gateway-id: '{Id}'}, pick: InternetGateways}
  id: InternetGatewayId
  scan: baseline
  links:
    - what: attachment to the VPC
      list: {pick: "Attachments[?State != 'detached']"}
      id: VpcId
      other: AWS::EC2::VPC
      # EC2 refuses while anything in the VPC has a public address.
      after_its_users: true
      going: State == 'detaching'
      undo: {call: DetachInternetGateway, input: {InternetGatewayId: '{Id}', VpcId: $VpcId}}
  delete: {call: DeleteInternetGateway, input: {InternetGatewayId: '{Id}'}}

AWS::EC2::EgressOnlyInternetGateway:
  <<: *ec2
  arn: ec2:egress-only-internet-gateway/{Id}
  # It has no filter for the id.
  read: {call: DescribeEgressOnlyInternetGateways, pick: EgressOnlyInternetGateways}
  id: EgressOnlyInternetGatewayId
  uses: {AWS::EC2::VPC: 'Attachments[].VpcId'}
  delete: {call: DeleteEgressOnlyInternetGateway, input: {EgressOnlyInternetGatewayId: '{Id}'}}

AWS::EC2::NatGateway:
  <<: *ec2
  arn: ec2:natgateway/{Id}
  read: {call: DescribeNatGateways, filter: {nat-gateway-id: '{Id}'}, pick: NatGateways}
  id: NatGatewayId
  created: CreateTime
  gone: State == 'deleted' || State == 'failed'
  deleting: State == 'deleting'
  uses:
    AWS::EC2::VPC: VpcId
    AWS::EC2::Subnet: SubnetId
    AWS::EC2::EIP: NatGatewayAddresses[].AllocationId
  delete: {call: DeleteNatGateway, input: {NatGatewayId: '{Id}'}}

AWS::EC2::EIP:
  <<: *ec2
  arn: ec2:elastic-ip/{Id}
  read: {call: DescribeAddresses, filter: {allocation-id: '{Id}'}, pick: Addresses}
  # Its physical id is the address itself.
  read_by_alias:
    when: "!starts_with({Id}, 'eipalloc-')"
    call: DescribeAddresses
    filter: {public-ip: '{Id}'}
    pick: Addresses[?PublicIp == {Id}]
  id: AllocationId
  implicit: ServiceManaged
  facts: {detail: PublicIp}
  scan: baseline
  used_by:
    AWS::EC2::Instance: {pick: '[InstanceId]'}
    AWS::EC2::NetworkInterface: {pick: '[NetworkInterfaceId]'}
    AWS::EC2::NatGateway: {where: 'NatGatewayAddresses[?AllocationId == {Id}]'}
  lookups:
    association:
      call: DescribeAddresses
      filter: {association-id: '{Association}'}
      pick: Addresses[?AssociationId == {Association}].AllocationId
  delete:
    call: ReleaseAddress
    input: {AllocationId: '{Id}', NetworkBorderGroup: $NetworkBorderGroup}

AWS::EC2::NetworkAcl:
  <<: *ec2
  arn: ec2:network-acl/{Id}
  read: {call: DescribeNetworkAcls, filter: {network-acl-id: '{Id}'}, pick: NetworkAcls}
  id: NetworkAclId
  implicit: IsDefault
  uses: {AWS::EC2::VPC: VpcId}
  used_by: {AWS::EC2::Subnet: {pick: 'Associations[].SubnetId'}}
  delete: {call: DeleteNetworkAcl, input: {NetworkAclId: '{Id}'}}

AWS::EC2::NetworkInterface:
  <<: *ec2
  arn: ec2:network-interface/{Id}
  read:
    call: DescribeNetworkInterfaces
    filter: {network-interface-id: '{Id}'}
    input: {IncludeManagedResources: true}
    pick: NetworkInterfaces
  id: NetworkInterfaceId
  tags: TagSet
  note: "[InterfaceType || 'interface', Description]"
  interface:
    managed: >-
      RequesterManaged
      || !contains(['interface', 'efa', 'efa-only', 'trunk', 'branch'], InterfaceType || 'interface')
    attached: Status && Status != 'available'
  scan: always
  name_is_certain: true
  uses:
    AWS::EC2::VPC: VpcId
    AWS::EC2::Subnet: SubnetId
    AWS::EC2::SecurityGroup: Groups[].GroupId
  lookups:
    attachment:
      call: DescribeNetworkInterfaces
      filter: {attachment.attachment-id: '{Attachment}'}
      pick: NetworkInterfaces[?Attachment.AttachmentId == {Attachment}].NetworkInterfaceId
  delete: {call: DeleteNetworkInterface, input: {NetworkInterfaceId: '{Id}'}}

AWS::EC2::SecurityGroup:
  <<: *ec2
  arn: ec2:security-group/{Id}
  read: {call: DescribeSecurityGroups, filter: {group-id: '{Id}'}, pick: SecurityGroups}
  # Outside a VPC of its own, its physical id is its name.
  read_by_alias:
    when: "!starts_with({Id}, 'sg-')"
    call: DescribeSecurityGroups
    input: {GroupNames: ['{Id}']}
    pick: SecurityGroups
    or_none: [InvalidGroup.NotFound, VPCIdNotSpecified]
  id: GroupId
  # A VPC's default group comes and goes with the VPC.
  implicit: GroupName == 'default'
  scan: always
  name_is_certain: true
  uses:
    AWS::EC2::VPC: VpcId
    AWS::EC2::PrefixList: '[IpPermissions, IpPermissionsEgress][][].PrefixListIds[].PrefixListId'
  inside:
    AWS::EC2::NetworkInterface: {filter: {group-id: '{Id}'}, where: 'Groups[?GroupId == {Id}]'}
  links:
    - what: inbound rule in the group
      list:
        call: DescribeSecurityGroups
        filter: {ip-permission.group-id: '{Id}'}
        pick: SecurityGroups[?GroupId != {Id} && IpPermissions[?UserIdGroupPairs[?GroupId == {Id}]]]
      <<: &in_a_group
        id: GroupId
        other: AWS::EC2::SecurityGroup
        other_is_part_of: {AWS::EC2::VPC: GroupName == 'default' && VpcId}
      undo:
        call: RevokeSecurityGroupIngress
        input:
          GroupId: $GroupId
          IpPermissions: >-
            $IpPermissions[?UserIdGroupPairs[?GroupId == {Id}]].{IpProtocol: IpProtocol,
            FromPort: FromPort, ToPort: ToPort, UserIdGroupPairs: [{GroupId: {Id}}]}
    - what: outbound rule in the group
      list:
        call: DescribeSecurityGroups
        filter: {egress.ip-permission.group-id: '{Id}'}
        pick: >-
          SecurityGroups[?GroupId != {Id}
          && IpPermissionsEgress[?UserIdGroupPairs[?GroupId == {Id}]]]
      <<: *in_a_group
      undo:
        call: RevokeSecurityGroupEgress
        input:
          GroupId: $GroupId
          IpPermissions: >-
            $IpPermissionsEgress[?UserIdGroupPairs[?GroupId == {Id}]].{IpProtocol: IpProtocol,
            FromPort: FromPort, ToPort: ToPort, UserIdGroupPairs: [{GroupId: {Id}}]}
  delete: {call: DeleteSecurityGroup, input: {GroupId: '{Id}'}}

AWS::EC2::SecurityGroupIngress:
  <<: &rule
    <<: *ec2
    arn: ec2:security-group-rule/{Id}
    id: SecurityGroupRuleId
    uses: {AWS::EC2::SecurityGroup: '[GroupId, ReferencedGroupInfo.GroupId]'}
  part_of: AWS::EC2::SecurityGroup
  read:
    call: DescribeSecurityGroupRules
    filter: {security-group-rule-id: '{Id}'}
    pick: SecurityGroupRules[?!IsEgress]
  delete:
    {call: RevokeSecurityGroupIngress, input: {GroupId: $GroupId, SecurityGroupRuleIds: ['{Id}']}}

AWS::EC2::SecurityGroupEgress:
  <<: *rule
  part_of: AWS::EC2::SecurityGroup
  read:
    call: DescribeSecurityGroupRules
    filter: {security-group-rule-id: '{Id}'}
    pick: SecurityGroupRules[?IsEgress]
  delete:
    {call: RevokeSecurityGroupEgress, input: {GroupId: $GroupId, SecurityGroupRuleIds: ['{Id}']}}

AWS::EC2::VPCEndpoint:
  <<: *ec2
  arn: ec2:vpc-endpoint/{Id}
  read: {call: DescribeVpcEndpoints, filter: {vpc-endpoint-id: '{Id}'}, pick: VpcEndpoints}
  id: VpcEndpointId
  created: CreationTimestamp
  implicit: RequesterManaged
  gone: contains(['deleted', 'Deleted'], State)
  deleting: contains(['deleting', 'Deleting'], State)
  uses:
    AWS::EC2::VPC: VpcId
    AWS::EC2::Subnet: SubnetIds
    AWS::EC2::RouteTable: RouteTableIds
    AWS::EC2::SecurityGroup: Groups[].GroupId
  delete:
    call: DeleteVpcEndpoints
    input: {VpcEndpointIds: ['{Id}']}
    refused: &unsuccessful Unsuccessful[0].Error.[Code, Message]

AWS::EC2::VPCPeeringConnection:
  <<: *ec2
  arn: ec2:vpc-peering-connection/{Id}
  read:
    call: DescribeVpcPeeringConnections
    filter: {vpc-peering-connection-id: '{Id}'}
    pick: VpcPeeringConnections
  id: VpcPeeringConnectionId
  gone: contains(['deleted', 'rejected', 'failed', 'expired'], Status.Code)
  deleting: Status.Code == 'deleting'
  uses: {AWS::EC2::VPC: '[RequesterVpcInfo.VpcId, AccepterVpcInfo.VpcId]'}
  lookups:
    ends:
      call: DescribeVpcPeeringConnections
      pick: >-
        VpcPeeringConnections[?RequesterVpcInfo.VpcId == {Vpc} && AccepterVpcInfo.VpcId == {Peer}
        && !contains(['deleting', 'deleted', 'rejected', 'failed', 'expired'], Status.Code)]
        .VpcPeeringConnectionId
  delete: {call: DeleteVpcPeeringConnection, input: {VpcPeeringConnectionId: '{Id}'}}

AWS::EC2::DHCPOptions:
  <<: *ec2
  arn: ec2:dhcp-options/{Id}
  read: {call: DescribeDhcpOptions, filter: {dhcp-options-id: '{Id}'}, pick: DhcpOptions}
  id: DhcpOptionsId
  delete: {call: DeleteDhcpOptions, input: {DhcpOptionsId: '{Id}'}}

AWS::EC2::FlowLog:
  <<: *ec2
  arn: ec2:vpc-flow-log/{Id}
  read: {call: DescribeFlowLogs, filter: {flow-log-id: '{Id}'}, pick: FlowLogs}
  id: FlowLogId
  created: CreationTime
  uses: {AWS::EC2::VPC: ResourceId, AWS::Logs::LogGroup: LogGroupName}
  delete: {call: DeleteFlowLogs, input: {FlowLogIds: ['{Id}']}, refused: *unsuccessful}

AWS::EC2::PrefixList:
  <<: *ec2
  arn: ec2:prefix-list/{Id}
  read:
    call: DescribeManagedPrefixLists
    filter: {prefix-list-id: '{Id}'}
    pick: PrefixLists[?OwnerId != 'AWS']
  id: PrefixListId
  gone: State == 'delete-complete'
  deleting: State == 'delete-in-progress'
  delete: {call: DeleteManagedPrefixList, input: {PrefixListId: '{Id}'}}

AWS::EC2::VPNGateway:
  <<: &vpn {<<: *ec2, gone: State == 'deleted', deleting: State == 'deleting'}
  arn: ec2:vpn-gateway/{Id}
  read: {call: DescribeVpnGateways, filter: {vpn-gateway-id: '{Id}'}, pick: VpnGateways}
  id: VpnGatewayId
  links:
    - what: attachment to the VPC
      list: {pick: "VpcAttachments[?State != 'detached']"}
      id: VpcId
      other: AWS::EC2::VPC
      going: State == 'detaching'
      undo: {call: DetachVpnGateway, input: {VpnGatewayId: '{Id}', VpcId: $VpcId}}
  delete: {call: DeleteVpnGateway, input: {VpnGatewayId: '{Id}'}}

AWS::EC2::CustomerGateway:
  <<: *vpn
  arn: ec2:customer-gateway/{Id}
  read:
    {call: DescribeCustomerGateways, filter: {customer-gateway-id: '{Id}'}, pick: CustomerGateways}
  id: CustomerGatewayId
  lookups:
    device:
      call: DescribeCustomerGateways
      pick: >-
        CustomerGateways[?contains([{Address}, {PublicIp}], IpAddress)
        && (BgpAsn == {Asn} || BgpAsnExtended == {LongAsn}) && (DeviceName || 'none') == {Device}
        && State != 'deleting' && State != 'deleted'].CustomerGatewayId
  delete: {call: DeleteCustomerGateway, input: {CustomerGatewayId: '{Id}'}}

AWS::EC2::VPNConnection:
  <<: *vpn
  arn: ec2:vpn-connection/{Id}
  read: {call: DescribeVpnConnections, filter: {vpn-connection-id: '{Id}'}, pick: VpnConnections}
  id: VpnConnectionId
  uses: {AWS::EC2::VPNGateway: VpnGatewayId, AWS::EC2::CustomerGateway: CustomerGatewayId}
  lookups:
    ends:
      call: DescribeVpnConnections
      pick: >-
        VpnConnections[?CustomerGatewayId == {Customer} && VpnGatewayId == {Gateway}
        && State != 'deleting' && State != 'deleted'].VpnConnectionId
  delete: {call: DeleteVpnConnection, input: {VpnConnectionId: '{Id}'}}
