import { HTTP_PORT } from '../../lib/model/front.ts';
import type { Front } from '../../lib/model/front-wire.ts';
import type { Instance } from '../../lib/model/instance.ts';
import { isRedirectedTo, modeOf, modeOfService, type PortMode } from '../../lib/model/port-mode.ts';
import { answeringAs } from '../rollout/in-force.ts';
import type { ServiceEntry } from '../store/catalogue.ts';

function sharedPorts(port: number, mode: PortMode): number[] {
  if (mode === 'tcp') return [];
  return isRedirectedTo(port, mode) ? [port, HTTP_PORT] : [port];
}

/** Without its key pair. */
function frontOf(entry: ServiceEntry): Front {
  const { name, hostnames = [], builds } = answeringAs(entry);
  const sides = [entry, entry.rollout?.base].flatMap((side) => side?.service ?? []);
  const ports = new Set(sides.flatMap((side) => sharedPorts(side.port, modeOfService(side))));
  return { service: name, ports: [...ports], hostnames, builds: Object.keys(builds) };
}

/** Those of the services that have any port which these instances could share. */
export function frontsBeside(residents: readonly Instance[], entries: Iterable<ServiceEntry>): Front[] {
  const ports = new Set(residents.flatMap((instance) => sharedPorts(instance.port ?? 0, modeOf(instance))));
  if (ports.size === 0) return [];
  const here = new Set(residents.map(({ service }) => service));
  return [...entries]
    .map(frontOf)
    .filter((front) => here.has(front.service) || front.ports.some((port) => ports.has(port)));
}
