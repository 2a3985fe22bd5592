Resources:
  Receipts:
    Type: AWS::S3::Bucket
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      BillingMode: PAY_PER_REQUEST
      AttributeDefinitions: [{AttributeName: id, AttributeType: S}]
      KeySchema: [{AttributeName: id, KeyType: HASH}]
Outputs:
  Table:
    Value: !Ref Orders
    Export:
      Name: !Sub ${AWS::StackName}-table
  TableExport:
    Value: !Sub ${AWS::StackName}-table
