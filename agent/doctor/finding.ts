import { EdgetideError, messageOf } from '../../lib/model/errors.ts';

export interface Finding {
  check: string;
  /** `warn` is a failure that the host can run with. */
  status: 'ok' | 'warn' | 'fail';
  detail: string;
  remedy?: string;
}

/** Returns what it found, or throws what is missing with its remedy. */
type Check = () => string | Promise<string>;
export type HostChecks = { required: Record<string, Check>; recommended?: Record<string, Check> };

export async function examine(check: string, ifMissed: 'warn' | 'fail', look: Check): Promise<Finding> {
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
