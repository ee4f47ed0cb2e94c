import { type Instance, isInService } from '../lib/model/instance.ts';

/**
 * One service's instances as far as they are known, which on an unreachable host is not at all. With none ready, any
 * address beats none: instances that fail their probes together are most likely busy, or lack something that they
 * share, and when every host is silent the fault is most likely our own link.
 */
export function asServed(instances: readonly Instance[], isReachable: (host: string) => boolean): Instance[] {
  const inService = instances.filter(isInService);
  const heard = inService.filter(({ host }) => isReachable(host));
  const anyReady = heard.some(({ state }) => state === 'ready');
  const lastResorts = new Set(anyReady ? [] : heard.length > 0 ? heard : preferringReady(inService));
  return instances.map((instance) => {
    const isLost = instance.state !== 'failed' && !isReachable(instance.host);
    const known: Instance = isLost
      ? { ...instance, state: 'unknown', phase: undefined, progress: undefined, reason: 'Its host is unreachable.' }
      : instance;
    return lastResorts.has(instance) ? { ...known, lastResort: true } : known;
  });
}

function preferringReady(instances: Instance[]): Instance[] {
  const ready = instances.filter(({ state }) => state === 'ready');
  return ready.length > 0 ? ready : instances;
}
