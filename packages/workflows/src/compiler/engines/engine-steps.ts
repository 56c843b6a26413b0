import type { Mapping } from '../../emit/render.ts';
import { permissionsOf } from '../../reading/workflow-file.ts';
import type { Definition } from '../definition.ts';
import { fullPrompt } from '../prompt.ts';
import { JOB_TOKEN, MODEL_CLIS, QUEUE_SERVER, type ModelCli } from './model-clis.ts';

/** The directory is known only once `activate` has run, and a client passes a server few variables of its own. */
const QUEUE_CONFIG = JSON.stringify({
  mcpServers: { 'work-queue': { ...QUEUE_SERVER, env: { WORK_QUEUE_DIR: null } } },
}).replace('null', () => '${{ toJSON(env.WORK_QUEUE_DIR) }} ');

/** The steps of the agent's job that do the work. */
export function engineSteps(definition: Definition): Mapping[] {
  const { id } = definition.engine;
  return id === 'command' ? [commandStep(definition)] : modelSteps(definition, MODEL_CLIS[id]);
}

function commandStep({ role, engine, toolsets }: Definition): Mapping {
  const env = {
    ...(toolsets.length > 0 && { GH_TOKEN: JOB_TOKEN }),
    ...engine.env,
    ...(role === 'worker' && { WORK_QUEUE_SCRIPT: engine.run }),
  };
  return {
    name: 'Run the command',
    shell: 'bash',
    env: Object.keys(env).length > 0 ? env : undefined,
    run: role === 'worker' ? 'work-queue each -- bash -eo pipefail -c "$WORK_QUEUE_SCRIPT"' : engine.run,
  };
}

/** `work-queue local --engine` sets WORK_QUEUE_ENGINE, which takes the place of the CLI. */
function modelSteps(definition: Definition, cli: ModelCli): Mapping[] {
  const { engine, toolsets } = definition;
  const withGitHub = toolsets.length > 0;
  const command = [...cli.command(withGitHub), ...(engine.model ? [`--model '${engine.model}'`] : [])];
  const install = [...(cli.installFlags ?? []), `${cli.package}@${engine.version ?? cli.version}`];
  const script = [
    'export WORK_QUEUE_MCP_CONFIG="$RUNNER_TEMP/work-queue-mcp.json"',
    `printf '%s' "$WORK_QUEUE_MCP" > "$WORK_QUEUE_MCP_CONFIG"`,
    `printf '%b' "$WORK_QUEUE_PROMPT" > "$RUNNER_TEMP/work-queue-prompt.md"`,
    '# What the model prints is text, not workflow commands.',
    'resume="resume-$RANDOM$RANDOM$RANDOM$RANDOM"',
    'echo "::stop-commands::$resume"',
    `trap 'echo; echo "::$resume::"' EXIT`,
    'if [ -n "${WORK_QUEUE_ENGINE:-}" ]; then',
    '  bash -c "$WORK_QUEUE_ENGINE"',
    'else',
    `  ${command.join(' \\\n    ')}`,
    'fi < "$RUNNER_TEMP/work-queue-prompt.md"',
    '',
  ];
  return [
    {
      name: `Install ${cli.title}`,
      shell: 'bash',
      run: `[ -n "\${WORK_QUEUE_ENGINE:-}" ] || npm install --global ${install.join(' ')}`,
    },
    {
      name: `Run ${cli.title}`,
      shell: 'bash',
      env: {
        ...credentials(definition, cli),
        ...(withGitHub && cli.githubServer),
        ...engine.env,
        WORK_QUEUE_MCP: QUEUE_CONFIG,
        WORK_QUEUE_PROMPT: fullPrompt(definition),
      },
      run: script.join('\n'),
    },
  ];
}

function credentials({ engine, frontmatter }: Definition, cli: ModelCli): Mapping {
  const billedToJob =
    engine.id === 'copilot' && permissionsOf(frontmatter.permissions)?.['copilot-requests'] === 'write';
  const unset = cli.secrets.filter((name) => frontmatter.env?.[name] === undefined);
  return Object.fromEntries(unset.map((name) => [name, billedToJob ? JOB_TOKEN : `\${{ secrets.${name} }}`]));
}
