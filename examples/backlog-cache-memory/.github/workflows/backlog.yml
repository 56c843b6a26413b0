name: Check files for TODO notes
on: workflow_dispatch
concurrency:
  group: cache-memory-queue
  cancel-in-progress: false
permissions: {}
jobs:
  work:
    runs-on: ubuntu-latest
    permissions:
      contents: read
    steps:
      - uses: actions/checkout@de0fac2e4500dabe0009e67214ff5f5447ce83dd # v6.0.2
        with:
          persist-credentials: false
      - name: List the files
        env:
          FOLDER: ${{ vars.SUBJECT_FOLDER || '.' }}
        run: git -c core.quotePath=false ls-files -- "$FOLDER" >"$RUNNER_TEMP/files.txt"
      # The results are settled, and the cache is saved, when the job ends, even if it fails.
      - uses: ./.github/work-queue/actions/backlog
        with:
          store: cache-memory
          source: ${{ runner.temp }}/files.txt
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
