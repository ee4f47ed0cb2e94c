import { Packet, type Resource } from 'dns2';
import { relativeTo } from '../lib/model/hostname.ts';
import type { Lookup } from './lookup-counter.ts';
import type { ReplyKind } from './rate-limiter.ts';
import type { Query, Question } from './read-query.ts';
import { type EncodedRecord, type Found, type Resolution, resolve } from './resolve.ts';
import { FAMILIES, type Family, hasAddress, unpack, type Zone, type ZoneNode } from './zone.ts';

const { CLASS, RCODE, TYPE } = Packet;
const IXFR = 251;
const STANDARD_QUERY = 0;
const ADDRESS_TYPE: Record<Family, number> = { ipv4: TYPE.A, ipv6: TYPE.AAAA };
const ADDRESS_GIVING: number[] = [TYPE.A, TYPE.AAAA, TYPE.CNAME];
/** Eight AAAA records fit in 512 bytes under the longest name. */
const MAX_ADDRESSES = 8;
/** Only secondary servers read these, and there are none, so they are just conventional values. */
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

/** What a query is about, or the code that turns it down. */
export type Subject = (Resolution & { question: Question }) | number;

/** Has no effect, so a query can be judged by its subject before it takes a turn in a rotation. */
export function subjectOf(zone: Zone, { header, malformed, question, edns }: Query): Subject {
  if (header.opcode !== STANDARD_QUERY) return RCODE.NOTIMP;
  if (malformed) return RCODE.FORMERR;
  if (edns && edns.version > 0) return RCODE.BADVERS;
  if (!question) return RCODE.FORMERR;

  const name = relativeTo(zone.origin, question.name);
  const transfer = question.type === TYPE.AXFR || question.type === IXFR;
  if (name === undefined || question.class !== CLASS.IN || transfer) return RCODE.REFUSED;
  return { question, ...resolve(zone, question.name, question.type, header.rd === 1) };
}

export function kindOf(subject: Subject): ReplyKind {
  if (typeof subject === 'number') return 'error';
  if (subject.end === 'missing') return 'missing';
  return lookupOf(subject) ? 'addresses' : 'other';
}

/** Does no I/O; its one effect is to advance the rotation that it draws from. */
export function answer(zone: Zone, subject: Subject): Answer {
  const bare = bareAnswer(subject);
  if (typeof subject === 'number') return bare;
  const { chain, name, end, question } = subject;
  if (end === 'onward') return { ...bare, statics: chain };
  // Never cached, as the service may be applied a moment later.
  if (end === 'missing') return { ...bare, statics: chain, authorities: [soa(zone, 0)] };

  const answers = recordsFor(zone, end, name, question.type);
  const statics = answers.length > 0 ? [] : staticsFor(zone, end, question.type).map((body) => ({ owner: name, body }));
  // Nor is "nothing is ready": the first instance must be found at once.
  const isSettled = hasAddress(end.node) || (!end.node.counted && end.owner.statics !== undefined);
  const authorities = answers.length + statics.length > 0 ? [] : [soa(zone, isSettled ? zone.ttl : 0)];
  const glue = answers[0]?.type === TYPE.NS && { glue: glueOf(zone) };
  return { ...bare, statics: [...chain, ...statics], answers, authorities, ...glue };
}

/** A server whose name has static records is left for the resolver to look up. */
function glueOf(zone: Zone): Resource[] {
  return zone.nameServers.flatMap((hostname) => {
    const name = relativeTo(zone.origin, hostname);
    const owner = name === undefined ? undefined : zone.nodes.get(name);
    if (!owner || owner.statics) return [];
    const node = zone.answering(owner);
    return FAMILIES.flatMap((family) =>
      node[family].all().map((packed) => record(hostname, ADDRESS_TYPE[family], zone.ttl, { address: unpack(packed) })),
    );
  });
}

/** The response code, without any record. */
export function bareAnswer(subject: Subject): Answer {
  if (typeof subject === 'number') return { rcode: subject, authoritative: false, answers: [], authorities: [] };
  const rcode = subject.end === 'missing' ? RCODE.NXDOMAIN : RCODE.NOERROR;
  return { rcode, authoritative: true, answers: [], authorities: [] };
}

function recordsFor(zone: Zone, { owner, node }: Found, name: string, type: number): Resource[] {
  // ANY gets one set of records, not all of them (RFC 8482, 4.1).
  const wants = (candidate: number): boolean => type === candidate || type === TYPE.ANY;
  if (owner.name === '' && wants(TYPE.SOA)) return [soa(zone, zone.ttl)];
  if (owner.name === '' && wants(TYPE.NS)) return zone.nameServers.map((ns) => record(name, TYPE.NS, zone.ttl, { ns }));
  // The owner knows the server's public address better than the socket does.
  if (!node.counted && FAMILIES.some((family) => owner.statics?.sets.has(ADDRESS_TYPE[family]))) return [];

  const family = FAMILIES.find((candidate) => wants(ADDRESS_TYPE[candidate]) && node[candidate].size > 0);
  if (!family) return startingRecords(node, name, type);
  const addresses = node[family].next(addressLimit(zone)).map(unpack);
  return addresses.map((address) => record(name, ADDRESS_TYPE[family], zone.ttl, { address }));
}

function staticsFor(zone: Zone, { owner, node }: Found, type: number): Buffer[] {
  const takesNoCname = owner.name === '' || zone.isNameServer(owner.name);
  const isHidden = (held: number): boolean =>
    node.counted ? ADDRESS_GIVING.includes(held) : takesNoCname && held === TYPE.CNAME;
  const sets = [...(owner.statics?.sets ?? [])];
  return sets.find(([held]) => (held === type || type === TYPE.ANY) && !isHidden(held))?.[1] ?? [];
}

/** Uncached, one address defeats clients that sort. Cached, one address would take all of a resolver's clients. */
export function addressLimit({ ttl }: Zone): number {
  return ttl === 0 ? 1 : MAX_ADDRESSES;
}

/** The one exception to ready-only. It is never cached, since the instance may yet fail. */
function startingRecords(node: ZoneNode, name: string, type: number): Resource[] {
  const family = familyOf(type);
  if (!family || !node.starting || hasAddress(node)) return [];
  return node.starting[family].next(1).map((address) => record(name, type, 0, { address: unpack(address) }));
}

export function familyOf(type: number): Family | undefined {
  return FAMILIES.find((family) => ADDRESS_TYPE[family] === type);
}

/** An empty answer leads to no request, unless nothing is ready: then it is the demand that wakes the service. */
export function lookupOf(subject: Subject): Lookup | undefined {
  if (typeof subject === 'number' || typeof subject.end === 'string') return undefined;
  const { node } = subject.end;
  const family = familyOf(subject.question.type);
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
