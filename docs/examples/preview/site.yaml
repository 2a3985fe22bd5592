Parameters:
  Domain: {Type: String}
  Origins: {Type: CommaDelimitedList}

Resources:
  Uploads:
    Type: AWS::S3::Bucket
    Properties:
      CorsConfiguration:
        CorsRules: [{AllowedMethods: [PUT], AllowedOrigins: !Ref Origins}]

Outputs:
  Bucket: {Value: !Ref Uploads}
  Url: {Value: !Sub "https://${AWS::StackName}.${Domain}"}
