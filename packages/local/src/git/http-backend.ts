import { spawn } from 'node:child_process';
import { join } from 'node:path';
import { Readable } from 'node:stream';
import { bytesOf, type HttpReply, type HttpRequest } from '../http.ts';
import { gitLine } from './objects.ts';
import type { BareRepository } from './repository.ts';

/** `git http-backend`, run as a CGI program. Starting processes is most of what a small fetch costs. */
export class HttpBackend {
  private capabilities: HttpReply | undefined;

  private constructor(
    private readonly repository: BareRepository,
    private readonly program: string,
  ) {}

  static async of(repository: BareRepository): Promise<HttpBackend> {
    return new HttpBackend(repository, join(await gitLine(repository, ['--exec-path']), 'git-http-backend'));
  }

  /** `path` is the part after the repository's name. */
  async answer(path: string, request: HttpRequest): Promise<HttpReply> {
    const { method, url, headers } = request;
    // A fetch in protocol 2 starts by asking what the server can do. That names no ref, and so never changes.
    const asksCapabilities =
      `${method} ${path}${url.search}` === 'GET /info/refs?service=git-upload-pack' &&
      headers['git-protocol'] === 'version=2';
    if (!asksCapabilities) return this.run(path, request);
    if (!this.capabilities) {
      const reply = await this.run(path, request);
      this.capabilities = { ...reply, body: await bytesOf(reply) };
    }
    return this.capabilities;
  }

  private async run(path: string, request: HttpRequest): Promise<HttpReply> {
    const { repository } = this;
    const child = spawn(this.program, {
      cwd: repository.directory,
      stdio: ['pipe', 'pipe', 'ignore'],
      env: {
        ...repository.env,
        GIT_PROJECT_ROOT: repository.directory,
        GIT_HTTP_EXPORT_ALL: '1',
        GIT_PROTOCOL: request.headers['git-protocol'],
        PATH_INFO: path,
        REQUEST_METHOD: request.method,
        QUERY_STRING: request.url.search.slice(1),
        CONTENT_TYPE: request.headers['content-type'],
        CONTENT_LENGTH: String(request.body.length),
      },
    });
    child.on('error', (error) => child.stdout.destroy(error));
    // The backend may refuse without reading the request.
    child.stdin.on('error', () => undefined).end(request.body);

    const chunks = child.stdout[Symbol.asyncIterator]() as AsyncIterableIterator<Buffer>;
    let start = Buffer.alloc(0);
    while (!start.includes('\r\n\r\n')) {
      const chunk = await chunks.next();
      if (chunk.done) throw new Error('git http-backend ended without an answer');
      start = Buffer.concat([start, chunk.value]);
    }
    const headEnd = start.indexOf('\r\n\r\n');
    const fields = [...start.toString('latin1', 0, headEnd).matchAll(/^(.+?): (.*)$/gm)];
    const { status = '200', ...headers } = Object.fromEntries(
      fields.map(([, name = '', value = '']) => [name.toLowerCase(), value]),
    );
    const body = Readable.from(chunks, { objectMode: false }).on('close', () => child.stdout.destroy());
    body.unshift(start.subarray(headEnd + 4));
    return { status: Number.parseInt(status, 10), headers, body };
  }
}
