# Applies an OpenTofu configuration with the run's marks. For Terraform, write `terraform`.
name: network
aws: {} # puts the account in the scope, so that it is scanned for the marks

steps:
  - id: network
    command:
      run: |
        tofu init -input=false
        tofu apply -input=false -auto-approve -var "marks=$QUITTANCE_TAGS"
      # Quittance cannot delete every type, so the run is not clean until this has passed.
      # Without the state, `destroy` would pass and delete nothing.
      cleanup: |
        tofu init -input=false
        tofu state list > /dev/null
        tofu destroy -input=false -auto-approve -var "marks=$QUITTANCE_TAGS"
      env:
        TF_VAR_name: network-${{ run.id }}
