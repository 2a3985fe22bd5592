# Applies an OpenTofu configuration with the run's marks. For Terraform, write `terraform`.
name: network
aws: {} # puts the account in the scope, so that it is scanned for the marks

steps:
  - id: network
    command:
      run: |
        tofu init -input=false
        tofu apply -input=false -auto-approve -var "marks=$QUITTANCE_TAGS"
      # Quittance cannot delete every type, so this matters. It needs the state file.
      cleanup: tofu destroy -input=false -auto-approve -var "marks=$QUITTANCE_TAGS"
      env:
        TF_VAR_name: network-${{ run.id }}
