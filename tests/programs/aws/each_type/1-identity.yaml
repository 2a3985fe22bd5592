# The numbered files are read as one text, in which each type comes after those it needs.
# TYPE/WORD is a second resource of a type, which others need.
#   at           inputs that address it; each call gets those that it takes
#   keep         what to note of the create's reply: a JMESPath, or a text with references
#   again        where its name is unique: what differs when the create is repeated
#   whole        the change sends all the settings of the create again
#   then, first  calls after the create, and before the delete
#   ready, gone  waiters
# <id> is a field that it has kept, <Role.arn> is another's, and <VPC> is short for <VPC.id>.
IAM::ManagedPolicy:
  create: {create_policy: {PolicyName: <name>, PolicyDocument: &allow '{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": ["sqs:*", "sns:Publish", "logs:*", "kinesis:Put*", "s3:*Object"], "Resource": "*"}]}'}}
  keep: {arn: Policy.Arn}
  at: {PolicyArn: <arn>}
  again: {Description: again}
  change: {create_policy_version: {PolicyDocument: &deny '{"Version": "2012-10-17", "Statement": [{"Effect": "Deny", "Action": "iam:*", "Resource": "*"}]}'}}
  describe: {get_policy: , list_policy_versions: , list_policy_tags: }
  first: {delete_policy_version: {VersionId: v2}}
  delete: delete_policy
IAM::Role:
  create: {create_role: {AssumeRolePolicyDocument: '{"Version": "2012-10-17", "Statement": [{"Effect": "Allow", "Action": "sts:AssumeRole", "Principal": {"Service": ["codebuild.amazonaws.com", "ec2.amazonaws.com", "eks.amazonaws.com", "firehose.amazonaws.com", "glue.amazonaws.com", "lambda.amazonaws.com", "logs.amazonaws.com", "pipes.amazonaws.com", "scheduler.amazonaws.com", "states.amazonaws.com", "vpc-flow-logs.amazonaws.com"]}}]}'}}
  keep: {arn: Role.Arn}
  at: {RoleName: <name>}
  then: {put_role_policy: {PolicyName: own, PolicyDocument: *allow}}
  again: &Again {Description: again}
  change: {update_role: &Changed {Description: changed}}
  describe: {get_role: , list_role_policies: , list_role_tags: }
  first: {delete_role_policy: {PolicyName: own}}
  delete: delete_role
IAM::InstanceProfile:
  create: create_instance_profile
  at: {InstanceProfileName: <name>}
  again: {Path: /again/}
  change: {add_role_to_instance_profile: {RoleName: <Role.name>}}
  describe: get_instance_profile
  first: {remove_role_from_instance_profile: {RoleName: <Role.name>}}
  delete: delete_instance_profile
IAM::User:
  create: create_user
  at: {UserName: <name>}
  again: {Path: /again/}
  change: {put_user_policy: {PolicyName: own, PolicyDocument: *deny}}
  describe: {get_user: , list_user_policies: , list_user_tags: }
  first: {delete_user_policy: {PolicyName: own}}
  delete: delete_user
IAM::Group:
  create: create_group
  at: {GroupName: <name>}
  again: {Path: /again/}
  change: {put_group_policy: {PolicyName: own, PolicyDocument: *deny}}
  describe: {get_group: , list_group_policies: }
  first: {delete_group_policy: {PolicyName: own}}
  delete: delete_group
IAM::OIDCProvider:
  create: {create_open_id_connect_provider: {Url: 'https://<name>.example.com', ClientIDList: [web], ThumbprintList: [aaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaaa]}}
  keep: {arn: OpenIDConnectProviderArn}
  at: {OpenIDConnectProviderArn: <arn>}
  again: {ClientIDList: [again]}
  change: {add_client_id_to_open_id_connect_provider: {ClientID: changed}}
  describe: get_open_id_connect_provider
  delete: delete_open_id_connect_provider
KMS::Key/spare:
  create: create_key
  keep: {id: KeyMetadata.KeyId}
  delete: &schedule {schedule_key_deletion: {KeyId: <id>, PendingWindowInDays: 7}}
KMS::Key:
  create: create_key
  keep: {id: KeyMetadata.KeyId, arn: KeyMetadata.Arn}
  at: {KeyId: <id>}
  change: {update_key_description: *Changed}
  describe: describe_key
  delete: *schedule
KMS::Alias:
  create: {create_alias: {TargetKeyId: <Key>}}
  at: {AliasName: alias/<name>}
  again: {TargetKeyId: <Key/spare>}
  change: {update_alias: {TargetKeyId: <Key/spare>}}
  describe: {describe_key: {KeyId: alias/<name>}}
  delete: delete_alias
SecretsManager::Secret:
  create: {create_secret: {Name: <name>, SecretString: first}}
  keep: {arn: ARN}
  at: {SecretId: <arn>}
  again: {SecretString: again}
  change: {put_secret_value: {SecretString: changed}}
  describe: {describe_secret: , get_secret_value: }
  delete: {delete_secret: {ForceDeleteWithoutRecovery: true}}
SSM::Parameter:
  create: {put_parameter: {Type: String, Value: first}}
  at: {Name: /apps/<name>}
  again: {Value: again, Overwrite: true}
  change: {put_parameter: {Type: String, Value: changed, Overwrite: true}}
  describe: {get_parameter: , list_tags_for_resource: {ResourceType: Parameter, ResourceId: /apps/<name>}}
  delete: delete_parameter
Cognito::UserPool:
  create: {create_user_pool: {PoolName: <name>}}
  keep: {id: UserPool.Id}
  at: {UserPoolId: <id>}
  change: {update_user_pool: {AdminCreateUserConfig: {AllowAdminCreateUserOnly: true}}}
  describe: describe_user_pool
  delete: delete_user_pool
Cognito::UserPoolClient:
  create: {create_user_pool_client: {ClientName: <name>}}
  keep: {id: UserPoolClient.ClientId}
  at: {UserPoolId: <UserPool>, ClientId: <id>}
  change: {update_user_pool_client: {ClientName: changed}}
  describe: describe_user_pool_client
  delete: delete_user_pool_client
Cognito::UserPoolGroup:
  create: create_group
  at: {UserPoolId: <UserPool>, GroupName: <name>}
  again: *Again
  change: {update_group: *Changed}
  describe: get_group
  delete: delete_group
Cognito::IdentityPool:
  client: cognito-identity
  create: {create_identity_pool: {IdentityPoolName: <name>, AllowUnauthenticatedIdentities: false}}
  keep: {id: IdentityPoolId}
  at: {IdentityPoolId: <id>}
  change: {update_identity_pool: {IdentityPoolName: changed, AllowUnauthenticatedIdentities: false}}
  describe: describe_identity_pool
  delete: delete_identity_pool
