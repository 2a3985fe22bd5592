name: Quittance
description: Installs Quittance, runs a command or a run file, and publishes the report as the job's summary

inputs:
  release:
    description: The URL under which a release's files lie. By default, the release of this action's own version
    default: ""
  command:
    description: Lines for bash, to run in place of a run file. All that they create is deleted afterwards
    default: ""
  shared:
    description: What the command may change and must outlive it, with one KIND or KIND/name on each line
    default: ""
  file:
    description: The run file. If this and the command are empty, Quittance is only installed
    default: quittance.yaml
  id:
    description: The run's id. By default, each attempt of each job gets its own
    default: ""
  vars:
    description: The run file's variables, with one NAME=VALUE on each line
    default: ""

outputs:
  id:
    description: The run's id, for later commands
    value: ${{ steps.install.outputs.id }}

runs:
  using: composite
  steps:
    - id: install
      name: Install Quittance
      shell: bash
      env:
        RELEASE: ${{ inputs.release }}
        RELEASES: ${{ github.server_url }}/${{ github.action_repository }}/releases/download
        ID: ${{ inputs.id }}
      run: |
        # The action may be pinned by a commit or a branch, and only a version's tag has a release.
        version=$(sed -n 's/^version = "\(.*\)"$/\1/p' "$GITHUB_ACTION_PATH/Cargo.toml")
        folder=$(mktemp --directory "$RUNNER_TEMP/quittance.XXXXXX")
        cd "$folder"
        archive="quittance-linux-$(uname -m).tar.gz"
        for file in "$archive" "$archive.sha256"; do
          curl --silent --show-error --fail --location --retry 3 --output "$file" "${RELEASE:-$RELEASES/v$version}/$file"
        done
        sha256sum --check "$archive.sha256"
        tar --extract --gzip --touch --file "$archive"
        echo "$folder" >> "$GITHUB_PATH"
        # The jobs of a matrix share their run's number, so a random part keeps them apart.
        echo "id=${ID:-ci-$GITHUB_RUN_ID-$GITHUB_RUN_ATTEMPT-$(openssl rand -hex 3)}" >> "$GITHUB_OUTPUT"

    - id: run
      name: Run
      if: inputs.file != '' || inputs.command != ''
      shell: bash
      env:
        COMMAND: ${{ inputs.command }}
        SHARED: ${{ inputs.shared }}
        FILE: ${{ inputs.file }}
        ID: ${{ steps.install.outputs.id }}
        VARS: ${{ inputs.vars }}
      run: |
        flags=()
        while IFS= read -r line; do
          [ -z "$line" ] || flags+=("--var=$line")
        done <<< "$VARS"
        while IFS= read -r line; do
          [ -z "$line" ] || flags+=("--shared=$line")
        done <<< "$SHARED"
        # `exec` lets a cancellation's signal reach Quittance.
        if [ -n "$COMMAND" ]; then
          exec quittance run --id "$ID" "${flags[@]}" -- bash -eo pipefail -c "$COMMAND"
        fi
        exec quittance run --id "$ID" "${flags[@]}" "${FILE/#-/./-}"

    - name: Publish the summary
      if: always() && steps.install.outcome == 'success' && (inputs.file != '' || inputs.command != '')
      shell: bash
      env:
        ID: ${{ steps.install.outputs.id }}
      run: quittance report "$ID" --format md >> "$GITHUB_STEP_SUMMARY"
