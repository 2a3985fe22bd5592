
Parameters: {Version: {Type: String}}
Resources:
  Setting: {Type: AWS::SSM::Parameter, Properties: {Name: version, Type: String, Value: !Ref Version}}
Outputs: {Url: {Value: !Sub 'https://example.com/${Version}'}}
