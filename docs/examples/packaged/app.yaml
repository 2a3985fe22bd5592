Transform: AWS::Serverless-2016-10-31
Resources:
  Greeter:
    Type: AWS::Serverless::Function
    Properties: {CodeUri: handler/, Handler: index.handler, Runtime: nodejs22.x}
  Messaging:
    Type: AWS::CloudFormation::Stack
    Properties: {TemplateURL: messaging.yaml}
