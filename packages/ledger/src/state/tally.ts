import type { Claim, Reservation, Work } from '@work-queue/schemas';

// A record counts once under each of its labels. Statistics add the labels of live records to the counts kept
// for archived ones, so archiving changes no figure.

export function workLabels({ task, phase, reason }: Pick<Work, 'task' | 'phase' | 'reason'>): string[] {
  return [`work ${task.pool} ${phase}`, ...(reason ? [`${phase}-reason ${reason}`] : [])];
}

export function claimLabels({ state, reason, delivery }: Claim): string[] {
  const labels = [`claim ${state}`];
  if (delivery) labels.push(`delivery ${delivery}`);
  if (state === 'cancelled' && reason) labels.push(`claim-reason ${reason}`);
  return labels;
}

export function reservationLabels({ state }: Reservation): string[] {
  return [`dispatch ${state}`];
}

export function addLabels(counts: Map<string, number>, labels: readonly string[], amount = 1): void {
  for (const label of labels) {
    const total = (counts.get(label) ?? 0) + amount;
    if (total === 0) counts.delete(label);
    else counts.set(label, total);
  }
}
