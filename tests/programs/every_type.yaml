# One resource of each checked type that the lab's CloudFormation can make and that can be told from
# a namesake without the stack's tags, which the lab does not always pass on. A test fills in NAME,
# and gives each resource a DeletionPolicy.
Resources:
  Vpc: {Type: AWS::EC2::VPC, Properties: {CidrBlock: 10.0.0.0/16}}
  Subnet: {Type: AWS::EC2::Subnet, Properties: {VpcId: !Ref Vpc, CidrBlock: 10.0.0.0/24}}
  Routes: {Type: AWS::EC2::RouteTable, Properties: {VpcId: !Ref Vpc}}
  Gateway: {Type: AWS::EC2::InternetGateway}
  Group: {Type: AWS::EC2::SecurityGroup, Properties: {VpcId: !Ref Vpc, GroupName: NAME, GroupDescription: d}}
  Endpoint: {Type: AWS::EC2::VPCEndpoint, Properties: {VpcId: !Ref Vpc, ServiceName: com.amazonaws.us-east-1.s3}}
  Template: {Type: AWS::EC2::LaunchTemplate, Properties: {LaunchTemplateName: NAME, LaunchTemplateData: {InstanceType: t3.micro}}}

  Balancer: {Type: AWS::ElasticLoadBalancingV2::LoadBalancer, Properties: {Name: NAME, Subnets: [!Ref Subnet], SecurityGroups: [!Ref Group]}}
  Targets: {Type: AWS::ElasticLoadBalancingV2::TargetGroup, Properties: {Name: NAME, Port: 80, Protocol: HTTP, VpcId: !Ref Vpc}}
  Listener: {Type: AWS::ElasticLoadBalancingV2::Listener, Properties: {LoadBalancerArn: !Ref Balancer, Port: 80, Protocol: HTTP, DefaultActions: [{Type: forward, TargetGroupArn: !Ref Targets}]}}
  ListenerRule: {Type: AWS::ElasticLoadBalancingV2::ListenerRule, Properties: {ListenerArn: !Ref Listener, Priority: 1, Conditions: [{Field: path-pattern, Values: [/a]}], Actions: [{Type: forward, TargetGroupArn: !Ref Targets}]}}
  Zone: {Type: AWS::Route53::HostedZone, Properties: {Name: NAME.example.com}}
  Certificate: {Type: AWS::CertificateManager::Certificate, Properties: {DomainName: NAME.example.com}}

  CachePolicy: {Type: AWS::CloudFront::CachePolicy, Properties: {CachePolicyConfig: {Name: NAME, MinTTL: 0, MaxTTL: 1, DefaultTTL: 1, ParametersInCacheKeyAndForwardedToOrigin: {EnableAcceptEncodingGzip: true, CookiesConfig: {CookieBehavior: none}, HeadersConfig: {HeaderBehavior: none}, QueryStringsConfig: {QueryStringBehavior: none}}}}}
  RequestPolicy: {Type: AWS::CloudFront::OriginRequestPolicy, Properties: {OriginRequestPolicyConfig: {Name: NAME, CookiesConfig: {CookieBehavior: none}, HeadersConfig: {HeaderBehavior: none}, QueryStringsConfig: {QueryStringBehavior: none}}}}
  HeadersPolicy: {Type: AWS::CloudFront::ResponseHeadersPolicy, Properties: {ResponseHeadersPolicyConfig: {Name: NAME}}}
  AccessControl: {Type: AWS::CloudFront::OriginAccessControl, Properties: {OriginAccessControlConfig: {Name: NAME, OriginAccessControlOriginType: s3, SigningBehavior: always, SigningProtocol: sigv4}}}
  EdgeFunction: {Type: AWS::CloudFront::Function, Properties: {Name: NAME, FunctionCode: 'function handler(e) {}', FunctionConfig: {Comment: c, Runtime: cloudfront-js-2.0}}}
  EdgeStore: {Type: AWS::CloudFront::KeyValueStore, Properties: {Name: NAME}}
  Distribution: {Type: AWS::CloudFront::Distribution, Properties: {DistributionConfig: {Enabled: true, Origins: [{Id: a, DomainName: example.com, CustomOriginConfig: {OriginProtocolPolicy: https-only}}], DefaultCacheBehavior: {TargetOriginId: a, ViewerProtocolPolicy: allow-all, CachePolicyId: !Ref CachePolicy}}}}

  RestApi: {Type: AWS::ApiGateway::RestApi, Properties: {Name: NAME}}
  RestPath: {Type: AWS::ApiGateway::Resource, Properties: {RestApiId: !Ref RestApi, ParentId: !GetAtt RestApi.RootResourceId, PathPart: a}}
  RestDeployment: {Type: AWS::ApiGateway::Deployment, Properties: {RestApiId: !Ref RestApi}}
  RestStage: {Type: AWS::ApiGateway::Stage, Properties: {RestApiId: !Ref RestApi, StageName: prod, DeploymentId: !Ref RestDeployment}}
  RestAuthorizer: {Type: AWS::ApiGateway::Authorizer, Properties: {RestApiId: !Ref RestApi, Name: a, Type: TOKEN, IdentitySource: method.request.header.Auth}}
  RestModel: {Type: AWS::ApiGateway::Model, Properties: {RestApiId: !Ref RestApi, Name: Order, ContentType: application/json, Schema: {}}}
  ApiKey: {Type: AWS::ApiGateway::ApiKey, Properties: {Name: NAME}}
  UsagePlan: {Type: AWS::ApiGateway::UsagePlan, Properties: {UsagePlanName: NAME}}
  ApiDomain: {Type: AWS::ApiGateway::DomainName, Properties: {DomainName: NAME.example.com, RegionalCertificateArn: !Ref Certificate}}
  HttpApi: {Type: AWS::ApiGatewayV2::Api, Properties: {Name: NAME, ProtocolType: HTTP}}
  HttpStage: {Type: AWS::ApiGatewayV2::Stage, Properties: {ApiId: !Ref HttpApi, StageName: prod}}
  HttpIntegration: {Type: AWS::ApiGatewayV2::Integration, Properties: {ApiId: !Ref HttpApi, IntegrationType: HTTP_PROXY, IntegrationUri: 'https://example.com', IntegrationMethod: GET, PayloadFormatVersion: '1.0'}}
  HttpAuthorizer: {Type: AWS::ApiGatewayV2::Authorizer, Properties: {ApiId: !Ref HttpApi, Name: a, AuthorizerType: JWT, IdentitySource: [$request.header.Authorization], JwtConfiguration: {Issuer: 'https://example.com', Audience: [a]}}}

  Launch: {Type: AWS::AutoScaling::LaunchConfiguration, Properties: {LaunchConfigurationName: NAME, ImageId: ami-1, InstanceType: t3.micro}}
  Scaling: {Type: AWS::AutoScaling::AutoScalingGroup, Properties: {AutoScalingGroupName: NAME, MinSize: '0', MaxSize: '0', LaunchConfigurationName: !Ref Launch, AvailabilityZones: [us-east-1a]}}
  Function: {Type: AWS::Lambda::Function, Properties: {FunctionName: NAME, Role: !GetAtt Role.Arn, Runtime: python3.12, Handler: index.f, Code: {ZipFile: 'def f(e, c): pass'}}}
  Mapping: {Type: AWS::Lambda::EventSourceMapping, Properties: {FunctionName: !Ref Function, EventSourceArn: !GetAtt Queue.Arn, Enabled: false}}
  Layer: {Type: AWS::Lambda::LayerVersion, Properties: {LayerName: NAME, Content: {}}}
  Containers: {Type: AWS::ECS::Cluster, Properties: {ClusterName: NAME}}
  Definition: {Type: AWS::ECS::TaskDefinition, Properties: {Family: NAME, ContainerDefinitions: [{Name: web, Image: web}]}}
  Service: {Type: AWS::ECS::Service, Properties: {Cluster: !Ref Containers, ServiceName: web, TaskDefinition: !Ref Definition, DesiredCount: 0}}
  Kubernetes: {Type: AWS::EKS::Cluster, Properties: {Name: NAME, RoleArn: !GetAtt Role.Arn, ResourcesVpcConfig: {SubnetIds: [!Ref Subnet]}}}
  Nodes: {Type: AWS::EKS::Nodegroup, Properties: {ClusterName: !Ref Kubernetes, NodegroupName: nodes, NodeRole: !GetAtt Role.Arn, Subnets: [!Ref Subnet]}}
  Repository: {Type: AWS::ECR::Repository, Properties: {RepositoryName: NAME}}
  Build: {Type: AWS::CodeBuild::Project, Properties: {Name: NAME, ServiceRole: role, Source: {Type: NO_SOURCE}, Artifacts: {Type: NO_ARTIFACTS}, Environment: {Type: LINUX_CONTAINER, Image: i, ComputeType: BUILD_GENERAL1_SMALL}}}

  Bucket: {Type: AWS::S3::Bucket, Properties: {BucketName: NAME-ACCOUNT}}
  Files: {Type: AWS::EFS::FileSystem}
  Mount: {Type: AWS::EFS::MountTarget, Properties: {FileSystemId: !Ref Files, SubnetId: !Ref Subnet, SecurityGroups: [!Ref Group]}}
  AccessPoint: {Type: AWS::EFS::AccessPoint, Properties: {FileSystemId: !Ref Files}}
  Vault: {Type: AWS::Backup::BackupVault, Properties: {BackupVaultName: NAME}}
  BackupPlan: {Type: AWS::Backup::BackupPlan, Properties: {BackupPlan: {BackupPlanName: NAME, BackupPlanRule: [{RuleName: daily, TargetBackupVault: !Ref Vault}]}}}

  Table: {Type: AWS::DynamoDB::Table, Properties: {TableName: NAME, BillingMode: PAY_PER_REQUEST, AttributeDefinitions: [{AttributeName: id, AttributeType: S}], KeySchema: [{AttributeName: id, KeyType: HASH}]}}
  DbSubnets: {Type: AWS::RDS::DBSubnetGroup, Properties: {DBSubnetGroupName: NAME, DBSubnetGroupDescription: d, SubnetIds: [!Ref Subnet]}}
  DbParameters: {Type: AWS::RDS::DBParameterGroup, Properties: {DBParameterGroupName: NAME, Family: postgres16, Description: d}}
  DbClusterParameters: {Type: AWS::RDS::DBClusterParameterGroup, Properties: {DBClusterParameterGroupName: NAME, Family: aurora-postgresql16, Description: d, Parameters: {}}}
  Db: {Type: AWS::RDS::DBInstance, Properties: {DBInstanceIdentifier: NAME, Engine: postgres, DBInstanceClass: db.t3.micro, AllocatedStorage: '20', MasterUsername: a, MasterUserPassword: password1, DBSubnetGroupName: !Ref DbSubnets, DBParameterGroupName: !Ref DbParameters}}
  DbCluster: {Type: AWS::RDS::DBCluster, Properties: {DBClusterIdentifier: NAME, Engine: aurora-postgresql, MasterUsername: a, MasterUserPassword: password1, DBSubnetGroupName: !Ref DbSubnets, DBClusterParameterGroupName: !Ref DbClusterParameters}}
  Search: {Type: AWS::OpenSearchService::Domain, Properties: {DomainName: NAME}}
  GlueDatabase: {Type: AWS::Glue::Database, Properties: {CatalogId: !Ref AWS::AccountId, DatabaseInput: {Name: NAME}}}
  GlueTable: {Type: AWS::Glue::Table, Properties: {CatalogId: !Ref AWS::AccountId, DatabaseName: !Ref GlueDatabase, TableInput: {Name: orders}}}
  GlueJob: {Type: AWS::Glue::Job, Properties: {Name: NAME, Role: role, Command: {Name: glueetl, ScriptLocation: 's3://a/b'}}}
  GlueCrawler: {Type: AWS::Glue::Crawler, Properties: {Name: NAME, Role: role, DatabaseName: !Ref GlueDatabase, Targets: {S3Targets: [{Path: 's3://a/b'}]}}}
  GlueConnection: {Type: AWS::Glue::Connection, Properties: {CatalogId: !Ref AWS::AccountId, ConnectionInput: {Name: NAME, ConnectionType: NETWORK, ConnectionProperties: {}}}}
  WorkGroup: {Type: AWS::Athena::WorkGroup, Properties: {Name: NAME}}

  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: NAME}}
  Topic: {Type: AWS::SNS::Topic, Properties: {TopicName: NAME}}
  Subscription: {Type: AWS::SNS::Subscription, Properties: {TopicArn: !Ref Topic, Protocol: sqs, Endpoint: !GetAtt Queue.Arn}}
  Stream: {Type: AWS::Kinesis::Stream, Properties: {Name: NAME, ShardCount: 1}}
  Delivery: {Type: AWS::KinesisFirehose::DeliveryStream, Properties: {DeliveryStreamName: NAME, S3DestinationConfiguration: {BucketARN: !GetAtt Bucket.Arn, RoleARN: !GetAtt Role.Arn}}}
  Bus: {Type: AWS::Events::EventBus, Properties: {Name: NAME}}
  Schedules: {Type: AWS::Scheduler::ScheduleGroup, Properties: {Name: NAME}}
  Schedule: {Type: AWS::Scheduler::Schedule, Properties: {Name: daily, GroupName: !Ref Schedules, State: DISABLED, ScheduleExpression: rate(1 day), FlexibleTimeWindow: {Mode: 'OFF'}, Target: {Arn: !GetAtt Queue.Arn, RoleArn: !GetAtt Role.Arn}}}
  Pipe: {Type: AWS::Pipes::Pipe, Properties: {Name: NAME, DesiredState: STOPPED, RoleArn: !GetAtt Role.Arn, Source: !GetAtt Queue.Arn, Target: !Ref Topic}}
  Machine: {Type: AWS::StepFunctions::StateMachine, Properties: {StateMachineName: NAME, RoleArn: !GetAtt Role.Arn, DefinitionString: '{"StartAt": "A", "States": {"A": {"Type": "Succeed"}}}'}}
  Logs: {Type: AWS::Logs::LogGroup, Properties: {LogGroupName: /apps/NAME}}
  LogStream: {Type: AWS::Logs::LogStream, Properties: {LogGroupName: !Ref Logs, LogStreamName: web}}
  LogFilter: {Type: AWS::Logs::SubscriptionFilter, Properties: {LogGroupName: !Ref Logs, FilterName: errors, FilterPattern: x, DestinationArn: !GetAtt Function.Arn}}
  Alarm: {Type: AWS::CloudWatch::Alarm, Properties: {AlarmName: NAME, Namespace: n, MetricName: m, Statistic: Sum, Period: 60, EvaluationPeriods: 1, Threshold: 1, ComparisonOperator: GreaterThanThreshold}}

  Role: {Type: AWS::IAM::Role, Properties: {RoleName: NAME, AssumeRolePolicyDocument: {Statement: []}, ManagedPolicyArns: [!Ref Policy], Policies: [{PolicyName: own, PolicyDocument: {Statement: [{Effect: Allow, Action: 's3:GetObject', Resource: '*'}]}}]}}
  Profile: {Type: AWS::IAM::InstanceProfile, Properties: {InstanceProfileName: NAME, Roles: [!Ref Role]}}
  Policy: {Type: AWS::IAM::ManagedPolicy, Properties: {ManagedPolicyName: NAME, PolicyDocument: {Statement: [{Effect: Allow, Action: 's3:GetObject', Resource: '*'}]}}}
  User: {Type: AWS::IAM::User, Properties: {UserName: NAME, ManagedPolicyArns: [!Ref Policy]}}
  Key: {Type: AWS::KMS::Key}
  Alias: {Type: AWS::KMS::Alias, Properties: {AliasName: alias/NAME, TargetKeyId: !Ref Key}}
  Secret: {Type: AWS::SecretsManager::Secret, Properties: {Name: NAME, SecretString: s}}
  Parameter: {Type: AWS::SSM::Parameter, Properties: {Name: /apps/NAME, Type: String, Value: v}}
  Pool: {Type: AWS::Cognito::UserPool, Properties: {UserPoolName: NAME}}
  PoolClient: {Type: AWS::Cognito::UserPoolClient, Properties: {UserPoolId: !Ref Pool, ClientName: web}}
  PoolGroup: {Type: AWS::Cognito::UserPoolGroup, Properties: {UserPoolId: !Ref Pool, GroupName: admins}}
  Identities: {Type: AWS::Cognito::IdentityPool, Properties: {IdentityPoolName: NAME, AllowUnauthenticatedIdentities: false}}
