name: Set up Quittance
description: Installs Quittance, and gives it a signing key and AWS credentials that last the whole job
inputs:
  source: {description: The git URL to build from, required: true}
  revision: {description: The commit to build, required: true}
  signing-key: {description: The PEM key that runs sign with, required: true}

runs:
  using: composite
  steps:
    - id: cache
      uses: actions/cache@v4
      with:
        path: ~/.cargo/bin/quittance
        key: quittance-${{ inputs.revision }}
    - if: steps.cache.outputs.cache-hit != 'true'
      shell: bash
      run: cargo install --locked --git "$SOURCE" --rev "$REVISION" quittance
      env:
        SOURCE: ${{ inputs.source }}
        REVISION: ${{ inputs.revision }}

    # A session ends after an hour, and a run can take longer. The AWS SDKs and the CLI start a new
    # one from this file whenever they need to, so it must always hold a token that is still valid.
    - id: credentials
      name: Keep an OIDC token fresh
      shell: bash
      run: |
        token="$RUNNER_TEMP/aws-token"
        renew() (
          set -o pipefail
          umask 077
          curl --silent --show-error --fail --retry 3 \
            --header "Authorization: Bearer $ACTIONS_ID_TOKEN_REQUEST_TOKEN" \
            "$ACTIONS_ID_TOKEN_REQUEST_URL&audience=sts.amazonaws.com" |
            jq --join-output --exit-status .value > "$token.new" && mv "$token.new" "$token"
        )
        renew
        while sleep 60; do renew || true; done > /dev/null 2>&1 &
        echo "AWS_WEB_IDENTITY_TOKEN_FILE=$token" >> "$GITHUB_ENV"

    - name: Install the signing key
      shell: bash
      run: |
        (umask 077 && printenv KEY > "$RUNNER_TEMP/ci.pem")
        echo "QUITTANCE_KEY=$RUNNER_TEMP/ci.pem" >> "$GITHUB_ENV"
      env:
        KEY: ${{ inputs.signing-key }}
