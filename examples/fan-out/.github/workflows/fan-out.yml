# Submits the planning Work alone. The rest of the graph comes from that.
name: fan-out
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
          sparse-checkout: .github/work-queue
          persist-credentials: false
      - uses: ./.github/work-queue/actions/submit
        with:
          workers: fan-out-worker
          graph-id: totals-${{ github.run_id }}
          node-key: plan
          payload: |
            {
              "step": "plan",
              "effect_contract": {"version": 1, "outputs": [{"type": "submit_work", "min": 1, "max": 65}]}
            }
