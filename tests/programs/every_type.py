"""Looks at an account with boto3, and makes the checked types that the lab's stacks cannot.

`list` prints, by type, the id of every resource. `make NAME` makes one of each type that
every_type.yaml lacks, and `network NAME` a network whose parts hold each other. Both put the tags
in QUITTANCE_TAGS on what they make.
"""

import json
import os
import sys
from functools import cache

import boto3
import jmespath

client = cache(boto3.client)
TAGS = dict(it.split("=") for it in os.environ.get("QUITTANCE_TAGS", "team=other").split(","))
PAIRS = [{"Key": key, "Value": value} for key, value in TAGS.items()]
LOWER = [{"key": key, "value": value} for key, value in TAGS.items()]

# By type: the client, the call, what it picks, and the type and input for which it is repeated.
LISTS = """
EC2::VPC ec2 describe_vpcs Vpcs[].VpcId
EC2::Subnet ec2 describe_subnets Subnets[].SubnetId
EC2::RouteTable ec2 describe_route_tables RouteTables[?!(Associations[?Main])].RouteTableId
EC2::InternetGateway ec2 describe_internet_gateways InternetGateways[].InternetGatewayId
EC2::EgressOnlyInternetGateway ec2 describe_egress_only_internet_gateways *[].EgressOnlyInternetGatewayId
EC2::NatGateway ec2 describe_nat_gateways NatGateways[?State!='deleted'].NatGatewayId
EC2::EIP ec2 describe_addresses Addresses[].AllocationId
EC2::NetworkAcl ec2 describe_network_acls NetworkAcls[?!IsDefault].NetworkAclId
EC2::NetworkInterface ec2 describe_network_interfaces NetworkInterfaces[].NetworkInterfaceId
EC2::SecurityGroup ec2 describe_security_groups SecurityGroups[?GroupName!='default'].GroupId
EC2::SecurityGroupIngress ec2 describe_security_group_rules *[]|[?ToPort==`81`].SecurityGroupRuleId
EC2::SecurityGroupEgress ec2 describe_security_group_rules *[]|[?ToPort==`82`].SecurityGroupRuleId
EC2::VPCEndpoint ec2 describe_vpc_endpoints VpcEndpoints[?State!='deleted'].VpcEndpointId
EC2::VPCPeeringConnection ec2 describe_vpc_peering_connections *[]|[?Status.Code!='deleted'].VpcPeeringConnectionId
EC2::DHCPOptions ec2 describe_dhcp_options DhcpOptions[].DhcpOptionsId
EC2::FlowLog ec2 describe_flow_logs FlowLogs[].FlowLogId
EC2::PrefixList ec2 describe_managed_prefix_lists PrefixLists[].PrefixListId
EC2::VPNGateway ec2 describe_vpn_gateways VpnGateways[?State!='deleted'].VpnGatewayId
EC2::CustomerGateway ec2 describe_customer_gateways *[]|[?State!='deleted'].CustomerGatewayId
EC2::VPNConnection ec2 describe_vpn_connections VpnConnections[?State!='deleted'].VpnConnectionId
EC2::Instance ec2 describe_instances Reservations[].Instances[]|[?State.Name!='terminated'].InstanceId
EC2::LaunchTemplate ec2 describe_launch_templates LaunchTemplates[].LaunchTemplateId
EC2::KeyPair ec2 describe_key_pairs KeyPairs[].KeyName
EC2::PlacementGroup ec2 describe_placement_groups PlacementGroups[].GroupName
EC2::Volume ec2 describe_volumes Volumes[].VolumeId
ElasticLoadBalancingV2::LoadBalancer elbv2 describe_load_balancers LoadBalancers[].LoadBalancerArn
ElasticLoadBalancingV2::TargetGroup elbv2 describe_target_groups TargetGroups[].TargetGroupArn
ElasticLoadBalancingV2::Listener elbv2 describe_listeners Listeners[].ListenerArn ElasticLoadBalancingV2::LoadBalancer LoadBalancerArn
ElasticLoadBalancingV2::ListenerRule elbv2 describe_rules Rules[].RuleArn ElasticLoadBalancingV2::Listener ListenerArn
Route53::HostedZone route53 list_hosted_zones HostedZones[].Id
Route53::HealthCheck route53 list_health_checks HealthChecks[].Id
CloudFront::Distribution cloudfront list_distributions DistributionList.Items[?Enabled].Id
CloudFront::CachePolicy cloudfront list_cache_policies *.Items[].CachePolicy.Id
CloudFront::OriginRequestPolicy cloudfront list_origin_request_policies *.Items[].OriginRequestPolicy.Id
CloudFront::ResponseHeadersPolicy cloudfront list_response_headers_policies *.Items[].ResponseHeadersPolicy.Id
CloudFront::OriginAccessControl cloudfront list_origin_access_controls *.Items[].Id
CloudFront::Function cloudfront list_functions *.Items[].Name
CloudFront::KeyValueStore cloudfront list_key_value_stores *.Items[].Name
CertificateManager::Certificate acm list_certificates CertificateSummaryList[].CertificateArn
ApiGateway::RestApi apigateway get_rest_apis items[].id
ApiGateway::Stage apigateway get_stages item[].stageName ApiGateway::RestApi restApiId
ApiGateway::Deployment apigateway get_deployments items[].id ApiGateway::RestApi restApiId
ApiGateway::Resource apigateway get_resources items[].id ApiGateway::RestApi restApiId
ApiGateway::Authorizer apigateway get_authorizers items[].id ApiGateway::RestApi restApiId
ApiGateway::Model apigateway get_models items[].name ApiGateway::RestApi restApiId
ApiGateway::ApiKey apigateway get_api_keys items[].id
ApiGateway::UsagePlan apigateway get_usage_plans items[].id
ApiGateway::DomainName apigateway get_domain_names items[].domainName
ApiGatewayV2::Api apigatewayv2 get_apis Items[].ApiId
ApiGatewayV2::Stage apigatewayv2 get_stages Items[].StageName ApiGatewayV2::Api ApiId
ApiGatewayV2::Integration apigatewayv2 get_integrations Items[].IntegrationId ApiGatewayV2::Api ApiId
ApiGatewayV2::Authorizer apigatewayv2 get_authorizers Items[].AuthorizerId ApiGatewayV2::Api ApiId
AutoScaling::AutoScalingGroup autoscaling describe_auto_scaling_groups *[].AutoScalingGroupName
AutoScaling::LaunchConfiguration autoscaling describe_launch_configurations *[].LaunchConfigurationName
Lambda::Function lambda list_functions Functions[].FunctionName
Lambda::EventSourceMapping lambda list_event_source_mappings EventSourceMappings[].UUID
Lambda::LayerVersion lambda list_layers Layers[].LatestMatchingVersion.LayerVersionArn
ECS::Cluster ecs list_clusters clusterArns
ECS::Service ecs list_services serviceArns ECS::Cluster cluster
ECS::Task ecs list_tasks taskArns ECS::Cluster cluster
ECS::TaskDefinition ecs list_task_definitions taskDefinitionArns
EKS::Cluster eks list_clusters clusters
EKS::Nodegroup eks list_nodegroups nodegroups EKS::Cluster clusterName
EKS::Addon eks list_addons addons EKS::Cluster clusterName
ECR::Repository ecr describe_repositories repositories[].repositoryName
CodeBuild::Project codebuild list_projects projects
S3::Bucket s3 list_buckets Buckets[].Name
EFS::FileSystem efs describe_file_systems FileSystems[].FileSystemId
EFS::MountTarget efs describe_mount_targets MountTargets[].MountTargetId EFS::FileSystem FileSystemId
EFS::AccessPoint efs describe_access_points AccessPoints[].AccessPointId
Backup::BackupVault backup list_backup_vaults BackupVaultList[].BackupVaultName
Backup::BackupPlan backup list_backup_plans BackupPlansList[].BackupPlanId
DynamoDB::Table dynamodb list_tables TableNames
RDS::DBInstance rds describe_db_instances DBInstances[].DBInstanceIdentifier
RDS::DBCluster rds describe_db_clusters DBClusters[].DBClusterIdentifier
RDS::DBSubnetGroup rds describe_db_subnet_groups DBSubnetGroups[].DBSubnetGroupName
RDS::DBParameterGroup rds describe_db_parameter_groups *[].DBParameterGroupName
RDS::DBClusterParameterGroup rds describe_db_cluster_parameter_groups *[].DBClusterParameterGroupName
RDS::OptionGroup rds describe_option_groups OptionGroupsList[].OptionGroupName
ElastiCache::CacheCluster elasticache describe_cache_clusters CacheClusters[].CacheClusterId
ElastiCache::ReplicationGroup elasticache describe_replication_groups *[].ReplicationGroupId
ElastiCache::SubnetGroup elasticache describe_cache_subnet_groups *[].CacheSubnetGroupName
ElastiCache::ParameterGroup elasticache describe_cache_parameter_groups *[].CacheParameterGroupName
ElastiCache::User elasticache describe_users Users[].UserId
ElastiCache::UserGroup elasticache describe_user_groups UserGroups[].UserGroupId
OpenSearchService::Domain opensearch list_domain_names DomainNames[].DomainName
Glue::Database glue get_databases DatabaseList[].Name
Glue::Table glue get_tables TableList[].Name Glue::Database DatabaseName
Glue::Job glue get_jobs Jobs[].Name
Glue::Crawler glue get_crawlers Crawlers[].Name
Glue::Trigger glue get_triggers Triggers[].Name
Glue::Connection glue get_connections ConnectionList[].Name
Athena::WorkGroup athena list_work_groups WorkGroups[].Name
Athena::DataCatalog athena list_data_catalogs DataCatalogsSummary[].CatalogName
SQS::Queue sqs list_queues QueueUrls
SNS::Topic sns list_topics Topics[].TopicArn
SNS::Subscription sns list_subscriptions Subscriptions[].SubscriptionArn
Kinesis::Stream kinesis list_streams StreamNames
KinesisFirehose::DeliveryStream firehose list_delivery_streams DeliveryStreamNames
Events::EventBus events list_event_buses EventBuses[].Name
Events::Rule events list_rules Rules[].Name Events::EventBus EventBusName
Scheduler::Schedule scheduler list_schedules Schedules[].Arn
Scheduler::ScheduleGroup scheduler list_schedule_groups ScheduleGroups[].Name
Pipes::Pipe pipes list_pipes Pipes[].Name
StepFunctions::StateMachine stepfunctions list_state_machines stateMachines[].name
StepFunctions::Activity stepfunctions list_activities activities[].name
Logs::LogGroup logs describe_log_groups logGroups[].logGroupName
Logs::LogStream logs describe_log_streams logStreams[].logStreamName Logs::LogGroup logGroupName
Logs::SubscriptionFilter logs describe_subscription_filters *[].filterName Logs::LogGroup logGroupName
CloudWatch::Alarm cloudwatch describe_alarms MetricAlarms[].AlarmName
CloudWatch::CompositeAlarm cloudwatch describe_alarms CompositeAlarms[].AlarmName
IAM::Role iam list_roles Roles[].RoleName
IAM::InstanceProfile iam list_instance_profiles InstanceProfiles[].InstanceProfileName
IAM::ManagedPolicy iam list_policies Policies[].Arn
IAM::User iam list_users Users[].UserName
IAM::Group iam list_groups Groups[].GroupName
IAM::OIDCProvider iam list_open_id_connect_providers OpenIDConnectProviderList[].Arn
KMS::Key kms list_keys Keys[].KeyId
KMS::Alias kms list_aliases Aliases[].AliasName
SecretsManager::Secret secretsmanager list_secrets SecretList[].Name
SSM::Parameter ssm describe_parameters Parameters[].Name
Cognito::UserPool cognito-idp list_user_pools UserPools[].Id
Cognito::UserPoolClient cognito-idp list_user_pool_clients *[].ClientId Cognito::UserPool UserPoolId
Cognito::UserPoolGroup cognito-idp list_groups Groups[].GroupName Cognito::UserPool UserPoolId
Cognito::IdentityPool cognito-identity list_identity_pools IdentityPools[].IdentityPoolId
"""
INPUTS = {
    "list_user_pools": {"MaxResults": 60},
    "list_identity_pools": {"MaxResults": 60},
    "list_policies": {"Scope": "Local"},
    "list_task_definitions": {"status": "ACTIVE"},
    "list_tasks": {"desiredStatus": "RUNNING"},
    "describe_alarms": {"AlarmTypes": ["MetricAlarm", "CompositeAlarm"]},
}


def listing():
    found = {}
    for line in LISTS.strip().splitlines():
        kind, service, call, pick, *parent = line.split()
        inputs = [{parent[1]: it} for it in found[f"AWS::{parent[0]}"]] if parent else [{}]
        replies = [getattr(client(service), call)(**it, **INPUTS.get(call, {})) for it in inputs]
        found[f"AWS::{kind}"] = sorted(it for r in replies for it in jmespath.search(pick, r) or [])
    state = lambda key: client("kms").describe_key(KeyId=key)["KeyMetadata"]["KeyState"]
    found["AWS::KMS::Key"] = [it for it in found["AWS::KMS::Key"] if state(it) == "Enabled"]
    return found


def ec2(call, pick, **inputs):
    """Makes something in EC2, tags it, and returns its id."""
    made = jmespath.search(pick, getattr(client("ec2"), call)(**inputs))
    client("ec2").create_tags(Resources=[made], Tags=PAIRS)
    return made


def network(name):
    raw = client("ec2")
    vpc = ec2("create_vpc", "Vpc.VpcId", CidrBlock="10.1.0.0/16")
    public, private = (
        ec2("create_subnet", "Subnet.SubnetId", VpcId=vpc, CidrBlock=f"10.1.{it}.0/24")
        for it in (0, 1)
    )
    gateway = ec2("create_internet_gateway", "InternetGateway.InternetGatewayId")
    raw.attach_internet_gateway(InternetGatewayId=gateway, VpcId=vpc)
    address = ec2("allocate_address", "AllocationId", Domain="vpc")
    nat = ec2(
        "create_nat_gateway", "NatGateway.NatGatewayId", SubnetId=public, AllocationId=address
    )
    for subnet, target in ((public, {"GatewayId": gateway}), (private, {"NatGatewayId": nat})):
        routes = ec2("create_route_table", "RouteTable.RouteTableId", VpcId=vpc)
        raw.create_route(RouteTableId=routes, DestinationCidrBlock="0.0.0.0/0", **target)
        raw.associate_route_table(RouteTableId=routes, SubnetId=subnet)
    web, db = (
        ec2("create_security_group", "GroupId", VpcId=vpc, GroupName=name + it, Description="d")
        for it in ("-web", "-db")
    )
    for group, peer in ((web, db), (db, web)):
        rule = [{**port(5432), "UserIdGroupPairs": [{"GroupId": peer}]}]
        raw.authorize_security_group_ingress(GroupId=group, IpPermissions=rule)
        raw.authorize_security_group_egress(GroupId=group, IpPermissions=rule)
    machine = {"ImageId": "ami-1", "MinCount": 1, "MaxCount": 1, "SecurityGroupIds": [web]}
    ec2("run_instances", "Instances[0].InstanceId", SubnetId=private, **machine)
    return vpc, private, web


def port(number):
    return {"IpProtocol": "tcp", "FromPort": number, "ToPort": number}


def make(name):
    vpc, subnet, group = network(name)
    ec2("create_egress_only_internet_gateway", "*.EgressOnlyInternetGatewayId|[0]", VpcId=vpc)
    ec2("create_network_acl", "NetworkAcl.NetworkAclId", VpcId=vpc)
    ec2("create_network_interface", "NetworkInterface.NetworkInterfaceId", SubnetId=subnet)
    for direction, number in (("ingress", 81), ("egress", 82)):
        rule = [{**port(number), "IpRanges": [{"CidrIp": "10.0.0.0/8"}]}]
        pick = "SecurityGroupRules[0].SecurityGroupRuleId"
        ec2(f"authorize_security_group_{direction}", pick, GroupId=group, IpPermissions=rule)
    peer = ec2("create_vpc", "Vpc.VpcId", CidrBlock="10.2.0.0/16")
    ec2("create_vpc_peering_connection", "*.VpcPeeringConnectionId|[0]", VpcId=vpc, PeerVpcId=peer)
    options = [{"Key": "domain-name", "Values": [name]}]
    ec2("create_dhcp_options", "DhcpOptions.DhcpOptionsId", DhcpConfigurations=options)
    flow = {"ResourceType": "VPC", "TrafficType": "ALL", "LogGroupName": name}
    ec2("create_flow_logs", "FlowLogIds[0]", ResourceIds=[vpc], **flow)
    prefixes = {"PrefixListName": name, "MaxEntries": 1, "AddressFamily": "IPv4"}
    ec2("create_managed_prefix_list", "PrefixList.PrefixListId", **prefixes)
    ours = ec2("create_vpn_gateway", "VpnGateway.VpnGatewayId", Type="ipsec.1")
    client("ec2").attach_vpn_gateway(VpnGatewayId=ours, VpcId=vpc)
    site = {"Type": "ipsec.1", "BgpAsn": 65000, "IpAddress": f"192.0.2.{len(name)}"}
    theirs = ec2("create_customer_gateway", "CustomerGateway.CustomerGatewayId", **site)
    ends = {"Type": "ipsec.1", "VpnGatewayId": ours, "CustomerGatewayId": theirs}
    ec2("create_vpn_connection", "VpnConnection.VpnConnectionId", **ends)
    ec2("create_key_pair", "KeyPairId", KeyName=name)
    ec2("create_placement_group", "PlacementGroup.GroupId", GroupName=name, Strategy="spread")
    ec2("create_volume", "VolumeId", AvailabilityZone="us-east-1a", Size=1)

    config = {"Type": "TCP", "IPAddress": "192.0.2.1", "Port": 80}
    check = client("route53").create_health_check(CallerReference=name, HealthCheckConfig=config)
    client("route53").change_tags_for_resource(
        ResourceType="healthcheck", ResourceId=check["HealthCheck"]["Id"], AddTags=PAIRS
    )
    client("ecs").create_cluster(clusterName=name, tags=LOWER)
    containers = [{"name": "web", "image": "web"}]
    client("ecs").register_task_definition(family=name, containerDefinitions=containers, tags=LOWER)
    client("ecs").run_task(cluster=name, taskDefinition=name, tags=LOWER)
    role = "arn:aws:iam::123456789012:role/a"
    client("eks").create_cluster(name=name, roleArn=role, resourcesVpcConfig={}, tags=TAGS)
    client("eks").create_addon(clusterName=name, addonName="vpc-cni", tags=TAGS)
    engine = {"EngineName": "mysql", "MajorEngineVersion": "8.0", "OptionGroupDescription": "d"}
    client("rds").create_option_group(OptionGroupName=name, Tags=PAIRS, **engine)
    client("athena").create_data_catalog(Name=name, Type="GLUE", Tags=PAIRS)
    client("stepfunctions").create_activity(name=name, tags=LOWER)
    client("cloudwatch").put_composite_alarm(AlarmName=name, AlarmRule="FALSE", Tags=PAIRS)
    client("iam").create_open_id_connect_provider(Url=f"https://{name}.example.com", Tags=PAIRS)
    client("glue").create_trigger(
        Name=name, Type="ON_DEMAND", Actions=[{"JobName": "a"}], Tags=TAGS
    )
    client("events").create_event_bus(Name=name, Tags=PAIRS)
    rule = {"Name": "orders", "EventBusName": name, "EventPattern": '{"source": ["a"]}'}
    client("events").put_rule(Tags=PAIRS, **rule)
    target = {"Id": "q", "Arn": "arn:aws:sqs:us-east-1:123456789012:q"}
    client("events").put_targets(Rule="orders", EventBusName=name, Targets=[target])
    caches(name, subnet)
    team(name)


def caches(name, subnet):
    raw, node = client("elasticache"), {"Engine": "redis", "CacheNodeType": "cache.t3.micro"}
    subnets = {"CacheSubnetGroupName": name, "Tags": PAIRS}
    raw.create_cache_subnet_group(CacheSubnetGroupDescription="d", SubnetIds=[subnet], **subnets)
    family = {"CacheParameterGroupFamily": "redis7", "Description": "d"}
    raw.create_cache_parameter_group(CacheParameterGroupName=name, Tags=PAIRS, **family)
    raw.create_cache_cluster(CacheClusterId=name, NumCacheNodes=1, **node, **subnets)
    group = {"ReplicationGroupId": name + "-group", "ReplicationGroupDescription": "d"}
    raw.create_replication_group(Tags=PAIRS, **group, **node)
    user = {"UserName": "default", "AccessString": "off", "NoPasswordRequired": True}
    raw.create_user(UserId=name, Engine="redis", Tags=PAIRS, **user)
    raw.create_user_group(UserGroupId=name, Engine="redis", UserIds=[name], Tags=PAIRS)


def team(name):
    iam = client("iam")
    iam.create_group(GroupName=name)
    iam.create_user(UserName=name)
    iam.add_user_to_group(GroupName=name, UserName=name)
    iam.attach_group_policy(GroupName=name, PolicyArn="arn:aws:iam::aws:policy/ReadOnlyAccess")
    policy = json.dumps({"Statement": [{"Effect": "Deny", "Action": "*", "Resource": "*"}]})
    iam.put_group_policy(GroupName=name, PolicyName="own", PolicyDocument=policy)


if sys.argv[1] == "list":
    print(json.dumps(listing()))
else:
    {"make": make, "network": network}[sys.argv[1]](sys.argv[2])
