import type { StoredTarget } from '../../../lib/model/decision.ts';
import { parseTopic } from '../../../lib/model/events.ts';
import type { Fleet } from '../../index.ts';
import type { HostNote } from '../../state/host-images.ts';
import type { BookEntry } from '../../state/instances.ts';
import type { ProfileRecord } from '../../state/profiles.ts';
import type { Change, Kind } from '../../state/store/mirror.ts';
import { idOf } from './cells.ts';

/** Brings the store and the live fleet in line with changes that are in etcd. */
export function adopt(fleet: Fleet, all: readonly Change[]): void {
  const { store, targets, profiles, reconciler } = fleet;
  const { catalogue } = store;
  const changes = [...new Map(all.map((change) => [idOf(change), change])).values()];
  const of = (kind: Kind): Change[] => changes.filter((change) => change.kind === kind);
  const services = of('services').map(({ key }) => [key, catalogue.services.get(key)] as const);
  const hosts = of('hosts').map(({ key }) => [key, catalogue.hosts.get(key)] as const);
  const sites = catalogue.sites.names;

  // All of it first, so that no part meets a service without its secret, or a host without its SSH key.
  store.record(() => store.shared.put(changes.filter(({ kind }) => kind !== 'instances')));
  store.commit();
  catalogue.adopt(changes);
  for (const { key, value } of of('targets')) targets.adopt(key, value as StoredTarget | undefined);
  for (const { key, value } of of('profiles')) profiles.ledger.adopt(key, value as ProfileRecord | undefined);
  for (const { key, value } of of('host_notes')) profiles.notes.adopt(key, value as HostNote | undefined);

  for (const site of sites) if (!catalogue.sites.has(site)) fleet.sampler.forgetSite(site);
  if (of('sites').length > 0) reconciler.sitesChanged();
  for (const [name, previous] of hosts) fleet.hosts.stored(name, previous);
  for (const change of of('instances')) adoptInstance(fleet, change);
  for (const [name, previous] of services) {
    const isStep = previous !== undefined && previous.revision === catalogue.services.get(name)?.revision;
    if (isStep) fleet.rollouts.stepped(name, previous.rollout);
    else fleet.serviceStored(name, previous?.service);
  }
  fleet.zone.recordsChanged(of('records').map(({ key }) => key));
  for (const { key } of of('targets')) reconciler.schedule(parseTopic(key).service);
  for (const { key } of of('volumes')) reconciler.schedule(key);
  if (of('secrets').length + of('certificates').length > 0) fleet.certificates.review();
}

/** An agent's own word is better. The leader's stands in for it while the host cannot be heard from here. */
function adoptInstance({ book, hosts }: Fleet, { key: id, value }: Change): void {
  const entry = value as BookEntry | undefined;
  const host = hosts.get((entry?.reported ?? book.get(id))?.host ?? '');
  if (host && host.state !== 'up') book.adopt(id, entry);
}
