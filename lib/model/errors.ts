export const ERROR_KINDS = ['invalid', 'not-found', 'conflict', 'unauthorized', 'unavailable'] as const;
export type ErrorKind = (typeof ERROR_KINDS)[number];

/** A failure that the user can act on. Its message is the cause, then the remedy, each a full sentence. */
export class EdgetideError extends Error {
  override readonly name: string = 'EdgetideError';
  readonly kind: ErrorKind;
  readonly problem: string;
  readonly remedy: string;
  /** If the remedy is to choose from a list, its values, for a form to offer. */
  declare readonly choices?: string[];

  constructor(kind: ErrorKind, problem: string, remedy: string, choices?: string[]) {
    super(`${problem} ${remedy}`);
    this.kind = kind;
    this.problem = problem;
    this.remedy = remedy;
    if (choices) this.choices = choices;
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
