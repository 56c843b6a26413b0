import { parseReference } from '../actions/reference.ts';
import { evaluateText, type Scope } from '../expressions.ts';
import type { StepDefinition } from '../workflow/definition.ts';

/** Each step with the `action*` properties of its `github` context. Repeats are numbered: `__run`, `__run_2`. */
export function identifySteps(steps: StepDefinition[]): { definition: StepDefinition; github: Scope }[] {
  const seen = new Map<string, number>();
  return steps.map((definition) => {
    const reference = parseReference(definition.uses ?? '');
    const kind = reference?.repository.replace(/[^\w-]/g, '_') ?? (definition.uses ? 'self' : 'run');
    const base = definition.id ?? `__${kind}`;
    const occurrence = (seen.get(base) ?? 0) + 1;
    seen.set(base, occurrence);
    const github = {
      action: occurrence > 1 ? `${base}_${occurrence}` : base,
      action_repository: reference?.repository ?? '',
      action_ref: reference?.ref ?? '',
    };
    return { definition, github };
  });
}

export function stepName({ name, uses, run }: StepDefinition, scope: Scope): string {
  try {
    return evaluateText(name, scope) || `Run ${uses ?? String(run).trim().split('\n')[0]}`;
  } catch {
    // A name that can't be evaluated doesn't fail its step.
    return String(name);
  }
}
