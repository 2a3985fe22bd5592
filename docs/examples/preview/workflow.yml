# Gives each pull request a preview, and every hour takes down those that have expired.
name: preview
on:
  pull_request:
    types: [opened, reopened, synchronize, closed]
  schedule:
    - cron: "17 * * * *"

permissions:
  id-token: write
  contents: read

# The jobs of one pull request take turns, since a second `up` would exit 5. None is cancelled half
# way, and of those that wait, GitHub keeps only the newest.
concurrency:
  group: preview-${{ github.event.number || 'reaper' }}

env:
  AWS_REGION: us-east-1
  AWS_ROLE_ARN: arn:aws:iam::123456789012:role/preview
  QUITTANCE_TABLE: arn:aws:dynamodb:us-east-1:123456789012:table/quittance
  # Repositories that share a table must not share a name.
  NAME: pr-${{ github.repository_id }}-${{ github.event.number }}
  ACTION: ${{ github.event_name == 'schedule' && 'reap' || github.event.action == 'closed' && 'down' || 'up' }}

jobs:
  preview:
    # A fork's pull request gets no credentials.
    if: github.event_name == 'schedule' || github.event.pull_request.head.repo.full_name == github.repository
    runs-on: ubuntu-latest
    outputs:
      url: ${{ steps.url.outputs.site_Url }}
    steps:
      - uses: actions/checkout@v4
      # Copy setup-action.yml to .github/actions/quittance/action.yml.
      - uses: ./.github/actions/quittance
        with:
          source: ${{ vars.QUITTANCE_GIT_URL }}
          revision: ${{ vars.QUITTANCE_REVISION }}
          signing-key: ${{ secrets.QUITTANCE_SIGNING_KEY }}
      # This kubeconfig fetches a new token whenever it needs one.
      - run: aws eks update-kubeconfig --name previews

      # `exec` lets a cancellation's signal reach Quittance.
      - id: up
        if: env.ACTION == 'up'
        run: exec quittance up "$NAME" --var "version=$VERSION"
        env:
          VERSION: ${{ github.event.pull_request.head.sha }}
      - id: url
        if: env.ACTION == 'up'
        run: quittance outputs "$NAME" site.Url --format github >> "$GITHUB_OUTPUT"
      - id: summary
        if: always() && env.ACTION == 'up'
        run: quittance report "$NAME" --format md >> "$GITHUB_STEP_SUMMARY"

      - id: down
        if: env.ACTION == 'down'
        run: exec quittance down "$NAME" --if-exists

      - id: reap
        if: env.ACTION == 'reap'
        run: exec quittance reap --yes
