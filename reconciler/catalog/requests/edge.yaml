# Load balancers, DNS, CloudFront, certificates and APIs.

elbv2:
  AWS::ElasticLoadBalancingV2::LoadBalancer {LoadBalancerArn}:
    create: CreateLoadBalancer
    lookup: name Name={Name}
    made: '{reply.LoadBalancers.LoadBalancerArn}'
    delete: DeleteLoadBalancer
    change: >-
      ModifyLoadBalancerAttributes ModifyCapacityReservation ModifyIpPools SetIpAddressType
      SetSecurityGroups SetSubnets
    also: CreateListener
  AWS::ElasticLoadBalancingV2::TargetGroup {TargetGroupArn}:
    create: CreateTargetGroup
    lookup: name Name={Name}
    made: '{reply.TargetGroups.TargetGroupArn}'
    delete: DeleteTargetGroup
    change: ModifyTargetGroup* RegisterTargets DeregisterTargets
  AWS::ElasticLoadBalancingV2::Listener {ListenerArn}:
    create: CreateListener
    lookup: port Balancer={LoadBalancerArn} Port={Port=0}
    made: '{reply.Listeners.ListenerArn}'
    delete: DeleteListener
    change: ModifyListener* AddListenerCertificates RemoveListenerCertificates
    also: CreateRule
  AWS::ElasticLoadBalancingV2::ListenerRule {RuleArn} {RulePriorities.RuleArn}:
    create: CreateRule
    lookup: priority Listener={ListenerArn} Priority={Priority}
    made: '{reply.Rules.RuleArn}'
    delete: DeleteRule
    change: ModifyRule SetRulePriorities
  AWS::ElasticLoadBalancingV2::TrustStore:
    create: CreateTrustStore
    made: '{reply.TrustStores.TrustStoreArn}'
  AWS::ElasticLoadBalancingV2::TrustStore {TrustStoreArn}:
    change: AddTrustStoreRevocations RemoveTrustStoreRevocations

elb:
  AWS::ElasticLoadBalancing::LoadBalancer {LoadBalancerName} {LoadBalancerNames}:
    change: >-
      AddTags RemoveTags Apply* Attach* Detach* ConfigureHealthCheck Create*Policy
      *teLoadBalancerListeners *egisterInstances* *ableAvailabilityZones*

route53:
  AWS::Route53::HostedZone {HostedZoneId} {Id}:
    create: CreateHostedZone
    lookup: reference Reference={CallerReference}
    made: '{reply.HostedZone.Id}'
    taken: HostedZoneAlreadyExists
    delete: DeleteHostedZone
    change: >-
      ChangeResourceRecordSets UpdateHostedZone* AssociateVPCWithHostedZone
      DisassociateVPCFromHostedZone *VPCAssociationAuthorization *ableHostedZoneDNSSEC
      ActivateKeySigningKey DeactivateKeySigningKey DeleteKeySigningKey
    also: CreateKeySigningKey CreateQueryLoggingConfig CreateTrafficPolicyInstance
  AWS::Route53::HealthCheck {HealthCheckId}:
    create: CreateHealthCheck
    lookup: reference Reference={CallerReference}
    made: '{reply.HealthCheck.Id}'
    delete: DeleteHealthCheck
    change: UpdateHealthCheck
  any arn:{Partition}:route53:::{ResourceType}/{ResourceId|last}:
    change: ChangeTagsForResource

cloudfront:
  nothing:
    read: TestFunction TestConnectionFunction
  AWS::CloudFront::Distribution {Id} {DistributionId} {TargetDistributionId}:
    create: CreateDistribution
    made: '{reply.Distribution.Id}'
    lookup: reference reference={DistributionConfig.CallerReference}
    delete: DeleteDistribution
    change: >-
      UpdateDistribution UpdateDistributionWithStagingConfig CreateInvalidation AssociateAlias
      *ssociateDistributionWebACL CreateMonitoringSubscription DeleteMonitoringSubscription
  AWS::CloudFront::Distribution {DistributionConfigWithTags.DistributionConfig.CallerReference}:
    create: CreateDistributionWithTags
    made: '{reply.Distribution.Id}'
    lookup: reference reference={DistributionConfigWithTags.DistributionConfig.CallerReference}
  AWS::CloudFront::Distribution {CallerReference}:
    create: CopyDistribution
    made: '{reply.Distribution.Id}'
    lookup: reference reference={CallerReference}
  AWS::CloudFront::CachePolicy {Id}:
    create: CreateCachePolicy
    lookup: name Name={CachePolicyConfig.Name}
    made: '{reply.CachePolicy.Id}'
    taken: CachePolicyAlreadyExists
    delete: DeleteCachePolicy
    change: UpdateCachePolicy
  AWS::CloudFront::OriginRequestPolicy {Id}:
    create: CreateOriginRequestPolicy
    lookup: name Name={OriginRequestPolicyConfig.Name}
    made: '{reply.OriginRequestPolicy.Id}'
    taken: OriginRequestPolicyAlreadyExists
    delete: DeleteOriginRequestPolicy
    change: UpdateOriginRequestPolicy
  AWS::CloudFront::ResponseHeadersPolicy {Id}:
    create: CreateResponseHeadersPolicy
    lookup: name Name={ResponseHeadersPolicyConfig.Name}
    made: '{reply.ResponseHeadersPolicy.Id}'
    taken: ResponseHeadersPolicyAlreadyExists
    delete: DeleteResponseHeadersPolicy
    change: UpdateResponseHeadersPolicy
  AWS::CloudFront::OriginAccessControl {Id}:
    create: CreateOriginAccessControl
    lookup: name Name={OriginAccessControlConfig.Name}
    made: '{reply.OriginAccessControl.Id}'
    taken: OriginAccessControlAlreadyExists
    delete: DeleteOriginAccessControl
    change: UpdateOriginAccessControl
  AWS::CloudFront::Function {Name}:
    create: CreateFunction
    taken: FunctionAlreadyExists
    delete: DeleteFunction
    change: UpdateFunction PublishFunction
  AWS::CloudFront::KeyValueStore {Name}:
    create: CreateKeyValueStore
    taken: EntityAlreadyExists
    delete: DeleteKeyValueStore
    change: UpdateKeyValueStore
  any {Resource}:
    change: TagResource UntagResource

acm:
  AWS::CertificateManager::Certificate {CertificateArn}:
    create: RequestCertificate
    made: '{reply.CertificateArn}'
    delete: DeleteCertificate
    change: >-
      AddTagsToCertificate RemoveTagsFromCertificate RenewCertificate ResendValidationEmail
      RevokeCertificate UpdateCertificateOptions
    also: ImportCertificate
  # Given an ARN, it replaces that certificate.
  AWS::CertificateManager::Certificate:
    create: ImportCertificate
    name: '{CertificateArn}'
    made: '{reply.CertificateArn}'

apigateway:
  starts_code: TestInvoke*
  nothing:
    data: TestInvoke*
    # It overwrites the keys that exist.
    unknown: ImportApiKeys
  AWS::ApiGateway::RestApi {restApiId}:
    create: CreateRestApi ImportRestApi
    made: '{reply.id}'
    delete: DeleteRestApi
    change: >-
      UpdateRestApi Put* UpdateMethod* DeleteMethod* UpdateIntegration* DeleteIntegration*
      *teGatewayResponse *teRequestValidator *teDocumentation* ImportDocumentationParts
    also: CreateStage CreateDeployment CreateResource CreateAuthorizer CreateModel
  AWS::ApiGateway::Stage {restApiId}|{stageName}:
    create: CreateStage
    taken: ConflictException
    delete: DeleteStage
    change: UpdateStage FlushStage*
  AWS::ApiGateway::Deployment {restApiId}|{deploymentId}:
    create: CreateDeployment
    made: '{restApiId}|{reply.id}'
    delete: DeleteDeployment
    change: UpdateDeployment
  AWS::ApiGateway::Resource {restApiId}|{resourceId}:
    create: CreateResource
    made: '{restApiId}|{reply.id}'
    delete: DeleteResource
    change: UpdateResource
  AWS::ApiGateway::Authorizer {restApiId}|{authorizerId}:
    create: CreateAuthorizer
    made: '{restApiId}|{reply.id}'
    delete: DeleteAuthorizer
    change: UpdateAuthorizer
  AWS::ApiGateway::Model {restApiId}|{modelName}:
    create: CreateModel
    name: '{restApiId}|{name}'
    taken: ConflictException
    delete: DeleteModel
    change: UpdateModel
  AWS::ApiGateway::ApiKey {apiKey}:
    create: CreateApiKey
    made: '{reply.id}'
    delete: DeleteApiKey
    change: UpdateApiKey
  AWS::ApiGateway::UsagePlan {usagePlanId}:
    create: CreateUsagePlan
    made: '{reply.id}'
    delete: DeleteUsagePlan
    change: UpdateUsagePlan UpdateUsage CreateUsagePlanKey DeleteUsagePlanKey
  AWS::ApiGateway::ClientCertificate:
    create: GenerateClientCertificate
    made: '{reply.clientCertificateId}'
  AWS::ApiGateway::DomainName {domainName}:
    create: CreateDomainName
    taken: BadRequestException
    delete: DeleteDomainName
    change: UpdateDomainName *teBasePathMapping

apigatewayv2:
  nothing:
    read: ExportApi
  AWS::ApiGatewayV2::Api {ApiId}:
    create: CreateApi ImportApi
    made: '{reply.ApiId}'
    delete: DeleteApi
    change: >-
      UpdateApi ReimportApi DeleteCorsConfiguration *teRoute *teRouteResponse
      DeleteRouteRequestParameter *teIntegrationResponse *teDeployment *teModel
    also: CreateStage CreateIntegration CreateAuthorizer
  AWS::ApiGatewayV2::Stage {ApiId}|{StageName}:
    create: CreateStage
    taken: ConflictException
    delete: DeleteStage
    change: UpdateStage DeleteAccessLogSettings DeleteRouteSettings ResetAuthorizersCache
  AWS::ApiGatewayV2::Integration {ApiId}|{IntegrationId}:
    create: CreateIntegration
    made: '{ApiId}|{reply.IntegrationId}'
    delete: DeleteIntegration
    change: UpdateIntegration
  AWS::ApiGatewayV2::Authorizer {ApiId}|{AuthorizerId}:
    create: CreateAuthorizer
    made: '{ApiId}|{reply.AuthorizerId}'
    delete: DeleteAuthorizer
    change: UpdateAuthorizer
  # Both versions of the API show the same names.
  AWS::ApiGateway::DomainName {DomainName}:
    create: CreateDomainName
    taken: BadRequestException
    delete: DeleteDomainName
    change: UpdateDomainName *teApiMapping *teRoutingRule PutRoutingRule
