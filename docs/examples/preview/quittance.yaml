# A preview of each pull request. `quittance up pr-7 --var version=COMMIT` brings it up to date.
name: preview
expires_after: 3d # after the last push
vars:
  version:

steps:
  - id: site
    stack:
      name: preview-${{ run.id }}
      template: site.yaml
      parameters_file: parameters.json
      parameters:
        Origins: [https://shop.example.com, https://admin.example.com]
      purge: true

  - id: app
    timeout: 10m
    kubernetes:
      manifests: [app.yaml]
      namespace: preview-${{ run.id }}

  - id: seed
    once: true # later pushes must not reset what reviewers have entered
    kubernetes:
      manifests: [seed.yaml]
      namespace: preview-${{ run.id }}

  - id: diagnostics
    when: failure
    command:
      run: kubectl get pods,events -n "preview-$QUITTANCE_RUN"
