# Applies a kustomization in a namespace of the run's own, and waits for it.
name: web

steps:
  - id: apply
    command:
      track: [kubernetes] # it works nowhere else, so the verdict need not mention AWS
      run: |
        kubectl create namespace "$NAMESPACE"
        kubectl -n "$NAMESPACE" apply -k app
        kubectl -n "$NAMESPACE" rollout status deployment/web
      env:
        NAMESPACE: web-${{ run.id }}
