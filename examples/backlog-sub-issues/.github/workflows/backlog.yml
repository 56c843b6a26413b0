name: Check files for TODO notes
on: workflow_dispatch
concurrency:
  group: sub-issue-queue
  cancel-in-progress: false
permissions: {}
jobs:
  work:
    runs-on: ubuntu-latest
    permissions:
      contents: read
      issues: read
    outputs:
      batch: ${{ steps.take.outputs.batch }}
      results: ${{ steps.results.outputs.lines }}
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - id: take
        uses: ./.github/work-queue/actions/backlog
        with:
          store: sub-issues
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
          done <"$WORK_QUEUE_ITEMS" >>"$RUNNER_TEMP/results.txt"
      - id: results
        if: always()
        run: printf 'lines<<END\n%s\nEND\n' "$(cat "$RUNNER_TEMP/results.txt")" >>"$GITHUB_OUTPUT"

  # Only this job can write, and it runs none of the repository's own code.
  settle:
    needs: work
    if: always() && needs.work.outputs.batch
    runs-on: ubuntu-latest
    permissions:
      contents: read
      issues: write
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
          sparse-checkout: .github/work-queue
      - uses: ./.github/work-queue/actions/backlog
        with:
          operation: settle
          store: sub-issues
          issue: ${{ vars.BACKLOG_ISSUE || 1 }}
          batch: ${{ needs.work.outputs.batch }}
          results: ${{ needs.work.outputs.results }}
