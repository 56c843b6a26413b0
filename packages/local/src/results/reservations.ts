import type { Blobs, Content, Upload } from './blobs.ts';
import { type Call, TwirpError } from './twirp.ts';

/** Names that a job has taken, and whose content it has yet to finalize. */
export class Reservations<Details> {
  private readonly byName = new Map<string, { jobBackendId: string; upload: Upload; details: Details }>();

  constructor(private readonly blobs: Blobs) {}

  /** The upload URL, or nothing when another job has the name. A client that lost the reply asks again. */
  reserve({ job, origin }: Call, name: string, details: Details): string | undefined {
    const held = this.byName.get(name);
    if (held && held.jobBackendId !== job.jobBackendId) return undefined;
    held?.upload.close();
    const upload = this.blobs.openUpload(origin);
    this.byName.set(name, { jobBackendId: job.jobBackendId, upload, details });
    return upload.url;
  }

  /** Hands the uploaded content to `keep`, after which its upload URL is dead. */
  finalize<T>({ job }: Call, name: string, size: number, keep: (content: Content, details: Details) => T): T {
    const held = this.byName.get(name);
    if (held?.jobBackendId !== job.jobBackendId)
      throw new TwirpError('not_found', 'no such upload was started');
    const { content } = held.upload;
    if (content?.size !== size) {
      throw new TwirpError(
        'failed_precondition',
        `${content?.size ?? 'no'} bytes were uploaded, not ${size}`,
      );
    }
    const kept = keep(content, held.details);
    held.upload.close();
    this.byName.delete(name);
    return kept;
  }

  abandon(jobBackendId: string): void {
    for (const [name, held] of this.byName) {
      if (held.jobBackendId !== jobBackendId) continue;
      held.upload.close();
      this.byName.delete(name);
    }
  }
}
