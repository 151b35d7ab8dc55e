name: Push results
description: Commits whatever was measured
inputs:
  message:
    description: The commit's subject
    required: true
runs:
  using: composite
  steps:
    - shell: bash
      env:
        MESSAGE: ${{ inputs.message }}
      run: |
        git config user.name "github-actions[bot]"
        git config user.email "41898282+github-actions[bot]@users.noreply.github.com"
        git add results
        git diff --cached --quiet && exit
        git commit -m "$MESSAGE"
        git pull --rebase
        git push
