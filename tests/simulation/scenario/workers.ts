export function workerPath(name: string): string {
  return `.github/workflows/${name}.yml`;
}

/** A new `edition` changes the file and keeps its contract. A new `contract` changes both. */
export function workerFile(maxClaims: number, { edition = 0, contract = 0 } = {}): string {
  const outputs = {
    'create-issue': { max: 2 + contract },
    'add-comment': { max: 2 },
    'add-labels': { max: 2 },
    'submit-work': { max: 2 },
  };
  return `# Edition ${edition}
run-name: Work \${{ fromJSON(inputs.work_queue_assignment).dispatch_id }}
on:
  workflow_dispatch:
    inputs:
      work_queue_assignment: { type: string }
jobs:
  agent:
    runs-on: ubuntu-latest
    permissions: { contents: read, actions: read }
    steps:
      - uses: ./.github/work-queue/actions/activate
        with: { max-claims: ${maxClaims} }
  safe_outputs:
    runs-on: ubuntu-latest
    needs: agent
    if: always()
    permissions: { contents: write, actions: write, issues: write }
    steps:
      - uses: ./.github/work-queue/actions/finish
        with: { safe-outputs: '${JSON.stringify(outputs)}' }
`;
}
