# By service: the client, and the call that reads an ARN's tags.
ApiGateway: {client: apigateway, tags: {get_tags: {resourceArn: <arn>}}}
ApiGatewayV2: {client: apigatewayv2}
Athena: {client: athena, tags: {list_tags_for_resource: {ResourceARN: <arn>}}}
AutoScaling: {client: autoscaling}
Backup: {client: backup, tags: {list_tags: {ResourceArn: <arn>}}}
CertificateManager: {client: acm, tags: list_tags_for_certificate}
CloudFront: {client: cloudfront, tags: {list_tags_for_resource: {Resource: <arn>}}}
CloudWatch: {client: cloudwatch, tags: {list_tags_for_resource: {ResourceARN: <arn>}}}
CodeBuild: {client: codebuild}
Cognito: {client: cognito-idp}
DynamoDB: {client: dynamodb, tags: {list_tags_of_resource: {ResourceArn: <arn>}}}
EC2: {client: ec2, tags: {describe_tags: {Filters: [{Name: resource-id, Values: [<id>]}]}}}
ECR: {client: ecr, tags: {list_tags_for_resource: {resourceArn: <arn>}}}
ECS: {client: ecs, tags: {list_tags_for_resource: {resourceArn: <arn>}}}
EFS: {client: efs}
EKS: {client: eks, tags: {list_tags_for_resource: {resourceArn: <arn>}}}
ElastiCache: {client: elasticache, tags: {list_tags_for_resource: {ResourceName: <arn>}}}
ElasticLoadBalancingV2: {client: elbv2, tags: {describe_tags: {ResourceArns: [<arn>]}}}
Events: {client: events, tags: {list_tags_for_resource: {ResourceARN: <arn>}}}
Glue: {client: glue, tags: {get_tags: {ResourceArn: <arn>}}}
IAM: {client: iam}
Kinesis: {client: kinesis, tags: list_tags_for_stream}
KinesisFirehose: {client: firehose, tags: list_tags_for_delivery_stream}
KMS: {client: kms, tags: list_resource_tags}
Lambda: {client: lambda, tags: {list_tags: {Resource: <arn>}}}
Logs: {client: logs, tags: {list_tags_for_resource: {resourceArn: <arn>}}}
OpenSearchService: {client: opensearch, tags: {list_tags: {ARN: <arn>}}}
Pipes: {client: pipes}
RDS: {client: rds, tags: {list_tags_for_resource: {ResourceName: <arn>}}}
Route53: {client: route53}
S3: {client: s3}
Scheduler: {client: scheduler, tags: {list_tags_for_resource: {ResourceArn: <arn>}}}
SecretsManager: {client: secretsmanager}
SNS: {client: sns, tags: {list_tags_for_resource: {ResourceArn: <arn>}}}
SQS: {client: sqs, tags: list_queue_tags}
SSM: {client: ssm}
StepFunctions: {client: stepfunctions, tags: {list_tags_for_resource: {resourceArn: <arn>}}}
