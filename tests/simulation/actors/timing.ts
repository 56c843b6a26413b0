import type { Ending } from '../world/process.ts';
import type { World } from '../world/world.ts';

/** Starts `act` at `times` moments of the storm. They crowd at its start, and some coincide, so that writers race. */
export function duringStorm(world: World, times: number, act: (turn: number) => Promise<unknown>): void {
  const { dice, scenario } = world;
  for (let turn = 1; turn <= times; turn++) {
    const slot = Math.floor(dice.fraction() ** 2 * 12) / 12;
    world.start(world.sleep(slot * scenario.stormMs + dice.between(0, 6000)).then(() => act(turn)));
  }
}

/** A caller who got no answer asks again. So, now and then, does one who did, or who is still waiting. */
export async function insisting(world: World, request: () => Promise<Ending<unknown>>): Promise<void> {
  const { dice, faults } = world;
  if (faults.strikes('request: repeated')) {
    world.start(world.sleep(dice.between(0, dice.pick([5000, world.scenario.stormMs]))).then(request));
  }
  for (let tries = 0; tries < 3 && !(await request()).value; tries++)
    await world.sleep(dice.between(1000, 60_000));
}
