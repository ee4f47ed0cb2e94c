import ipaddr from 'ipaddr.js';
import { type Query, type Question, readQuery } from '../../dns-lb/read-query.ts';
import type { Transport } from '../../dns-lb/write-reply.ts';
import type { Endpoint } from '../../lib/model/resolver.ts';
import {
  type Address,
  CODE,
  codeOfReply,
  hasAnswers,
  isTruncated,
  passOn,
  questionFor,
  readFindings,
  TYPE,
  writeQuery,
  writeReply,
} from './messages.ts';
import type { Upstreams, Zone } from './upstreams.ts';

const MOST_ALIASES = 4;

/** The part of a lookup that depends on where the query came in. */
export interface QueryContext {
  upstreams: Upstreams;
  transport: Transport;
  hostResolvers: readonly Endpoint[];
  /** Behind NAT: the host's public address, which few routers lead back inside, and what to give in its place. */
  hairpin?: { from: string; to: string };
}

interface Lookup extends QueryContext {
  message: Buffer;
  query: Query;
  question: Question;
}

/** Returns the reply to one message from an instance, or undefined if it must get none. It never rejects. */
export async function answer(message: Buffer, context: QueryContext): Promise<Buffer | undefined> {
  const query = readQuery(message);
  if (!query) return undefined;
  const { question } = query;
  if (query.header.opcode !== 0) return writeReply(query, CODE.notImplemented);
  if (query.malformed || !question) return writeReply(query, CODE.malformed);
  const reply = await resolve({ ...context, message, query, question }).catch(() => undefined);
  return reply ?? writeReply(query, CODE.failure);
}

const wantsAddress = ({ type }: Question): boolean => type === TYPE.A || type === TYPE.AAAA;

function resolve(lookup: Lookup): Promise<Buffer | undefined> {
  const { upstreams, question } = lookup;
  const zone = upstreams.zoneOf(question.name);
  if (zone) return inZone(lookup, zone);
  const isBare = /^[a-z0-9-]+$/.test(question.name) && question.name !== 'localhost';
  return isBare && wantsAddress(question) ? bareName(lookup) : outside(lookup);
}

function outside({ upstreams, hostResolvers, message, transport }: Lookup): Promise<Buffer | undefined> {
  return upstreams.askHost(hostResolvers, message, transport);
}

/** While no name server answers, the host's resolvers may still find a name, but their denial proves nothing. */
async function outsideIfFound(lookup: Lookup): Promise<Buffer | undefined> {
  const reply = await outside(lookup);
  return reply && hasAnswers(reply) ? reply : undefined;
}

async function inZone(lookup: Lookup, zone: Zone): Promise<Buffer | undefined> {
  const { upstreams, query, question, transport, hairpin } = lookup;
  const reply = await upstreams.askZone(zone, question.bytes, transport, query);
  if (!reply) return outsideIfFound(lookup);
  if (!wantsAddress(question) || !hasAnswers(reply) || isTruncated(reply)) return passOn(query, reply);
  const { addresses } = readFindings(reply);
  const isComplete = addresses.length > 0 && !addresses.some((found) => isHairpin(found, hairpin));
  return isComplete ? passOn(query, reply) : withAddresses(lookup, reply);
}

/** `web` stands for `web.<zone>` if that exists. Unlike a search domain, this works with every C library and guest. */
async function bareName(lookup: Lookup): Promise<Buffer | undefined> {
  const { upstreams, question, transport } = lookup;
  for (const zone of upstreams.zones) {
    const reply = await upstreams.askZone(zone, questionFor(`${question.name}.${zone.name}`, question.type), transport);
    if (!reply) return outsideIfFound(lookup);
    if (codeOfReply(reply) === CODE.ok) return withAddresses(lookup, reply);
  }
  return outside(lookup);
}

/** Follows aliases too, which a name server leaves to resolvers once they lead out of its zone. */
async function withAddresses(lookup: Lookup, first: Buffer): Promise<Buffer | undefined> {
  const { upstreams, hostResolvers, query, question, transport, hairpin } = lookup;
  let reply: Buffer | undefined = first;
  let longest = Infinity;
  let isFinal = false;
  for (let step = 0; reply && step <= MOST_ALIASES; step++) {
    const { addresses, alias } = readFindings(reply);
    longest = Math.min(longest, alias?.ttl ?? Infinity);
    if (addresses.length > 0 || !alias || isFinal) {
      const given = addresses.map((found) => ({
        address: hairpin && isHairpin(found, hairpin) ? hairpin.to : found.address,
        ttl: Math.min(found.ttl, longest),
      }));
      return writeReply(query, codeOfReply(reply), given);
    }
    const next = questionFor(alias.name, question.type);
    const zone = upstreams.zoneOf(alias.name);
    isFinal = !zone;
    reply = await (zone
      ? upstreams.askZone(zone, next, transport)
      : upstreams.askHost(hostResolvers, writeQuery(next), transport));
  }
  return undefined;
}

function isHairpin({ address }: Address, hairpin: QueryContext['hairpin']): boolean {
  return hairpin !== undefined && ipaddr.parse(address).toString() === hairpin.from;
}
