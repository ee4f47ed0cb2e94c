import ipaddr from 'ipaddr.js';
import { EdgetideError, refuseConflict } from '../../lib/model/errors.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { nameSchema } from '../../lib/model/fields.ts';
import { MOST_SITES, type Site, type SiteStatus, siteOfHost, siteRequestSchema } from '../../lib/model/site.ts';
import { quote, validate } from '../../lib/model/validate.ts';
import type { State } from '../state/index.ts';

/** Lists the sites, `default` included. */
export function listSites({ catalogue: { sites, hosts } }: State): SiteStatus[] {
  const bySite = Map.groupBy(hosts.values(), siteOfHost);
  return sites.all.map((site) => ({ ...site, hosts: (bySite.get(site.name) ?? []).map(({ name }) => name).sort() }));
}

/** Adds the site, or replaces all that it was. */
export function setSite(
  { store, catalogue }: State,
  name: string,
  input: unknown,
): Promise<Site & { warnings: string[] }> {
  return store.inTurn(async () => {
    const site = parseSite(name, input);
    const { sites } = catalogue;
    if (!sites.has(name) && sites.names.length > MOST_SITES) {
      throw new EdgetideError('invalid', `A fleet has at most ${MOST_SITES} sites.`, 'Remove one, or merge two.');
    }
    const others = sites.stored.filter((other) => other.name !== name);
    const own = new Set(site.networks);
    for (const other of others) {
      const shared = other.networks.find((network) => own.has(network));
      const remedy = `Take it out of ${other.name} first, or give a longer prefix, which wins.`;
      if (shared) refuseConflict(`The network ${shared} belongs to ${other.name}.`, remedy);
    }
    await catalogue.putSites([...others, site]);
    // Two sites that fall back on each other cannot both be set first.
    const unknown = site.fallback.filter((other) => !sites.has(other));
    return { ...site, warnings: unknown.map((other) => `There is no site ${other} yet, so it is passed over.`) };
  });
}

/** Removes a site that has no hosts. Its history stays. */
export function removeSite(state: State, name: string): Promise<void> {
  const { store, targets } = state;
  return store.inTurn(async () => {
    const { sites } = store.catalogue;
    if (sites.named(name) === DEFAULT_SITE) {
      throw new EdgetideError(
        'invalid',
        'The site default cannot be removed.',
        'It goes unused once it is the only one.',
      );
    }
    const [host] = listSites(state).find((site) => site.name === name)?.hosts ?? [];
    if (host) {
      const remedy = `Move it with \`edgetide host move ${host} SITE\`, or remove it.`;
      refuseConflict(`The site ${name} still has the host ${host}.`, remedy);
    }
    const others = sites.stored.filter((other) => other.name !== name);
    await state.catalogue.putSites(
      others.map((other) => ({ ...other, fallback: other.fallback.filter((each) => each !== name) })),
    );
    targets.forgetSite(name);
  });
}

function parseSite(name: string, input: unknown): Site {
  validate(nameSchema, name, { name: 'The site’s name', remedy: 'Choose one such as north.' });
  const asked = validate(siteRequestSchema, input, {
    name: 'The site',
    remedy: 'docs/reference/api.md lists its fields.',
  });
  if (name === DEFAULT_SITE && asked.networks.length > 0) {
    const problem = 'The site default has the clients that no other site has, so it takes no networks.';
    throw new EdgetideError('invalid', problem, 'Give it only a fallback, or choose another name.');
  }
  if (asked.fallback.includes(name)) {
    throw new EdgetideError('invalid', `The site ${name} cannot fall back on itself.`, 'Name another site.');
  }
  return { name, networks: [...new Set(asked.networks.map(canonicalNetwork))], fallback: [...new Set(asked.fallback)] };
}

/** Returns the network in one spelling, so that two sites cannot hold the same network. */
export function canonicalNetwork(text: string): string {
  const invalid = (cause: string, remedy: string): EdgetideError =>
    new EdgetideError('invalid', `The network ${quote(text)} ${cause}.`, remedy);
  const isIpv4 = ipaddr.IPv4.isValidCIDRFourPartDecimal(text);
  if (!isIpv4 && (text.includes('%') || !ipaddr.IPv6.isValidCIDR(text))) {
    throw invalid('is not an address with a prefix length', 'Give one such as 10.1.0.0/16 or 2001:db8::/32.');
  }
  const [address, prefix] = ipaddr.parseCIDR(text);
  if (address.range() === 'ipv4Mapped') throw invalid('holds IPv4 addresses', 'Write it as IPv4, such as 10.1.0.0/16.');
  const first = (isIpv4 ? ipaddr.IPv4 : ipaddr.IPv6).networkAddressFromCIDR(text);
  const network = `${first.toString()}/${prefix}`;
  if (first.toString() !== address.toString())
    throw invalid('has bits set past its prefix', `Write ${network}, or lengthen the prefix.`);
  return network;
}
