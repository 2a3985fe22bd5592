Resources:
  Greetings: {Type: AWS::SQS::Queue}
