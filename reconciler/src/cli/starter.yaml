# `quittance run` runs the steps, deletes what they made, and proves that nothing is left.
# `quittance plan` only checks this file. For an editor: quittance schema > quittance.schema.json
name: RELEASE

steps: # each follows the one above
  - id: app
    command:
      run: |
        COMMAND
      # shared: [CustomResourceDefinition] # what others need too, and is never deleted

# Pin where the run may act. Other credentials are then refused before anything changes.
# aws:
#   account: "123456789012"
#   regions: [us-east-1]
# clusters:
#   main: {context: staging}

# expires_after: 24h # after this, `quittance reap` may take an abandoned run down
