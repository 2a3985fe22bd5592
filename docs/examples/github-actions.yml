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
  QUITTANCE_TABLE: arn:aws:dynamodb:us-east-1:123456789012:table/quittance
  RUN: ci-${{ github.run_id }}-${{ github.run_attempt }}

jobs:
  quittance:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4

      - id: cache
        uses: actions/cache@v4
        with:
          path: ~/.cargo/bin/quittance
          key: quittance-${{ vars.QUITTANCE_REVISION }}
      - if: steps.cache.outputs.cache-hit != 'true'
        run: cargo install --locked --git "$SOURCE" --rev "$REVISION" quittance
        env:
          SOURCE: ${{ vars.QUITTANCE_GIT_URL }}
          REVISION: ${{ vars.QUITTANCE_REVISION }}

      - uses: aws-actions/configure-aws-credentials@v4
        with:
          role-to-assume: arn:aws:iam::123456789012:role/release-validation
          aws-region: us-east-1

      - name: Install the signing key
        run: |
          (umask 077 && printenv KEY > "$RUNNER_TEMP/ci.pem")
          echo "QUITTANCE_KEY=$RUNNER_TEMP/ci.pem" >> "$GITHUB_ENV"
        env:
          KEY: ${{ secrets.QUITTANCE_SIGNING_KEY }}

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
        run: quittance reap --yes
