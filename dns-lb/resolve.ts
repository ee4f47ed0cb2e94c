import { Packet } from 'dns2';
import { relativeTo } from '../lib/model/hostname.ts';
import { LONGEST_CHAIN } from '../lib/model/record.ts';
import type { Zone, ZoneNode } from './zone.ts';

const { TYPE } = Packet;

export interface EncodedRecord {
  owner: string;
  /** All that follows the owner. */
  body: Buffer;
}

/** Where a name leads. */
export interface Resolution {
  /** The CNAME records on the way. */
  chain: EncodedRecord[];
  /** The whole name at their end. */
  name: string;
  /** What is there. With `onward`, the client is left to follow the last CNAME. */
  end: Found | 'missing' | 'onward';
}

export interface Found {
  /** Has the name's static records. */
  owner: ZoneNode;
  /** Has its rotations: for a service's host name, it is the service's node. */
  node: ZoneNode;
}

/**
 * Follows CNAME records inside the zone. A resolver trusts only the first of them and asks again for its target, so
 * only a stub is led on to a service's addresses. Otherwise one client would be counted twice, and take two turns.
 */
export function resolve(zone: Zone, asked: string, type: number, isStub: boolean): Resolution {
  const chain: EncodedRecord[] = [];
  for (let name = asked; ; ) {
    const relative = relativeTo(zone.origin, name);
    if (relative === undefined) return { chain, name, end: 'onward' };
    const owner = zone.match(relative);
    if (!owner) return { chain, name, end: 'missing' };
    const node = zone.answering(owner);
    const isForAddress = type === TYPE.A || type === TYPE.AAAA;
    if (node.counted && isForAddress && chain.length > 0 && !isStub) return { chain, name, end: 'onward' };

    const [body] = owner.statics?.sets.get(TYPE.CNAME) ?? [];
    const target = owner.statics?.target;
    // A changed zone can bring a CNAME to the name of a service or a name server, or to the apex, where it must not hide them.
    const isHidden = node.counted || relative === '' || zone.isNameServer(relative);
    if (!body || !target || isHidden || type === TYPE.CNAME || type === TYPE.ANY) {
      return { chain, name, end: { owner, node } };
    }
    chain.push({ owner: name, body });
    name = target;
    if (chain.length >= LONGEST_CHAIN || chain.some((link) => link.owner === target)) {
      return { chain, name, end: 'onward' };
    }
  }
}
