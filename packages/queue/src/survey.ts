import {
  deliveryIsOrphaned,
  type DeliveryVerdict,
  type Draft,
  drainingPools,
  type ExternalDependency,
  grant,
  type GrantDecision,
  type GrantRequest,
  noRunEvidence,
  pendingDeliveries,
  type QueueError,
  type QueueState,
  reconcileRuns,
  type RunEvidence,
  SECOND_MS,
  settleDelivery,
} from '@work-queue/ledger';
import type { Claim, Reservation, Work } from '@work-queue/schemas';
import type { LedgerView } from '@work-queue/store';
import { archivedFollowUps, verifyDelivery } from './evidence/deliveries.ts';
import { ExternalReadings } from './evidence/external.ts';
import { findRuns } from './evidence/runs.ts';
import { log } from './log.ts';
import type { Ports } from './ports.ts';

/** Grants stop when fewer REST calls than this are left, so that running Work can still deliver. */
export const QUOTA_RESERVE = 100;
/** A lost push race is no reason to spend quota on the same questions again. */
const RUN_EVIDENCE_REUSE_MS = 30 * SECOND_MS;
const MAX_VERIFICATIONS = 32;

export interface PoolDecision extends GrantDecision {
  pool: string;
}

export interface SurveyScope {
  /** `one-page` is for `finish`, which runs once for every Work. */
  depth: 'one-page' | 'thorough';
  /** Look at this Reservation only. */
  dispatchId?: string;
}

/** The look at GitHub that precedes every grant. Whatever it proves goes into the same transaction. */
export class Survey {
  /** Reads that failed. Nothing is concluded from them. */
  readonly problems: QueueError[] = [];
  runs: RunEvidence = noRunEvidence();
  private runsReadAt = -Infinity;
  private readonly external: ExternalReadings;
  private freshEvidence = new Set<string>();
  private readonly verdicts = new Map<string, DeliveryVerdict>();
  private archived = new Map<string, Work>();

  constructor(
    private readonly ports: Ports,
    private readonly scope: SurveyScope,
  ) {
    this.external = new ExternalReadings(ports, this.problems);
  }

  /** `pools` are those about to be granted from. `incoming` are the dependencies of Work about to be admitted. */
  async gather(
    view: LedgerView,
    pools: readonly string[],
    incoming: readonly ExternalDependency[] = [],
  ): Promise<void> {
    const { state } = view;
    const { depth } = this.scope;
    const { github, clock } = this.ports;
    if (clock.now() - this.runsReadAt > RUN_EVIDENCE_REUSE_MS) {
      this.runsReadAt = clock.now();
      const reservations = this.launched(state);
      this.runs = await findRuns(github, { state, reservations, depth, problems: this.problems });
      log.dispatch('survey: %d launched, %d runs seen', reservations.length, this.runs.runs.size);
    }
    if (depth === 'thorough') await this.verifyOrphans(view);
    await this.external.refresh(state, depth, pools, incoming);
  }

  /** Records bindings, ended runs, settled deliveries and changed external dependencies. */
  record(draft: Draft): void {
    for (const claim of this.orphans(draft.state)) {
      const verdict = this.verdicts.get(claim.id);
      if (verdict) settleDelivery(draft, claim, verdict, this.archived);
    }
    reconcileRuns(draft, this.launched(draft.state), this.runs);
    this.freshEvidence = this.external.record(draft);
    draft.commitExpiry();
  }

  /** With a `principal`, the writer of the transaction launches what it grants. */
  grant(draft: Draft, requests: readonly GrantRequest[], principal: string | undefined): PoolDecision[] {
    const quota = this.ports.github.quota();
    let launchesLeft = quota && quota.resetAtMs > draft.now ? quota.remaining - QUOTA_RESERVE : Infinity;
    return requests.map((request) => {
      const { pool } = request;
      const heldBefore = draft.state.pools.get(pool)?.held ?? 0;
      const decision = grant(
        draft,
        { ...request, freshEvidence: this.freshEvidence, launchesLeft },
        principal,
      );
      launchesLeft -= (draft.state.pools.get(pool)?.held ?? 0) - heldBefore;
      log.dispatch('grant: stopped with %s', decision.reason);
      return { pool, ...decision };
    });
  }

  /** Grants from every draining pool, as far as its limits allow. */
  fillFreeSlots(draft: Draft, principal: string | undefined): PoolDecision[] {
    const requests = drainingPools(draft.state).map((pool) => ({ pool }));
    return this.grant(draft, requests, principal);
  }

  /** Reservations whose run may still matter: those that hold a slot, and those with a delivery to verify. */
  private launched(state: QueueState): Reservation[] {
    return [...state.reservations.values()].filter(
      (reservation) =>
        reservation.launch !== undefined &&
        (this.scope.dispatchId ?? reservation.id) === reservation.id &&
        (reservation.state !== 'released' || pendingDeliveries(state, reservation).length > 0),
    );
  }

  private orphans(state: QueueState): Claim[] {
    return this.launched(state).flatMap((reservation) =>
      pendingDeliveries(state, reservation).filter((claim) =>
        deliveryIsOrphaned(claim, reservation, this.runs),
      ),
    );
  }

  private async verifyOrphans(view: LedgerView): Promise<void> {
    const orphans = this.orphans(view.state);
    // Those that were never looked at go first, so that a few stuck ones can't use up every turn.
    const unverified = orphans
      .filter(({ id }) => !this.verdicts.has(id))
      .map((claim) => ({ claim, order: claim.detail === undefined ? -1 : this.ports.random.fraction() }))
      .sort((a, b) => a.order - b.order);
    for (const { claim } of unverified.slice(0, Math.max(0, MAX_VERIFICATIONS - this.verdicts.size))) {
      const verdict = await verifyDelivery(this.ports, claim);
      log.recovery('delivery of an ended run: %s', verdict.status);
      this.verdicts.set(claim.id, verdict);
    }
    const staged = orphans.map((claim) => ({ claim, nodes: claim.outcome?.follow_ups }));
    this.archived = await archivedFollowUps(view, staged);
  }
}
