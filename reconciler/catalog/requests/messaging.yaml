# Queues, streams, events, workflows, logs and alarms.

sqs:
  # A message that is received often enough goes to the dead letters.
  destroys_data: DeleteMessage DeleteMessageBatch ReceiveMessage
  AWS::SQS::Queue {QueueUrl} {QueueName} {SourceArn}:
    create: CreateQueue
    delete: DeleteQueue
    change: SetQueueAttributes PurgeQueue *Permission TagQueue UntagQueue StartMessageMoveTask
    data: ReceiveMessage SendMessage* DeleteMessage* ChangeMessageVisibility*

sns:
  AWS::SNS::Topic {TopicArn} {ResourceArn}:
    create: CreateTopic
    name: arn:{Partition}:sns:{Region}:{Account}:{Name}
    delete: DeleteTopic
    change: SetTopicAttributes *Permission PutDataProtectionPolicy
    data: Publish PublishBatch
    also: Subscribe
    unknown: ConfirmSubscription
  AWS::SNS::Subscription {SubscriptionArn}:
    create: Subscribe
    lookup: endpoint Topic={TopicArn} Protocol={Protocol} Endpoint={Endpoint}
    keys_are_private: true
    made: '{reply.SubscriptionArn}'
    delete: Unsubscribe
    change: SetSubscriptionAttributes

kinesis:
  AWS::Kinesis::Stream {StreamARN} {StreamName}:
    create: CreateStream
    taken: ResourceInUseException
    delete: DeleteStream
    change: >-
      AddTagsToStream RemoveTagsFromStream *StreamRetentionPeriod *EnhancedMonitoring MergeShards
      SplitShard *StreamEncryption UpdateMaxRecordSize UpdateShardCount UpdateStream*
    data: PutRecord PutRecords
    also: RegisterStreamConsumer
  AWS::Kinesis::StreamConsumer:
    create: RegisterStreamConsumer
    made: '{reply.Consumer.ConsumerARN}'
  any {ResourceARN}:
    change: PutResourcePolicy DeleteResourcePolicy

firehose:
  AWS::KinesisFirehose::DeliveryStream {DeliveryStreamName}:
    create: CreateDeliveryStream
    taken: ResourceInUseException
    delete: DeleteDeliveryStream
    change: UpdateDestination *DeliveryStreamEncryption TagDeliveryStream UntagDeliveryStream
    data: PutRecord PutRecordBatch

events:
  nothing:
    data: PutEvents PutPartnerEvents
  AWS::Events::EventBus {Name=default} {EventBusName=default}:
    create: CreateEventBus
    name: '{Name}'
    taken: ResourceAlreadyExistsException
    delete: DeleteEventBus
    change: UpdateEventBus PutPermission RemovePermission
  AWS::Events::Rule {EventBusName=default}|{Name} {EventBusName=default}|{Rule}:
    create: PutRule
    delete: DeleteRule
    change: EnableRule DisableRule PutTargets RemoveTargets

scheduler:
  AWS::Scheduler::Schedule {GroupName=default}/{Name}:
    create: CreateSchedule
    taken: ConflictException
    delete: DeleteSchedule
    change: UpdateSchedule
  AWS::Scheduler::ScheduleGroup {Name}:
    create: CreateScheduleGroup
    taken: ConflictException
    delete: DeleteScheduleGroup

pipes:
  AWS::Pipes::Pipe {Name}:
    create: CreatePipe
    taken: ConflictException
    delete: DeletePipe
    change: UpdatePipe StartPipe StopPipe

stepfunctions:
  starts_code: StartExecution StartSyncExecution RedriveExecution TestState
  nothing:
    data: RedriveExecution StopExecution TestState SendTask* UpdateMapRun
  AWS::StepFunctions::StateMachine {stateMachineArn}:
    create: CreateStateMachine
    name: arn:{Partition}:states:{Region}:{Account}:stateMachine:{name}
    delete: DeleteStateMachine
    change: UpdateStateMachine PublishStateMachineVersion
    data: StartExecution StartSyncExecution
  AWS::StepFunctions::Activity {activityArn}:
    create: CreateActivity
    name: arn:{Partition}:states:{Region}:{Account}:activity:{name}
    delete: DeleteActivity

logs:
  AWS::Logs::LogGroup {logGroupName} {logGroupIdentifier}:
    create: CreateLogGroup
    taken: ResourceAlreadyExistsException
    delete: DeleteLogGroup
    change: >-
      PutRetentionPolicy DeleteRetentionPolicy AssociateKmsKey DisassociateKmsKey TagLogGroup
      UntagLogGroup PutMetricFilter DeleteMetricFilter PutDataProtectionPolicy
      DeleteDataProtectionPolicy PutIndexPolicy DeleteIndexPolicy PutTransformer DeleteTransformer
      PutLogGroupDeletionProtection PutBearerTokenAuthentication
    data: PutLogEvents
    also: PutSubscriptionFilter
  AWS::Logs::LogStream {logGroupName}|{logStreamName}:
    create: CreateLogStream
    taken: ResourceAlreadyExistsException
    delete: DeleteLogStream
  AWS::Logs::SubscriptionFilter {logGroupName}|{filterName}:
    create: PutSubscriptionFilter
    delete: DeleteSubscriptionFilter

cloudwatch:
  nothing:
    data: PutMetricData
  # A name is of one type or the other.
  AWS::CloudWatch::Alarm {AlarmName} {AlarmNames}:
    create: PutMetricAlarm PutLogAlarm
    delete: DeleteAlarms
    change: &alarms EnableAlarmActions DisableAlarmActions SetAlarmState
  AWS::CloudWatch::CompositeAlarm {AlarmName} {AlarmNames}:
    create: PutCompositeAlarm
    delete: DeleteAlarms
    change: *alarms
