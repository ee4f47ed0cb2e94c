import { mayRunOn } from '../../lib/model/build.ts';
import type { Target } from '../../lib/model/decision.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import type { Host } from '../../lib/model/host.ts';
import type { Instance, InstanceSpec } from '../../lib/model/instance.ts';
import { siteOfHost } from '../../lib/model/site.ts';
import { specOn } from '../state/index.ts';

/** What one service has and should have: all of it, or the scope of one site, one part or one host with its data. */
export interface ServiceState {
  /** Set if the other fields cover only this site. */
  site?: string;
  target: Target;
  /** How many to keep warm beside the target. */
  warm: number;
  /** What to run; none for a service that has been deleted. */
  specs: readonly InstanceSpec[];
  instances: readonly Instance[];
  hostNamed(name: string): Host | undefined;
  /** How many clients an instance has connected, where that is known. */
  clientsOf?(id: string): number | undefined;
  /** The hosts whose waiting clients only an instance on that very host can serve, the most urgent first. */
  awaitedAt?: readonly string[];
  /** By host, the requests that queue there. Only the default placement goes by them. */
  queuedAt?: ReadonlyMap<string, number>;
}

/** Whether instances may stay on the host. */
export function isOpen(host: Host | undefined): host is Host {
  return !!host && host.state !== 'unreachable' && !host.leaving && !host.draining;
}

/** Whether an instance may stay. If not, it still serves until its replacement is ready. */
export function isWanted(instance: Instance, specs: readonly InstanceSpec[], host: Host | undefined): boolean {
  if (!isOpen(host)) return false;
  // What an incompatible host offers may be unreadable, so any build may stay there.
  const spec = host.incompatible ? specs.find(({ release }) => release === instance.release) : specOn(host, specs);
  return spec !== undefined && instance.release === spec.release && mayRunOn(spec, host);
}

/** Whether the instance is warm, or becoming warm. */
export function isInPool({ standby, state, phase }: Instance): boolean {
  return standby === true && state !== 'failed' && phase !== 'stopping';
}

/** Whether one command would make the instance ready, with no boot. */
export function isSpare(instance: Instance, host: Host | undefined): boolean {
  const isDraining = instance.state === 'draining' && instance.phase !== 'stopping';
  return host?.state === 'up' && !host.incompatible && (isDraining || isInPool(instance));
}

/** Narrows a service to one site. Hosts of other sites do not exist for it. */
export function scopeAt(whole: ServiceState, site: string, target: Target, warm: number): ServiceState {
  const hostNamed: ServiceState['hostNamed'] = (name) => {
    const host = whole.hostNamed(name);
    return siteOfHost(host) === site ? host : undefined;
  };
  const instances = whole.instances.filter((instance) => instance.site === site);
  return { ...whole, site, target, warm, instances, hostNamed };
}

export function siteOf({ site = DEFAULT_SITE }: ServiceState): string {
  return site;
}
export function readyAmong({ instances, hostNamed }: ServiceState): Instance[] {
  return instances.filter(({ state, host }) => state === 'ready' && hostNamed(host)?.state !== 'unreachable');
}
