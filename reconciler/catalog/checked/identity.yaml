# Principals, keys, secrets and parameters.

AWS::IAM::Role:
  <<: &iam {service: iam, global: true, absent: [NoSuchEntity], own_arn: Arn, created: CreateDate}
  arn: ['iam:role/{Id}', 'iam:role/*/{Id}']
  read: {call: GetRole, input: &role {RoleName: '{Id}'}, pick: Role}
  unique: RoleId
  tags: Tags
  list: {call: ListRoles, input: {MaxItems: 1000}, pick: 'Roles[].[RoleName, CreateDate]'}
  scan: always
  name_is_certain: true
  links:
    - what: place in the instance profile
      list:
        {call: ListInstanceProfilesForRole, input: *role, pick: 'InstanceProfiles[].InstanceProfileName'}
      other: AWS::IAM::InstanceProfile
      undo: {call: RemoveRoleFromInstanceProfile, input: {<<: *role, InstanceProfileName: $@}}
    - what: inline policy
      list: {call: ListRolePolicies, input: *role, pick: PolicyNames}
      undo: {call: DeleteRolePolicy, input: {<<: *role, PolicyName: $@}}
    - what: attached policy
      list: {call: ListAttachedRolePolicies, input: *role, pick: 'AttachedPolicies[].PolicyArn'}
      undo: {call: DetachRolePolicy, input: {<<: *role, PolicyArn: $@}}
  delete: {call: DeleteRole, input: *role}

AWS::IAM::InstanceProfile:
  <<: *iam
  arn: ['iam:instance-profile/{Id}', 'iam:instance-profile/*/{Id}']
  read: {call: GetInstanceProfile, input: &profile {InstanceProfileName: '{Id}'}, pick: InstanceProfile}
  unique: InstanceProfileId
  tags: Tags
  list:
    call: ListInstanceProfiles
    input: {MaxItems: 1000}
    pick: InstanceProfiles[].[InstanceProfileName, CreateDate]
  scan: always
  name_is_certain: true
  uses: {AWS::IAM::Role: 'Roles[].RoleName'}
  links:
    - what: role
      list: {pick: 'Roles[].RoleName'}
      undo: {call: RemoveRoleFromInstanceProfile, input: {<<: *profile, RoleName: $@}}
  delete: {call: DeleteInstanceProfile, input: *profile}

AWS::IAM::ManagedPolicy:
  <<: *iam
  name: '{Arn+}'
  arn: iam:policy/{Path+}
  read: {call: GetPolicy, input: &policy {PolicyArn: '{Arn}'}, pick: Policy}
  unique: PolicyId
  tags: Tags
  list:
    {call: ListPolicies, input: {Scope: Local, MaxItems: 1000}, pick: 'Policies[].[Arn, CreateDate]'}
  scan: if_allowed
  links:
    - what: attachment to the role
      list: {call: ListEntitiesForPolicy, input: &attached {<<: *policy, PolicyUsageFilter: PermissionsPolicy}, pick: 'PolicyRoles[].RoleName'}
      other: AWS::IAM::Role
      undo: {call: DetachRolePolicy, input: {<<: *policy, RoleName: $@}}
    - what: attachment to the user
      list: {call: ListEntitiesForPolicy, input: *attached, pick: 'PolicyUsers[].UserName'}
      other: AWS::IAM::User
      undo: {call: DetachUserPolicy, input: {<<: *policy, UserName: $@}}
    - what: attachment to the group
      list: {call: ListEntitiesForPolicy, input: *attached, pick: 'PolicyGroups[].GroupName'}
      other: AWS::IAM::Group
      undo: {call: DetachGroupPolicy, input: {<<: *policy, GroupName: $@}}
    - what: version
      list: {call: ListPolicyVersions, input: *policy, pick: 'Versions[?!IsDefaultVersion].VersionId'}
      undo: {call: DeletePolicyVersion, input: {<<: *policy, VersionId: $@}}
  delete: {call: DeletePolicy, input: *policy}

AWS::IAM::User:
  <<: *iam
  arn: ['iam:user/{Id}', 'iam:user/*/{Id}']
  read: {call: GetUser, input: &user {UserName: '{Id}'}, pick: User}
  unique: UserId
  tags: Tags
  list: {call: ListUsers, input: {MaxItems: 1000}, pick: 'Users[].[UserName, CreateDate]'}
  scan: if_allowed
  links:
    - what: membership of the group
      list: {call: ListGroupsForUser, input: *user, pick: 'Groups[].GroupName'}
      undo: {call: RemoveUserFromGroup, input: {<<: *user, GroupName: $@}}
    - what: access key
      list: {call: ListAccessKeys, input: *user, pick: 'AccessKeyMetadata[].AccessKeyId'}
      undo: {call: DeleteAccessKey, input: {<<: *user, AccessKeyId: $@}}
    - what: service credential
      list:
        call: ListServiceSpecificCredentials
        input: *user
        pick: ServiceSpecificCredentials[].ServiceSpecificCredentialId
      undo:
        {call: DeleteServiceSpecificCredential, input: {<<: *user, ServiceSpecificCredentialId: $@}}
    - what: SSH key
      list: {call: ListSSHPublicKeys, input: *user, pick: 'SSHPublicKeys[].SSHPublicKeyId'}
      undo: {call: DeleteSSHPublicKey, input: {<<: *user, SSHPublicKeyId: $@}}
    - what: signing certificate
      list: {call: ListSigningCertificates, input: *user, pick: 'Certificates[].CertificateId'}
      undo: {call: DeleteSigningCertificate, input: {<<: *user, CertificateId: $@}}
    - what: MFA device
      list: {call: ListMFADevices, input: *user, pick: 'MFADevices[].SerialNumber'}
      undo: {call: DeactivateMFADevice, input: {<<: *user, SerialNumber: $@}}
    - what: password of
      list: {call: GetLoginProfile, input: *user, pick: LoginProfile.UserName, or_none: [NoSuchEntity]}
      undo: {call: DeleteLoginProfile, input: *user}
    - what: inline policy
      list: {call: ListUserPolicies, input: *user, pick: PolicyNames}
      undo: {call: DeleteUserPolicy, input: {<<: *user, PolicyName: $@}}
    - what: attached policy
      list: {call: ListAttachedUserPolicies, input: *user, pick: 'AttachedPolicies[].PolicyArn'}
      undo: {call: DetachUserPolicy, input: {<<: *user, PolicyArn: $@}}
  delete: {call: DeleteUser, input: *user}

AWS::IAM::Group:
  <<: *iam
  arn: ['iam:group/{Id}', 'iam:group/*/{Id}']
  read: {call: GetGroup, input: &of_users {GroupName: '{Id}'}, pick: Group}
  unique: GroupId
  links:
    - what: member
      list: {call: GetGroup, input: *of_users, pick: 'Users[].UserName'}
      other: AWS::IAM::User
      undo: {call: RemoveUserFromGroup, input: {<<: *of_users, UserName: $@}}
    - what: inline policy
      list: {call: ListGroupPolicies, input: *of_users, pick: PolicyNames}
      undo: {call: DeleteGroupPolicy, input: {<<: *of_users, PolicyName: $@}}
    - what: attached policy
      list: {call: ListAttachedGroupPolicies, input: *of_users, pick: 'AttachedPolicies[].PolicyArn'}
      undo: {call: DetachGroupPolicy, input: {<<: *of_users, PolicyArn: $@}}
  delete: {call: DeleteGroup, input: *of_users}

AWS::IAM::OIDCProvider:
  <<: *iam
  name: '{Arn+}'
  arn: iam:oidc-provider/{Host+}
  read: {call: GetOpenIDConnectProvider, input: &provider {OpenIDConnectProviderArn: '{Arn}'}}
  own_arn: null
  tags: Tags
  list: {call: ListOpenIDConnectProviders, pick: 'OpenIDConnectProviderList[].Arn'}
  delete: {call: DeleteOpenIDConnectProvider, input: *provider}

AWS::KMS::Key:
  service: kms
  holds_data: true
  can_be_restored: true
  arn: kms:key/{Id}
  read: {call: DescribeKey, input: {KeyId: '{Id}'}, pick: KeyMetadata}
  with: {Tagged: {call: ListResourceTags, input: {KeyId: '{Id}'}, pick: Tags}}
  absent: [NotFoundException]
  own_arn: Arn
  unique: Arn
  created: CreationDate
  tags: Tagged
  # AWS makes its own keys on first use. Nobody can tag or delete them.
  gone: KeyManager == 'AWS'
  scheduled:
    when: KeyState == 'PendingDeletion' || KeyState == 'PendingReplicaDeletion'
    note: the key is pending deletion
    date: DeletionDate
  list: {call: ListKeys, input: {Limit: 1000}, pick: 'Keys[].KeyId'}
  scan: always
  name_is_certain: true
  delete: {call: ScheduleKeyDeletion, input: {KeyId: '{Id}', PendingWindowInDays: 7}}

AWS::KMS::Alias:
  service: kms
  # KMS has no call that reads one.
  read: {call: ListAliases, input: {Limit: 100}, pick: Aliases}
  absent: [unlisted]
  id: AliasName
  own_arn: AliasArn
  created: CreationDate
  name_is_certain: true
  delete: {call: DeleteAlias, input: {AliasName: '{Id}'}}

AWS::SecretsManager::Secret:
  service: secretsmanager
  holds_data: true
  can_be_restored: true
  # The whole ARN, since it ends in random characters.
  name: '{Arn+}'
  physical: '{Arn+}'
  arn: secretsmanager:secret:{Name+}
  read: {call: DescribeSecret, input: {SecretId: '{Arn}'}}
  absent: [ResourceNotFoundException]
  id: ARN
  own_arn: ARN
  unique: ARN
  created: CreatedDate
  tags: Tags
  scheduled: {when: DeletedDate, note: the secret is scheduled for deletion}
  list: {call: ListSecrets, input: {MaxResults: 100}, pick: 'SecretList[].[ARN, CreatedDate]'}
  scan: always
  name_is_certain: true
  lookups:
    name:
      call: DescribeSecret
      input: {SecretId: '{Name}'}
      pick: '[ARN]'
      or_none: [ResourceNotFoundException]
  empty: {call: DescribeSecret, input: {SecretId: '{Arn}'}, pick: '!VersionIdsToStages'}
  delete: {call: DeleteSecret, input: {SecretId: $ARN, RecoveryWindowInDays: 7}}
  purge: {call: DeleteSecret, input: {SecretId: $ARN, ForceDeleteWithoutRecovery: true}}

AWS::SSM::Parameter:
  service: ssm
  # The ARN does not show whether a name of one level has a leading slash, but SSM finds the
  # parameter under either spelling. A SecureString is never decrypted.
  arn: ssm:parameter{Id+}
  read: {call: GetParameter, input: {Name: '{Id}'}, pick: Parameter}
  with:
    First:
      when: Version != `1`
      call: GetParameterHistory
      input: {Name: '{Id}'}
      pick: Parameters[?Version == `1`].LastModifiedDate
    Tagged:
      {call: ListTagsForResource, input: {ResourceType: Parameter, ResourceId: '{Id}'}, pick: TagList}
  absent: [ParameterNotFound, InvalidResourceId]
  id: Name
  own_arn: ARN
  # SSM drops version 1 after 100 more.
  created: (Version == `1` && LastModifiedDate) || First[0]
  tags: Tagged
  list:
    {call: DescribeParameters, input: {MaxResults: 50}, pick: 'Parameters[].[Name, LastModifiedDate]'}
  scan: always
  name_is_certain: true
  lookups:
    # The calls that tag it also take the ids of SSM's other types.
    tagged:
      call: GetParameter
      input: {Name: '{Name}'}
      pick: "[Parameter][?{Sort} == 'Parameter'].Name"
      or_none: [ParameterNotFound, ValidationException]
  delete: {call: DeleteParameter, input: {Name: '{Id}'}}

AWS::Cognito::UserPool:
  <<: &cognito {service: cognito-idp, absent: [ResourceNotFoundException], created: CreationDate}
  holds_data: true
  arn: cognito-idp:userpool/{Id}
  read: {call: DescribeUserPool, input: {UserPoolId: '{Id}'}, pick: UserPool}
  unique: '{Id}'
  tags: UserPoolTags
  protected: DeletionProtection == 'ACTIVE'
  list: {call: ListUserPools, input: {MaxResults: 60}, pick: 'UserPools[].[Id, CreationDate]'}
  links:
    - what: domain
      list: {pick: '[CustomDomain, Domain][?@]'}
      undo: {call: DeleteUserPoolDomain, input: {UserPoolId: '{Id}', Domain: $@}}
  # The call resets each setting that it is not given, and refuses to stop verifying attributes.
  unprotect:
    call: UpdateUserPool
    input:
      UserPoolId: '{Id}'
      DeletionProtection: INACTIVE
      AutoVerifiedAttributes: $AutoVerifiedAttributes
  delete: {call: DeleteUserPool, input: {UserPoolId: '{Id}'}}

AWS::Cognito::UserPoolClient:
  <<: &in_a_pool
    <<: *cognito
    name: '{UserPoolId}|{Id+}'
    physical: ['{UserPoolId}|{Id+}', '{Id+}']
    uses: {AWS::Cognito::UserPool: '{UserPoolId}'}
  part_of: AWS::Cognito::UserPool
  read:
    call: DescribeUserPoolClient
    input: &client {UserPoolId: '{UserPoolId}', ClientId: '{Id}'}
    pick: UserPoolClient
  unique: '{Id}'
  delete: {call: DeleteUserPoolClient, input: *client}

AWS::Cognito::UserPoolGroup:
  <<: *in_a_pool
  part_of: AWS::Cognito::UserPool
  read: {call: GetGroup, input: &group {UserPoolId: '{UserPoolId}', GroupName: '{Id}'}, pick: Group}
  delete: {call: DeleteGroup, input: *group}

AWS::Cognito::IdentityPool:
  service: cognito-identity
  holds_data: true
  arn: cognito-identity:identitypool/{Id+}
  read: {call: DescribeIdentityPool, input: {IdentityPoolId: '{Id}'}}
  absent: [ResourceNotFoundException]
  unique: '{Id}'
  tags: IdentityPoolTags
  list: {call: ListIdentityPools, input: {MaxResults: 60}, pick: 'IdentityPools[].IdentityPoolId'}
  delete: {call: DeleteIdentityPool, input: {IdentityPoolId: '{Id}'}}
