# Every kind of step. It needs the CDK CLI, a bootstrapped account, and a worker on the queue.
name: release-validation
vars:
  version: dev
expires_after: 6h
aws:
  regions: [us-east-1]
  protect: [CDKToolkit]

steps:
  - id: data
    stack:
      name: validation-${{ run.id }}
      template: queue.yaml

  - id: synth
    needs: []
    command:
      run: [node, app.js]
      env:
        CDK_OUTDIR: cdk.out
      produces: [cdk.out]

  - id: platform
    cdk:
      assembly: cdk.out
      purge: true

  - id: app
    retries: 1
    kubernetes:
      manifests: [app.yaml]
      namespace: validation-${{ run.id }}

  - id: render
    queue:
      table: ${{ steps.data.outputs.Jobs }}
      key:
        job_id: render-${{ run.id }}
      item:
        version: ${{ vars.version }}

  - id: smoke
    command:
      # The labels make the ConfigMap the run's, so it is torn down with the rest.
      run: |
        kubectl create configmap "smoke-$QUITTANCE_RUN" --dry-run=client -o yaml |
          kubectl label --local -f - $(echo "$QUITTANCE_LABELS" | tr , ' ') -o yaml |
          kubectl create -f -
        echo "replicas=1" >> "$QUITTANCE_OUTPUT"

  - id: readback
    check:
      kubernetes: {kind: Deployment, namespace: "validation-${{ run.id }}", name: api}
      assert:
        - items[0].status.readyReplicas == int(steps.smoke.outputs.replicas)
