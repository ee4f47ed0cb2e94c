import { EdgetideError, messageOf } from '../../lib/model/errors.ts';

export interface Finding {
  check: string;
  /** `warn` is a miss that this host can do without. */
  status: 'ok' | 'warn' | 'fail';
  detail: string;
  remedy?: string;
}

/** `look` returns what it found, or throws what is missing and its remedy. */
export async function examine(
  check: string,
  ifMissed: 'warn' | 'fail',
  look: () => string | Promise<string>,
): Promise<Finding> {
  try {
    return { check, status: 'ok', detail: await look() };
  } catch (error) {
    if (error instanceof EdgetideError) return { check, status: ifMissed, detail: error.problem, remedy: error.remedy };
    return { check, status: ifMissed, detail: messageOf(error) };
  }
}

export function miss(problem: string, remedy: string): never {
  throw new EdgetideError('unavailable', problem, remedy);
}
