import { parseDeclaration, type Redactor } from '@work-queue/effects';
import {
  checkWorkerRun,
  claimOf,
  type DeliveryVerdict,
  type Draft,
  FINISHED,
  openClaims,
  pendingDeliveries,
  QueueError,
  recordContractChange,
  release,
  type RunIdentity,
  settleDelivery,
} from '@work-queue/ledger';
import type { Assignment, Claim, Reservation } from '@work-queue/schemas';
import type { LedgerView, Publication } from '@work-queue/store';
import { archivedFollowUps } from '../evidence/deliveries.ts';
import { log } from '../log.ts';
import type { Ports } from '../ports.ts';
import { inBackground, tolerating } from '../steps.ts';
import { closeClaims } from './completion.ts';
import { type Delivery, deliverAndVerify } from './deliver.ts';
import { type FinishResult, finishResult } from './finish-report.ts';
import { HandOver } from './hand-over.ts';
import { reviewAssignment, type Staged, type ClaimVerdict } from './review.ts';
import { contractChangeAt } from './run-contract.ts';

export interface FinishRequest {
  run: RunIdentity;
  assignment: Assignment;
  /** Reads what the `agent` job staged. If it throws, the Claims stay open for a re-run or for reconciliation. */
  readStaged(): Promise<Staged>;
  /** The workers that follow-up Work may name, besides this one. */
  workers: readonly string[];
  /** Preview, and write nothing. */
  staged: boolean;
  redactor: Redactor;
}

/**
 * Settles a worker run. One push records the Completions and, when there is nothing to deliver, the Results, the
 * Release and the next grant too. Otherwise those follow in a second push, after delivery and verification.
 */
export async function finishWorker(ports: Ports, request: FinishRequest): Promise<FinishResult> {
  const { assignment } = request;
  const handOver = new HandOver(ports);
  const problems: QueueError[] = [];
  const { completion, verdicts, isPreview } = await complete(ports, request, handOver);

  const deliveries = new Map<string, Delivery>();
  for (const claim of isPreview ? [] : pendingIn(completion.view, assignment)) {
    const isMine = completion.owned && claim.nonce === completion.transaction?.nonce;
    // Two attempts of a run never overlap, but another process of this attempt may still be delivering.
    if (!isMine && (claim.outcome?.run_attempt ?? Infinity) >= request.run.attempt) continue;
    const verdict = verdicts.get(claim.id);
    const effects = isMine && verdict?.completed ? verdict.effects : undefined;
    deliveries.set(claim.id, await deliverAndVerify(ports, claim, effects));
  }

  const settled =
    deliveries.size > 0
      ? await tolerating(problems, settle(ports, request, deliveries, handOver))
      : undefined;
  const last = settled ?? completion;
  const launches = last.transaction ? await handOver.launch(last, problems) : [];
  const { warnings } = handOver;
  return finishResult(last.view, assignment, {
    verdicts,
    deliveries,
    isPreview,
    launches,
    warnings,
    problems,
  });
}

function pendingIn({ state }: LedgerView, { dispatch_id }: Assignment): Claim[] {
  const reservation = state.reservations.get(dispatch_id);
  return reservation ? pendingDeliveries(state, reservation) : [];
}

async function complete(
  ports: Ports,
  request: FinishRequest,
  handOver: HandOver,
): Promise<{ completion: Publication<void>; verdicts: Map<string, ClaimVerdict>; isPreview: boolean }> {
  const { run, assignment } = request;
  const staged = inBackground(request.readStaged());
  // A Claim's verdict is kept from the first look, so that what is delivered is what any landed line describes.
  const verdicts = new Map<string, ClaimVerdict>();
  let isPreview = request.staged;
  let contractChange: QueueError | undefined;

  async function review(view: LedgerView, reservation: Reservation): Promise<Map<string, ClaimVerdict>> {
    const { contract } = reservation;
    const open = openClaims(view.state, reservation);
    if (contract && open.some(({ id }) => !verdicts.has(id))) {
      isPreview ||= parseDeclaration(contract.safe_outputs, contract.path).staged;
      contractChange = await contractChangeAt(ports, reservation, run);
      const input = contractChange ?? (await staged);
      const reviewed = reviewAssignment(ports, view.state, { ...reservation, contract }, input, request);
      for (const [id, verdict] of reviewed) verdicts.set(id, verdict);
      log.claims('finish: %d open Claims reviewed', reviewed.size);
    }
    return new Map([...verdicts].filter(([id]) => open.some((claim) => claim.id === id)));
  }

  const completion = await ports.store.publish({
    kind: 'finish',
    actor: ports.actor,
    async gather(view) {
      const reservation = await view.reservation(assignment.dispatch_id);
      checkWorkerRun(view.state, reservation, assignment, run);
      if (reservation.state === 'released') return undefined;
      const open = await review(view, reservation);
      if (isPreview) return undefined;
      const completed = [...open].flatMap(([id, verdict]) => (verdict.completed ? { id, ...verdict } : []));
      const hasEffects = completed.some(({ effects }) => effects.length > 0);
      // A Claim whose follow-ups don't fit is put off, and then this push frees the slot after all.
      const mayEndHere = completed.every(
        ({ effects, followUps }) => effects.length === 0 || followUps.length > 0,
      );
      if (mayEndHere) await handOver.gather(view);
      const followUps = completed.map(({ id, followUps }) => ({
        claim: claimOf(view.state, id),
        nodes: followUps,
      }));
      const archived = await archivedFollowUps(view, followUps);
      const principal = hasEffects ? await ports.effectsGitHub.principal() : undefined;
      return { reservation, open, facts: { runAttempt: run.attempt, principal, archived } };
    },
    decide(draft, evidence) {
      if (!evidence) return draft.discard();
      const { reservation, open, facts } = evidence;
      if (reservation.state === 'launching')
        draft.emit({ op: 'Binding', dispatch: reservation.id, run_id: run.id });
      if (contractChange) recordContractChange(draft, reservation, contractChange.message);
      else closeClaims(draft, open, facts);
      if (pendingDeliveries(draft.state, reservation).length === 0) passSlotOn(draft, reservation, handOver);
    },
  });
  return { completion, verdicts, isPreview };
}

function settle(
  ports: Ports,
  { assignment }: FinishRequest,
  deliveries: ReadonlyMap<string, { verdict: DeliveryVerdict }>,
  handOver: HandOver,
): Promise<Publication<void>> {
  return ports.store.publish({
    kind: 'settle',
    actor: ports.actor,
    async gather(view) {
      await checkCompletionsKept(view, [...deliveries.keys()]);
      await handOver.gather(view);
      const pending = pendingIn(view, assignment);
      const archived = await archivedFollowUps(
        view,
        pending.map((claim) => ({ claim, nodes: claim.outcome?.follow_ups })),
      );
      return { pending, archived };
    },
    decide(draft, { pending, archived }) {
      for (const claim of pending) {
        const verdict = deliveries.get(claim.id)?.verdict;
        if (verdict) settleDelivery(draft, claim, verdict, archived);
      }
      const reservation = draft.state.reservations.get(assignment.dispatch_id);
      if (reservation) passSlotOn(draft, reservation, handOver);
    },
  });
}

/** The queue never takes a Completion back, but whoever can write to the repository can. */
async function checkCompletionsKept(view: LedgerView, claimIds: string[]): Promise<void> {
  const kept = (await view.claims(claimIds)).filter(({ state }) => state === 'completed');
  if (kept.length === claimIds.length) return;
  throw new QueueError(
    'completion_lost',
    "The queue's branch was deleted or reset while this run was delivering, so no Result was recorded. " +
      'Its effects may exist: look at them before this Work is submitted or run again.',
  );
}

function passSlotOn(draft: Draft, reservation: Reservation, handOver: HandOver): void {
  if (reservation.state !== 'released') release(draft, reservation, FINISHED);
  draft.commitExpiry();
  handOver.decide(draft);
}
