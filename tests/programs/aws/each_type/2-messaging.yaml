S3::Bucket:
  create: create_bucket
  keep: {arn: 'arn:aws:s3:::<name>-<account>'}
  at: {Bucket: <name>-<account>}
  again: {ObjectOwnership: ObjectWriter}
  change: {put_bucket_versioning: {VersioningConfiguration: {Status: Enabled}}}
  describe: {get_bucket_versioning: , get_bucket_ownership_controls: , get_bucket_tagging: }
  delete: delete_bucket
DynamoDB::Table:
  create: {create_table: {BillingMode: PAY_PER_REQUEST, AttributeDefinitions: [{AttributeName: id, AttributeType: S}], KeySchema: [{AttributeName: id, KeyType: HASH}]}}
  keep: {arn: TableDescription.TableArn}
  at: {TableName: <name>}
  ready: table_exists
  again: {AttributeDefinitions: [{AttributeName: id, AttributeType: 'N'}]}
  change: {update_table: {StreamSpecification: {StreamEnabled: true, StreamViewType: KEYS_ONLY}}}
  describe: describe_table
  delete: delete_table
SQS::Queue:
  create: {create_queue: {QueueName: <name>}}
  keep: {id: QueueUrl, arn: 'arn:aws:sqs:<region>:<account>:<name>'}
  at: {QueueUrl: <id>}
  again: {Attributes: {DelaySeconds: '1'}}
  change: {set_queue_attributes: {Attributes: {DelaySeconds: '2'}}}
  describe: {get_queue_attributes: {AttributeNames: [All]}}
  delete: delete_queue
SNS::Topic:
  create: {create_topic: {Name: <name>}}
  keep: {arn: TopicArn}
  at: {TopicArn: <arn>}
  again: {Attributes: {DisplayName: again}}
  change: {set_topic_attributes: {AttributeName: DisplayName, AttributeValue: changed}}
  describe: get_topic_attributes
  delete: delete_topic
SNS::Subscription:
  create: {subscribe: {TopicArn: <Topic.arn>, Protocol: sqs, Endpoint: <Queue.arn>}}
  keep: {id: SubscriptionArn}
  at: {SubscriptionArn: <id>}
  again: {Attributes: {FilterPolicy: '{"kind": ["again"]}'}}
  change: {set_subscription_attributes: {AttributeName: RawMessageDelivery, AttributeValue: 'true'}}
  describe: get_subscription_attributes
  delete: unsubscribe
Kinesis::Stream:
  create: {create_stream: {ShardCount: 1}}
  keep: {arn: 'arn:aws:kinesis:<region>:<account>:stream/<name>'}
  at: {StreamName: <name>}
  ready: stream_exists
  again: {ShardCount: 2}
  change: {increase_stream_retention_period: {RetentionPeriodHours: 48}}
  describe: describe_stream
  delete: delete_stream
KinesisFirehose::DeliveryStream:
  create: {create_delivery_stream: {ExtendedS3DestinationConfiguration: {BucketARN: <Bucket.arn>, RoleARN: <Role.arn>}}}
  keep: {arn: DeliveryStreamARN}
  at: {DeliveryStreamName: <name>}
  again: {ExtendedS3DestinationConfiguration: {Prefix: again/}}
  change: {start_delivery_stream_encryption: {DeliveryStreamEncryptionConfigurationInput: {KeyType: AWS_OWNED_CMK}}}
  describe: describe_delivery_stream
  delete: delete_delivery_stream
Events::EventBus:
  create: create_event_bus
  keep: {arn: EventBusArn}
  at: {Name: <name>}
  again: *Again
  change: {update_event_bus: *Changed}
  describe: describe_event_bus
  delete: delete_event_bus
Events::Rule:
  create: {put_rule: {EventPattern: '{"source": ["shop"]}'}}
  keep: {arn: RuleArn}
  at: {Name: <name>, EventBusName: <EventBus.name>}
  again: *Again
  change: disable_rule
  describe: describe_rule
  delete: delete_rule
Scheduler::ScheduleGroup:
  create: create_schedule_group
  keep: {arn: ScheduleGroupArn}
  at: {Name: <name>}
  again: {}
  change: {tag_resource: {ResourceArn: <arn>, Tags: &pairs [{Key: state, Value: changed}]}}
  describe: get_schedule_group
  delete: delete_schedule_group
Scheduler::Schedule:
  create: {create_schedule: {State: DISABLED, ScheduleExpression: rate(1 day), FlexibleTimeWindow: {Mode: 'OFF'}, Target: {Arn: <Queue.arn>, RoleArn: <Role.arn>}}}
  at: {Name: <name>, GroupName: <ScheduleGroup.name>}
  again: *Again
  change: {update_schedule: *Changed}
  whole: true
  describe: get_schedule
  delete: delete_schedule
Pipes::Pipe:
  create: {create_pipe: {DesiredState: STOPPED, RoleArn: <Role.arn>, Source: <Queue.arn>, Target: <Topic.arn>}}
  at: {Name: <name>}
  again: *Again
  change: {update_pipe: *Changed}
  whole: true
  describe: describe_pipe
  delete: delete_pipe
StepFunctions::StateMachine:
  create: {create_state_machine: {name: <name>, roleArn: <Role.arn>, definition: '{"StartAt": "A", "States": {"A": {"Type": "Succeed"}}}'}}
  keep: {arn: stateMachineArn}
  at: {stateMachineArn: <arn>}
  again: {definition: '{"StartAt": "B", "States": {"B": {"Type": "Succeed"}}}'}
  change: {update_state_machine: {definition: '{"StartAt": "C", "States": {"C": {"Type": "Succeed"}}}'}}
  describe: describe_state_machine
  delete: delete_state_machine
StepFunctions::Activity:
  create: {create_activity: {name: <name>}}
  keep: {arn: activityArn}
  at: {activityArn: <arn>}
  again: {}
  change: {tag_resource: {resourceArn: <arn>, tags: &lower [{key: state, value: changed}]}}
  describe: describe_activity
  delete: delete_activity
Logs::LogGroup:
  create: create_log_group
  keep: {id: /apps/<name>, arn: 'arn:aws:logs:<region>:<account>:log-group:/apps/<name>'}
  at: {logGroupName: /apps/<name>}
  again: {logGroupClass: INFREQUENT_ACCESS}
  change: {put_retention_policy: {retentionInDays: 7}}
  describe: {describe_log_groups: {logGroupNamePrefix: <id>, limit: 1}}
  delete: delete_log_group
Logs::LogStream:
  create: create_log_stream
  at: {logGroupName: <LogGroup>, logStreamName: <name>}
  again: {}
  describe: {describe_log_streams: {logStreamNamePrefix: <name>}}
  delete: delete_log_stream
Logs::SubscriptionFilter:
  create: {put_subscription_filter: {filterPattern: first, destinationArn: <Stream.arn>, roleArn: <Role.arn>}}
  at: {logGroupName: <LogGroup>, filterName: <name>}
  again: {filterPattern: again}
  change: {put_subscription_filter: {filterPattern: changed}}
  whole: true
  describe: describe_subscription_filters
  delete: delete_subscription_filter
CloudWatch::Alarm:
  create: {put_metric_alarm: {Namespace: shop, MetricName: orders, Statistic: Sum, Period: 60, EvaluationPeriods: 1, Threshold: 1, ComparisonOperator: GreaterThanThreshold}}
  keep: {arn: 'arn:aws:cloudwatch:<region>:<account>:alarm:<name>'}
  at: {AlarmName: <name>}
  again: {Threshold: 2}
  change: disable_alarm_actions
  describe: describe_alarms
  delete: delete_alarms
CloudWatch::CompositeAlarm:
  create: {put_composite_alarm: {AlarmRule: 'FALSE'}}
  keep: {arn: 'arn:aws:cloudwatch:<region>:<account>:alarm:<name>-all'}
  at: {AlarmName: <name>-all}
  again: {AlarmRule: 'TRUE'}
  change: disable_alarm_actions
  describe: {describe_alarms: {AlarmTypes: [CompositeAlarm]}}
  delete: delete_alarms
