Resources:
  Bus: {Type: AWS::Events::EventBus, DeletionPolicy: Retain, Properties: {Name: member}}
