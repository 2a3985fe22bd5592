# The endpoint answers 200 even when it could not read the cluster, so the body is what counts.
name: policy-readback
vars:
  url:
  cluster_id:
  patience: 2m

steps:
  - id: policy
    timeout: ${{ vars.patience }}
    check:
      http:
        url: ${{ vars.url }}/api/v1/policy
        sigv4: execute-api
      assert:
        - status == 200
        - body.region == aws.region
        - body.cluster_id == vars.cluster_id
        - body.source == 'deployed-cluster-runtime'
        - body.policy.manifest_caps.max_cpu_millicores > 0
        - body.policy.manifest_caps.max_memory_bytes > 0
        - body.policy.manifest_caps.max_gpu_count > 0
        - size(body.policy.allowed_namespaces) > 0
        - size(body.policy.allowed_kinds) > 0
        - aws.account + '.dkr.ecr.' + aws.region + '.amazonaws.com' in body.policy.trusted_registries
        - body.policy.allowed_namespaces.all(n, body.cluster_enforcement[n].status == 'ok')
        - >-
          body.policy.allowed_namespaces.all(n,
          body.cluster_enforcement[n].resource_quotas.exists(q,
          body.cluster_enforcement[n].resource_quotas[q].exists(r,
          r.matches('^((requests|limits)[.])?(cpu|memory)$'))))
        - body.policy.allowed_namespaces.all(n, size(body.cluster_enforcement[n].limit_ranges) > 0)
