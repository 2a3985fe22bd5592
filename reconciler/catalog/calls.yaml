# The calls that the drivers make by name, outside any row.

cloud_control_read:
  service: cloudcontrol
  call: GetResource
  input: &resource {TypeName: '{Type}', Identifier: '{Id}'}
  pick: ResourceDescription.Properties
cloud_control_delete:
  {service: cloudcontrol, call: DeleteResource, input: *resource, pick: ProgressEvent.RequestToken}
cloud_control_progress:
  service: cloudcontrol
  call: GetResourceRequestStatus
  input: {RequestToken: '{Id}'}
  pick: 'ProgressEvent.{status: OperationStatus, code: ErrorCode, message: StatusMessage}'
  or_none: [RequestTokenNotFoundException]
address_pairs:
  service: ec2
  call: DescribeAddresses
  filter: {'{Filter}': '{Id}'}
  pick: Addresses[?PublicIp == {Id} || AllocationId == {Id}].join('|', [PublicIp, AllocationId])

tagged:
  service: resourcegroupstaggingapi
  call: GetResources
  input: {TagFilters: '{Filters}', ResourcesPerPage: 100}
  pick: &entries 'ResourceTagMappingList[].{arn: ResourceARN, tags: Tags[].[Key, Value]}'
  whole: true
tags_of_an_arn:
  service: resourcegroupstaggingapi
  call: GetResources
  input: {ResourceARNList: ['{Arn}']}
  pick: *entries
ec2_tags:
  service: ec2
  call: DescribeTags
  input: {Filters: '{Filters}'}
  pick: Tags[].[ResourceType, ResourceId, Key, Value || '']
  whole: true

parameter_values:
  service: ssm
  call: GetParameters
  input: {Names: ['{Name}']}
  pick: Parameters[].Value
parameters_under:
  service: ssm
  call: GetParametersByPath
  input: {Path: '{Path}', Recursive: true}
  pick: Parameters[].Name

eks_endpoint:
  service: eks
  call: DescribeCluster
  input: {name: '{Id}'}
  pick: 'cluster.{url: endpoint, authority: certificateAuthority.data}'
  or_none: [ResourceNotFoundException]

volume_size:
  service: ec2
  call: DescribeVolumes
  filter: {volume-id: '{Id}'}
  pick: Volumes[?VolumeId == {Id}].[VolumeType, Size]
volume_prices:
  service: pricing
  call: GetProducts
  input:
    ServiceCode: AmazonEC2
    Filters:
      - {Type: TERM_MATCH, Field: productFamily, Value: Storage}
      - {Type: TERM_MATCH, Field: volumeApiName, Value: '{Type}'}
      - {Type: TERM_MATCH, Field: regionCode, Value: '{Region}'}
  pick: PriceList
  first_page: true

stage_template:
  service: s3
  call: PutObject
  input:
    <<: &object {Bucket: '{Bucket}', Key: '{Key}', ExpectedBucketOwner: '{Account}'}
    Body: '{Body}'
    Metadata: '{Metadata}'
    IfNoneMatch: '*'
  pick: '{version: VersionId, etag: ETag}'
read_template:
  service: s3
  call: HeadObject
  action: s3:GetObject
  input: {<<: *object, VersionId: '{Version}'}
  pick: '{version: VersionId, etag: ETag, metadata: Metadata}'
delete_template:
  service: s3
  call: DeleteObject
  input: {<<: *object, VersionId: '{Version}', IfMatch: '{ETag}'}

# Each picks the id and the date of snapshots: one by its id, or a source's that do not expire.

AWS::RDS::DBSnapshot:
  <<: &of_instances
    service: rds
    call: DescribeDBSnapshots
    pick: DBSnapshots[].[DBSnapshotIdentifier, SnapshotCreateTime]
  input: {DBSnapshotIdentifier: '{Id}'}
  or_none: [DBSnapshotNotFound, DBSnapshotNotFoundFault]
snapshots_of_an_instance:
  {<<: *of_instances, input: {DBInstanceIdentifier: '{Id}', SnapshotType: manual}}

AWS::RDS::DBClusterSnapshot:
  <<: &of_clusters
    service: rds
    call: DescribeDBClusterSnapshots
    pick: DBClusterSnapshots[].[DBClusterSnapshotIdentifier, SnapshotCreateTime]
  input: {DBClusterSnapshotIdentifier: '{Id}'}
  or_none: [DBClusterSnapshotNotFoundFault]
snapshots_of_a_cluster:
  {<<: *of_clusters, input: {DBClusterIdentifier: '{Id}', SnapshotType: manual}}

AWS::ElastiCache::Snapshot:
  <<: &of_caches
    service: elasticache
    call: DescribeSnapshots
    # It is only dated for each of its nodes.
    pick: Snapshots[].[SnapshotName, NodeSnapshots[].SnapshotCreateTime | [0]]
  input: {SnapshotName: '{Id}'}
  or_none: [SnapshotNotFoundFault]
snapshots_of_a_cache: {<<: *of_caches, input: {CacheClusterId: '{Id}', SnapshotSource: user}}
# Without cluster mode, a group's snapshot only names the node that it was taken from, as `ID-001`.
snapshots_of_a_cache_group:
  <<: *of_caches
  input: {SnapshotSource: user}
  pick: >-
    Snapshots[?ReplicationGroupId == {Lowercase} || contains({Nodes}, CacheClusterId)]
    .[SnapshotName, NodeSnapshots[].SnapshotCreateTime | [0]]

AWS::Redshift::Snapshot:
  <<: &of_warehouses
    service: redshift
    call: DescribeClusterSnapshots
    pick: Snapshots[].[SnapshotIdentifier, SnapshotCreateTime]
  input: {SnapshotIdentifier: '{Id}'}
  or_none: [ClusterSnapshotNotFound]
snapshots_of_a_warehouse:
  <<: *of_warehouses
  input: {ClusterIdentifier: '{Id}', SnapshotType: manual, ClusterExists: false}
# Redshift lists no snapshot of a deleted cluster while another has its name.
snapshots_of_a_warehouses_name:
  <<: *of_warehouses
  input: {ClusterIdentifier: '{Id}', SnapshotType: manual, ClusterExists: true}
  or_none: [ClusterNotFound]

AWS::EC2::Snapshot:
  <<: &of_volumes
    {service: ec2, call: DescribeSnapshots, pick: 'Snapshots[].[SnapshotId, StartTime]'}
  filter: {snapshot-id: '{Id}'}
snapshots_of_a_volume: {<<: *of_volumes, filter: {volume-id: '{Id}'}, input: {OwnerIds: [self]}}
