# The services without checked rows, where IAM's access levels do not tell what a call does.

amplify: {starts_code: StartJob StartDeployment}
apigatewaymanagementapi: {nothing: {data: PostToConnection DeleteConnection}}
appconfigdata: {nothing: {read: StartConfigurationSession}}
appsync:
  # A key's id is the key itself, so it stays off the record. It goes with its API.
  AWS::AppSync::GraphQLApi {apiId}: {change: CreateApiKey UpdateApiKey DeleteApiKey}
batch: {starts_code: SubmitJob SubmitServiceJob}
bedrock-agent-runtime:
  starts_code: InvokeAgent InvokeFlow InvokeInlineAgent StartFlowExecution
  nothing: {read: RetrieveAndGenerate* Rerank, data: InvokeAgent InvokeFlow InvokeInlineAgent}
bedrock-agentcore:
  starts_code: Invoke*
  nothing: {data: Invoke*}
bedrock-runtime: {nothing: {read: Converse* InvokeModel*}}
cloudfront-keyvaluestore:
  destroys_data: &keys PutKey DeleteKey UpdateKeys
  AWS::CloudFront::KeyValueStore *: {data: *keys}
cloudsearchdomain: {nothing: {data: UploadDocuments}}
cloudtrail-data: {nothing: {data: PutAuditEvents}}
cloudwatchomni: {issues_keys: GetSpaceCredentialsForOrganization}
codedeploy: {starts_code: CreateDeployment}
codepipeline:
  issues_keys: GetJobDetails GetThirdPartyJobDetails PollForJobs
  starts_code: StartPipelineExecution RetryStageExecution CreatePipeline
  nothing: {data: PollForJobs}
datazone: {issues_keys: GetEnvironmentCredentials GetConnection}
deadline:
  issues_keys: Assume*
  nothing: {read: Assume*}
ec2-instance-connect: {nothing: {data: Send*}}
ecr-public:
  destroys_data: &images PutImage BatchDeleteImage
  nothing: {data: InitiateLayerUpload UploadLayerPart CompleteLayerUpload}
  AWS::ECR::PublicRepository *: {data: *images}
eks-auth: {issues_keys: AssumeRoleForPodIdentity}
emr: {starts_code: RunJobFlow AddJobFlowSteps StartNotebookExecution}
emr-containers: {starts_code: StartJobRun}
emr-serverless: {starts_code: StartJobRun}
finspace-data: {issues_keys: GetProgrammaticAccessCredentials GetExternalDataViewAccessDetails}
gamelift: {issues_keys: CreateBuild GetComputeAccess RequestUploadCredentials}
imagebuilder: {starts_code: StartImagePipelineExecution CreateImage}
iot-data:
  destroys_data: &shadows UpdateThingShadow DeleteThingShadow
  nothing: {data: Publish}
  AWS::IoT::Thing *: {data: *shadows}
lakeformation:
  issues_keys: AssumeDecoratedRoleWithSAML GetTemporary*
  nothing: {read: AssumeDecoratedRoleWithSAML}
lex-runtime: {nothing: {data: Post* PutSession DeleteSession}}
lexv2-models: {nothing: {unknown: GenerateBotElement}}
lexv2-runtime: {nothing: {data: Recognize* PutSession DeleteSession StartConversation}}
neptune-graph: {nothing: {data: ExecuteQuery CancelQuery}}
neptunedata: {nothing: {data: Execute*Query Cancel*Query}}
payment-cryptography-data: {nothing: {read: '*'}}
personalize-events: {nothing: {data: Put*}}
rds-data: {nothing: {data: '*'}}
redshift-data: {nothing: {data: ExecuteStatement BatchExecuteStatement CancelStatement}}
s3vectors:
  destroys_data: &vectors PutVectors DeleteVectors
  AWS::S3Vectors::Index *: {data: *vectors}
sagemaker:
  starts_code: >-
    CreateTrainingJob CreateProcessingJob CreateTransformJob CreateEndpoint CreateNotebookInstance
    StartNotebookInstance StartPipelineExecution
sagemaker-featurestore-runtime:
  destroys_data: &records PutRecord DeleteRecord
  AWS::SageMaker::FeatureGroup *: {data: *records}
sagemaker-runtime: {nothing: {data: InvokeEndpointAsync}}
ses: {nothing: {read: TestRenderTemplate, data: Send*}}
sesv2: {nothing: {read: TestRenderEmailTemplate, data: Send*}}
signin: {issues_keys: CreateOAuth2Token}
sso:
  issues_keys: GetRoleCredentials
  nothing: {read: Logout}
sso-oidc: {nothing: {read: '*'}}
synthetics: {starts_code: StartCanary StartCanaryDryRun}
timestream-query: {nothing: {read: CancelQuery}}
timestream-write: {nothing: {data: WriteRecords}}
verifiedpermissions: {nothing: {read: BatchIsAuthorized*}}
xray: {nothing: {data: PutTraceSegments PutTelemetryRecords}}
