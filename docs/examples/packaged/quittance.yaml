# Packages a SAM template that has local code and a nested template, and deploys the result.
name: greeter

steps:
  - id: artifacts
    stack:
      name: greeter-artifacts-${{ run.id }}
      template: artifacts.yaml
      purge: true # what is uploaded goes with the bucket

  - id: package
    command:
      # `sam package` takes the same options.
      run: >
        aws cloudformation package --template-file app.yaml
        --s3-bucket "$BUCKET" --output-template-file packaged.yaml
      env:
        BUCKET: ${{ steps.artifacts.outputs.Bucket }}
      produces: [packaged.yaml]

  - id: app
    stack:
      name: greeter-${{ run.id }}
      template: packaged.yaml
      capabilities: [CAPABILITY_IAM, CAPABILITY_AUTO_EXPAND]
