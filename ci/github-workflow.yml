# Copy to .github/workflows/goldens.yml. Replace YOUR-ORG, and nightly.yml with your test workflow.
name: Golden values

on:
  pull_request:
    paths: ["**/golden_values*.json", "**/baseline_values.json"]
  schedule:
    - cron: "0 6 * * 1,3,5"
  workflow_dispatch:

jobs:
  review:
    if: github.event_name == 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      contents: read
      pull-requests: write
    concurrency: goldens-${{ github.ref }}
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - uses: YOUR-ORG/goldentool@main

  refresh:
    if: github.event_name != 'pull_request'
    runs-on: ubuntu-latest
    permissions:
      actions: read
      contents: write
      pull-requests: write
    concurrency: goldens-refresh
    steps:
      - uses: actions/checkout@v5
        with:
          fetch-depth: 0
      - name: Find the latest nightly run
        id: nightly
        env:
          GH_TOKEN: ${{ github.token }}
        run: |
          id=$(gh run list --workflow nightly.yml --branch "$GITHUB_REF_NAME" --status completed \
            --limit 1 --json databaseId --jq '.[0].databaseId')
          echo "id=$id" >> "$GITHUB_OUTPUT"
      - uses: YOUR-ORG/goldentool@main
        with:
          mode: refresh
          run: ${{ steps.nightly.outputs.id }}
          arguments: |
            --only=stale
            --skip-refused
            --draft
