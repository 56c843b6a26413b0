import { type Submission, submit } from '@work-queue/queue';
import { ADMIN_LOGIN } from '../github/memory-github.ts';
import { nodesOf } from '../scenario/graphs.ts';
import { spawn } from '../world/process.ts';
import type { World } from '../world/world.ts';
import { duringStorm, insisting } from './timing.ts';

const REFUSALS = ['queue_full', 'admission_paused', 'work_queue_profile_not_approved'];

export async function producers(world: World): Promise<void> {
  const { dice, scenario } = world;

  function send(name: string, submission: Submission): Promise<void> {
    const login = dice.chance(0.3) ? ADMIN_LOGIN : undefined;
    return insisting(world, async () => {
      const ending = await spawn(world, name, { login, refusals: REFUSALS }, (ports) =>
        submit(ports, submission),
      );
      if (ending.value) world.emit('acknowledged', submission, ending.value);
      if (REFUSALS.includes(ending.error?.code)) world.reach(`submission: ${ending.error.code}`);
      return ending;
    });
  }

  async function produce(turn: number): Promise<void> {
    const name = `graph-${turn}`;
    const graph = { graph_id: name, nodes: nodesOf(world, name) };
    const requestId = dice.chance(0.5) ? name : undefined;
    const fill = dice.chance(0.3);
    await send(`submit ${name}`, { graphs: [{ ...graph, if_absent: true }], requestId, fill });
    if (!dice.chance(0.25)) return;

    // By now the first copy may be in the archive.
    await world.sleep(dice.between(0, scenario.stormMs));
    const nodes = graph.nodes.map((node) => ({ ...node, payload: { ...node.payload, edited: true } }));
    await send(`submit ${name} if absent`, { graphs: [{ ...graph, nodes, if_absent: true }], fill });
  }

  world.start(produce(0));
  duringStorm(world, scenario.submissions - 1, produce);
}
