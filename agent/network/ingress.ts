import { isDeepStrictEqual } from 'node:util';
import pLimit from 'p-limit';
import { relativeTo } from '../../lib/model/hostname.ts';
import { endsTls, type KeyPair, namesServed } from '../../lib/model/ingress.ts';
import type { IngressRoute, RouteList } from '../../lib/model/ingress-wire.ts';
import type { InstanceRecord } from '../lifecycle.ts';
import type { AgentStore } from '../state.ts';

export const INGRESS_FACT = 'fronts/1';

export interface Ingress extends Pick<IngressRoute, 'ports' | 'keyPair' | 'queue'> {
  names: string[];
  /** Why the last key pair that came was not taken. */
  refusal?: string;
}

type StoredIngressRoute = IngressRoute & Pick<Ingress, 'refusal'>;

interface Stored extends Pick<RouteList, 'sender' | 'version' | 'zones'> {
  fronts: StoredIngressRoute[];
  /** Earlier routes, kept for instances that outlast their service or its `tls`. */
  kept: StoredIngressRoute[];
}

/** Instances' resolver takes `api` for `api.<zone>`, and a caller then sends just that as its Host. */
function shortNames(names: readonly string[], zones: readonly string[]): string[] {
  const relative = zones.flatMap((zone) => names.flatMap((name) => relativeTo(zone, name) ?? []));
  return relative.filter((name) => name !== '' && !name.includes('.'));
}

/** A name that two services have goes to the first. */
function ingressByService({ zones, fronts, kept }: Stored): Map<string, Ingress> {
  const byService = new Map<string, Ingress>();
  const taken = new Set<string>();
  for (const { service, ports, hostnames, builds, keyPair, refusal, queue } of [...fronts, ...kept]) {
    const newer = byService.get(service);
    if (newer) {
      newer.keyPair ??= keyPair;
      continue;
    }
    const all = [service, ...builds.map((build) => `${build}.${service}`)].flatMap((name) =>
      namesServed({ name, hostnames }, zones),
    );
    const names = [...new Set([...all, ...shortNames(all, zones)])].filter((name) => !taken.has(name));
    for (const name of names) taken.add(name);
    byService.set(service, { ports, names, keyPair, refusal, ...(queue && { queue }) });
  }
  return byService;
}

/** The host's ingress routes (fronts). They are stored, so that agent and HAProxy restart without the orchestrator. */
export class IngressStore {
  byService: ReadonlyMap<string, Ingress>;
  readonly #facts: AgentStore['facts'];
  readonly #check: (keyPair: KeyPair, service: string) => Promise<string | undefined>;
  #stored: Stored;
  readonly #inTurn = pLimit(1);

  /** `check` resolves to why a key pair cannot be served, if it cannot. */
  constructor(facts: AgentStore['facts'], check: (keyPair: KeyPair, service: string) => Promise<string | undefined>) {
    this.#facts = facts;
    this.#check = check;
    const stored = facts.get(INGRESS_FACT);
    this.#stored = stored ? JSON.parse(stored) : { sender: '', version: 0, zones: [], fronts: [], kept: [] };
    this.byService = ingressByService(this.#stored);
  }

  /** Stores one list at a time. A key pair that is refused leaves the one before it in use. */
  take(list: RouteList, records: () => InstanceRecord[]): Promise<void> {
    return this.#inTurn(async () => {
      const { sender, version } = list;
      if (sender === this.#stored.sender && version <= this.#stored.version) return;
      const fronts: StoredIngressRoute[] = [];
      for (const front of list.fronts) fronts.push(await this.#checked(front));
      const zones = list.zones.length > 0 ? list.zones : this.#stored.zones;
      const kept = stillNeeded([...this.#stored.fronts, ...this.#stored.kept], fronts, records());
      this.#store({ sender, version, zones, fronts, kept });
    });
  }

  /** Forgets all routes but those that instances still need. */
  clear(records: readonly InstanceRecord[]): void {
    const { fronts, kept } = this.#stored;
    this.#store({ ...this.#stored, fronts: [], kept: stillNeeded([...fronts, ...kept], [], records) });
  }

  /** Forgets what was kept for instances that have since gone. */
  prune(records: readonly InstanceRecord[]): void {
    const kept = stillNeeded(this.#stored.kept, this.#stored.fronts, records);
    if (kept.length < this.#stored.kept.length) this.#store({ ...this.#stored, kept });
  }

  async #checked(front: IngressRoute): Promise<StoredIngressRoute> {
    const before = this.byService.get(front.service)?.keyPair;
    if (!front.keyPair || isDeepStrictEqual(front.keyPair, before)) return front;
    const refusal = await this.#check(front.keyPair, front.service);
    return refusal === undefined ? front : { ...front, keyPair: before, refusal };
  }

  #store(stored: Stored): void {
    this.#facts.set(INGRESS_FACT, JSON.stringify(stored));
    this.#stored = stored;
    this.byService = ingressByService(stored);
  }
}

function stillNeeded(
  earlier: StoredIngressRoute[],
  listed: IngressRoute[],
  records: readonly InstanceRecord[],
): StoredIngressRoute[] {
  const now = new Map(listed.map((front) => [front.service, front]));
  const withoutQueues = earlier.map(({ queue, ...route }) => route);
  return withoutQueues.filter(({ service, keyPair }) => {
    const own = records.filter(({ spec }) => spec.service === service);
    const front = now.get(service);
    return front ? keyPair && !front.keyPair && own.some(({ spec }) => endsTls(spec.mode)) : own.length > 0;
  });
}
