//! The CloudFormation types of common ARNs. AWS publishes no rule that maps one to the other.

use crate::aws::Arn;

/// The service, the first word of the ARN's resource, and the type.
const TYPES: [(&str, &str, &str); 37] = [
    ("acm", "certificate", "AWS::CertificateManager::Certificate"),
    ("apigateway", "apis", "AWS::ApiGatewayV2::Api"),
    ("apigateway", "restapis", "AWS::ApiGateway::RestApi"),
    ("appsync", "apis", "AWS::AppSync::GraphQLApi"),
    ("cloudfront", "distribution", "AWS::CloudFront::Distribution"),
    ("cloudwatch", "alarm", "AWS::CloudWatch::Alarm"),
    ("codebuild", "project", "AWS::CodeBuild::Project"),
    ("cognito-idp", "userpool", "AWS::Cognito::UserPool"),
    ("ec2", "dhcp-options", "AWS::EC2::DHCPOptions"),
    ("ec2", "elastic-ip", "AWS::EC2::EIP"),
    ("ec2", "internet-gateway", "AWS::EC2::InternetGateway"),
    ("ec2", "launch-template", "AWS::EC2::LaunchTemplate"),
    ("ec2", "natgateway", "AWS::EC2::NatGateway"),
    ("ec2", "network-acl", "AWS::EC2::NetworkAcl"),
    ("ec2", "route-table", "AWS::EC2::RouteTable"),
    ("ec2", "subnet", "AWS::EC2::Subnet"),
    ("ec2", "vpc-endpoint", "AWS::EC2::VPCEndpoint"),
    ("ec2", "vpc-flow-log", "AWS::EC2::FlowLog"),
    ("ecs", "cluster", "AWS::ECS::Cluster"),
    ("ecs", "service", "AWS::ECS::Service"),
    ("ecs", "task-definition", "AWS::ECS::TaskDefinition"),
    ("elasticache", "replicationgroup", "AWS::ElastiCache::ReplicationGroup"),
    ("elasticfilesystem", "file-system", "AWS::EFS::FileSystem"),
    ("elasticloadbalancing", "loadbalancer", "AWS::ElasticLoadBalancingV2::LoadBalancer"),
    ("elasticloadbalancing", "targetgroup", "AWS::ElasticLoadBalancingV2::TargetGroup"),
    ("es", "domain", "AWS::OpenSearchService::Domain"),
    ("events", "event-bus", "AWS::Events::EventBus"),
    ("events", "rule", "AWS::Events::Rule"),
    ("firehose", "deliverystream", "AWS::KinesisFirehose::DeliveryStream"),
    ("iam", "policy", "AWS::IAM::ManagedPolicy"),
    ("iam", "user", "AWS::IAM::User"),
    ("kinesis", "stream", "AWS::Kinesis::Stream"),
    ("rds", "cluster", "AWS::RDS::DBCluster"),
    ("rds", "db", "AWS::RDS::DBInstance"),
    ("rds", "subgrp", "AWS::RDS::DBSubnetGroup"),
    ("route53", "hostedzone", "AWS::Route53::HostedZone"),
    ("states", "stateMachine", "AWS::StepFunctions::StateMachine"),
];

pub(super) fn type_of(Arn { service, resource, .. }: Arn) -> Option<&'static str> {
    let path = Vec::from_iter(resource.trim_start_matches('/').split(['/', ':']));
    match (service, &path[..]) {
        ("apigateway", ["restapis", _, "stages", _]) => Some("AWS::ApiGateway::Stage"),
        // Their other parts have ARNs that start like their own.
        ("apigateway" | "appsync" | "kinesis" | "states", [_, _, _, ..]) => None,
        _ => TYPES.iter().find(|it| (it.0, it.1) == (service, path[0])).map(|it| it.2),
    }
}
