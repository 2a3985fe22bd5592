# Databases, caches and what analyses their data.

AWS::DynamoDB::Table:
  service: dynamodb
  holds_data: true
  arn: dynamodb:table/{Id}
  read: {call: DescribeTable, input: {TableName: '{Id}'}, pick: Table}
  with:
    # A table that is being created or deleted has no tags to list.
    Tagged:
      call: ListTagsOfResource
      input: {ResourceArn: '{Arn}'}
      pick: Tags
      or_none: [ResourceNotFoundException]
  absent: [ResourceNotFoundException]
  own_arn: TableArn
  unique: TableId
  created: CreationDateTime
  tags: Tagged
  deleting: TableStatus == 'DELETING'
  protected: DeletionProtectionEnabled
  list: {call: ListTables, pick: TableNames}
  scan: always
  name_is_certain: true
  # The count of items that describes a table can be six hours old.
  empty:
    call: Scan
    input: {TableName: '{Id}', ConsistentRead: true, Select: COUNT, Limit: 1}
    pick: Count == `0` && LastEvaluatedKey == `null`
    first_page: true
  unprotect: {call: UpdateTable, input: {TableName: '{Id}', DeletionProtectionEnabled: false}}
  delete: {call: DeleteTable, input: {TableName: '{Id}'}}

AWS::RDS::DBInstance:
  service: rds
  holds_data: true
  has_snapshots: true
  arn: rds:db:{Id}
  read: {call: DescribeDBInstances, input: {DBInstanceIdentifier: '{Id}'}, pick: 'DBInstances[0]'}
  absent: [DBInstanceNotFound, DBInstanceNotFoundFault]
  unique: DbiResourceId
  created: InstanceCreateTime
  dated_late: true
  tags: TagList
  deleting: DBInstanceStatus == 'deleting'
  protected: DeletionProtection && !DBClusterIdentifier
  log_groups: ['/aws/rds/instance/{}/']
  list:
    {call: DescribeDBInstances, pick: 'DBInstances[].[DBInstanceIdentifier, InstanceCreateTime]'}
  scan: baseline
  uses:
    AWS::RDS::DBCluster: DBClusterIdentifier
    AWS::RDS::DBSubnetGroup: DBSubnetGroup.DBSubnetGroupName
    AWS::RDS::DBParameterGroup: DBParameterGroups[].DBParameterGroupName
    AWS::RDS::OptionGroup: OptionGroupMemberships[].OptionGroupName
    AWS::EC2::VPC: DBSubnetGroup.VpcId
    AWS::EC2::Subnet: DBSubnetGroup.Subnets[].SubnetIdentifier
    AWS::EC2::SecurityGroup: VpcSecurityGroups[].VpcSecurityGroupId
    AWS::KMS::Key: KmsKeyId
  unprotect:
    call: ModifyDBInstance
    input: {DBInstanceIdentifier: '{Id}', DeletionProtection: false, ApplyImmediately: true}
  delete: {call: DeleteDBInstance, input: {DBInstanceIdentifier: '{Id}', SkipFinalSnapshot: true}}

AWS::RDS::DBCluster:
  service: rds
  holds_data: true
  has_snapshots: true
  arn: rds:cluster:{Id}
  read: {call: DescribeDBClusters, input: {DBClusterIdentifier: '{Id}'}, pick: 'DBClusters[0]'}
  absent: [DBClusterNotFoundFault]
  unique: DbClusterResourceId
  created: ClusterCreateTime
  tags: TagList
  deleting: Status == 'deleting'
  busy: contains(['creating', 'backing-up', 'modifying'], Status)
  protected: DeletionProtection
  log_groups: ['/aws/rds/cluster/{}/']
  list: {call: DescribeDBClusters, pick: 'DBClusters[].[DBClusterIdentifier, ClusterCreateTime]'}
  uses:
    AWS::RDS::DBSubnetGroup: DBSubnetGroup
    AWS::RDS::DBClusterParameterGroup: DBClusterParameterGroup
    AWS::EC2::SecurityGroup: VpcSecurityGroups[].VpcSecurityGroupId
    AWS::KMS::Key: KmsKeyId
  inside:
    # A cluster with an instance class of its own makes its instances itself.
    AWS::RDS::DBInstance:
      {pick: '(!DBClusterInstanceClass && DBClusterMembers[].DBInstanceIdentifier) || `[]`'}
  unprotect:
    call: ModifyDBCluster
    input: {DBClusterIdentifier: '{Id}', DeletionProtection: false, ApplyImmediately: true}
  delete: {call: DeleteDBCluster, input: {DBClusterIdentifier: '{Id}', SkipFinalSnapshot: true}}

AWS::RDS::DBSubnetGroup:
  <<: &rds
    service: rds
    with: {Tagged: {call: ListTagsForResource, input: {ResourceName: '{Arn}'}, pick: TagList}}
    tags: Tagged
  arn: rds:subgrp:{Id}
  read:
    {call: DescribeDBSubnetGroups, input: {DBSubnetGroupName: '{Id}'}, pick: 'DBSubnetGroups[0]'}
  absent: [DBSubnetGroupNotFoundFault]
  own_arn: DBSubnetGroupArn
  list: {call: DescribeDBSubnetGroups, pick: 'DBSubnetGroups[].DBSubnetGroupName'}
  uses: {AWS::EC2::Subnet: 'Subnets[].SubnetIdentifier'}
  delete: {call: DeleteDBSubnetGroup, input: {DBSubnetGroupName: '{Id}'}}

AWS::RDS::DBParameterGroup:
  <<: *rds
  arn: rds:pg:{Id}
  read:
    call: DescribeDBParameterGroups
    input: {DBParameterGroupName: '{Id}'}
    pick: DBParameterGroups[0]
  absent: [DBParameterGroupNotFound]
  own_arn: DBParameterGroupArn
  list: {call: DescribeDBParameterGroups, pick: 'DBParameterGroups[].DBParameterGroupName'}
  delete: {call: DeleteDBParameterGroup, input: {DBParameterGroupName: '{Id}'}}

AWS::RDS::DBClusterParameterGroup:
  <<: *rds
  arn: rds:cluster-pg:{Id}
  read:
    call: DescribeDBClusterParameterGroups
    input: {DBClusterParameterGroupName: '{Id}'}
    pick: DBClusterParameterGroups[0]
  absent: [DBParameterGroupNotFound]
  own_arn: DBClusterParameterGroupArn
  list:
    call: DescribeDBClusterParameterGroups
    pick: DBClusterParameterGroups[].DBClusterParameterGroupName
  delete: {call: DeleteDBClusterParameterGroup, input: {DBClusterParameterGroupName: '{Id}'}}

AWS::RDS::OptionGroup:
  <<: *rds
  arn: rds:og:{Id+}
  read: {call: DescribeOptionGroups, input: {OptionGroupName: '{Id}'}, pick: 'OptionGroupsList[0]'}
  absent: [OptionGroupNotFoundFault]
  own_arn: OptionGroupArn
  list: {call: DescribeOptionGroups, pick: 'OptionGroupsList[].OptionGroupName'}
  delete: {call: DeleteOptionGroup, input: {OptionGroupName: '{Id}'}}

AWS::ElastiCache::CacheCluster:
  <<: &cache
    service: elasticache
    with:
      Tagged: &cache_tags {call: ListTagsForResource, input: {ResourceName: '{Arn}'}, pick: TagList}
    tags: Tagged
  holds_data: true
  has_snapshots: true
  arn: elasticache:cluster:{Id}
  read: {call: DescribeCacheClusters, input: {CacheClusterId: '{Id}'}, pick: 'CacheClusters[0]'}
  # ElastiCache only lists the tags of what is available.
  with:
    Tagged: {<<: *cache_tags, when: CacheClusterStatus == 'available'}
    Indexed: &from_the_index
      when: "!contains(['available', 'deleting', 'deleted'], CacheClusterStatus)"
      service: resourcegroupstaggingapi
      call: GetResources
      input: {ResourceARNList: ['{Arn}']}
      pick: ResourceTagMappingList[?ResourceARN == {Arn}].Tags[]
      refused: "!ResourceTagMappingList && ['its tags cannot be read until it is available', '']"
  tags: Tagged || Indexed
  absent: [CacheClusterNotFound]
  created: CacheClusterCreateTime
  dated_late: true
  implicit: ReplicationGroupId
  gone: CacheClusterStatus == 'deleted'
  deleting: CacheClusterStatus == 'deleting'
  busy: contains(['creating', 'modifying', 'snapshotting'], CacheClusterStatus)
  list:
    {call: DescribeCacheClusters, pick: 'CacheClusters[].[CacheClusterId, CacheClusterCreateTime]'}
  scan: baseline
  uses:
    AWS::ElastiCache::SubnetGroup: CacheSubnetGroupName
    AWS::ElastiCache::ParameterGroup: CacheParameterGroup.CacheParameterGroupName
    AWS::EC2::SecurityGroup: SecurityGroups[].SecurityGroupId
  delete: {call: DeleteCacheCluster, input: {CacheClusterId: '{Id}'}}

AWS::ElastiCache::ReplicationGroup:
  <<: &by_status
    <<: *cache
    with:
      Tagged: {<<: *cache_tags, when: Status == 'available' || Status == 'active'}
      Indexed: {<<: *from_the_index, when: "!contains(['available', 'active', 'deleting'], Status)"}
    tags: Tagged || Indexed
  holds_data: true
  has_snapshots: true
  arn: elasticache:replicationgroup:{Id}
  read:
    call: DescribeReplicationGroups
    input: {ReplicationGroupId: '{Id}'}
    pick: ReplicationGroups[0]
  absent: [ReplicationGroupNotFoundFault]
  created: ReplicationGroupCreateTime
  dated_late: true
  deleting: Status == 'deleting'
  busy: contains(['creating', 'modifying', 'snapshotting'], Status)
  list: {call: DescribeReplicationGroups, pick: 'ReplicationGroups[].ReplicationGroupId'}
  scan: baseline
  uses: {AWS::ElastiCache::UserGroup: UserGroupIds, AWS::KMS::Key: KmsKeyId}
  delete: {call: DeleteReplicationGroup, input: {ReplicationGroupId: '{Id}'}}

AWS::ElastiCache::SubnetGroup:
  <<: *cache
  arn: elasticache:subnetgroup:{Id}
  read:
    call: DescribeCacheSubnetGroups
    input: {CacheSubnetGroupName: '{Id}'}
    pick: CacheSubnetGroups[0]
  absent: [CacheSubnetGroupNotFoundFault]
  list: {call: DescribeCacheSubnetGroups, pick: 'CacheSubnetGroups[].CacheSubnetGroupName'}
  uses: {AWS::EC2::Subnet: 'Subnets[].SubnetIdentifier'}
  used_by:
    AWS::ElastiCache::ReplicationGroup:
      call: DescribeCacheClusters
      pick: CacheClusters[?CacheSubnetGroupName == {Id}].ReplicationGroupId
  delete: {call: DeleteCacheSubnetGroup, input: {CacheSubnetGroupName: '{Id}'}}

AWS::ElastiCache::ParameterGroup:
  <<: *cache
  arn: elasticache:parametergroup:{Id}
  read:
    call: DescribeCacheParameterGroups
    input: {CacheParameterGroupName: '{Id}'}
    pick: CacheParameterGroups[0]
  absent: [CacheParameterGroupNotFound]
  list: {call: DescribeCacheParameterGroups, pick: 'CacheParameterGroups[].CacheParameterGroupName'}
  used_by:
    AWS::ElastiCache::ReplicationGroup:
      call: DescribeCacheClusters
      pick: CacheClusters[?CacheParameterGroup.CacheParameterGroupName == {Id}].ReplicationGroupId
  delete: {call: DeleteCacheParameterGroup, input: {CacheParameterGroupName: '{Id}'}}

AWS::ElastiCache::User:
  <<: *by_status
  arn: elasticache:user:{Id}
  read: {call: DescribeUsers, input: {UserId: '{Id}'}, pick: 'Users[0]'}
  absent: [UserNotFound]
  deleting: Status == 'deleting'
  busy: Status == 'modifying'
  list: {call: DescribeUsers, pick: 'Users[].UserId'}
  delete: {call: DeleteUser, input: {UserId: '{Id}'}}

AWS::ElastiCache::UserGroup:
  <<: *by_status
  arn: elasticache:usergroup:{Id}
  read: {call: DescribeUserGroups, input: {UserGroupId: '{Id}'}, pick: 'UserGroups[0]'}
  absent: [UserGroupNotFound]
  deleting: Status == 'deleting'
  busy: Status == 'creating' || Status == 'modifying'
  list: {call: DescribeUserGroups, pick: 'UserGroups[].UserGroupId'}
  uses: {AWS::ElastiCache::User: UserIds}
  delete: {call: DeleteUserGroup, input: {UserGroupId: '{Id}'}}

AWS::OpenSearchService::Domain:
  service: opensearch
  holds_data: true
  arn: es:domain/{Id}
  read: {call: DescribeDomain, input: {DomainName: '{Id}'}, pick: DomainStatus}
  with: {Tagged: {call: ListTags, input: {ARN: '{Arn}'}, pick: TagList}}
  absent: [ResourceNotFoundException]
  tags: Tagged
  deleting: Deleted
  list: {call: ListDomainNames, pick: 'DomainNames[].DomainName'}
  uses:
    {AWS::EC2::Subnet: VPCOptions.SubnetIds, AWS::EC2::SecurityGroup: VPCOptions.SecurityGroupIds}
  delete: {call: DeleteDomain, input: {DomainName: '{Id}'}}

AWS::Glue::Database:
  <<: &glue
    service: glue
    absent: [EntityNotFoundException]
    with: {Tagged: {call: GetTags, input: {ResourceArn: '{Arn}'}, pick: Tags}}
    tags: Tagged
  holds_data: true
  arn: glue:database/{Id}
  read: {call: GetDatabase, input: {Name: '{Id}'}, pick: Database}
  created: CreateTime
  list: {call: GetDatabases, pick: 'DatabaseList[].[Name, CreateTime]'}
  delete: {call: DeleteDatabase, input: {Name: '{Id}'}}

AWS::Glue::Table:
  service: glue
  holds_data: true
  name: '{DatabaseName}|{Id}'
  physical: ['{Id}', '{DatabaseName}|{Id}']
  arn: glue:table/{DatabaseName}/{Id}
  read: {call: GetTable, input: &table {DatabaseName: '{DatabaseName}', Name: '{Id}'}, pick: Table}
  absent: [EntityNotFoundException]
  created: CreateTime
  uses: {AWS::Glue::Database: '{DatabaseName}'}
  delete: {call: DeleteTable, input: *table}

AWS::Glue::Job:
  <<: *glue
  arn: glue:job/{Id+}
  read: {call: GetJob, input: {JobName: '{Id}'}, pick: Job}
  created: CreatedOn
  list: {call: GetJobs, pick: 'Jobs[].[Name, CreatedOn]'}
  delete: {call: DeleteJob, input: {JobName: '{Id}'}}

AWS::Glue::Crawler:
  <<: *glue
  runs_code: true
  arn: glue:crawler/{Id+}
  read: {call: GetCrawler, input: {Name: '{Id}'}, pick: Crawler}
  created: CreationTime
  busy: State == 'RUNNING' || State == 'STOPPING'
  list: {call: GetCrawlers, pick: 'Crawlers[].[Name, CreationTime]'}
  delete: {call: DeleteCrawler, input: {Name: '{Id}'}}

AWS::Glue::Trigger:
  <<: *glue
  runs_code: true
  arn: glue:trigger/{Id+}
  read: {call: GetTrigger, input: {Name: '{Id}'}, pick: Trigger}
  deleting: State == 'DELETING'
  list: {call: GetTriggers, pick: 'Triggers[].Name'}
  delete: {call: DeleteTrigger, input: {Name: '{Id}'}}

AWS::Glue::Connection:
  <<: *glue
  arn: glue:connection/{Id+}
  read: {call: GetConnection, input: {Name: '{Id}', HidePassword: true}, pick: Connection}
  created: CreationTime
  list:
    {call: GetConnections, input: {HidePassword: true}, pick: 'ConnectionList[].[Name, CreationTime]'}
  delete: {call: DeleteConnection, input: {ConnectionName: '{Id}'}}

AWS::Athena::WorkGroup:
  <<: &athena
    service: athena
    with: {Tagged: {call: ListTagsForResource, input: {ResourceARN: '{Arn}'}, pick: Tags}}
    tags: Tagged
  arn: athena:workgroup/{Id}
  read: {call: GetWorkGroup, input: {WorkGroup: '{Id}'}, pick: WorkGroup}
  absent: ['InvalidRequestException: not found']
  created: CreationTime
  list: {call: ListWorkGroups, pick: 'WorkGroups[].[Name, CreationTime]'}
  delete: {call: DeleteWorkGroup, input: {WorkGroup: '{Id}'}}
  # Saved queries and the history of queries keep it from going.
  purge: {call: DeleteWorkGroup, input: {WorkGroup: '{Id}', RecursiveDeleteOption: true}}

AWS::Athena::DataCatalog:
  <<: *athena
  arn: athena:datacatalog/{Id}
  read: {call: GetDataCatalog, input: {Name: '{Id}'}, pick: DataCatalog}
  absent: ['InvalidRequestException: not found']
  gone: Status == 'DELETE_COMPLETE'
  deleting: Status == 'DELETE_IN_PROGRESS'
  list: {call: ListDataCatalogs, pick: 'DataCatalogsSummary[].CatalogName'}
  delete: {call: DeleteDataCatalog, input: {Name: '{Id}'}}
