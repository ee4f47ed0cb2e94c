export const ERROR_KINDS = ['invalid', 'not-found', 'conflict', 'unauthorized', 'unavailable'] as const;
export type ErrorKind = (typeof ERROR_KINDS)[number];

/** A failure that the user can act on. Its message is the cause, then the remedy, each a full sentence. */
export class EdgetideError extends Error {
  override readonly name: string = 'EdgetideError';
  readonly kind: ErrorKind;
  readonly problem: string;
  readonly remedy: string;

  constructor(kind: ErrorKind, problem: string, remedy: string) {
    super(`${problem} ${remedy}`);
    this.kind = kind;
    this.problem = problem;
    this.remedy = remedy;
  }
}

export function refuseConflict(problem: string, remedy: string): never {
  throw new EdgetideError('conflict', problem, remedy);
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Returns the system's code for a failure, such as `ENOENT`. */
export function codeOf(error: unknown): string | undefined {
  const code = (error as { code?: unknown } | null | undefined)?.code;
  return typeof code === 'string' ? code : undefined;
}
