import { randomInt } from 'node:crypto';
import { createSocket } from 'node:dgram';
import type { Resolver } from 'node:dns/promises';
import { connect, isIPv4, isIPv6 } from 'node:net';
import { Packet, type Resource } from 'dns2';
import { miss } from '../../agent/doctor/finding.ts';
import { EDNS_UDP_BYTES, type Transport } from '../../dns-lb/write-reply.ts';
import { codeOf, messageOf } from '../../lib/model/errors.ts';
import { relativeTo } from '../../lib/model/hostname.ts';
import { canonicalAddress } from './checked-server.ts';

const DNS_PORT = 53;
const LIMIT_MS = 3000;
const RESEND_MS = 1000;

/** Sends one query without recursion to port 53. Node's resolver is no use, as it hides referrals and flags. */
export async function queryDns(address: string, name: string, type: number, transport: Transport): Promise<Packet> {
  const query = new Packet();
  query.header.id = randomInt(2 ** 16);
  query.questions = [new Packet.Question(name, type, Packet.CLASS.IN)];
  query.additionals = [Packet.Resource.EDNS([], { udpPayloadSize: EDNS_UDP_BYTES })];
  const exchange = transport === 'udp' ? overUdp : overTcp;
  const ended = new AbortController();
  const late = Promise.withResolvers<never>();
  const timer = setTimeout(() => late.reject(new Error(`no reply in ${LIMIT_MS / 1000} s`)), LIMIT_MS);
  try {
    const reply = Packet.parse(await Promise.race([exchange(address, query.toBuffer(), ended.signal), late.promise]));
    return reply.header.tc && transport === 'udp' ? await queryDns(address, name, type, 'tcp') : reply;
  } finally {
    clearTimeout(timer);
    ended.abort();
  }
}

function overUdp(address: string, query: Buffer, signal: AbortSignal): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const socket = createSocket({ type: isIPv6(address) ? 'udp6' : 'udp4', signal });
    socket.on('error', reject);
    socket.on('message', (reply) => reply.subarray(0, 2).equals(query.subarray(0, 2)) && resolve(reply));
    socket.on('connect', () => {
      const timer = setInterval(() => socket.send(query), RESEND_MS);
      signal.addEventListener('abort', () => clearInterval(timer));
      socket.send(query);
    });
    socket.connect(DNS_PORT, address);
  });
}

function overTcp(host: string, query: Buffer, signal: AbortSignal): Promise<Buffer> {
  return new Promise((resolve, reject) => {
    const socket = connect({ host, port: DNS_PORT, signal });
    socket.on('error', reject);
    socket.write(Buffer.concat([Buffer.of(query.length >> 8, query.length & 0xff), query]));
    Packet.readStream(socket).then(resolve, reject);
  });
}

const { TYPE, RCODE } = Packet;
const DS = 43;

export interface ListedServer {
  name: string;
  /** True if the server's name is inside the zone, so that its addresses are the parent's glue records. */
  needsGlue: boolean;
  addresses: string[];
}

/** The delegation as the parent zone's own servers give it, so that no cache can have made it stale. */
export interface Referral {
  parent: string;
  servers: ListedServer[];
  hasDs: boolean;
  /** True if all the parent's servers list the same names. */
  isUnanimous: boolean;
}

export async function referralFor(zone: string, resolver: Resolver): Promise<Referral> {
  const { parent, names } = await parentOf(zone, resolver);
  const addresses = await Promise.all(names.map((name) => addressesOf(name, resolver)));
  const asked = addresses.flatMap((all) => all.find(isIPv4) ?? all[0] ?? []).map((address) => askParent(address, zone));
  const replies = (await Promise.allSettled(asked)).flatMap((one) => (one.status === 'fulfilled' ? [one.value] : []));
  const [longest] = replies.toSorted((a, b) => b.listed.length - a.listed.length);
  if (!longest) {
    const problem = `No name server of ${parent} answers (${names.join(', ')}).`;
    miss(problem, 'Let this machine send to port 53, UDP and TCP.');
  }
  const servers = longest.listed.map(async (name) => {
    const needsGlue = relativeTo(zone, name) !== undefined;
    const glue = longest.glue.filter((record) => record.name.toLowerCase() === name);
    const glued = glue.flatMap(({ address }) => (address ? canonicalAddress(address) : []));
    return { name, needsGlue, addresses: needsGlue ? glued : await addressesOf(name, resolver) };
  });
  return {
    parent,
    servers: await Promise.all(servers),
    hasDs: replies.some(({ hasDs }) => hasDs),
    isUnanimous: replies.every(({ listed }) => listed.join() === longest.listed.join()),
  };
}

async function parentOf(zone: string, resolver: Resolver): Promise<{ parent: string; names: string[] }> {
  const labels = zone.split('.');
  for (let start = 1; start < labels.length; start++) {
    const parent = labels.slice(start).join('.');
    const names = await resolver.resolveNs(parent).catch((error: unknown): string[] => {
      if (codeOf(error) === 'ENODATA' || codeOf(error) === 'ENOTFOUND') return [];
      const problem = `The name servers of ${parent} cannot be looked up (${codeOf(error) ?? messageOf(error)}).`;
      return miss(problem, 'Check this machine’s resolver, or name another with --resolver.');
    });
    if (names.length > 0) return { parent, names };
  }
  return miss(`No zone above ${zone} exists.`, 'Use a domain that you own, or a name under it.');
}

async function addressesOf(name: string, resolver: Resolver): Promise<string[]> {
  const found = await Promise.allSettled([resolver.resolve4(name), resolver.resolve6(name)]);
  return found.flatMap((one) => (one.status === 'fulfilled' ? one.value.map(canonicalAddress) : []));
}

type ParentReply = { listed: string[]; glue: Resource[]; hasDs: boolean };

async function askParent(address: string, zone: string): Promise<ParentReply> {
  const [referral, signing] = await Promise.all([
    queryDns(address, zone, TYPE.NS, 'udp'),
    queryDns(address, zone, DS, 'udp'),
  ]);
  const { rcode } = referral.header;
  if (rcode !== RCODE.NOERROR && rcode !== RCODE.NXDOMAIN) throw new Error(`${address} does not serve the parent.`);
  // A server that holds both the zone and its parent puts the NS records in the answer section.
  const ofZone = [...referral.authorities, ...referral.answers].filter(({ name }) => name.toLowerCase() === zone);
  return {
    listed: [...new Set(ofZone.flatMap(({ ns }) => ns?.toLowerCase() ?? []))].sort(),
    glue: referral.additionals.filter(({ type }) => type === TYPE.A || type === TYPE.AAAA),
    hasDs: signing.answers.some(({ type }) => type === DS),
  };
}
