Lambda::LayerVersion:
  create: {publish_layer_version: {Content: {ZipFile: <zip>}}}
  keep: {id: Version}
  at: {LayerName: <name>, VersionNumber: <id>}
  again: *Again
  change: {add_layer_version_permission: {StatementId: changed, Action: 'lambda:GetLayerVersion', Principal: <account>}}
  describe: {list_layer_versions: , get_layer_version_policy: }
  delete: delete_layer_version
Lambda::Function:
  create: {create_function: {Role: <Role.arn>, Runtime: python3.12, Handler: index.handle, Code: {ZipFile: <zip>}}}
  keep: {arn: FunctionArn}
  at: {FunctionName: <name>}
  ready: function_active
  again: *Again
  change: {update_function_configuration: *Changed}
  describe: get_function_configuration
  delete: delete_function
Lambda::EventSourceMapping:
  create: {create_event_source_mapping: {FunctionName: <Lambda::Function.name>, EventSourceArn: <Queue.arn>, Enabled: false}}
  keep: {id: UUID, arn: 'arn:aws:lambda:<region>:<account>:event-source-mapping:<id>'}
  at: {UUID: <id>}
  change: {update_event_source_mapping: {BatchSize: 2}}
  describe: get_event_source_mapping
  delete: delete_event_source_mapping
ECR::Repository:
  create: create_repository
  keep: {arn: repository.repositoryArn}
  at: {repositoryName: <name>}
  again: {imageTagMutability: IMMUTABLE}
  change: {put_image_tag_mutability: {imageTagMutability: IMMUTABLE}}
  describe: describe_repositories
  delete: delete_repository
ECS::Cluster:
  create: {create_cluster: {clusterName: <name>}}
  keep: {arn: cluster.clusterArn}
  at: {cluster: <name>}
  again: {settings: [{name: containerInsights, value: enhanced}]}
  change: {update_cluster_settings: {settings: [{name: containerInsights, value: enabled}]}}
  describe: {describe_clusters: {include: [SETTINGS]}}
  delete: delete_cluster
ECS::TaskDefinition:
  create: {register_task_definition: {family: <name>, networkMode: awsvpc, requiresCompatibilities: [FARGATE], cpu: '256', memory: '512', containerDefinitions: [{name: web, image: nginx}]}}
  keep: {arn: taskDefinition.taskDefinitionArn}
  at: {taskDefinition: <arn>}
  again: {memory: '1024'}
  change: &tag-ecs {tag_resource: {resourceArn: <arn>, tags: *lower}}
  describe: describe_task_definition
  delete: deregister_task_definition
ECS::Service:
  create: {create_service: {serviceName: <name>, desiredCount: 0, <<: &fargate {taskDefinition: <TaskDefinition.arn>, launchType: FARGATE, networkConfiguration: {awsvpcConfiguration: {subnets: [<Subnet>]}}}}}
  keep: {arn: service.serviceArn}
  at: {cluster: <ECS::Cluster.name>, service: <name>}
  again: {deploymentConfiguration: {maximumPercent: 300}}
  change: {update_service: {deploymentConfiguration: {maximumPercent: 400}}}
  describe: describe_services
  delete: delete_service
ECS::Task:
  create: {run_task: *fargate}
  keep: {arn: 'tasks[0].taskArn'}
  at: {cluster: <ECS::Cluster.name>, task: <arn>}
  change: *tag-ecs
  describe: describe_tasks
  delete: stop_task
  gone: tasks_stopped
EKS::Cluster:
  create: {create_cluster: {roleArn: <Role.arn>, resourcesVpcConfig: {subnetIds: &subnets [<Subnet>, <Subnet/second>]}}}
  keep: {arn: cluster.arn}
  at: {name: <name>}
  ready: cluster_active
  again: {resourcesVpcConfig: {endpointPrivateAccess: true}}
  change: {update_cluster_config: {accessConfig: {authenticationMode: API_AND_CONFIG_MAP}}}
  describe: describe_cluster
  delete: delete_cluster
  gone: cluster_deleted
EKS::Nodegroup:
  create: {create_nodegroup: {nodeRole: <Role.arn>, subnets: *subnets, scalingConfig: {minSize: 0, desiredSize: 0, maxSize: 1}}}
  keep: {arn: nodegroup.nodegroupArn}
  at: {clusterName: <EKS::Cluster.name>, nodegroupName: <name>}
  ready: nodegroup_active
  again: {scalingConfig: {maxSize: 2}}
  change: {update_nodegroup_config: {scalingConfig: {maxSize: 3}}}
  describe: describe_nodegroup
  delete: delete_nodegroup
  gone: nodegroup_deleted
EKS::Addon:
  create: create_addon
  at: {clusterName: <EKS::Cluster.name>, addonName: vpc-cni}
  again: {configurationValues: '{"env": {"WARM_IP_TARGET": "1"}}'}
  change: {update_addon: {configurationValues: '{"env": {"WARM_IP_TARGET": "2"}}'}}
  describe: describe_addon
  delete: delete_addon
CodeBuild::Project:
  create: {create_project: {serviceRole: <Role.arn>, source: {type: NO_SOURCE, buildspec: '{"version": 0.2}'}, artifacts: {type: NO_ARTIFACTS}, environment: {type: LINUX_CONTAINER, image: 'aws/codebuild/standard:7.0', computeType: BUILD_GENERAL1_SMALL}}}
  at: {name: <name>}
  again: &again {description: again}
  change: {update_project: &changed {description: changed}}
  describe: batch_get_projects
  delete: delete_project

EFS::FileSystem:
  create: {create_file_system: {CreationToken: <name>}}
  keep: {id: FileSystemId}
  at: {FileSystemId: <id>}
  again: {PerformanceMode: maxIO}
  change: {update_file_system: {ThroughputMode: elastic}}
  describe: describe_file_systems
  delete: delete_file_system
EFS::MountTarget:
  create: {create_mount_target: {FileSystemId: <FileSystem>, SubnetId: <Subnet>}}
  keep: {id: MountTargetId}
  at: {MountTargetId: <id>}
  change: {modify_mount_target_security_groups: {SecurityGroups: [<SecurityGroup>]}}
  describe: {describe_mount_targets: , describe_mount_target_security_groups: }
  delete: delete_mount_target
EFS::AccessPoint:
  create: {create_access_point: {FileSystemId: <FileSystem>}}
  keep: {id: AccessPointId}
  at: {AccessPointId: <id>}
  change: {tag_resource: {ResourceId: <id>, Tags: *pairs}}
  describe: describe_access_points
  delete: delete_access_point
Backup::BackupVault:
  create: create_backup_vault
  keep: {arn: BackupVaultArn}
  at: {BackupVaultName: <name>}
  again: {EncryptionKeyArn: <Key.arn>}
  change: {put_backup_vault_notifications: {SNSTopicArn: <Topic.arn>, BackupVaultEvents: [BACKUP_JOB_COMPLETED]}}
  describe: describe_backup_vault
  delete: delete_backup_vault
Backup::BackupPlan:
  create: {create_backup_plan: {BackupPlan: {BackupPlanName: <name>, Rules: [{RuleName: first, TargetBackupVaultName: <BackupVault.name>}]}}}
  keep: {id: BackupPlanId, arn: BackupPlanArn}
  at: {BackupPlanId: <id>}
  change: {update_backup_plan: {BackupPlan: {Rules: [{RuleName: changed, TargetBackupVaultName: <BackupVault.name>}]}}}
  whole: true
  describe: get_backup_plan
  delete: delete_backup_plan
