import { isUtf8 } from 'node:buffer';
import type { TreeChange } from '@work-queue/github';
import { QueueError } from '@work-queue/ledger';
import type { ChangedFile } from '@work-queue/schemas';
import { DELETED } from '../checks/changed-files.ts';
import { isWithin } from '../checks/git-guards.ts';
import type { EffectScene } from '../delivery/scene.ts';
import type { Writer } from '../delivery/writer.ts';
import { bytesOf, digestOfTrees } from './tree-changes.ts';

/** A branch of one new commit. */
export type BranchCheck = {
  prefix: string;
  /** Without one, the commit starts a history of its own. */
  parent?: string;
  /** The digest of how the commit differs from its parent. */
  changes: string;
  /** A file that is written even if the parent has the same. */
  path?: string;
};

function trailerOf(scene: EffectScene): string {
  return `Work-Queue-Effect: ${scene.token()}`;
}

async function treeOf(
  commit: string | undefined,
  { github, repository }: EffectScene,
): Promise<string | undefined> {
  if (commit === undefined) return undefined;
  const found = await github.getCommit(repository, commit);
  if (found) return found.tree;
  throw new QueueError(
    'effect_base_missing',
    `The commit ${commit} is not in ${repository}, or the token can't read it. Check the base, and that the token has "contents: write" there.`,
  );
}

/** Stores the commit, which no ref names yet, and returns its SHA. */
export async function storeCommit(
  check: BranchCheck,
  { subject, files }: { subject: string; files: readonly ChangedFile[] },
  scene: EffectScene,
  writer: Writer,
): Promise<string> {
  const { github, repository } = scene;
  const before = await treeOf(check.parent, scene);
  const changes: TreeChange[] = [];
  for (const file of files) changes.push(await treeChange(file, scene, writer));

  // Where a file takes the place of a folder, or the reverse, the old one goes in a step of its own.
  const overlaps = (a: string, b: string): boolean => a !== b && (isWithin(a, b) || isWithin(b, a));
  const inTheWay = changes.filter(
    ({ path }, index) => files[index]?.mode === DELETED && files.some((other) => overlaps(path, other.path)),
  );
  const store = (entries: TreeChange[], base: string | undefined): Promise<string> =>
    writer.store('create_tree', () => github.createTree(repository, entries, base));
  const cleared = inTheWay.length > 0 ? await store(inTheWay, before) : before;
  const after = await store(
    changes.filter((change) => !inTheWay.includes(change)),
    cleared,
  );

  // A file that replaced a whole folder would remove paths that no check has seen.
  if ((await digestOfTrees(github, repository, { before, after }, check.path)) !== check.changes) {
    throw new QueueError(
      'effect_changes_differ',
      'The staged files, applied to their base commit, make other changes than those that were checked, so no branch was made. Run the Work again.',
    );
  }
  const commit = {
    message: `${subject}\n\n${trailerOf(scene)}\n`,
    tree: after,
    parents: check.parent === undefined ? [] : [check.parent],
  };
  return (await writer.store('create_commit', () => github.createCommit(repository, commit))).sha;
}

/** Text travels inside the tree's own request, which saves a call for each file. */
async function treeChange(file: ChangedFile, scene: EffectScene, writer: Writer): Promise<TreeChange> {
  const { path, mode } = file;
  if (mode === DELETED) return { path, mode: '100644', sha: null };
  const bytes = bytesOf(file);
  if (bytes.length > 0 && isUtf8(bytes) && !bytes.includes(0))
    return { path, mode, content: bytes.toString() };
  return {
    path,
    mode,
    sha: await writer.store('create_blob', () => scene.github.createBlob(scene.repository, bytes)),
  };
}

/** How to create the branch, and how to look for it. A ref is only ever created, never moved. */
export function branchCreation(
  branch: string,
  commit: string,
  { github, repository }: EffectScene,
): [string, () => Promise<string>, () => Promise<string | undefined>] {
  const ref = `refs/heads/${branch}`;
  return [
    'create_ref',
    () => github.createRef(repository, ref, commit).then(() => commit),
    async () => ((await github.getRef(repository, ref)) === commit ? commit : undefined),
  ];
}

/** The part of a commit that isn't what was asked for, if any. */
export async function commitDiffers(
  sha: string,
  check: BranchCheck,
  scene: EffectScene,
): Promise<string | undefined> {
  const { github, repository } = scene;
  const commit = await github.getCommit(repository, sha);
  if (!commit) throw new QueueError('effect_commit_unreadable', `The commit ${sha} can't be read yet.`);
  if (!commit.message.includes(trailerOf(scene)) || commit.parents.join() !== (check.parent ?? ''))
    return 'commit';
  const trees = { before: await treeOf(check.parent, scene), after: commit.tree };
  return (await digestOfTrees(github, repository, trees, check.path)) === check.changes ? undefined : 'files';
}
