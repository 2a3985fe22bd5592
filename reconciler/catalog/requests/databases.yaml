# Databases, caches and what analyses their data.

dynamodb:
  destroys_data: >-
    PutItem UpdateItem DeleteItem BatchWriteItem TransactWriteItems ExecuteStatement
    BatchExecuteStatement ExecuteTransaction
  nothing:
    read: TransactGetItems
    data: ExecuteStatement BatchExecuteStatement ExecuteTransaction
  AWS::DynamoDB::Table {TableName}:
    create: CreateTable RestoreTableFromBackup RestoreTableToPointInTime ImportTable
    name: '{TableName} {TargetTableName} {TableCreationParameters.TableName}'
    taken: TableAlreadyExistsException ResourceInUseException
    delete: DeleteTable
    change: >-
      UpdateTable UpdateTimeToLive UpdateContinuousBackups UpdateContributorInsights
      UpdateTableReplicaAutoScaling EnableKinesis* DisableKinesis* UpdateKinesis*
    data: PutItem UpdateItem DeleteItem
  AWS::DynamoDB::Table {GlobalTableName}:
    unknown: CreateGlobalTable UpdateGlobalTable*
  AWS::DynamoDB::Table {RequestItems.*}:
    data: BatchWriteItem
  AWS::DynamoDB::Table {TransactItems.Put.TableName}:
    data: TransactWriteItems
  AWS::DynamoDB::Table {TransactItems.Update.TableName}:
    data: TransactWriteItems
  AWS::DynamoDB::Table {TransactItems.Delete.TableName}:
    data: TransactWriteItems
  any {ResourceArn}:
    change: PutResourcePolicy DeleteResourcePolicy

rds:
  AWS::RDS::DBInstance {DBInstanceIdentifier|lower}:
    create: CreateDBInstance CreateDBInstanceReadReplica RestoreDBInstance*
    name: '{DBInstanceIdentifier|lower} {TargetDBInstanceIdentifier|lower}'
    taken: DBInstanceAlreadyExists
    delete: DeleteDBInstance
    change: >-
      ModifyDBInstance RebootDBInstance StartDBInstance StopDBInstance AddRoleToDBInstance
      RemoveRoleFromDBInstance PromoteReadReplica SwitchoverReadReplica
    also: CreateTenantDatabase
  AWS::RDS::DBCluster {DBClusterIdentifier|lower} {DbClusterIdentifier|lower}:
    create: CreateDBCluster RestoreDBCluster*
    taken: DBClusterAlreadyExistsFault
    delete: DeleteDBCluster
    change: >-
      ModifyDBCluster RebootDBCluster StartDBCluster StopDBCluster AddRoleToDBCluster
      RemoveRoleFromDBCluster BacktrackDBCluster FailoverDBCluster ModifyCurrentDBClusterCapacity
      PromoteReadReplicaDBCluster RemoveFromGlobalCluster
    also: CreateDBInstance CreateDBClusterEndpoint CreateDBShardGroup
  AWS::RDS::DBSubnetGroup {DBSubnetGroupName|lower}:
    create: CreateDBSubnetGroup
    taken: DBSubnetGroupAlreadyExists
    delete: DeleteDBSubnetGroup
    change: ModifyDBSubnetGroup
  AWS::RDS::DBParameterGroup {DBParameterGroupName|lower} {TargetDBParameterGroupIdentifier|lower}:
    create: CreateDBParameterGroup CopyDBParameterGroup
    taken: DBParameterGroupAlreadyExists
    delete: DeleteDBParameterGroup
    change: ModifyDBParameterGroup ResetDBParameterGroup
  AWS::RDS::DBClusterParameterGroup {DBClusterParameterGroupName|lower}:
    create: CreateDBClusterParameterGroup CopyDBClusterParameterGroup
    name: '{DBClusterParameterGroupName|lower} {TargetDBClusterParameterGroupIdentifier|lower}'
    taken: DBParameterGroupAlreadyExists
    delete: DeleteDBClusterParameterGroup
    change: ModifyDBClusterParameterGroup ResetDBClusterParameterGroup
  AWS::RDS::OptionGroup {OptionGroupName|lower} {TargetOptionGroupIdentifier|lower}:
    create: CreateOptionGroup CopyOptionGroup
    taken: OptionGroupAlreadyExistsFault
    delete: DeleteOptionGroup
    change: ModifyOptionGroup
  AWS::RDS::DBSnapshot {TargetDBSnapshotIdentifier}:
    create: CopyDBSnapshot
  AWS::RDS::ClusterSnapshot {TargetDBClusterSnapshotIdentifier}:
    create: CopyDBClusterSnapshot
  any {ResourceName} {ResourceIdentifier} {ResourceArn}:
    change: >-
      AddTagsToResource RemoveTagsFromResource ApplyPendingMaintenanceAction *ableHttpEndpoint
      ModifyActivityStream StopActivityStream
    unknown: StartActivityStream

elasticache:
  AWS::ElastiCache::CacheCluster {CacheClusterId|lower}:
    create: CreateCacheCluster
    taken: CacheClusterAlreadyExists
    delete: DeleteCacheCluster
    change: ModifyCacheCluster RebootCacheCluster
  # The new group takes it over.
  AWS::ElastiCache::CacheCluster {PrimaryClusterId|lower}:
    also: CreateReplicationGroup
  AWS::ElastiCache::ReplicationGroup {ReplicationGroupId|lower}:
    create: CreateReplicationGroup
    taken: ReplicationGroupAlreadyExists
    delete: DeleteReplicationGroup
    change: >-
      ModifyReplicationGroup* *creaseReplicaCount TestFailover StartMigration CompleteMigration
      TestMigration
    also: CreateCacheCluster
  AWS::ElastiCache::SubnetGroup {CacheSubnetGroupName|lower}:
    create: CreateCacheSubnetGroup
    taken: CacheSubnetGroupAlreadyExists
    delete: DeleteCacheSubnetGroup
    change: ModifyCacheSubnetGroup
  AWS::ElastiCache::ParameterGroup {CacheParameterGroupName|lower}:
    create: CreateCacheParameterGroup
    taken: CacheParameterGroupAlreadyExists
    delete: DeleteCacheParameterGroup
    change: ModifyCacheParameterGroup ResetCacheParameterGroup
  AWS::ElastiCache::User {UserId|lower}:
    create: CreateUser
    taken: UserAlreadyExists
    delete: DeleteUser
    change: ModifyUser
  AWS::ElastiCache::UserGroup {UserGroupId|lower}:
    create: CreateUserGroup
    taken: UserGroupAlreadyExists
    delete: DeleteUserGroup
    change: ModifyUserGroup
  any {ResourceName}:
    change: AddTagsToResource RemoveTagsFromResource

opensearch:
  AWS::OpenSearchService::Domain {DomainName}:
    create: CreateDomain
    delete: DeleteDomain
    change: >-
      UpdateDomainConfig UpgradeDomain CancelDomainConfigChange *ServiceSoftwareUpdate
      StartDomainMaintenance UpdateScheduledAction AssociatePackage* DissociatePackage*
      AuthorizeVpcEndpointAccess RevokeVpcEndpointAccess AddDataSource UpdateDataSource
      DeleteDataSource CreateIndex UpdateIndex DeleteIndex

# The older API of the same domains.
es:
  AWS::OpenSearchService::Domain {DomainName}:
    create: CreateElasticsearchDomain
    delete: DeleteElasticsearchDomain
    change: >-
      UpdateElasticsearchDomainConfig UpgradeElasticsearchDomain CancelDomainConfigChange
      *ServiceSoftwareUpdate AssociatePackage DissociatePackage AuthorizeVpcEndpointAccess
      RevokeVpcEndpointAccess

glue:
  starts_code: >-
    StartJobRun StartCrawler StartTrigger StartWorkflowRun ResumeWorkflowRun StartBlueprintRun
    RunStatement
  nothing:
    read: CreateScript TestConnection
    data: StartWorkflowRun ResumeWorkflowRun StopWorkflowRun RunStatement CancelStatement
  AWS::Glue::Database {Name|lower} {DatabaseName|lower}:
    create: CreateDatabase
    name: '{DatabaseInput.Name|lower}'
    taken: AlreadyExistsException
    delete: DeleteDatabase
    change: UpdateDatabase CreateUserDefinedFunction UpdateUserDefinedFunction DeleteUserDefinedFunction
  AWS::Glue::Table {DatabaseName|lower}|{Name|lower} {DatabaseName|lower}|{TableInput.Name|lower}:
    create: CreateTable
    taken: AlreadyExistsException
    delete: DeleteTable
    change: UpdateTable
  AWS::Glue::Table {DatabaseName|lower}|{TablesToDelete|lower}:
    delete: BatchDeleteTable
  AWS::Glue::Table {DatabaseName|lower}|{TableName|lower}:
    change: >-
      CreatePartition UpdatePartition DeletePartition BatchCreatePartition BatchUpdatePartition
      BatchDeletePartition CreatePartitionIndex DeletePartitionIndex *DeleteTableVersion
      UpdateColumnStatisticsFor* DeleteColumnStatisticsFor* CreateTableOptimizer
      UpdateTableOptimizer DeleteTableOptimizer
  # Glue answers a repeat of CreateJob or CreateTrigger as it did the first.
  AWS::Glue::Job {JobName} {Name}:
    create: CreateJob
    delete: DeleteJob
    change: UpdateJob UpdateJobFromSourceControl ResetJobBookmark BatchStopJobRun
    data: StartJobRun
  AWS::Glue::Trigger {Name}:
    create: CreateTrigger
    delete: DeleteTrigger
    change: UpdateTrigger StartTrigger StopTrigger
  AWS::Glue::Crawler {Name} {CrawlerName}:
    create: CreateCrawler
    taken: AlreadyExistsException
    delete: DeleteCrawler
    change: UpdateCrawler* StartCrawler* StopCrawler*
  AWS::Glue::Connection {ConnectionName} {ConnectionNameList} {Name}:
    create: CreateConnection
    name: '{ConnectionInput.Name}'
    taken: AlreadyExistsException
    delete: DeleteConnection BatchDeleteConnection
    change: UpdateConnection

athena:
  # A query can be DDL, which makes databases and tables.
  starts_code: StartQueryExecution StartCalculationExecution
  nothing:
    read: CreatePresignedNotebookUrl ExportNotebook
    data: St*QueryExecution St*CalculationExecution
  AWS::Athena::WorkGroup {WorkGroup} {Name}:
    create: CreateWorkGroup
    taken: InvalidRequestException
    delete: DeleteWorkGroup
    change: UpdateWorkGroup
  AWS::Athena::DataCatalog {Name}:
    create: CreateDataCatalog
    taken: InvalidRequestException
    delete: DeleteDataCatalog
    change: UpdateDataCatalog
