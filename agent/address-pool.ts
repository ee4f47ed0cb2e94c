import { EdgetideError } from '../lib/model/errors.ts';
import type { Subnet } from '../lib/support/addresses.ts';
import type { InstanceRecord } from './lifecycle.ts';

/** The last use of an address that was in DNS. */
export interface PastUse {
  service: string;
  /** No other service gets the address before this time. */
  heldUntil: number;
}

// Some resolvers keep an address for three times its TTL, and some clients for half a minute whatever the TTL.
const HOLD_TTLS = 4;
const LEAST_HOLD_SECONDS = 60;

export function pastUseOf(record: InstanceRecord, now: number): PastUse | undefined {
  if (record.readyAt === undefined) return undefined;
  return { service: record.spec.service, heldUntil: now + 1000 * Math.max(HOLD_TTLS * record.ttl, LEAST_HOLD_SECONDS) };
}

/**
 * Prefers the address that has rested longest. One that is still held goes only to its own service, whose
 * latecomers lose nothing by reaching a sibling.
 */
export function chooseAddress(
  subnet: Subnet,
  taken: ReadonlySet<string | undefined>,
  pastUses: ReadonlyMap<string, PastUse>,
  service: string,
  now: number,
): string {
  const heldUntil = (address: string): number => pastUses.get(address)?.heldUntil ?? 0;
  const free = subnet.addresses.filter((address) => !taken.has(address)).sort((a, b) => heldUntil(a) - heldUntil(b));
  const chosen = free.find((address) => heldUntil(address) <= now || pastUses.get(address)?.service === service);
  if (chosen !== undefined) return chosen;
  const why = free.length > 0 ? 'in use, or held because resolvers may still name it for another service' : 'in use';
  throw new EdgetideError('conflict', `Every address in ${subnet.cidr} is ${why}.`, 'Give the agent a larger subnet.');
}
