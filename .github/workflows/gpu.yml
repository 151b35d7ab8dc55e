name: GPU
# Never on pull requests, which would run anyone's code on the owner's machine.
on:
  workflow_dispatch:
    inputs:
      target:
        description: A release, or an environment on the runner
        default: paddlepaddle-gpu
concurrency: results
permissions:
  contents: write
jobs:
  gpu:
    runs-on: [self-hosted, linux, x64, gpu]
    timeout-minutes: 90
    env:
      RNNBENCH_MACHINE: gpu-runner
    steps:
      - uses: actions/checkout@v4
      - run: ./dev nox -s gpu -- "$TARGET"
        env:
          TARGET: ${{ inputs.target }}
      - if: ${{ !cancelled() }}
        uses: ./.github/actions/push-results
        with:
          message: Record measurements on a GPU
