import type { TreeBranch, TreeTip } from '../ports.ts';
import { listTree } from './objects.ts';
import type { RemoteBranch } from './remote-branch.ts';

export function treeBranch(branch: RemoteBranch): TreeBranch {
  async function load(commit: string): Promise<TreeTip> {
    const entries = (await listTree(branch.repository, '-r', commit)).filter(({ kind }) => kind === 'file');
    const contents = await branch.readFiles(entries.map(({ id }) => id));
    return { commit, files: new Map(entries.map(({ path }, index) => [path, contents[index] as Buffer])) };
  }

  return { name: branch.name, read: () => branch.read(load), push: (change) => branch.push(change) };
}
