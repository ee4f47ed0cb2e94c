import type { Resolver } from 'node:dns/promises';
import { isIPv4 } from 'node:net';
import { Packet, type Resource } from 'dns2';
import { miss } from '../../agent/doctor/finding.ts';
import { codeOf, messageOf } from '../../lib/model/errors.ts';
import { relativeTo } from '../../lib/model/hostname.ts';
import { ask } from './ask.ts';
import { plainAddress } from './subject.ts';

const { TYPE, RCODE } = Packet;
const DS = 43;
const CHECK_RESOLVER = 'Check this machine’s resolver, or name another with --resolver.';

export interface ListedServer {
  name: string;
  /** Its name is inside the zone, so its addresses are the parent's glue. */
  needsGlue: boolean;
  addresses: string[];
}

/** What the parent's own servers say, which no cache can have made stale. */
export interface Referral {
  parent: string;
  servers: ListedServer[];
  hasDs: boolean;
  /** The parent's servers all list the same names. */
  isUnanimous: boolean;
}

export async function referralFor(zone: string, resolver: Resolver): Promise<Referral> {
  const { parent, names } = await parentOf(zone, resolver);
  const addresses = await Promise.all(names.map((name) => addressesOf(name, resolver)));
  const asked = addresses.flatMap((all) => all.find(isIPv4) ?? all[0] ?? []).map((address) => askParent(address, zone));
  const replies = (await Promise.allSettled(asked)).flatMap((one) => (one.status === 'fulfilled' ? [one.value] : []));
  const [fullest] = replies.toSorted((a, b) => b.listed.length - a.listed.length);
  if (!fullest) {
    miss(
      `No name server of ${parent} answers (${names.join(', ')}).`,
      'Let this machine send to port 53, UDP and TCP.',
    );
  }
  const servers = fullest.listed.map(async (name) => {
    const needsGlue = relativeTo(zone, name) !== undefined;
    const glue = fullest.glue.filter((record) => record.name.toLowerCase() === name);
    const glued = glue.flatMap(({ address }) => (address ? plainAddress(address) : []));
    return { name, needsGlue, addresses: needsGlue ? glued : await addressesOf(name, resolver) };
  });
  return {
    parent,
    servers: await Promise.all(servers),
    hasDs: replies.some(({ hasDs }) => hasDs),
    isUnanimous: replies.every(({ listed }) => listed.join() === fullest.listed.join()),
  };
}

async function parentOf(zone: string, resolver: Resolver): Promise<{ parent: string; names: string[] }> {
  const labels = zone.split('.');
  for (let start = 1; start < labels.length; start++) {
    const parent = labels.slice(start).join('.');
    const names = await resolver.resolveNs(parent).catch((error: unknown): string[] => {
      if (codeOf(error) === 'ENODATA' || codeOf(error) === 'ENOTFOUND') return [];
      return miss(
        `The name servers of ${parent} cannot be looked up (${codeOf(error) ?? messageOf(error)}).`,
        CHECK_RESOLVER,
      );
    });
    if (names.length > 0) return { parent, names };
  }
  return miss(`No zone above ${zone} exists.`, 'Use a domain that you own, or a name under it.');
}

async function addressesOf(name: string, resolver: Resolver): Promise<string[]> {
  const found = await Promise.allSettled([resolver.resolve4(name), resolver.resolve6(name)]);
  return found.flatMap((one) => (one.status === 'fulfilled' ? one.value.map(plainAddress) : []));
}

async function askParent(
  address: string,
  zone: string,
): Promise<{ listed: string[]; glue: Resource[]; hasDs: boolean }> {
  const [referral, signing] = await Promise.all([ask(address, zone, TYPE.NS, 'udp'), ask(address, zone, DS, 'udp')]);
  const { rcode } = referral.header;
  if (rcode !== RCODE.NOERROR && rcode !== RCODE.NXDOMAIN) throw new Error(`${address} does not serve the parent.`);
  // A server that holds the zone as well as its parent answers, rather than refers.
  const ofZone = [...referral.authorities, ...referral.answers].filter(({ name }) => name.toLowerCase() === zone);
  return {
    listed: [...new Set(ofZone.flatMap(({ ns }) => ns?.toLowerCase() ?? []))].sort(),
    glue: referral.additionals.filter(({ type }) => type === TYPE.A || type === TYPE.AAAA),
    hasDs: signing.answers.some(({ type }) => type === DS),
  };
}
