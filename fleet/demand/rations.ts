import { learns } from '../../lib/model/capacity.ts';
import { topicOf } from '../../lib/model/events.ts';
import { speaksHttp } from '../../lib/model/ingress.ts';
import { type Instance, isActive } from '../../lib/model/instance.ts';
import type { Ration } from '../../lib/model/load.ts';
import { onceATurn } from '../../lib/support/clock.ts';
import { setOrDelete } from '../../lib/support/counts.ts';
import { DesiredStateSender, type Links } from '../hosts/index.ts';
import type { State } from '../state/index.ts';
import { isWithin } from './gauge.ts';
import type { Loads } from './loads.ts';

// An agent drops its rations 30 s after the last call.
const RENEW_MS = 10_000;
// An agent from before rations refuses them, and works without.
const AFTER_REFUSAL_MS = 60_000;
const SMALL_CHANGE = 1.2;

/** By service. */
type Rations = Map<string, Ration>;

function isNear(a: Ration | undefined, b: Ration | undefined): boolean {
  if (!a || !b) return a === b;
  return isWithin(SMALL_CHANGE, a.limit, b.limit) && isWithin(SMALL_CHANGE, a.patienceMs, b.patienceMs);
}

/** Keeps each forwarded host told how many requests to give one instance of the services that have learned that. */
export function sendRations(state: State, links: Links, loads: Loads): void {
  const { events, clock, catalogue, instances, hosts, targets } = state;

  /** Requests queue for instances that are to come, and none will for a held or lone one. A rollout's releases may differ. */
  function rationOf(instance: Instance): Ration | undefined {
    const { service, rollout } = catalogue.services.get(instance.service) ?? {};
    const isRationed = service && learns(service) && speaksHttp(service) && targets.limited(service).replicas.max > 1;
    return isRationed && rollout?.state !== 'running' && !targets.hold(service) ? loads.ration(instance) : undefined;
  }

  /** The hosts that have taken some rations, and so must be told when there are none. */
  const rationing = new Set<string>();
  const sender = new DesiredStateSender<Rations>(state, links, {
    repeatMs: RENEW_MS,
    refusedMs: AFTER_REFUSAL_MS,
    isSame: (a, b) => a.size === b.size && a.entries().every(([service, ration]) => isNear(ration, b.get(service))),
    wanted(host) {
      if (!hosts.get(host)?.info?.advertise) return undefined;
      const residents = new Map(
        instances.onHost(host).flatMap((each) => (isActive(each) ? [[each.service, each]] : [])),
      );
      const rations: Rations = new Map();
      for (const [service, instance] of residents) setOrDelete(rations, service, rationOf(instance));
      return rations.size > 0 || rationing.has(host) ? rations : undefined;
    },
    async send(client, rations, host) {
      if (rations.size > 0) rationing.add(host);
      await client.call('setRations', { services: Object.fromEntries(rations) });
      if (rations.size === 0) rationing.delete(host);
    },
  });

  const due = new Set<string>();
  const sendDue = onceATurn(() => {
    for (const host of due) sender.update(host);
    due.clear();
  }, clock);
  const update = (host: string): void => {
    due.add(host);
    sendDue();
  };
  /** By topic, the ration for which its hosts were last reviewed. */
  const reviewed = new Map<string, Ration>();
  const review = (service: string): void => {
    const isRationed = catalogue.sites.topicsOf(service).some((topic) => reviewed.has(topic));
    for (const { host } of isRationed ? instances.ofService(service) : []) update(host);
  };
  loads.on('read', (subject) => {
    const ration = loads.ration(subject);
    if (isNear(ration, reviewed.get(topicOf(subject)))) return;
    setOrDelete(reviewed, topicOf(subject), ration);
    for (const { host } of instances.ofService(subject.service)) update(host);
  });
  events.on('service', ({ name, entry }) => {
    review(name);
    for (const topic of entry ? [] : catalogue.sites.topicsOf(name)) reviewed.delete(topic);
  });
  events.on('rollout', review);
  events.on('target', review);
  events.on('instance', (instance, before, after) => {
    if (after && isActive(after) && !(before && isActive(before)) && reviewed.has(topicOf(instance)))
      update(instance.host);
  });
  events.on('host', (name, host) => (host ? update(name) : rationing.delete(name)));
  events.on('term', () => {
    for (const host of catalogue.hosts.keys()) update(host);
  });
}
