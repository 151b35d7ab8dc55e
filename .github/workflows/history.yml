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
      # Status 1 is a new fault in Paddle, which is a result and no failure of this job.
      - run: ./dev rnnbench history --verdicts --new --shard "$SHARD" || test $? = 1
      - if: ${{ !cancelled() }}
        run: ./dev rnnbench history 2.6.2.. --milestones -k '*/train*' --confirm --shard "$SHARD" || test $? = 1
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
      - run: ./dev rnnbench merge "$RUNNER_TEMP"/shards/*
      - run: .venv/bin/python -m studies.known_faults
      - uses: ./.github/actions/push-results
        with:
          message: Record the scheduled measurements
      - run: ./dev rnnbench publish --output "$RUNNER_TEMP/site"
      - uses: actions/upload-pages-artifact@v3
        with:
          path: ${{ runner.temp }}/site
      - id: deploy
        uses: actions/deploy-pages@v4
