
Resources:
  Queue: {Type: AWS::SQS::Queue, Properties: {QueueName: !Ref AWS::StackName}}
Outputs:
  Name: {Value: !Ref AWS::StackName}
