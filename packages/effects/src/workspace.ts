import { cp, lstat, mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join, resolve } from 'node:path';
import { QueueError, count, printable, quote, sameName } from '@work-queue/ledger';
import type { ChangedFile } from '@work-queue/schemas';
import createDebug from 'debug';
import { simpleGit } from 'simple-git';

const INHERITED = /^(PATH|HOME|XDG_CONFIG_HOME|SYSTEMROOT|TE?MP(DIR)?|LD_LIBRARY_PATH|DEVELOPER_DIR)$/i;
const SUBMODULE = '160000';

/** The part of a `create_pull_request` output that comes from the workspace. */
export interface WorkspaceChanges {
  base_commit: string;
  files: ChangedFile[];
}

/** The declared `create_pull_request` output has these. */
export interface ChangeLimits {
  maxFiles: number;
  maxBytes: number;
}

type Git = (...args: string[]) => Promise<Buffer>;

function gitIn(folder: string, variables: Record<string, string> = {}): Git {
  // Under DEBUG=* the library would print each file, secrets included.
  if (createDebug.enabled('simple-git')) createDebug.enable(`${createDebug.disable()},-simple-git*`);
  const inherited = Object.entries(process.env).filter(([name]) => INHERITED.test(name));
  const environment = { ...Object.fromEntries(inherited), ...variables };
  return async (...args) => {
    let output = Buffer.alloc(0);
    try {
      await simpleGit({
        baseDir: folder,
        allowEnvironment: Object.keys(environment),
        completion: { onClose: true, onExit: false },
        // The library would decode the output as text, and pass a failure that printed nothing.
        errors: (error, { exitCode, stdOut }) => {
          output = Buffer.concat(stdOut);
          return error ?? (exitCode === 0 ? undefined : Buffer.from(`exit status ${exitCode}`));
        },
      })
        .env(environment)
        .raw(args);
    } catch (error) {
      const [reason = ''] = (error as Error).message.trim().split('\n');
      throw new QueueError(
        'workspace_unreadable',
        `Git could not read the workspace ${folder}: ${printable(reason)}. A pull request needs a checkout there.`,
      );
    }
    return output;
  };
}

const textOf = async (output: Promise<Buffer>): Promise<string> => (await output).toString().trimEnd();

/** The commit that was checked out: the newest in HEAD's line that came from the server, so not the worker's own. */
async function baseOf(git: Git, head: string): Promise<string> {
  const range = ['HEAD', '--not', '--remotes', 'FETCH_HEAD', '--'];
  const own = await textOf(git('rev-list', '--first-parent', '--parents', '--ignore-missing', ...range));
  return own.split('\n').at(-1)?.split(' ')[1] ?? head;
}

async function locate(workspace: string): Promise<{ root: string; index: string; base: string }> {
  const git = gitIn(workspace);
  const facts = await textOf(git('rev-parse', '--show-toplevel', '--git-path', 'index', 'HEAD'));
  const [root = '', index = '', head = ''] = facts.split('\n');
  return { root, index: resolve(workspace, index), base: await baseOf(git, head) };
}

/** The commit that `captureChanges` and `discardChanges` would start from now. */
export async function checkedOutCommit(workspace: string): Promise<string> {
  return (await locate(workspace)).base;
}

/** The repositories, as OWNER/NAME, that the checkout's remotes name on this server, over HTTP or SSH. */
export async function remoteRepositories(workspace: string, serverUrl: string): Promise<string[]> {
  const listing = await textOf(gitIn(workspace)('remote', '--verbose'));
  const remotes = listing.matchAll(/([\w.-]+)(?::\d+)?[:/]([\w-]+\/[\w.-]+?)(?:\.git)?\/? \(fetch\)/g);
  const { hostname } = new URL(serverUrl);
  return Array.from(remotes).flatMap(([, host = '', name = '']) => (sameName(host, hostname) ? name : []));
}

function checkLimits(
  files: readonly { path: string; size: number }[],
  { maxFiles, maxBytes }: ChangeLimits,
): void {
  const bytes = files.reduce((sum, { size }) => sum + size, 0);
  if (files.length <= maxFiles && bytes <= maxBytes) return;
  const largest = files.toSorted((a, b) => b.size - a.size).slice(0, 3);
  throw new QueueError(
    'workspace_too_large',
    `The workspace has at least ${count(files.length, 'changed file')} of ${count(bytes, 'byte')}, such as ${largest.map(({ path }) => quote(path)).join(', ')}. max-files is ${maxFiles} and max-bytes is ${maxBytes}. Undo some changes, or ignore build output in .gitignore.`,
  );
}

/** Stops before Git would hash and store a huge file or a folder of dependencies. */
async function checkUntracked(paths: readonly string[], root: string, limits: ChangeLimits): Promise<void> {
  const sizes = paths.slice(0, limits.maxFiles + 1).map(async (path) => {
    // A name that isn't UTF-8 can't be opened from here; the check of the output refuses it.
    const stats = await lstat(join(root, path)).catch(() => undefined);
    return { path, size: stats?.size ?? 0 };
  });
  checkLimits(await Promise.all(sizes), limits);
}

async function addEverything(git: Git, root: string, limits: ChangeLimits): Promise<void> {
  const untracked = (await git('ls-files', '-z', '--others', '--exclude-standard')).toString().split('\0');
  // Git lists another checkout inside this one as a folder. It is no change to this repository.
  const checkouts = untracked.filter((path) => path.endsWith('/'));
  await checkUntracked(
    untracked.filter((path) => path !== '' && !path.endsWith('/')),
    root,
    limits,
  );
  await git(
    'add',
    '--all',
    '--verbose',
    '--',
    '.',
    ...checkouts.map((path) => `:(exclude,literal)${path.slice(0, -1)}`),
  );
}

/**
 * How the workspace differs from the commit that was checked out: the worker's own commits, and its staged,
 * unstaged and untracked files. Ignored files are left out. The workspace and its index stay as they are.
 */
export async function captureChanges(
  workspace: string,
  limits: ChangeLimits = { maxFiles: 300, maxBytes: 10_485_760 },
): Promise<WorkspaceChanges> {
  const { root, index, base } = await locate(workspace);
  const scratch = await mkdtemp(join(tmpdir(), 'work-queue-index-'));
  try {
    // Git trusts an entry only if it is older than the index, so the copy must not look newer than it is.
    await cp(index, join(scratch, 'index'), { preserveTimestamps: true });
    const git = gitIn(root, { GIT_INDEX_FILE: join(scratch, 'index') });
    await addEverything(git, root, limits);
    const listing = await git('diff-index', '--cached', '--raw', '-z', '--no-renames', base, '--');
    const entries = Array.from(
      listing.toString().matchAll(/:(\d+) (\d+) \w+ (\w+) \w+\0([^\0]+)\0/g),
      ([, oldMode, mode = '', blob = '', path = '']) => ({ oldMode, mode, blob, path, size: 0 }),
    );
    checkLimits(entries, limits);

    const files: ChangedFile[] = [];
    for (const entry of entries) {
      const { oldMode, mode, blob, path } = entry;
      if (mode === SUBMODULE || oldMode === SUBMODULE) {
        throw new QueueError(
          'workspace_has_submodule',
          `${quote(path)} is a submodule, which this output can't change. Undo its change.`,
        );
      }
      const file = { path, mode } as ChangedFile;
      files.push(file);
      if (file.mode === '000000') continue;
      entry.size = Number(await textOf(git('cat-file', '-s', blob)));
      checkLimits(entries, limits);
      file.content = (await git('cat-file', 'blob', blob)).toString('base64');
    }
    return { base_commit: base, files };
  } finally {
    await rm(scratch, { recursive: true, force: true });
  }
}

/**
 * Puts the workspace back to the commit that was checked out, so that the next Claim starts clean. It removes
 * all that `captureChanges` would take, and keeps ignored files.
 */
export async function discardChanges(workspace: string, base?: string): Promise<void> {
  const found = await locate(workspace);
  const git = gitIn(found.root);
  // Once under the worker's .gitignore and once under the original, so that neither hides a leftover.
  await git('clean', '--force', '-d');
  await git('reset', '--hard', '--recurse-submodules', base ?? found.base, '--');
  await git('clean', '--force', '-d');
}
