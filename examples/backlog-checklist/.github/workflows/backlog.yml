name: Check files for TODO notes
on: workflow_dispatch
concurrency:
  group: checklist-queue
  cancel-in-progress: false
permissions: {}
jobs:
  work:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      # The results are settled when the job ends, even if it fails.
      - uses: ./.github/work-queue/actions/backlog
        with:
          store: checklist
          issue: ${{ vars.BACKLOG_ISSUE || 1 }}
          max: 4
          max-attempts: 2
      - name: Check each file
        run: |
          while read -r id file; do
            if [ -f "$file" ] && ! grep -q TODO -- "$file"; then
              echo "done $id"
            else
              echo "failed $id $file is missing or has a TODO note."
            fi
          done <"$WORK_QUEUE_ITEMS" >>"$WORK_QUEUE_RESULTS"
