# Applies an OpenTofu configuration as it is. For Terraform, write `terraform`.
name: network

steps:
  - id: network
    command:
      # Each run has a state of its own, or a second environment would take over the first's
      # resources. Teardown needs neither the state nor OpenTofu.
      run: |
        tofu init -input=false
        tofu workspace select -or-create "$QUITTANCE_RUN"
        tofu apply -input=false -auto-approve
      env:
        TF_VAR_name: network-${{ run.id }}
        # The choice of workspace is kept here, so two runs in one folder must not share it.
        TF_DATA_DIR: .terraform/${{ run.id }}
