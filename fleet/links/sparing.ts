import type { Instance } from '../../lib/model/instance.ts';
import type { HostEntry } from '../store/catalogue.ts';
import type { Store } from '../store/store.ts';

/** Whether the instance must stay until the owner has confirmed a restore. A failed one has nothing left to lose. */
export function isSpared({ id, state }: Instance, host: HostEntry | undefined): boolean {
  const spared = host?.spared;
  if (!spared || state === 'failed') return false;
  return 'only' in spared ? spared.only.includes(id) : !spared.except.includes(id);
}

/**
 * Marks each host of a store that may be out of date, so that every instance there is spared but the `known` ones. The
 * mark is in the host's entry, so it goes to etcd with the fleet, and is overwritten if the store follows etcd.
 */
export function spareUnknown(store: Store, known: readonly Instance[]): void {
  const changes = lastingHosts(store).map((entry) => {
    const own = known.filter((instance) => instance.host === entry.name && !isSpared(instance, entry));
    const value: HostEntry = { ...entry, spared: { except: own.map(({ id }) => id) } };
    return { kind: 'hosts' as const, key: entry.name, value };
  });
  store.writeNow(() => store.shared.put(changes));
  store.catalogue.adopt(changes);
}

/** The hosts whose agents outlive an orchestrator. */
export function lastingHosts(store: Store): HostEntry[] {
  return [...store.catalogue.hosts.values()].filter(({ transient }) => !transient);
}

export function storedInstances(store: Store): Instance[] {
  return [...store.instances.all().values()].map(({ reported }) => reported);
}
