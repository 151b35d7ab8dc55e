name: GPU
# A fork's pull request can change this trigger: see "A self-hosted runner" in docs/gpus.md.
on:
  workflow_dispatch:
    inputs:
      target:
        description: A release, or an environment on the runner
        default: paddlepaddle-gpu
      index_url:
        description: An index to take Paddle from. By default one is chosen for the card
        default: ""
concurrency: gpu
permissions:
  contents: write
jobs:
  gpu:
    runs-on: [self-hosted, linux, x64, gpu]
    timeout-minutes: 360
    env:
      RNNBENCH_MACHINE: gpu-runner
    steps:
      - uses: actions/checkout@v4
      # Status 1 with a report is a fault that was found: a result to publish, and no failure.
      # It ends before the job's own limit, so that what it has stored by then is pushed.
      - timeout-minutes: 340
        run: >-
          ./dev nox -s gpu -- "$TARGET" ${INDEX_URL:+--index-url "$INDEX_URL"} --json gpu.json
          || ./dev python -c 'import json; exit(json.load(open("gpu.json"))["status"] != 1)'
        env:
          INDEX_URL: ${{ inputs.index_url }}
          TARGET: ${{ inputs.target }}
      - if: ${{ !cancelled() }}
        uses: ./.github/actions/push-results
        with:
          message: Record measurements on a GPU
