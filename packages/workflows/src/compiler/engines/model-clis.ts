import type { EngineOptions } from '@work-queue/schemas';
import { TOOLSETS_VARIABLE } from '../../reading/worker-contract.ts';

const GITHUB_TOKEN_VARIABLE = 'GITHUB_PERSONAL_ACCESS_TOKEN';
export const JOB_TOKEN = '${{ github.token }}';

const GITHUB_SERVER = {
  command: 'docker',
  args: [
    ...['run', '-i', '--rm', '-e', GITHUB_TOKEN_VARIABLE, 'ghcr.io/github/github-mcp-server:v1.10.1'],
    ...[
      'stdio',
      '--read-only',
      `--toolsets=\${{ env.${TOOLSETS_VARIABLE} }}`,
      '--gh-host=${{ github.server_url }}',
    ],
  ],
};

export interface ModelCli {
  title: string;
  package: string;
  version: string;
  installFlags?: string[];
  /** The repository secrets that can authenticate it. Each is passed as the variable of the same name. */
  secrets: string[];
  /** The variables that describe GitHub's server to it. The description names the token, and never holds it. */
  githubServer: Record<string, string>;
  /** The command, a line at a time. It reads the prompt from standard input. */
  command(withGitHub: boolean): string[];
}

/** Copilot won't expand the server's own name for the token, so the token goes by another. */
const jsonGitHubServer = {
  WORK_QUEUE_GITHUB_TOKEN: JOB_TOKEN,
  WORK_QUEUE_GITHUB_MCP: JSON.stringify({
    mcpServers: {
      github: { ...GITHUB_SERVER, env: { [GITHUB_TOKEN_VARIABLE]: '${WORK_QUEUE_GITHUB_TOKEN}' } },
    },
  }),
};

/** Codex passes a server only the variables that are listed, and cancels calls that aren't approved beforehand. */
function codexServer({ command, args }: { command: string; args: string[] }, variable: string): string {
  return `{command="${command}",args=${JSON.stringify(args)},env_vars=["${variable}"],default_tools_approval_mode="approve",startup_timeout_sec=120,required=true}`;
}

export const QUEUE_SERVER = { command: 'work-queue', args: ['mcp'] };

export const MODEL_CLIS: Record<Exclude<EngineOptions['id'], 'command'>, ModelCli> = {
  copilot: {
    title: 'Copilot',
    package: '@github/copilot',
    version: '1.0.102',
    secrets: ['COPILOT_GITHUB_TOKEN'],
    githubServer: jsonGitHubServer,
    command: (withGitHub) => [
      'copilot --allow-all-tools --no-ask-user --no-auto-update --disable-builtin-mcps',
      '--secret-env-vars=COPILOT_GITHUB_TOKEN --additional-mcp-config "@$WORK_QUEUE_MCP_CONFIG"',
      ...(withGitHub ? ['--additional-mcp-config "$WORK_QUEUE_GITHUB_MCP"'] : []),
    ],
  },
  claude: {
    title: 'Claude Code',
    package: '@anthropic-ai/claude-code',
    version: '2.1.328',
    // Its install script puts the binary in place, and npm asks that such scripts be named.
    installFlags: ['--allow-scripts=@anthropic-ai/claude-code'],
    secrets: ['ANTHROPIC_API_KEY', 'CLAUDE_CODE_OAUTH_TOKEN'],
    githubServer: jsonGitHubServer,
    command: (withGitHub) => [
      // The checkout's own settings could run hooks with the engine's key.
      'claude --print --setting-sources user --strict-mcp-config --permission-mode dontAsk',
      `--allowedTools Bash,Edit,Glob,Grep,Read,Write,mcp__work-queue${withGitHub ? ',mcp__github' : ''}`,
      `--mcp-config "$WORK_QUEUE_MCP_CONFIG"${withGitHub ? ' "$WORK_QUEUE_GITHUB_MCP"' : ''}`,
    ],
  },
  codex: {
    title: 'Codex',
    package: '@openai/codex',
    version: '0.169.0',
    secrets: ['CODEX_API_KEY'],
    githubServer: {
      [GITHUB_TOKEN_VARIABLE]: JOB_TOKEN,
      WORK_QUEUE_GITHUB_MCP: codexServer(GITHUB_SERVER, GITHUB_TOKEN_VARIABLE),
    },
    command: (withGitHub) => [
      'codex exec --ephemeral --sandbox workspace-write --add-dir "$WORK_QUEUE_DIR"',
      `-c 'mcp_servers.work-queue=${codexServer(QUEUE_SERVER, 'WORK_QUEUE_DIR')}'`,
      ...(withGitHub ? ['-c "mcp_servers.github=$WORK_QUEUE_GITHUB_MCP"'] : []),
    ],
  },
};
