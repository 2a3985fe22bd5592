# Validates each push to main, and every hour takes down what a lost runner left.
name: release-validation
on:
  push:
    branches: [main]
  schedule:
    - cron: "17 * * * *"

permissions:
  id-token: write
  contents: read

env:
  AWS_REGION: us-east-1
  AWS_ROLE_ARN: arn:aws:iam::123456789012:role/release-validation
  QUITTANCE_TABLE: arn:aws:dynamodb:us-east-1:123456789012:table/quittance
  RUN: ci-${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  quittance:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      # Copy setup-action.yml to .github/actions/quittance/action.yml.
      - uses: ./.github/actions/quittance
        with:
          source: ${{ vars.QUITTANCE_GIT_URL }}
          revision: ${{ vars.QUITTANCE_REVISION }}
          signing-key: ${{ secrets.QUITTANCE_SIGNING_KEY }}

      # `exec` lets a cancellation's signal reach Quittance.
      - if: github.event_name == 'push'
        run: exec quittance run --id "$RUN" --var "version=$GITHUB_SHA"

      - if: always() && github.event_name == 'push'
        run: |
          quittance report "$RUN" --format md >> "$GITHUB_STEP_SUMMARY"
          quittance report "$RUN" --format junit -o junit.xml
          quittance report "$RUN" --format html -o report.html
      - if: always() && github.event_name == 'push'
        uses: actions/upload-artifact@v4
        with:
          name: quittance-report
          path: |
            junit.xml
            report.html

      - if: github.event_name == 'schedule'
        run: quittance reap --dead --yes
