import { setTimeout as sleep } from 'node:timers/promises';
import { answers200, type Name, resolverFor } from './web.ts';

const LIMIT_MS = 300_000;

export interface Step extends Name {
  /** Clients per second. */
  before: number;
  after: number;
  /** When the rate changes, in Unix milliseconds. */
  at: number;
  /** The instances that the higher rate needs. */
  enough: number;
}

/** Milliseconds from the step until a client is told of enough instances. Clients arrive as a Poisson stream. */
export async function loadStep(step: Step): Promise<number> {
  const resolver = resolverFor(step);
  const stepAt = performance.now() + step.at - Date.now();
  const visits: Promise<boolean>[] = [];
  let enoughAt: number | undefined;
  const visit = async (): Promise<boolean> => {
    const addresses = await resolver.resolve4(step.name).catch(() => []);
    if (addresses.length >= step.enough) enoughAt ??= performance.now();
    return addresses[0] !== undefined && answers200(addresses[0], AbortSignal.timeout(10_000));
  };

  for (let due = performance.now(); enoughAt === undefined && due < stepAt + LIMIT_MS; ) {
    const gap = (-Math.log(1 - Math.random()) * 1000) / (due < stepAt ? step.before : step.after);
    due += gap;
    const early = due - performance.now();
    if (early > 0) await sleep(early);
    visits.push(visit());
  }
  const failures = (await Promise.all(visits)).filter((served) => !served).length;
  if (failures > 0) throw new Error(`${failures} of ${visits.length} clients of ${step.name} got no 200.`);
  if (enoughAt === undefined) throw new Error(`${step.name} did not grow enough in ${LIMIT_MS / 1000} s.`);
  if (enoughAt < stepAt) throw new Error(`${step.name} had grown before the step.`);
  return enoughAt - stepAt;
}
