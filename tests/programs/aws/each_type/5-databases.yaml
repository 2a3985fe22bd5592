RDS::DBSubnetGroup:
  create: {create_db_subnet_group: {DBSubnetGroupDescription: first, SubnetIds: *subnets}}
  keep: {arn: DBSubnetGroup.DBSubnetGroupArn}
  at: {DBSubnetGroupName: <name>}
  again: {DBSubnetGroupDescription: again}
  change: {modify_db_subnet_group: {DBSubnetGroupDescription: changed, SubnetIds: *subnets}}
  describe: describe_db_subnet_groups
  delete: delete_db_subnet_group
RDS::DBParameterGroup:
  create: {create_db_parameter_group: {DBParameterGroupFamily: postgres16, Description: first}}
  keep: {arn: DBParameterGroup.DBParameterGroupArn}
  at: {DBParameterGroupName: <name>}
  again: *Again
  change: {modify_db_parameter_group: &logging {Parameters: [{ParameterName: log_statement, ParameterValue: all, ApplyMethod: immediate}]}}
  describe: {describe_db_parameter_groups: , describe_db_parameters: {Source: user}}
  delete: delete_db_parameter_group
RDS::DBClusterParameterGroup:
  create: {create_db_cluster_parameter_group: {DBParameterGroupFamily: aurora-postgresql16, Description: first}}
  keep: {arn: DBClusterParameterGroup.DBClusterParameterGroupArn}
  at: {DBClusterParameterGroupName: <name>}
  again: *Again
  change: {modify_db_cluster_parameter_group: *logging}
  describe: {describe_db_cluster_parameter_groups: , describe_db_cluster_parameters: {Source: user}}
  delete: delete_db_cluster_parameter_group
RDS::OptionGroup:
  create: {create_option_group: {EngineName: mysql, MajorEngineVersion: '8.0', OptionGroupDescription: first}}
  keep: {arn: OptionGroup.OptionGroupArn}
  at: {OptionGroupName: <name>}
  again: {OptionGroupDescription: again}
  change: {modify_option_group: {OptionsToInclude: [{OptionName: MARIADB_AUDIT_PLUGIN}]}}
  describe: describe_option_groups
  delete: delete_option_group
RDS::DBInstance:
  create: {create_db_instance: {Engine: postgres, DBInstanceClass: db.t3.micro, AllocatedStorage: 20, <<: &database {MasterUsername: shop, MasterUserPassword: password1, DBSubnetGroupName: <DBSubnetGroup.name>}}}
  keep: {arn: DBInstance.DBInstanceArn}
  at: {DBInstanceIdentifier: <name>}
  ready: db_instance_available
  again: {AllocatedStorage: 30}
  change: {modify_db_instance: &retention {BackupRetentionPeriod: 3, ApplyImmediately: true}}
  describe: describe_db_instances
  delete: {delete_db_instance: {SkipFinalSnapshot: true}}
  gone: db_instance_deleted
RDS::DBCluster:
  create: {create_db_cluster: {Engine: aurora-postgresql, <<: *database}}
  keep: {arn: DBCluster.DBClusterArn}
  at: {DBClusterIdentifier: <name>}
  ready: db_cluster_available
  again: {BackupRetentionPeriod: 2}
  change: {modify_db_cluster: *retention}
  describe: describe_db_clusters
  delete: {delete_db_cluster: {SkipFinalSnapshot: true}}
  gone: db_cluster_deleted
ElastiCache::SubnetGroup:
  create: {create_cache_subnet_group: {CacheSubnetGroupDescription: first, SubnetIds: *subnets}}
  keep: {arn: CacheSubnetGroup.ARN}
  at: {CacheSubnetGroupName: <name>}
  again: {CacheSubnetGroupDescription: again}
  change: {modify_cache_subnet_group: {CacheSubnetGroupDescription: changed}}
  describe: describe_cache_subnet_groups
  delete: delete_cache_subnet_group
ElastiCache::ParameterGroup:
  create: {create_cache_parameter_group: {CacheParameterGroupFamily: redis7, Description: first}}
  keep: {arn: CacheParameterGroup.ARN}
  at: {CacheParameterGroupName: <name>}
  again: *Again
  change: {modify_cache_parameter_group: {ParameterNameValues: [{ParameterName: timeout, ParameterValue: '60'}]}}
  describe: {describe_cache_parameter_groups: , describe_cache_parameters: {Source: user}}
  delete: delete_cache_parameter_group
ElastiCache::User:
  create: {create_user: {Engine: redis, UserName: default, AccessString: off -@all, NoPasswordRequired: true}}
  keep: {arn: ARN}
  at: {UserId: <name>}
  again: {AccessString: off +get}
  change: {modify_user: {AccessString: off +set}}
  describe: describe_users
  delete: delete_user
ElastiCache::User/reader:
  create: {create_user: {Engine: redis, UserName: reader, AccessString: off -@all, NoPasswordRequired: true}}
  keep: {id: UserId}
  at: {UserId: <name>-reader}
  delete: delete_user
ElastiCache::UserGroup:
  create: {create_user_group: {Engine: redis, UserIds: [<ElastiCache::User.name>]}}
  keep: {arn: ARN}
  at: {UserGroupId: <name>}
  again: {UserIds: [<ElastiCache::User.name>, <User/reader>]}
  change: {modify_user_group: {UserIdsToAdd: [<User/reader>]}}
  describe: describe_user_groups
  delete: delete_user_group
ElastiCache::CacheCluster:
  create: {create_cache_cluster: {NumCacheNodes: 1, <<: &redis {Engine: redis, CacheNodeType: cache.t3.micro, CacheSubnetGroupName: <ElastiCache::SubnetGroup.name>}}}
  keep: {arn: 'arn:aws:elasticache:<region>:<account>:cluster:<name>'}
  at: {CacheClusterId: <name>}
  ready: cache_cluster_available
  again: {CacheNodeType: cache.t3.medium}
  change: {modify_cache_cluster: {CacheNodeType: cache.t3.small, ApplyImmediately: true}}
  describe: describe_cache_clusters
  delete: delete_cache_cluster
  gone: cache_cluster_deleted
ElastiCache::ReplicationGroup:
  create: {create_replication_group: {ReplicationGroupDescription: first, <<: *redis}}
  keep: {arn: ReplicationGroup.ARN}
  at: {ReplicationGroupId: <name>-group}
  ready: replication_group_available
  again: {ReplicationGroupDescription: again}
  change: {modify_replication_group: {ReplicationGroupDescription: changed}}
  describe: describe_replication_groups
  delete: delete_replication_group
  gone: replication_group_deleted
OpenSearchService::Domain:
  create: {create_domain: {ClusterConfig: {InstanceType: t3.small.search}, EBSOptions: {EBSEnabled: true, VolumeSize: 10}}}
  keep: {arn: DomainStatus.ARN}
  at: {DomainName: <name>}
  again: {EBSOptions: {VolumeSize: 11}}
  change: {update_domain_config: {EBSOptions: {EBSEnabled: true, VolumeSize: 12}}}
  describe: describe_domain
  delete: delete_domain
Glue::Database:
  create: {create_database: {DatabaseInput: {Name: <name>}}}
  keep: {arn: 'arn:aws:glue:<region>:<account>:database/<name>'}
  at: {Name: <name>}
  again: {DatabaseInput: *Again}
  change: {update_database: {DatabaseInput: *Changed}}
  whole: true
  describe: get_database
  delete: delete_database
Glue::Table:
  create: {create_table: {TableInput: {Name: <name>}}}
  at: {DatabaseName: <Database.name>, Name: <name>}
  again: {TableInput: *Again}
  change: {update_table: {TableInput: *Changed}}
  whole: true
  describe: get_table
  delete: delete_table
Glue::Job:
  create: {create_job: {Name: <name>, <<: &job {Role: <Role.arn>, Command: {Name: glueetl, ScriptLocation: 's3://<Bucket.name>-<account>/job.py'}}}}
  keep: {arn: 'arn:aws:glue:<region>:<account>:job/<name>'}
  at: {JobName: <name>}
  again: *Again
  change: {update_job: {JobUpdate: {Description: changed, <<: *job}}}
  describe: get_job
  delete: delete_job
Glue::Crawler:
  create: {create_crawler: {Role: <Role.arn>, DatabaseName: <Database.name>, Targets: {S3Targets: [{Path: 's3://<Bucket.name>-<account>/'}]}}}
  keep: {arn: 'arn:aws:glue:<region>:<account>:crawler/<name>'}
  at: {Name: <name>}
  again: *Again
  change: {update_crawler: *Changed}
  describe: get_crawler
  delete: delete_crawler
Glue::Trigger:
  create: {create_trigger: {Type: ON_DEMAND, Actions: [{JobName: <Job.name>}]}}
  keep: {arn: 'arn:aws:glue:<region>:<account>:trigger/<name>'}
  at: {Name: <name>}
  again: *Again
  change: {update_trigger: {TriggerUpdate: *Changed}}
  describe: get_trigger
  delete: delete_trigger
Glue::Connection:
  create: {create_connection: {ConnectionInput: {Name: <name>, ConnectionType: NETWORK, ConnectionProperties: {}, PhysicalConnectionRequirements: {SubnetId: <Subnet>, AvailabilityZone: <region>a, SecurityGroupIdList: [<SecurityGroup>]}}}}
  keep: {arn: 'arn:aws:glue:<region>:<account>:connection/<name>'}
  at: {Name: <name>, ConnectionName: <name>}
  again: {ConnectionInput: *Again}
  change: {update_connection: {ConnectionInput: *Changed}}
  whole: true
  describe: get_connection
  delete: delete_connection
Athena::WorkGroup:
  create: {create_work_group: {Name: <name>}}
  keep: {arn: 'arn:aws:athena:<region>:<account>:workgroup/<name>'}
  at: {WorkGroup: <name>}
  again: *Again
  change: {update_work_group: *Changed}
  describe: get_work_group
  delete: delete_work_group
Athena::DataCatalog:
  create: {create_data_catalog: {Type: GLUE, Parameters: {catalog-id: <account>}}}
  keep: {arn: 'arn:aws:athena:<region>:<account>:datacatalog/<name>'}
  at: {Name: <name>}
  again: *Again
  change: {update_data_catalog: *Changed}
  whole: true
  describe: get_data_catalog
  delete: delete_data_catalog
