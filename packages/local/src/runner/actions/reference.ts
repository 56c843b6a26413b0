export interface ActionReference {
  /** `OWNER/REPO`. */
  repository: string;
  path: string;
  ref: string;
}

/** Reads `OWNER/REPO@REF` and `OWNER/REPO/PATH@REF`. */
export function parseReference(uses: string): ActionReference | undefined {
  const [, repository, path = '', ref] = /^([\w-]+\/[\w.-]+)(?:\/([^@]*))?@([^@]+)$/.exec(uses) ?? [];
  return repository && ref ? { repository, path, ref } : undefined;
}
