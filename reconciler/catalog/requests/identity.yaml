# Principals, keys, secrets and parameters.

iam:
  AWS::IAM::InstanceProfile {InstanceProfileName}:
    create: CreateInstanceProfile
    taken: EntityAlreadyExists
    delete: DeleteInstanceProfile
    change: AddRoleToInstanceProfile RemoveRoleFromInstanceProfile *agInstanceProfile
  AWS::IAM::Role {RoleName}:
    create: CreateRole
    taken: EntityAlreadyExists
    delete: DeleteRole DeleteServiceLinkedRole
    change: >-
      UpdateRole* UpdateAssumeRolePolicy PutRole* DeleteRole?* AttachRolePolicy DetachRolePolicy
      TagRole UntagRole
  AWS::IAM::ServiceLinkedRole {AWSServiceName}:
    create: CreateServiceLinkedRole
    taken: InvalidInput
  AWS::IAM::ManagedPolicy {PolicyArn}:
    create: CreatePolicy
    name: arn:{Partition}:iam::{Account}:policy{Path=/}{PolicyName}
    taken: EntityAlreadyExists
    delete: DeletePolicy
    change: CreatePolicyVersion DeletePolicyVersion SetDefaultPolicyVersion TagPolicy UntagPolicy
  AWS::IAM::User {UserName}:
    create: CreateUser
    taken: EntityAlreadyExists
    delete: DeleteUser
    change: >-
      PutUser* DeleteUser?* AttachUserPolicy DetachUserPolicy TagUser UntagUser AddUserToGroup
      RemoveUserFromGroup CreateAccessKey UpdateAccessKey DeleteAccessKey CreateLoginProfile
      UpdateLoginProfile DeleteLoginProfile *ServiceSpecificCredential U*SSHPublicKey
      DeleteSSHPublicKey *SigningCertificate EnableMFADevice DeactivateMFADevice ResyncMFADevice
    # It renames.
    unknown: UpdateUser
  AWS::IAM::Group {GroupName}:
    create: CreateGroup
    taken: EntityAlreadyExists
    delete: DeleteGroup
    also: AddUserToGroup RemoveUserFromGroup
    change: PutGroupPolicy DeleteGroupPolicy AttachGroupPolicy DetachGroupPolicy
    unknown: UpdateGroup
  AWS::IAM::ServerCertificate {ServerCertificateName}:
    create: UploadServerCertificate
    unknown: UpdateServerCertificate
  AWS::IAM::OIDCProvider {OpenIDConnectProviderArn}:
    create: CreateOpenIDConnectProvider
    name: arn:{Partition}:iam::{Account}:oidc-provider/{Url|after_scheme}
    made: '{reply.OpenIDConnectProviderArn}'
    taken: EntityAlreadyExists
    delete: DeleteOpenIDConnectProvider
    change: '*ClientID*OpenIDConnectProvider UpdateOpenIDConnectProvider* *agOpenIDConnectProvider'

sts:
  issues_keys: Assume* GetFederationToken GetSessionToken GetDelegatedAccessToken
  nothing:
    read: Assume* DecodeAuthorizationMessage

kms:
  nothing:
    read: Decrypt Encrypt ReEncrypt Generate* DeriveSharedSecret Sign Verify*
  AWS::KMS::Key {KeyId}:
    create: CreateKey
    made: '{reply.KeyMetadata.KeyId}'
    delete: ScheduleKeyDeletion
    change: >-
      CancelKeyDeletion EnableKey* DisableKey* PutKeyPolicy UpdateKeyDescription RotateKeyOnDemand
      ImportKeyMaterial DeleteImportedKeyMaterial CreateGrant RetireGrant RevokeGrant TagResource
      UntagResource
    unknown: ReplicateKey UpdatePrimaryRegion
  AWS::KMS::Alias {AliasName}:
    create: CreateAlias
    taken: AlreadyExistsException
    delete: DeleteAlias
    change: UpdateAlias

secretsmanager:
  starts_code: RotateSecret
  nothing:
    read: ValidateResourcePolicy
  AWS::SecretsManager::Secret {SecretId}:
    create: CreateSecret
    lookup: name Name={Name}
    made: '{reply.ARN}'
    taken: ResourceExistsException
    delete: DeleteSecret
    change: >-
      UpdateSecret* PutSecretValue RestoreSecret *RotateSecret PutResourcePolicy
      DeleteResourcePolicy RemoveRegionsFromReplication TagResource UntagResource
    unknown: ReplicateSecretToRegions StopReplicationToReplica

ssm:
  issues_keys: GetAccessToken
  starts_code: >-
    SendCommand StartAutomationExecution StartChangeRequestExecution StartAssociationsOnce
    StartSession CreateAssociation*
  nothing:
    data: SendCommand CancelCommand StartSession ResumeSession TerminateSession
  AWS::SSM::Parameter {Name} {Names}:
    create: PutParameter
    # SSM refuses tags together with Overwrite.
    tags: false
    delete: DeleteParameter DeleteParameters
    change: LabelParameterVersion UnlabelParameterVersion
  AWS::SSM::Parameter by tagged Sort={ResourceType} Name={ResourceId}:
    change: AddTagsToResource RemoveTagsFromResource

cognito-idp:
  nothing:
    data: >-
      SignUp Confirm* ResendConfirmationCode *InitiateAuth *RespondToAuthChallenge ForgotPassword
      ChangePassword GlobalSignOut RevokeToken AssociateSoftwareToken Verify* *WebAuthnRegistration
      DeleteWebAuthnCredential ForgetDevice UpdateDeviceStatus UpdateAuthEventFeedback
      SetUserMFAPreference SetUserSettings UpdateUserAttributes DeleteUserAttributes DeleteUser
  AWS::Cognito::UserPool {UserPoolId}:
    create: CreateUserPool
    made: '{reply.UserPool.Id}'
    delete: DeleteUserPool
    change: >-
      UpdateUserPool AddCustomAttributes SetLogDeliveryConfiguration SetRiskConfiguration
      SetUICustomization SetUserPoolMfaConfig AdminAdd* AdminConfirmSignUp AdminCreateUser
      AdminDelete* AdminDisable* AdminEnableUser AdminForgetDevice AdminLinkProviderForUser
      AdminRemove* AdminReset* AdminSet* AdminUpdate* AdminUserGlobalSignOut *teUserPoolDomain
      *teIdentityProvider *teResourceServer *teManagedLoginBranding *teTerms CreateUserImportJob
      St*UserImportJob
    also: CreateUserPoolClient CreateGroup CreateUserPoolReplica
  AWS::Cognito::UserPoolClient {UserPoolId}|{ClientId}:
    create: CreateUserPoolClient
    made: '{UserPoolId}|{reply.UserPoolClient.ClientId}'
    delete: DeleteUserPoolClient
    change: UpdateUserPoolClient AddUserPoolClientSecret DeleteUserPoolClientSecret
  AWS::Cognito::UserPoolGroup {UserPoolId}|{GroupName}:
    create: CreateGroup
    taken: GroupExistsException
    delete: DeleteGroup
    change: UpdateGroup

cognito-identity:
  issues_keys: GetCredentialsForIdentity
  nothing:
    data: GetId GetOpenIdTokenForDeveloperIdentity UnlinkIdentity
  AWS::Cognito::IdentityPool {IdentityPoolId}:
    create: CreateIdentityPool
    made: '{reply.IdentityPoolId}'
    delete: DeleteIdentityPool
    change: UpdateIdentityPool Set* MergeDeveloperIdentities UnlinkDeveloperIdentity
