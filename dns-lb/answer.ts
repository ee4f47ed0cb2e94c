import { Packet, type Resource } from 'dns2';
import { relativeTo } from '../lib/model/hostname.ts';
import { LONGEST_CHAIN } from '../lib/model/record.ts';
import type { Lookup } from './lookup-counter.ts';
import type { ReplyKind } from './rate-limiter.ts';
import type { Query, Question } from './read-query.ts';
import { FAMILIES, type Family, hasAddress, unpack, type Zone, type ZoneNode } from './zone.ts';

const { CLASS, RCODE, TYPE } = Packet;
const IXFR = 251;
const STANDARD_QUERY = 0;
const ADDRESS_TYPE: Record<Family, number> = { ipv4: TYPE.A, ipv6: TYPE.AAAA };
const ADDRESS_GIVING: number[] = [TYPE.A, TYPE.AAAA, TYPE.CNAME];
/** Eight AAAA records fit in 512 bytes under the longest name. */
const MAX_ADDRESSES = 8;
/** Only zone transfers use these timers, and those are refused, so the values are just conventional. */
const SOA_TIMERS = { refresh: 3600, retry: 600, expiration: 604_800 };

export interface Answer {
  rcode: number;
  authoritative: boolean;
  /** Static records, which come before `answers`. */
  statics?: EncodedRecord[];
  answers: Resource[];
  authorities: Resource[];
  /** Addresses of the name servers in `answers`. They are left out of a reply that has no room for them. */
  glue?: Resource[];
}

/** What the zone has for a query, or the response code that rejects it. */
export type ResolvedQuery = (Resolution & { question: Question }) | number;

/** Has no side effect, so that the rate limit can be applied before a rotation advances. */
export function resolveQuery(zone: Zone, { header, malformed, question, edns }: Query): ResolvedQuery {
  if (header.opcode !== STANDARD_QUERY) return RCODE.NOTIMP;
  if (malformed) return RCODE.FORMERR;
  if (edns && edns.version > 0) return RCODE.BADVERS;
  if (!question) return RCODE.FORMERR;

  const name = relativeTo(zone.origin, question.name);
  const transfer = question.type === TYPE.AXFR || question.type === IXFR;
  if (name === undefined || question.class !== CLASS.IN || transfer) return RCODE.REFUSED;
  return { question, ...followCnames(zone, question.name, question.type, header.rd === 1) };
}

export function kindOf(resolved: ResolvedQuery): ReplyKind {
  if (typeof resolved === 'number') return 'error';
  if (resolved.end === 'missing') return 'missing';
  return lookupOf(resolved) ? 'addresses' : 'other';
}

/** Builds the answer. Its one side effect is to advance the rotation that it draws from. */
export function answer(zone: Zone, resolved: ResolvedQuery): Answer {
  const bare = bareAnswer(resolved);
  if (typeof resolved === 'number') return bare;
  const { chain, name, end, question } = resolved;
  if (end === 'unfollowed') return { ...bare, statics: chain };
  // NXDOMAIN gets TTL 0, as the service may be applied a moment later.
  if (end === 'missing') return { ...bare, statics: chain, authorities: [soa(zone, 0)] };

  const answers = recordsFor(zone, end, name, question.type);
  const statics = answers.length > 0 ? [] : staticsFor(zone, end, question.type).map((body) => ({ owner: name, body }));
  // So does an answer that is empty because nothing is ready: the first instance must be found at once.
  const isSettled = hasAddress(end.node) || (!end.node.counted && end.owner.statics !== undefined);
  const authorities = answers.length + statics.length > 0 ? [] : [soa(zone, isSettled ? zone.ttl : 0)];
  const glue = answers[0]?.type === TYPE.NS && { glue: glueOf(zone) };
  return { ...bare, statics: [...chain, ...statics], answers, authorities, ...glue };
}

/** Skips a server whose name has static records: the resolver will look that up. */
function glueOf(zone: Zone): Resource[] {
  return zone.nameServers.flatMap((hostname) => {
    const name = relativeTo(zone.origin, hostname);
    const owner = name === undefined ? undefined : zone.nodes.get(name);
    if (!owner || owner.statics) return [];
    const node = zone.addressNode(owner);
    return FAMILIES.flatMap((family) =>
      node[family].all().map((packed) => record(hostname, ADDRESS_TYPE[family], zone.ttl, { address: unpack(packed) })),
    );
  });
}

/** The response code, without any record. */
export function bareAnswer(resolved: ResolvedQuery): Answer {
  if (typeof resolved === 'number') return { rcode: resolved, authoritative: false, answers: [], authorities: [] };
  const rcode = resolved.end === 'missing' ? RCODE.NXDOMAIN : RCODE.NOERROR;
  return { rcode, authoritative: true, answers: [], authorities: [] };
}

function recordsFor(zone: Zone, { owner, node }: FoundName, name: string, type: number): Resource[] {
  // ANY gets one set of records, not all of them (RFC 8482, 4.1).
  const wants = (candidate: number): boolean => type === candidate || type === TYPE.ANY;
  if (owner.name === '' && wants(TYPE.SOA)) return [soa(zone, zone.ttl)];
  if (owner.name === '' && wants(TYPE.NS)) return zone.nameServers.map((ns) => record(name, TYPE.NS, zone.ttl, { ns }));
  // A static address overrides a name server's own, since the user knows its public address and the socket may not.
  if (!node.counted && FAMILIES.some((family) => owner.statics?.sets.has(ADDRESS_TYPE[family]))) return [];

  const family = FAMILIES.find((candidate) => wants(ADDRESS_TYPE[candidate]) && node[candidate].size > 0);
  if (!family) return startingRecords(node, name, type);
  const addresses = node[family].next(addressLimit(zone)).map(unpack);
  return addresses.map((address) => record(name, ADDRESS_TYPE[family], zone.ttl, { address }));
}

function staticsFor(zone: Zone, { owner, node }: FoundName, type: number): Buffer[] {
  const takesNoCname = owner.name === '' || zone.isNameServer(owner.name);
  const isHidden = (stored: number): boolean =>
    node.counted ? ADDRESS_GIVING.includes(stored) : takesNoCname && stored === TYPE.CNAME;
  const sets = [...(owner.statics?.sets ?? [])];
  return sets.find(([stored]) => (stored === type || type === TYPE.ANY) && !isHidden(stored))?.[1] ?? [];
}

/** At TTL 0, one address, so that clients that sort cannot all pick the same. A cache needs several to spread over. */
export function addressLimit({ ttl }: Zone): number {
  return ttl === 0 ? 1 : MAX_ADDRESSES;
}

/** The only case in which an unready instance is named. It gets TTL 0, since the instance may yet fail. */
function startingRecords(node: ZoneNode, name: string, type: number): Resource[] {
  const family = familyOf(type);
  if (!family || !node.starting || hasAddress(node)) return [];
  return node.starting[family].next(1).map((address) => record(name, type, 0, { address: unpack(address) }));
}

export function familyOf(type: number): Family | undefined {
  return FAMILIES.find((family) => ADDRESS_TYPE[family] === type);
}

/**
 * Returns the lookup to count as demand. An empty answer leads to no request, so it counts only if nothing is ready:
 * then it wakes the service.
 */
export function lookupOf(resolved: ResolvedQuery): Lookup | undefined {
  if (typeof resolved === 'number' || typeof resolved.end === 'string') return undefined;
  const { node } = resolved.end;
  const family = familyOf(resolved.question.type);
  if (!family || !node.counted) return undefined;
  return node[family].size > 0 || !hasAddress(node) ? { name: node.name, family } : undefined;
}

function soa({ origin, nameServer, serial }: Zone, ttl: number): Resource {
  const data = { primary: nameServer, admin: `hostmaster.${origin}`, serial, ...SOA_TIMERS, minimum: ttl };
  return record(origin, TYPE.SOA, ttl, data);
}

function record(name: string, type: number, ttl: number, data: Partial<Resource>): Resource {
  return new Packet.Resource({ name, type, class: CLASS.IN, ttl, ...data });
}

interface EncodedRecord {
  owner: string;
  /** The record in wire format, without its owner. */
  body: Buffer;
}

/** Where a name leads. */
interface Resolution {
  /** The CNAME records on the way. */
  chain: EncodedRecord[];
  /** The full name at the end of the chain. */
  name: string;
  /** What the zone has at that name. With `unfollowed`, the client must follow the last CNAME itself. */
  end: FoundName | 'missing' | 'unfollowed';
}

interface FoundName {
  /** The node with the name's static records. */
  owner: ZoneNode;
  /** The node with its addresses: for an alias, that of its service. */
  node: ZoneNode;
}

/**
 * Follows CNAME records inside the zone. A resolver trusts only the first of them and asks again for its target, so
 * only a stub is led on to a service's addresses. Otherwise one client would be counted twice, and take two turns.
 */
function followCnames(zone: Zone, asked: string, type: number, isStub: boolean): Resolution {
  const chain: EncodedRecord[] = [];
  for (let name = asked; ; ) {
    const relative = relativeTo(zone.origin, name);
    if (relative === undefined) return { chain, name, end: 'unfollowed' };
    const owner = zone.match(relative);
    if (!owner) return { chain, name, end: 'missing' };
    const node = zone.addressNode(owner);
    const isForAddress = type === TYPE.A || type === TYPE.AAAA;
    if (node.counted && isForAddress && chain.length > 0 && !isStub) return { chain, name, end: 'unfollowed' };

    const [body] = owner.statics?.sets.get(TYPE.CNAME) ?? [];
    const target = owner.statics?.target;
    // A change of zone can put a CNAME on a service, a name server or the apex, which it must not hide.
    const isHidden = node.counted || relative === '' || zone.isNameServer(relative);
    if (!body || !target || isHidden || type === TYPE.CNAME || type === TYPE.ANY) {
      return { chain, name, end: { owner, node } };
    }
    chain.push({ owner: name, body });
    name = target;
    if (chain.length >= LONGEST_CHAIN || chain.some((link) => link.owner === target)) {
      return { chain, name, end: 'unfollowed' };
    }
  }
}
