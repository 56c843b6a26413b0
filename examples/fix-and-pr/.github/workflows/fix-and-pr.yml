# Submits one Work for each text file that has trailing whitespace or no final newline.
name: fix-and-pr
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
      - run: node "$GITHUB_WORKSPACE/.github/fix-and-pr/plan.mjs" > "$RUNNER_TEMP/items.json"
        working-directory: ${{ vars.SUBJECT_FOLDER || '.' }}
      - uses: ./.github/work-queue/actions/submit
        with:
          workers: fix-and-pr-worker
          items-file: ${{ runner.temp }}/items.json
