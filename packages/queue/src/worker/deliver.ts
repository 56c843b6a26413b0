import { deliver, type DeliveryReport, type Effect, type ExecutedOperation } from '@work-queue/effects';
import type { DeliveryVerdict } from '@work-queue/ledger';
import type { Claim } from '@work-queue/schemas';
import { authorityOf, verifyDelivery, verifyPatiently } from '../evidence/deliveries.ts';
import { log } from '../log.ts';
import type { Ports } from '../ports.ts';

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
  const verdict = await verifyPatiently(clock, () => verifyDelivery(ports, claim, report));
  log.delivery('%d writes, verdict %s', operations.length, verdict.status);
  return { verdict, report, operations };
}
