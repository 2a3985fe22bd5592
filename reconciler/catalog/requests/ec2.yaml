# What EC2's requests do. `generator/stated.py` explains the form.

ec2:
  id_prefixes:
    acl: AWS::EC2::NetworkAcl
    cgw: AWS::EC2::CustomerGateway
    dopt: AWS::EC2::DHCPOptions
    eigw: AWS::EC2::EgressOnlyInternetGateway
    eipalloc: AWS::EC2::EIP
    eni: AWS::EC2::NetworkInterface
    fl: AWS::EC2::FlowLog
    i: AWS::EC2::Instance
    igw: AWS::EC2::InternetGateway
    key: AWS::EC2::KeyPair
    lt: AWS::EC2::LaunchTemplate
    nat: AWS::EC2::NatGateway
    pcx: AWS::EC2::VPCPeeringConnection
    pg: AWS::EC2::PlacementGroup
    pl: AWS::EC2::PrefixList
    rtb: AWS::EC2::RouteTable
    sg: AWS::EC2::SecurityGroup
    # Outbound rules have the same prefix.
    sgr: AWS::EC2::SecurityGroupIngress
    subnet: AWS::EC2::Subnet
    vgw: AWS::EC2::VPNGateway
    vol: AWS::EC2::Volume
    vpc: AWS::EC2::VPC
    vpce: AWS::EC2::VPCEndpoint
    vpn: AWS::EC2::VPNConnection

    afi: AWS::EC2::FpgaImage
    cagw: AWS::EC2::CarrierGateway
    cr: AWS::EC2::CapacityReservation
    crf: AWS::EC2::CapacityReservationFleet
    cvpn-endpoint: AWS::EC2::ClientVpnEndpoint
    eice: AWS::EC2::InstanceConnectEndpoint
    eni-perm: AWS::EC2::NetworkInterfacePermission
    h: AWS::EC2::Host
    iew: AWS::EC2::InstanceEventWindow
    ipam: AWS::EC2::IPAM
    ipam-pool: AWS::EC2::IPAMPool
    ipam-scope: AWS::EC2::IPAMScope
    ipv4pool-ec2: AWS::EC2::IPv4Pool
    lgw-rtb: AWS::EC2::LocalGatewayRouteTable
    lgw-vif: AWS::EC2::LocalGatewayVirtualInterface
    lgw-vif-grp: AWS::EC2::LocalGatewayVirtualInterfaceGroup
    lgw-vpc-assoc: AWS::EC2::LocalGatewayRouteTableVPCAssociation
    nip: AWS::EC2::NetworkInsightsPath
    nis: AWS::EC2::NetworkInsightsAccessScope
    rs: AWS::EC2::RouteServer
    rse: AWS::EC2::RouteServerEndpoint
    rsp: AWS::EC2::RouteServerPeer
    snap: AWS::EC2::Snapshot
    tgw: AWS::EC2::TransitGateway
    tgw-connect-peer: AWS::EC2::TransitGatewayConnectPeer
    tgw-mcast-domain: AWS::EC2::TransitGatewayMulticastDomain
    tgw-ptb: AWS::EC2::TransitGatewayPolicyTable
    tgw-rtb: AWS::EC2::TransitGatewayRouteTable
    tmf: AWS::EC2::TrafficMirrorFilter
    tmfr: AWS::EC2::TrafficMirrorFilterRule
    tms: AWS::EC2::TrafficMirrorSession
    tmt: AWS::EC2::TrafficMirrorTarget
    vae: AWS::EC2::VerifiedAccessEndpoint
    vagr: AWS::EC2::VerifiedAccessGroup
    vai: AWS::EC2::VerifiedAccessInstance
    vatp: AWS::EC2::VerifiedAccessTrustProvider
    vpcbpa-exclude: AWS::EC2::VPCBlockPublicAccessExclusion
    vpce-nfn: AWS::EC2::VPCEndpointConnectionNotification

  nothing:
    unknown: StartDeclarativePoliciesReport
  any {Resources}:
    change: CreateTags DeleteTags

  AWS::EC2::Volume {VolumeId}:
    create: CreateVolume CopyVolumes
    made: '{reply.VolumeId} {reply.Volumes.VolumeId}'
    delete: DeleteVolume
    change: AttachVolume DetachVolume ModifyVolume ModifyVolumeAttribute EnableVolumeIO
  AWS::EC2::Snapshot {SnapshotId}:
    create: CreateSnapshot CreateSnapshots CopySnapshot
    made: '{reply.SnapshotId} {reply.Snapshots.SnapshotId}'
    delete: DeleteSnapshot
    change: >-
      ModifySnapshotAttribute ResetSnapshotAttribute ModifySnapshotTier RestoreSnapshotTier
      LockSnapshot UnlockSnapshot

  AWS::EC2::NatGateway {NatGatewayId}:
    create: CreateNatGateway
    made: '{reply.NatGateway.NatGatewayId}'
    delete: DeleteNatGateway
    change: '*NatGatewayAddress'
  AWS::EC2::EIP {AllocationId} {AllocationIds} {PublicIp}:
    create: AllocateAddress
    made: '{reply.AllocationId}'
    delete: ReleaseAddress
    change: >-
      AssociateAddress DisassociateAddress ModifyAddressAttribute ResetAddressAttribute
      AssociateNatGatewayAddress DisableAddressTransfer
    also: CreateNatGateway EnableAddressTransfer
  AWS::EC2::EIP by association Association={AssociationId}:
    change: DisassociateAddress

  AWS::EC2::NetworkInterface {NetworkInterfaceId} {NetworkInterfaces.NetworkInterfaceId}:
    create: CreateNetworkInterface
    made: '{reply.NetworkInterface.NetworkInterfaceId}'
    delete: DeleteNetworkInterface
    change: >-
      AttachNetworkInterface ModifyNetworkInterfaceAttribute ResetNetworkInterfaceAttribute
      AssignIpv6Addresses UnassignIpv6Addresses AssignPrivateIpAddresses UnassignPrivateIpAddresses
      AssociateAddress ModifyPublicIpDnsNameOptions
    also: RunInstances CreateNetworkInterfacePermission
  AWS::EC2::NetworkInterface by attachment Attachment={AttachmentId}:
    change: DetachNetworkInterface
  AWS::EC2::NetworkInterface by attachment Attachment={Attachment.AttachmentId}:
    change: ModifyNetworkInterfaceAttribute

  AWS::EC2::Instance {InstanceId} {InstanceIds} {InstanceCreditSpecifications.InstanceId}:
    create: RunInstances
    made: '{reply.Instances.InstanceId}'
    tags: {resource_types: [instance, volume, network-interface]}
    delete: TerminateInstances
    change: >-
      StartInstances StopInstances RebootInstances MonitorInstances UnmonitorInstances
      ModifyInstanceAttribute ResetInstanceAttribute ModifyInstanceCapacityReservationAttributes
      ModifyInstance*Options ModifyInstanceCreditSpecification ModifyInstanceEventStartTime
      ModifyInstancePlacement ModifyPrivateDnsNameOptions AssociateIamInstanceProfile
      SendDiagnosticInterrupt AttachVolume DetachVolume AttachNetworkInterface AssociateAddress
    also: CreateReplaceRootVolumeTask
  AWS::EC2::Instance by profile_association Association={AssociationId}:
    change: DisassociateIamInstanceProfile ReplaceIamInstanceProfileAssociation
  AWS::EC2::Instance by interface_attachment Attachment={AttachmentId}:
    change: DetachNetworkInterface

  AWS::EC2::LaunchTemplate {LaunchTemplateId}:
    create: CreateLaunchTemplate
    lookup: name Name={LaunchTemplateName}
    made: '{reply.LaunchTemplate.LaunchTemplateId}'
    taken: InvalidLaunchTemplateName.AlreadyExistsException
    delete: DeleteLaunchTemplate
    change: &versions CreateLaunchTemplateVersion DeleteLaunchTemplateVersions ModifyLaunchTemplate
  AWS::EC2::LaunchTemplate by name Name={LaunchTemplateName}:
    delete: DeleteLaunchTemplate
    change: *versions
  AWS::EC2::KeyPair {KeyPairId} {KeyName}:
    create: CreateKeyPair ImportKeyPair
    name: '{KeyName}'
    made: '{reply.KeyPairId}'
    taken: InvalidKeyPair.Duplicate
    delete: DeleteKeyPair
  AWS::EC2::PlacementGroup {GroupName}:
    create: CreatePlacementGroup
    taken: InvalidPlacementGroup.Duplicate
    delete: DeletePlacementGroup

  # A rule can be revoked by its contents alone, so only its group is sure to be named.
  AWS::EC2::SecurityGroup {GroupId} {GroupName}:
    create: CreateSecurityGroup
    made: '{reply.GroupId}'
    delete: DeleteSecurityGroup
    change: >-
      RevokeSecurityGroup* ModifySecurityGroupRules UpdateSecurityGroupRuleDescriptions*
      AssociateSecurityGroupVpc DisassociateSecurityGroupVpc
    also: AuthorizeSecurityGroup*
  AWS::EC2::SecurityGroupIngress:
    create: AuthorizeSecurityGroupIngress
    made: '{reply.SecurityGroupRules.SecurityGroupRuleId}'
  AWS::EC2::SecurityGroupEgress:
    create: AuthorizeSecurityGroupEgress
    made: '{reply.SecurityGroupRules.SecurityGroupRuleId}'

  AWS::EC2::VPCEndpoint {VpcEndpointId} {VpcEndpointIds}:
    create: CreateVpcEndpoint
    made: '{reply.VpcEndpoint.VpcEndpointId}'
    delete: DeleteVpcEndpoints
    change: ModifyVpcEndpoint
  AWS::EC2::RouteTable {RouteTableId} {RouteTableIds} {AddRouteTableIds}:
    create: CreateRouteTable
    made: '{reply.RouteTable.RouteTableId}'
    delete: DeleteRouteTable
    change: >-
      CreateRoute ReplaceRoute DeleteRoute AssociateRouteTable ReplaceRouteTableAssociation
      EnableVgwRoutePropagation DisableVgwRoutePropagation ModifyVpcEndpoint
    also: CreateVpcEndpoint
  AWS::EC2::RouteTable by association Association={AssociationId}:
    change: DisassociateRouteTable ReplaceRouteTableAssociation
  any {GatewayId}:
    change: AssociateRouteTable
  AWS::EC2::NetworkAcl {NetworkAclId}:
    create: CreateNetworkAcl
    made: '{reply.NetworkAcl.NetworkAclId}'
    delete: DeleteNetworkAcl
    change: '*NetworkAclEntry'

  AWS::EC2::Subnet {SubnetId}:
    create: CreateSubnet
    made: '{reply.Subnet.SubnetId}'
    delete: DeleteSubnet
    change: ModifySubnetAttribute AssociateSubnetCidrBlock AssociateRouteTable
    also: CreateSubnetCidrReservation
  AWS::EC2::Subnet by cidr_association Association={AssociationId}:
    change: DisassociateSubnetCidrBlock
  AWS::EC2::Subnet by route_table_association Association={AssociationId}:
    change: DisassociateRouteTable ReplaceRouteTableAssociation
  # A subnet always has an ACL, so one in another's VPC must be free to leave and rejoin the default.
  AWS::EC2::Subnet by acl_association Association={AssociationId}:
    change: ReplaceNetworkAclAssociation

  AWS::EC2::InternetGateway {InternetGatewayId}:
    create: CreateInternetGateway
    made: '{reply.InternetGateway.InternetGatewayId}'
    delete: DeleteInternetGateway
    change: AttachInternetGateway DetachInternetGateway
  AWS::EC2::EgressOnlyInternetGateway {EgressOnlyInternetGatewayId}:
    create: CreateEgressOnlyInternetGateway
    made: '{reply.EgressOnlyInternetGateway.EgressOnlyInternetGatewayId}'
    delete: DeleteEgressOnlyInternetGateway
  AWS::EC2::VPNGateway {VpnGatewayId}:
    create: CreateVpnGateway
    made: '{reply.VpnGateway.VpnGatewayId}'
    delete: DeleteVpnGateway
    change: AttachVpnGateway DetachVpnGateway
  AWS::EC2::VPC {VpcId}:
    create: CreateVpc
    made: '{reply.Vpc.VpcId}'
    delete: DeleteVpc
    change: >-
      ModifyVpcAttribute ModifyVpcTenancy AssociateVpcCidrBlock AssociateDhcpOptions
      AttachInternetGateway DetachInternetGateway AttachVpnGateway DetachVpnGateway
      *ableVpcClassicLink *ableVpcClassicLinkDnsSupport
    also: CreateVpcEncryptionControl
  AWS::EC2::VPC by cidr_association Association={AssociationId}:
    change: DisassociateVpcCidrBlock

  # EC2 answers a repeat of these three creates with what the first one made.
  AWS::EC2::VPCPeeringConnection {VpcPeeringConnectionId}:
    create: CreateVpcPeeringConnection
    lookup: ends Vpc={VpcId} Peer={PeerVpcId}
    made: '{reply.VpcPeeringConnection.VpcPeeringConnectionId}'
    delete: DeleteVpcPeeringConnection
    change: AcceptVpcPeeringConnection RejectVpcPeeringConnection ModifyVpcPeeringConnectionOptions
  AWS::EC2::CustomerGateway {CustomerGatewayId}:
    create: CreateCustomerGateway
    lookup: >-
      device Address={IpAddress=none} PublicIp={PublicIp=none} Asn={BgpAsn=65000}
      LongAsn={BgpAsnExtended=none} Device={DeviceName=none}
    made: '{reply.CustomerGateway.CustomerGatewayId}'
    delete: DeleteCustomerGateway
  AWS::EC2::VPNConnection {VpnConnectionId}:
    create: CreateVpnConnection
    lookup: ends Customer={CustomerGatewayId} Gateway={VpnGatewayId}
    made: '{reply.VpnConnection.VpnConnectionId}'
    delete: DeleteVpnConnection
    change: ModifyVpnConnection* ModifyVpnTunnel* ReplaceVpnTunnel *VpnConnectionRoute

  AWS::EC2::DHCPOptions {DhcpOptionsId}:
    create: CreateDhcpOptions
    made: '{reply.DhcpOptions.DhcpOptionsId}'
    delete: DeleteDhcpOptions
  AWS::EC2::FlowLog {FlowLogIds}:
    create: CreateFlowLogs
    made: '{reply.FlowLogIds}'
    delete: DeleteFlowLogs
  AWS::EC2::PrefixList {PrefixListId}:
    create: CreateManagedPrefixList
    made: '{reply.PrefixList.PrefixListId}'
    delete: DeleteManagedPrefixList
    change: ModifyManagedPrefixList RestoreManagedPrefixListVersion
