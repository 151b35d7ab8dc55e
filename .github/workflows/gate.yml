name: Gate
on:
  pull_request:
    paths: ["kernels/**"]
permissions:
  contents: read
  pull-requests: write
jobs:
  compare:
    runs-on: ubuntu-latest
    timeout-minutes: 45
    steps:
      - uses: actions/checkout@v4
        with:
          fetch-depth: 0
          persist-credentials: false
      - uses: ./.github/actions/pythons
      - run: ./dev nox -s gate -- "$BASE" --budget 120 --markdown summary.md
        env:
          BASE: ${{ github.event.pull_request.base.sha }}
      - if: ${{ !cancelled() && hashFiles('summary.md') != '' }}
        run: cat summary.md >> "$GITHUB_STEP_SUMMARY"
      # A fork's token cannot comment; its summary is on the run's page.
      - if: ${{ !cancelled() && hashFiles('summary.md') != '' && !github.event.pull_request.head.repo.fork }}
        run: gh pr comment "$NUMBER" --body-file summary.md --edit-last --create-if-none
        env:
          GH_TOKEN: ${{ github.token }}
          NUMBER: ${{ github.event.pull_request.number }}
