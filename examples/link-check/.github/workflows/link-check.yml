# Submits one Work for each Markdown file, and the Work that reports on them. A second run at the same commit adds nothing.
name: link-check
on: workflow_dispatch
permissions: {}
jobs:
  submit:
    permissions:
      actions: write
      contents: write
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - run: node "$GITHUB_WORKSPACE/.github/link-check/plan.mjs" > "$RUNNER_TEMP/graph.json"
        working-directory: ${{ vars.SUBJECT_FOLDER || '.' }}
      - uses: ./.github/work-queue/actions/submit
        with:
          workers: link-check-worker
          file: ${{ runner.temp }}/graph.json
          graph-id: links-${{ github.sha }}
          # Every worker checks this commit, however the branch moves meanwhile.
          execution-ref: ${{ github.sha }}
