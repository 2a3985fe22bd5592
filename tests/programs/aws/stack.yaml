Parameters:
  Timeout: {Type: Number}
Resources:
  Jobs: {Type: AWS::SQS::Queue, Properties: {VisibilityTimeout: !Ref Timeout}}
  Address: {Type: AWS::SSM::Parameter, Properties: {Name: !Sub '/${AWS::StackName}/jobs', Type: String, Value: !Ref Jobs}}
Outputs:
  Jobs: {Value: !Ref Jobs}
