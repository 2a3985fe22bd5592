Parameters:
  TableExport: {Type: String}
Resources:
  OrderLog:
    Type: AWS::Logs::LogGroup
    Properties:
      LogGroupName: !Join [/, [/checkout, !ImportValue {Ref: TableExport}]]
