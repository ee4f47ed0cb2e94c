import { setTimeout as sleep } from 'node:timers/promises';
import { answers200, type Name, resolverFor } from './web.ts';

const PATIENCE_MS = 15_000;

export interface Crowd extends Name {
  /** The address that every other client has kept, beginning with the first. The rest look the name up. */
  cached: string;
  clients: number;
  /** The clients arrive evenly over this time. */
  overMs: number;
}

export interface CrowdResult {
  failed: number;
  /** From the first client's arrival to the first 200. Absent if all failed. */
  firstMs?: number;
}

/** Each client fetches the front page once, and never tries again. */
export async function crowd({ cached, clients, overMs, ...inDns }: Crowd): Promise<CrowdResult> {
  const resolver = resolverFor(inDns);
  const began = performance.now();
  const visit = async (index: number): Promise<number[]> => {
    if (index > 0) await sleep((index * overMs) / clients);
    const [address] = index % 2 === 0 ? [cached] : await resolver.resolve4(inDns.name).catch(() => []);
    const isServed = address && (await answers200(address, AbortSignal.timeout(PATIENCE_MS), inDns.name));
    return isServed ? [performance.now() - began] : [];
  };
  const served = (await Promise.all(Array.from({ length: clients }, (_, index) => visit(index)))).flat();
  return { failed: clients - served.length, firstMs: served.length > 0 ? Math.min(...served) : undefined };
}
