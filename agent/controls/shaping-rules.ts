import { lookup } from 'node:dns/promises';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import type { HostInfo } from '../../lib/model/host.ts';
import { subnetsOf } from '../../lib/model/offer.ts';
import { isLoopback, subnetsOverlap, withoutBrackets } from '../../lib/support/addresses.ts';
import { parseRegistryName } from '../../repository/reference.ts';
import { bindAddressFor } from '../network/settings.ts';
import { type Interface, runProgram } from '../system/program.ts';

/** The packets on one interface that count towards a limit. */
export interface Rule {
  device: string;
  /** Where they come from: an address or a subnet. */
  source: string;
  /** Their TCP source port, if it matters. */
  port?: number;
}

const INSTANCE_PORT = /^(veth|vif|vnet|tap)/;

/** The rules match the port too, since the orchestrator may run on the registry's machine. */
export async function repositoryRules(registries: readonly string[]): Promise<Rule[]> {
  const rules: Rule[] = [];
  for (const registry of registries.map(parseRegistryName)) {
    const [, host = '', port] = /^(.*?)(?::(\d+))?$/.exec(registry) ?? [];
    const refuse = (cause: string): never => {
      const problem = `This host cannot reach the registry ${registry}: ${cause}.`;
      throw new EdgetideError('invalid', problem, 'Name it as the images do.');
    };
    const addresses = await lookup(withoutBrackets(host), { all: true }).catch((error) => refuse(messageOf(error)));
    const routes = await Promise.all(addresses.map(({ address }) => routeTo(address)));
    if (routes.flat().length === 0) refuse('there is no route to it');
    for (const route of routes.flat()) {
      rules.push(...(port ? [Number(port)] : [443, 80]).map((each) => ({ ...route, port: each })));
    }
  }
  return rules;
}

async function routeTo(source: string): Promise<Rule[]> {
  const routes = await runProgram('ip', ['-json', 'route', 'get', source]).catch(() => '[]');
  return (JSON.parse(routes) as { dev: string }[]).map(({ dev }) => ({ device: dev, source }));
}

/**
 * Returns the interfaces by which traffic leaves the host. Probes cross only the instances' own bridge, and so are
 * never held up. Domains that are bridged to a LAN pass no interface with an address, only their bridge's other ports.
 */
function uplinks(interfaces: readonly Interface[], subnets: readonly string[]): string[] {
  const networksOf = ({ addr_info = [] }: Interface): string[] =>
    addr_info.filter(({ scope }) => scope === 'global').map(({ local, prefixlen }) => `${local}/${prefixlen}`);
  const holdsInstances = (each: Interface): boolean =>
    each.linkinfo?.info_kind === 'bridge' &&
    networksOf(each).some((network) => subnets.some((subnet) => subnetsOverlap(subnet, network)));
  const bridges = interfaces.filter(holdsInstances).map(({ ifname }) => ifname);
  const leadsOut = (each: Interface): boolean =>
    bridges.includes(each.master ?? '')
      ? !INSTANCE_PORT.test(each.ifname)
      : networksOf(each).length > 0 && !bridges.includes(each.ifname);
  return interfaces
    .filter((each) => each.flags.includes('LOWER_UP') && !each.flags.includes('LOOPBACK') && leadsOut(each))
    .map(({ ifname }) => ifname);
}

/** A routed instance sends from its own address. On a forwarded host HAProxy does, from a service's port. */
export function clientRules(
  { advertise, runtimes }: Pick<HostInfo, 'advertise' | 'runtimes'>,
  ports: readonly number[],
  interfaces: readonly Interface[],
): Rule[] {
  const subnets = [...new Set(runtimes.flatMap(subnetsOf))];
  const from = (source: string): Rule[] => {
    const devices = isLoopback(source.replace(/\/\d+$/, '')) ? ['lo'] : uplinks(interfaces, subnets);
    return devices.map((device) => ({ device, source }));
  };
  if (!advertise) return subnets.flatMap(from);
  const sources = bindAddressFor(advertise) === advertise ? [advertise] : ['0.0.0.0/0', '::/0'];
  return sources.flatMap(from).flatMap((rule) => ports.map((port) => ({ ...rule, port })));
}
