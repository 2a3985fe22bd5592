# The changes that the emulator lacks. Tagging stands in where the emulator can do that.
ApiGateway::DomainName: {change: {tag_resource: {resourceArn: <arn>, tags: &tags {state: changed}}}}
Backup::BackupVault: {change: {tag_resource: {ResourceArn: <arn>, Tags: *tags}}}
Cognito::UserPoolGroup: {change: null}
EKS::Cluster: {change: {tag_resource: {resourceArn: <arn>, tags: *tags}}}
EKS::Nodegroup: {change: {tag_resource: {resourceArn: <arn>, tags: *tags}}}
Glue::Connection: {change: {tag_resource: {ResourceArn: <arn>, TagsToAdd: *tags}}}
IAM::OIDCProvider: {change: null}
RDS::OptionGroup: {change: {add_tags_to_resource: {ResourceName: <arn>, Tags: [{Key: state, Value: changed}]}}}
