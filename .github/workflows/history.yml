name: History
on:
  schedule:
    - cron: "17 3 * * 1"
  workflow_dispatch:
concurrency: results
permissions:
  contents: read
jobs:
  measure:
    runs-on: ubuntu-latest
    timeout-minutes: 300
    strategy:
      fail-fast: false
      matrix:
        shard: [1, 2, 3, 4]
    env:
      RNNBENCH_MACHINE: github
      RNNBENCH_CACHE_GB: 8
      SHARD: ${{ matrix.shard }}/4
    steps:
      - uses: actions/checkout@v4
      - uses: ./.github/actions/pythons
      # Status 1 with a report is a new fault: a result to publish, and no failure of this job.
      - run: >-
          ./dev rnnbench history --verdicts --new --shard "$SHARD" --json checked.json
          || { test $? = 1 && test -f checked.json; }
      - if: ${{ !cancelled() }}
        run: >-
          ./dev rnnbench history 2.6.2.. --milestones -k '*/train*' --confirm --shard "$SHARD"
          --json timed.json || { test $? = 1 && test -f timed.json; }
      - if: ${{ !cancelled() }}
        uses: actions/upload-artifact@v4
        with:
          name: shard-${{ matrix.shard }}
          path: results
  publish:
    needs: measure
    if: ${{ !cancelled() }}
    runs-on: ubuntu-latest
    permissions:
      contents: write
      pages: write
      id-token: write
    environment:
      name: github-pages
      url: ${{ steps.deploy.outputs.page_url }}
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - uses: actions/download-artifact@v4
        with:
          path: ${{ runner.temp }}/shards
      # Status 3 names files that were left out. The rest is still published.
      - run: ./dev rnnbench merge "$RUNNER_TEMP"/shards/* || test $? = 3
      - uses: ./.github/actions/push-results
        with:
          message: Record the scheduled measurements
      - run: ./dev rnnbench publish --output "$RUNNER_TEMP/site"
      - uses: actions/upload-pages-artifact@v3
        with:
          path: ${{ runner.temp }}/site
      - id: deploy
        uses: actions/deploy-pages@v4
