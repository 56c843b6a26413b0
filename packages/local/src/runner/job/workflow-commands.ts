import type { Variables } from '../types.ts';
import type { JobLog } from './job-log.ts';

interface WorkflowCommand {
  name: string;
  properties: Variables;
  data: string;
}

const COMMANDS = new Set([
  ...['set-output', 'save-state', 'add-mask', 'stop-commands', 'set-env', 'add-path'],
  ...['debug', 'notice', 'warning', 'error', 'group', 'endgroup', 'echo', 'add-matcher', 'remove-matcher'],
]);

/** `::name key=value,key=value::data` starts a line. The older `##[name key=value;]data` can be anywhere. */
const FORMS = [
  {
    pattern: /^\s*::(.*?)::(.*)$/s,
    separator: ',',
    inProperty: /%(0D|0A|3A|2C|25)/g,
    inData: /%(0D|0A|25)/g,
  },
  {
    pattern: /##\[([^\]]*)\](.*)$/s,
    separator: ';',
    inProperty: /%(0D|0A|3B|5D|25)/g,
    inData: /%(0D|0A|3B|5D|25)/g,
  },
];

function parseCommand(line: string, isKnown: (name: string) => boolean): WorkflowCommand | undefined {
  for (const { pattern, separator, inProperty, inData } of FORMS) {
    const [, head = '', data = ''] = pattern.exec(line) ?? [];
    const [name = '', ...rest] = head.split(' ');
    if (!isKnown(name.toLowerCase())) continue;
    const properties: Variables = {};
    for (const property of rest.join(' ').trim().split(separator)) {
      const [key = '', ...value] = property.split('=');
      properties[key] = value.join('=').replace(inProperty, decodeURIComponent);
    }
    return { name: name.toLowerCase(), properties, data: data.replace(inData, decodeURIComponent) };
  }
  return undefined;
}

/** Reads one step's standard output and standard error: obeys the commands there, and logs the rest. */
export class CommandReader {
  /** A command that can't be obeyed fails its step, whatever the exit status. */
  failed = false;
  private resumeToken: string | undefined;

  constructor(
    private readonly log: JobLog,
    private readonly step: { outputs: Variables; state: Variables },
    private readonly showDebug: boolean,
  ) {}

  read(line: string): void {
    const { resumeToken } = this;
    const command = parseCommand(line, (name) => (resumeToken ? name === resumeToken : COMMANDS.has(name)));
    if (command && !resumeToken) return this.obey(command);
    if (command) this.resumeToken = undefined;
    this.log.write(line);
  }

  private obey({ name, properties, data }: WorkflowCommand): void {
    switch (name) {
      case 'set-output':
      case 'save-state':
        if (!properties.name) return this.fail(`The ${name} command needs a name.`);
        this.step[name === 'set-output' ? 'outputs' : 'state'][properties.name] = data;
        return this.log.annotate('warning', `The ${name} command is deprecated. Use environment files.`);
      case 'add-mask':
        return this.log.masks.add(data);
      case 'stop-commands':
        return this.stop(data);
      case 'set-env':
      case 'add-path':
        return this.fail(`The ${name} command is disabled. Use environment files.`);
      case 'notice':
      case 'warning':
      case 'error':
        return this.log.annotate(name, data);
      case 'group':
      case 'endgroup':
        return this.log.write(`##[${name}]${data}`);
      case 'debug':
        if (this.showDebug) this.log.write(`##[debug]${data}`);
    }
  }

  private stop(token: string): void {
    const name = token.toLowerCase();
    if (name === '' || name === 'pause-logging' || COMMANDS.has(name)) {
      return this.fail('stop-commands needs a token that is not empty and not the name of a command.');
    }
    this.resumeToken = name;
    if (token.length > 6) this.log.masks.add(token);
    this.log.write(`::stop-commands::${token}`);
  }

  private fail(message: string): void {
    this.failed = true;
    this.log.annotate('error', message);
  }
}
