import { isDeepStrictEqual } from 'node:util';
import { type KeyPair, namesServed } from '../../lib/model/front.ts';
import type { Front, FrontList } from '../../lib/model/front-wire.ts';
import { relativeTo } from '../../lib/model/hostname.ts';
import { endsTls } from '../../lib/model/port-mode.ts';
import type { InstanceRecord } from '../lifecycle.ts';
import type { AgentStore } from '../state.ts';

export const FRONTS_FACT = 'fronts/1';

export interface NamedFront extends Pick<Front, 'ports' | 'keyPair'> {
  names: string[];
  /** Why the last key pair that came was not taken. */
  refusal?: string;
}

type HeldFront = Front & Pick<NamedFront, 'refusal'>;

interface Held extends Pick<FrontList, 'sender' | 'version' | 'zones'> {
  fronts: HeldFront[];
  /** Earlier fronts, for instances that outlast their service or its `tls`. */
  kept: HeldFront[];
}

/** Instances' resolver takes `api` for `api.<zone>`, and a caller then sends just that as its Host. */
function shortNames(names: readonly string[], zones: readonly string[]): string[] {
  const relative = zones.flatMap((zone) => names.flatMap((name) => relativeTo(zone, name) ?? []));
  return relative.filter((name) => name !== '' && !name.includes('.'));
}

/** A name that two fronts have goes to the first. */
function named({ zones, fronts, kept }: Held): Map<string, NamedFront> {
  const byService = new Map<string, NamedFront>();
  const taken = new Set<string>();
  for (const { service, ports, hostnames, builds, keyPair, refusal } of [...fronts, ...kept]) {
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
    byService.set(service, { ports, names, keyPair, refusal });
  }
  return byService;
}

/** The host's fronts. They are stored, so that agent and HAProxy come back without the orchestrator. */
export class HeldFronts {
  byService: ReadonlyMap<string, NamedFront>;
  readonly #facts: AgentStore['facts'];
  readonly #vet: (keyPair: KeyPair, service: string) => Promise<string | undefined>;
  #held: Held;
  #turn: Promise<unknown> = Promise.resolve();

  /** `vet` resolves to why a key pair cannot be served, if it cannot. */
  constructor(facts: AgentStore['facts'], vet: (keyPair: KeyPair, service: string) => Promise<string | undefined>) {
    this.#facts = facts;
    this.#vet = vet;
    const stored = facts.get(FRONTS_FACT);
    this.#held = stored ? JSON.parse(stored) : { sender: '', version: 0, zones: [], fronts: [], kept: [] };
    this.byService = named(this.#held);
  }

  /** One list at a time. A key pair that is refused leaves the one before it in use. */
  take(list: FrontList, records: () => InstanceRecord[]): Promise<void> {
    const taken = this.#turn.then(async () => {
      const { sender, version } = list;
      if (sender === this.#held.sender && version <= this.#held.version) return;
      const fronts: HeldFront[] = [];
      for (const front of list.fronts) fronts.push(await this.#vetted(front));
      const zones = list.zones.length > 0 ? list.zones : this.#held.zones;
      const kept = stillNeeded([...this.#held.fronts, ...this.#held.kept], fronts, records());
      this.#store({ sender, version, zones, fronts, kept });
    });
    this.#turn = taken.catch(() => undefined);
    return taken;
  }

  /** Forgets what was kept for instances that have since gone. */
  prune(records: readonly InstanceRecord[]): void {
    const kept = stillNeeded(this.#held.kept, this.#held.fronts, records);
    if (kept.length < this.#held.kept.length) this.#store({ ...this.#held, kept });
  }

  async #vetted(front: Front): Promise<HeldFront> {
    const before = this.byService.get(front.service)?.keyPair;
    if (!front.keyPair || isDeepStrictEqual(front.keyPair, before)) return front;
    const refusal = await this.#vet(front.keyPair, front.service);
    return refusal === undefined ? front : { ...front, keyPair: before, refusal };
  }

  #store(held: Held): void {
    this.#facts.set(FRONTS_FACT, JSON.stringify(held));
    this.#held = held;
    this.byService = named(held);
  }
}

function stillNeeded(earlier: HeldFront[], listed: readonly Front[], records: readonly InstanceRecord[]): HeldFront[] {
  const now = new Map(listed.map((front) => [front.service, front]));
  return earlier.filter(({ service, keyPair }) => {
    const own = records.filter(({ spec }) => spec.service === service);
    const front = now.get(service);
    return front ? keyPair && !front.keyPair && own.some(({ spec }) => endsTls(spec.mode)) : own.length > 0;
  });
}
