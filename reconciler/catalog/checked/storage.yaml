# Buckets, volumes, file systems and backups.

AWS::S3::Bucket:
  service: s3
  holds_data: true
  hook: bucket
  arn: s3:::{Id}
  read:
    call: GetBucketTagging
    input: &bucket {Bucket: '{Id}', ExpectedBucketOwner: '{Account}'}
    or_none: [NoSuchTagSet]
  absent: [NoSuchBucket]
  created: CreationDate
  tags: TagSet
  list:
    call: ListBuckets
    action: s3:ListAllMyBuckets
    input: {Prefix: '{Prefix}', MaxBuckets: 1000}
    pick: Buckets[?!BucketRegion || BucketRegion == {Region}].[Name, CreationDate]
  scan: always
  name_is_certain: true
  empty:
    call: ListObjectVersions
    action: s3:ListBucketVersions
    input: {<<: *bucket, MaxKeys: 1}
    pick: '!(Versions || DeleteMarkers)'
    first_page: true
  contents:
    list:
      call: ListObjectVersions
      action: s3:ListBucketVersions
      input: {<<: *bucket, MaxKeys: 1000}
      pick: '[Versions, DeleteMarkers][] | [?@].{Key: Key, VersionId: VersionId}'
      first_page: true
    batch: 1000
    remove:
      call: DeleteObjects
      action: s3:DeleteObjectVersion
      input: {<<: *bucket, Delete: {Objects: $@, Quiet: true}}
      whole: true
      refused: Errors[0].[Code, Message]
  delete: {call: DeleteBucket, input: *bucket}

AWS::EC2::Volume:
  service: ec2
  holds_data: true
  has_snapshots: true
  arn: ec2:volume/{Id}
  read:
    call: DescribeVolumes
    filter: {volume-id: '{Id}'}
    input: {IncludeManagedResources: true}
    pick: Volumes
  absent: [unlisted]
  id: VolumeId
  unique: '{Id}'
  created: CreateTime
  tags: Tags
  gone: State == 'deleted'
  deleting: State == 'deleting'
  in_use: Attachments && join('', ['it is attached to ', Attachments[0].InstanceId || 'an instance'])
  facts:
    detail: >-
      join(', claim ', [[join('', [to_string(Size), ' GiB'])],
      Tags[?Key == 'kubernetes.io/created-for/pvc/name'].Value][] | [?@])
  list: same
  scan: always
  name_is_certain: true
  delete: {call: DeleteVolume, input: {VolumeId: '{Id}'}}

AWS::EFS::FileSystem:
  <<: &efs
    service: efs
    unique: '{Id}'
    gone: LifeCycleState == 'deleted'
    deleting: LifeCycleState == 'deleting'
    busy: LifeCycleState == 'creating'
  holds_data: true
  arn: elasticfilesystem:file-system/{Id}
  read: {call: DescribeFileSystems, input: {FileSystemId: '{Id}'}, pick: FileSystems}
  absent: [FileSystemNotFound, unlisted]
  id: FileSystemId
  created: CreationTime
  tags: Tags
  list: {call: DescribeFileSystems, pick: FileSystems, in_full: true}
  links:
    - what: mount target
      list:
        call: DescribeMountTargets
        input: {FileSystemId: '{Id}'}
        pick: MountTargets[?LifeCycleState != 'deleted']
      id: MountTargetId
      going: LifeCycleState == 'deleting'
      undo: {call: DeleteMountTarget, input: {MountTargetId: $MountTargetId}}
  lookups:
    token:
      call: DescribeFileSystems
      input: {CreationToken: '{Token}'}
      pick: FileSystems[?CreationToken == {Token}].FileSystemId
      or_none: [FileSystemNotFound]
  delete: {call: DeleteFileSystem, input: {FileSystemId: '{Id}'}}

AWS::EFS::MountTarget:
  <<: *efs
  read: {call: DescribeMountTargets, input: {MountTargetId: '{Id}'}, pick: MountTargets}
  absent: [MountTargetNotFound, unlisted]
  id: MountTargetId
  uses: {AWS::EFS::FileSystem: FileSystemId, AWS::EC2::Subnet: SubnetId}
  lookups:
    subnet:
      call: DescribeMountTargets
      input: {FileSystemId: '{FileSystem}'}
      pick: MountTargets[?SubnetId == {Subnet} && LifeCycleState != 'deleted'].MountTargetId
      or_none: [FileSystemNotFound]
  delete: {call: DeleteMountTarget, input: {MountTargetId: '{Id}'}}

AWS::EFS::AccessPoint:
  <<: *efs
  arn: elasticfilesystem:access-point/{Id}
  read: {call: DescribeAccessPoints, input: {AccessPointId: '{Id}'}, pick: AccessPoints}
  absent: [AccessPointNotFound, unlisted]
  id: AccessPointId
  tags: Tags
  list: {call: DescribeAccessPoints, pick: AccessPoints, in_full: true}
  uses: {AWS::EFS::FileSystem: FileSystemId}
  lookups:
    token:
      call: DescribeAccessPoints
      input: {FileSystemId: '{FileSystem}'}
      pick: AccessPoints[?ClientToken == {Token}].AccessPointId
      or_none: [FileSystemNotFound]
  delete: {call: DeleteAccessPoint, input: {AccessPointId: '{Id}'}}

AWS::Backup::BackupVault:
  <<: &backup
    service: backup
    with: {Tagged: {call: ListTags, input: {ResourceArn: '{Arn}'}, pick: Tags}}
    tags: Tagged
  holds_data: true
  arn: backup:backup-vault:{Id}
  # AWS answers "access denied" if a missing one is described.
  read: {call: ListBackupVaults, pick: BackupVaultList}
  absent: [ResourceNotFoundException, unlisted]
  id: BackupVaultName
  own_arn: BackupVaultArn
  created: CreationDate
  list: {call: ListBackupVaults, pick: 'BackupVaultList[].[BackupVaultName, CreationDate]'}
  scan: always
  name_is_certain: true
  contents:
    list:
      call: ListRecoveryPointsByBackupVault
      input: {BackupVaultName: '{Id}'}
      pick: RecoveryPoints
    batch: 1
    # A deletion can be accepted and only leave the point expired.
    lingering: Status == 'EXPIRED' || Status == 'DELETING'
    remove:
      call: DeleteRecoveryPoint
      input: {BackupVaultName: '{Id}', RecoveryPointArn: '$[0].RecoveryPointArn'}
  delete: {call: DeleteBackupVault, input: {BackupVaultName: '{Id}'}}

AWS::Backup::BackupPlan:
  <<: *backup
  runs_code: true
  arn: backup:backup-plan:{Id}
  read: {call: GetBackupPlan, input: {BackupPlanId: '{Id}'}}
  absent: [ResourceNotFoundException]
  # Its creation date is that of its latest version.
  unique: '{Id}'
  gone: DeletionDate
  list: {call: ListBackupPlans, pick: 'BackupPlansList[].BackupPlanId'}
  links:
    - what: selection
      list:
        call: ListBackupSelections
        input: {BackupPlanId: '{Id}'}
        pick: BackupSelectionsList[].SelectionId
      undo: {call: DeleteBackupSelection, input: {BackupPlanId: '{Id}', SelectionId: $@}}
  lookups:
    name: {call: ListBackupPlans, pick: 'BackupPlansList[?BackupPlanName == {Name}].BackupPlanId'}
  delete: {call: DeleteBackupPlan, input: {BackupPlanId: '{Id}'}}
