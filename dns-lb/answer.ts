import { Packet, type Resource } from 'dns2';
import type { Lookup } from './lookup-counter.ts';
import type { ReplyKind } from './rate-limiter.ts';
import type { Query, Question } from './read-query.ts';
import { FAMILIES, type Family, hasAddress, relativeName, unpack, type Zone, type ZoneNode } from './zone.ts';

const { CLASS, RCODE, TYPE } = Packet;
const IXFR = 251;
const STANDARD_QUERY = 0;
const ADDRESS_TYPE: Record<Family, number> = { ipv4: TYPE.A, ipv6: TYPE.AAAA };
/** Eight AAAA records fit in 512 bytes under the longest name. */
const MAX_ADDRESSES = 8;
/** Only secondary servers read these, and there are none, so they are just conventional values. */
const SOA_TIMERS = { refresh: 3600, retry: 600, expiration: 604_800 };

export interface Answer {
  rcode: number;
  authoritative: boolean;
  answers: Resource[];
  authorities: Resource[];
}

/** What a query is about, or the code that turns it down. */
export type Subject = { node: ZoneNode; question: Question } | number;

/** Has no effect, so a query can be judged by its subject before it takes a turn in a rotation. */
export function subjectOf(zone: Zone, { header, malformed, question, edns }: Query): Subject {
  if (header.opcode !== STANDARD_QUERY) return RCODE.NOTIMP;
  if (malformed) return RCODE.FORMERR;
  if (edns && edns.version > 0) return RCODE.BADVERS;
  if (!question) return RCODE.FORMERR;

  const name = relativeName(question.name, zone.origin);
  const transfer = question.type === TYPE.AXFR || question.type === IXFR;
  if (name === undefined || question.class !== CLASS.IN || transfer) return RCODE.REFUSED;
  const node = zone.nodes.get(name);
  return node ? { node, question } : RCODE.NXDOMAIN;
}

export function kindOf(subject: Subject): ReplyKind {
  if (typeof subject === 'number') return subject === RCODE.NXDOMAIN ? 'missing' : 'error';
  return lookupOf(subject.node, subject.question.type) ? 'addresses' : 'other';
}

/** Does no I/O; its one effect is to advance the rotation that it draws from. */
export function answer(zone: Zone, subject: Subject): Answer {
  // Never cached, as the service may be applied a moment later.
  if (subject === RCODE.NXDOMAIN) return { ...bareAnswer(subject), authorities: [soa(zone, 0)] };
  if (typeof subject === 'number') return bareAnswer(subject);

  const { node, question } = subject;
  const answers = recordsFor(zone, node, question);
  // Nor is "nothing is ready": the first instance must be found at once.
  const authorities = answers.length > 0 ? [] : [soa(zone, hasAddress(node) ? zone.ttl : 0)];
  return { rcode: RCODE.NOERROR, authoritative: true, answers, authorities };
}

/** The response code, without any record. */
export function bareAnswer(subject: Subject): Answer {
  const rcode = typeof subject === 'number' ? subject : RCODE.NOERROR;
  return { rcode, authoritative: rcode === RCODE.NOERROR || rcode === RCODE.NXDOMAIN, answers: [], authorities: [] };
}

function recordsFor(zone: Zone, node: ZoneNode, { name, type }: Question): Resource[] {
  // ANY gets one set of records, not all of them (RFC 8482, 4.1).
  const wants = (candidate: number): boolean => type === candidate || type === TYPE.ANY;
  if (node.name === '' && wants(TYPE.SOA)) return [soa(zone, zone.ttl)];
  if (node.name === '' && wants(TYPE.NS)) return [record(name, TYPE.NS, zone.ttl, { ns: zone.nameServer })];

  const family = FAMILIES.find((candidate) => wants(ADDRESS_TYPE[candidate]) && node[candidate].size > 0);
  if (!family) return startingRecords(node, name, type);
  const addresses = node[family].next(addressLimit(zone)).map(unpack);
  return addresses.map((address) => record(name, ADDRESS_TYPE[family], zone.ttl, { address }));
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
export function lookupOf(node: ZoneNode, type: number): Lookup | undefined {
  const family = familyOf(type);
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
