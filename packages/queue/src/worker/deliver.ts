import { deliver, type DeliveryReport, type Effect, type ExecutedOperation } from '@work-queue/effects';
import { type DeliveryVerdict, SECOND_MS } from '@work-queue/ledger';
import type { Claim } from '@work-queue/schemas';
import { authorityOf, verifyDelivery } from '../evidence/deliveries.ts';
import { log } from '../log.ts';
import type { Ports } from '../ports.ts';

/** The waits before each further read-back. What is still unclear after them is left to reconciliation. */
const VERIFY_AGAIN_AFTER_SECONDS = [1, 3, 9];

export interface Delivery {
  verdict: DeliveryVerdict;
  report: DeliveryReport | undefined;
  operations: ExecutedOperation[];
}

/** Delivers `effects`, which only the writer of the Claim's Completion may pass, and then verifies the Claim. */
export async function deliverAndVerify(
  ports: Ports,
  claim: Claim,
  effects: readonly Effect[] | undefined,
): Promise<Delivery> {
  const { effectsGitHub: github, clock } = ports;
  const operations: ExecutedOperation[] = [];
  const report =
    effects && (await deliver({ github, clock }, effects, authorityOf(claim), (one) => operations.push(one)));
  let verdict = await verifyDelivery(ports, claim, report);
  for (const seconds of VERIFY_AGAIN_AFTER_SECONDS) {
    if (verdict.status === 'verified' || verdict.status === 'failed') break;
    await clock.sleep(seconds * SECOND_MS);
    verdict = await verifyDelivery(ports, claim, report);
  }
  log.delivery('%d writes, verdict %s', operations.length, verdict.status);
  return { verdict, report, operations };
}
