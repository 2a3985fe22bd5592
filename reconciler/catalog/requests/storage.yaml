# Buckets, file systems and backups.

s3:
  # PutObject and its like only do so if the key is taken, which the gateway has S3 check.
  destroys_data: >-
    DeleteObject* RenameObject PutObjectAcl PutObjectAnnotation PutObjectLegalHold
    PutObjectRetention PutObjectTagging UpdateObjectEncryption AbortMultipartUpload
  nothing:
    read: CreateSession SelectObjectContent
    data: WriteGetObjectResponse
  AWS::S3::Bucket {Bucket}:
    create: CreateBucket
    tags: {xml: CreateBucketConfiguration}
    delete: DeleteBucket
    change: >-
      PutBucket* DeleteBucket?* PutPublicAccessBlock DeletePublicAccessBlock
      PutObjectLockConfiguration
    data: >-
      PutObject PutObjectAcl PutObjectAnnotation PutObjectLegalHold PutObjectRetention
      PutObjectTagging DeleteObject* CopyObject RenameObject RestoreObject UpdateObjectEncryption
      *MultipartUpload UploadPart*
    # They make tables in another bucket.
    unknown: CreateBucketMetadata* UpdateBucketMetadata*

s3control:
  issues_keys: GetDataAccess
  any {ResourceArn}:
    change: TagResource UntagResource

efs:
  AWS::EFS::FileSystem {FileSystemId} {SourceFileSystemId}:
    create: CreateFileSystem
    lookup: token Token={CreationToken}
    made: '{reply.FileSystemId}'
    taken: FileSystemAlreadyExists
    delete: DeleteFileSystem
    change: >-
      UpdateFileSystem* PutBackupPolicy PutFileSystemPolicy DeleteFileSystemPolicy
      PutLifecycleConfiguration CreateTags DeleteTags DeleteReplicationConfiguration
    also: CreateMountTarget CreateAccessPoint
    unknown: CreateReplicationConfiguration
  AWS::EFS::MountTarget {MountTargetId}:
    create: CreateMountTarget
    lookup: subnet FileSystem={FileSystemId|last} Subnet={SubnetId}
    made: '{reply.MountTargetId}'
    delete: DeleteMountTarget
    change: ModifyMountTargetSecurityGroups
  AWS::EFS::AccessPoint {AccessPointId}:
    create: CreateAccessPoint
    lookup: token FileSystem={FileSystemId|last} Token={ClientToken}
    made: '{reply.AccessPointId}'
    taken: AccessPointAlreadyExists
    delete: DeleteAccessPoint
  # The id is of one type or the other.
  AWS::EFS::FileSystem {ResourceId|last}:
    change: TagResource UntagResource
  AWS::EFS::AccessPoint {ResourceId|last}:
    change: TagResource UntagResource

backup:
  AWS::Backup::BackupVault {BackupVaultName}:
    create: CreateBackupVault
    taken: AlreadyExistsException
    delete: DeleteBackupVault
    change: >-
      PutBackupVault* DeleteBackupVault?* *BackupVaultMpaApprovalTeam DeleteRecoveryPoint
      UpdateRecoveryPoint* DisassociateRecoveryPointFromParent
    unknown: StartBackupJob DisassociateRecoveryPoint
  AWS::Backup::BackupPlan {BackupPlanId}:
    create: CreateBackupPlan
    lookup: name Name={BackupPlan.BackupPlanName}
    made: '{reply.BackupPlanId}'
    delete: DeleteBackupPlan
    change: UpdateBackupPlan CreateBackupSelection DeleteBackupSelection
