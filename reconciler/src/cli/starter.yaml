# A Quittance run file. `quittance plan` checks it, and `quittance run` runs it.
# For help in an editor: quittance schema > quittance.schema.json
name: my-service

vars:
  version: dev # override with --var version=1.4

# expires_after: 24h # after this, `quittance reap` may take an abandoned run down

# Pin where the run may act. Other credentials are then refused before anything changes.
# aws:
#   account: "123456789012"
#   regions: [us-east-1]
# clusters:
#   main: {context: staging}

steps: # each follows the one above, unless it has `needs`
  # Deploy with your own tool. All that a command creates in a cluster is torn down.
  # - id: app
  #   command:
  #     run: helm install my-service ./chart -n "my-service-$QUITTANCE_RUN" --create-namespace --wait
  #     cleanup: helm uninstall my-service -n "my-service-$QUITTANCE_RUN" # optional; runs its hooks
  #     shared: [CustomResourceDefinition] # what other runs need too, and is never deleted

  # - id: data
  #   stack:
  #     name: my-service-${{ run.id }} # the run's id keeps names apart
  #     template: data.yaml
  #     parameters:
  #       Version: ${{ vars.version }}
  #     purge: true # empty its buckets at teardown

  # - id: manifests
  #   timeout: 10m
  #   kubernetes:
  #     manifests: [k8s/] # they can use outputs of earlier steps, and include their Namespace
  #     namespace: my-service-${{ run.id }}

  - id: smoke
    command:
      run: echo "testing version $VERSION"
      env:
        VERSION: ${{ vars.version }}
