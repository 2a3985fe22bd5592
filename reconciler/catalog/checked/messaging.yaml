# Queues, streams, events, workflows, logs and alarms.

AWS::SQS::Queue:
  service: sqs
  holds_data: true
  physical: ['*/{Id}', '{Id}']
  arn: sqs:{Id}
  read: {call: GetQueueUrl, input: {QueueName: '{Id}'}}
  with:
    Created:
      call: GetQueueAttributes
      input: {QueueUrl: $QueueUrl, AttributeNames: [CreatedTimestamp]}
      pick: Attributes.CreatedTimestamp
    Tagged: {call: ListQueueTags, input: {QueueUrl: $QueueUrl}, pick: Tags}
  absent: [AWS.SimpleQueueService.NonExistentQueue, QueueDoesNotExist]
  created: Created
  tags: Tagged
  # Without a page size, SQS stops at 1,000 and gives no token.
  list: {call: ListQueues, input: {MaxResults: 1000}, pick: QueueUrls}
  scan: always
  name_is_certain: true
  delete: {call: DeleteQueue, input: {QueueUrl: $QueueUrl}}

AWS::SNS::Topic:
  service: sns
  name: '{Arn+}'
  arn: sns:{Name}
  read: {call: GetTopicAttributes, input: {TopicArn: '{Arn}'}}
  with: {Tagged: {call: ListTagsForResource, input: {ResourceArn: '{Arn}'}, pick: Tags}}
  absent: [NotFound, ResourceNotFound]
  tags: Tagged
  list: {call: ListTopics, pick: 'Topics[].TopicArn'}
  scan: always
  name_is_certain: true
  delete: {call: DeleteTopic, input: {TopicArn: '{Arn}'}}

AWS::SNS::Subscription:
  service: sns
  name: '{Arn+}'
  arn: sns:{Topic}:{Id}
  read: {call: GetSubscriptionAttributes, input: {SubscriptionArn: '{Arn}'}, pick: Attributes}
  absent: [NotFound]
  unique: '{Arn}'
  uses: {AWS::SNS::Topic: "join(':', ['arn', {Partition}, 'sns', {Region}, {Account}, {Topic}])"}
  lookups:
    endpoint:
      call: ListSubscriptionsByTopic
      input: {TopicArn: '{Topic}'}
      # One that awaits confirmation is listed without its ARN.
      pick: >-
        Subscriptions[?Protocol == {Protocol} && Endpoint == {Endpoint}
        && starts_with(SubscriptionArn, 'arn:')].SubscriptionArn
      or_none: [NotFound]
  delete: {call: Unsubscribe, input: {SubscriptionArn: '{Arn}'}}

AWS::Kinesis::Stream:
  service: kinesis
  holds_data: true
  arn: kinesis:stream/{Id}
  read: {call: DescribeStreamSummary, input: {StreamName: '{Id}'}, pick: StreamDescriptionSummary}
  with: {Tagged: {call: ListTagsForStream, input: {StreamName: '{Id}', Limit: 50}, pick: Tags}}
  absent: [ResourceNotFoundException]
  created: StreamCreationTimestamp
  tags: Tagged
  deleting: StreamStatus == 'DELETING'
  busy: StreamStatus == 'CREATING' || StreamStatus == 'UPDATING'
  list: {call: ListStreams, pick: StreamNames}
  delete: {call: DeleteStream, input: {StreamName: '{Id}'}}
  purge: {call: DeleteStream, input: {StreamName: '{Id}', EnforceConsumerDeletion: true}}

AWS::KinesisFirehose::DeliveryStream:
  service: firehose
  holds_data: true
  arn: firehose:deliverystream/{Id}
  read:
    call: DescribeDeliveryStream
    input: &delivery {DeliveryStreamName: '{Id}'}
    pick: DeliveryStreamDescription
  with: {Tagged: {call: ListTagsForDeliveryStream, input: {<<: *delivery, Limit: 50}, pick: Tags}}
  absent: [ResourceNotFoundException]
  created: CreateTimestamp
  tags: Tagged
  deleting: DeliveryStreamStatus == 'DELETING'
  busy: DeliveryStreamStatus == 'CREATING'
  list: {call: ListDeliveryStreams, input: {Limit: 10000}, pick: DeliveryStreamNames}
  delete: {call: DeleteDeliveryStream, input: *delivery}

AWS::Events::EventBus:
  <<: &events
    service: events
    absent: [ResourceNotFoundException]
    with: {Tagged: {call: ListTagsForResource, input: {ResourceARN: '{Arn}'}, pick: Tags}}
    tags: Tagged
  arn: events:event-bus/{Id+}
  read: {call: DescribeEventBus, input: {Name: '{Id}'}}
  created: CreationTime
  list: {call: ListEventBuses, pick: 'EventBuses[].[Name, CreationTime]'}
  inside:
    AWS::Events::Rule: {call: ListRules, input: {EventBusName: '{Id}'}, pick: 'Rules[].Arn'}
  delete: {call: DeleteEventBus, input: {Name: '{Id}'}}

AWS::Events::Rule:
  <<: *events
  name: ['{Id}', '{EventBusName+}|{Id}']
  defaults: {EventBusName: default}
  # The first is how a request names it, by the ARN of its bus.
  arn: ['events:event-bus/{EventBusName+}|{Id}', 'events:rule/{Id}', 'events:rule/{EventBusName+}/{Id}']
  read: {call: DescribeRule, input: &rule {Name: '{Id}', EventBusName: '{EventBusName}'}}
  own_arn: Arn
  implicit: ManagedBy
  list:
    within: AWS::Events::EventBus
    call: ListRules
    input: {EventBusName: '{Id}'}
    pick: Rules[].Arn
  scan: baseline
  uses: {AWS::Events::EventBus: '{EventBusName}'}
  links:
    - what: target
      list:
        call: ListTargetsByRule
        input: {Rule: '{Id}', EventBusName: '{EventBusName}'}
        pick: Targets[].Id
      undo:
        call: RemoveTargets
        input: {Rule: '{Id}', EventBusName: '{EventBusName}', Ids: [$@]}
        refused: FailedEntries[0].[ErrorCode, ErrorMessage]
  delete: {call: DeleteRule, input: *rule}

AWS::Scheduler::Schedule:
  service: scheduler
  runs_code: true
  name: ['{Id}', '{GroupName}/{Id}']
  defaults: {GroupName: default}
  arn: scheduler:schedule/{GroupName}/{Id}
  read: {call: GetSchedule, input: &schedule {Name: '{Id}', GroupName: '{GroupName}'}}
  absent: [ResourceNotFoundException]
  created: CreationDate
  uses: {AWS::Scheduler::ScheduleGroup: '{GroupName}'}
  delete: {call: DeleteSchedule, input: *schedule}

AWS::Scheduler::ScheduleGroup:
  service: scheduler
  arn: scheduler:schedule-group/{Id}
  read: {call: GetScheduleGroup, input: {Name: '{Id}'}}
  with: {Tagged: {call: ListTagsForResource, input: {ResourceArn: '{Arn}'}, pick: Tags}}
  absent: [ResourceNotFoundException]
  created: CreationDate
  tags: Tagged
  deleting: State == 'DELETING'
  list: {call: ListScheduleGroups, pick: 'ScheduleGroups[].[Name, CreationDate]'}
  delete: {call: DeleteScheduleGroup, input: {Name: '{Id}'}}

AWS::Pipes::Pipe:
  service: pipes
  runs_code: true
  arn: pipes:pipe/{Id}
  read: {call: DescribePipe, input: {Name: '{Id}'}}
  absent: [NotFoundException]
  created: CreationTime
  tags: Tags
  deleting: CurrentState == 'DELETING'
  busy: contains(['CREATING', 'UPDATING', 'STARTING', 'STOPPING'], CurrentState)
  list: {call: ListPipes, pick: 'Pipes[].[Name, CreationTime]'}
  uses: {AWS::IAM::Role: RoleArn}
  delete: {call: DeletePipe, input: {Name: '{Id}'}}

AWS::StepFunctions::StateMachine:
  <<: &states
    service: stepfunctions
    name: '{Arn+}'
    with: {Tagged: {call: ListTagsForResource, input: {resourceArn: '{Arn}'}, pick: tags}}
    created: creationDate
    tags: Tagged
  runs_code: true
  arn: states:stateMachine:{Name}
  read: {call: DescribeStateMachine, input: {stateMachineArn: '{Arn}'}}
  absent: [StateMachineDoesNotExist, ResourceNotFound]
  deleting: status == 'DELETING'
  list: {call: ListStateMachines, pick: 'stateMachines[].[stateMachineArn, creationDate]'}
  delete: {call: DeleteStateMachine, input: {stateMachineArn: '{Arn}'}}

AWS::StepFunctions::Activity:
  <<: *states
  arn: states:activity:{Name}
  read: {call: DescribeActivity, input: {activityArn: '{Arn}'}}
  absent: [ActivityDoesNotExist, ResourceNotFound]
  list: {call: ListActivities, pick: 'activities[].[activityArn, creationDate]'}
  delete: {call: DeleteActivity, input: {activityArn: '{Arn}'}}

AWS::Logs::LogGroup:
  <<: &logs {service: logs, absent: [ResourceNotFoundException, unlisted], created: creationTime}
  holds_data: true
  is_made_on_demand: true
  arn: ['logs:log-group:{Id+}:*', 'logs:log-group:{Id+}']
  read: {call: DescribeLogGroups, input: {logGroupNamePrefix: '{Id}'}, pick: logGroups}
  with: {Tagged: {call: ListTagsForResource, input: {resourceArn: '{Arn}'}, pick: tags}}
  id: logGroupName
  tags: Tagged
  protected: deletionProtectionEnabled
  list:
    call: DescribeLogGroups
    input: {logGroupNamePrefix: '{Prefix}'}
    pick: logGroups[].[logGroupName, creationTime]
  scan: always
  name_is_certain: true
  empty:
    call: DescribeLogStreams
    input: {logGroupName: '{Id}', limit: 1}
    pick: '!logStreams && !nextToken'
    first_page: true
  unprotect:
    call: PutLogGroupDeletionProtection
    input: {logGroupIdentifier: '{Id}', deletionProtectionEnabled: false}
  delete: {call: DeleteLogGroup, input: {logGroupName: '{Id}'}}

AWS::Logs::LogStream:
  <<: &in_a_group
    <<: *logs
    name: '{LogGroupName+}|{Id+}'
    physical: ['{LogGroupName+}|{Id+}', '{Id+}']
    uses: {AWS::Logs::LogGroup: '{LogGroupName}'}
  part_of: AWS::Logs::LogGroup
  read:
    call: DescribeLogStreams
    input: {logGroupName: '{LogGroupName}', logStreamNamePrefix: '{Id}'}
    pick: logStreams
  id: logStreamName
  delete: {call: DeleteLogStream, input: {logGroupName: '{LogGroupName}', logStreamName: '{Id}'}}

AWS::Logs::SubscriptionFilter:
  <<: *in_a_group
  part_of: AWS::Logs::LogGroup
  read:
    call: DescribeSubscriptionFilters
    input: {logGroupName: '{LogGroupName}'}
    pick: subscriptionFilters
  id: filterName
  delete:
    {call: DeleteSubscriptionFilter, input: {logGroupName: '{LogGroupName}', filterName: '{Id}'}}

AWS::CloudWatch::Alarm:
  <<: &alarm
    service: cloudwatch
    arn: cloudwatch:alarm:{Id+}
    with: {Tagged: {call: ListTagsForResource, input: {ResourceARN: '{Arn}'}, pick: Tags}}
    absent: [ResourceNotFoundException, ResourceNotFound, unlisted]
    id: AlarmName
    tags: Tagged
    delete: {call: DeleteAlarms, input: {AlarmNames: ['{Id}']}}
  # An alarm on logs has the same sort of ARN, and would otherwise pass for one that has gone.
  read:
    call: DescribeAlarms
    input: {AlarmNames: ['{Id}'], AlarmTypes: [MetricAlarm, LogAlarm]}
    pick: '[MetricAlarms, LogAlarms][]'
  list: {call: DescribeAlarms, input: {MaxRecords: 100}, pick: 'MetricAlarms[].AlarmName'}
  scan: baseline

AWS::CloudWatch::CompositeAlarm:
  <<: *alarm
  read:
    call: DescribeAlarms
    input: {AlarmNames: ['{Id}'], AlarmTypes: [CompositeAlarm]}
    pick: CompositeAlarms
  list:
    {call: DescribeAlarms, input: {AlarmTypes: [CompositeAlarm]}, pick: 'CompositeAlarms[].AlarmName'}
