import { messageOf } from '../../lib/model/errors.ts';
import type { Store } from '../state/index.ts';
import type { Member } from './etcd/ballot.ts';
import type { Keyring } from './replica/keyring.ts';
import type { Replica } from './replica/replica.ts';
import { copyKeyCommand } from './replica/sealing-key.ts';

/** How long an orchestrator that has met no other waits for one, since the others may be down for their upgrade. */
export const ALONE_MS = 600_000;
/** After this, an orchestrator that left without the key counts as gone for good. */
export const AWAY_MS = 86_400_000;
/** In the store: the other orchestrators, with the key that each last had. */
const MET = 'orchestrators/1';

type Holder = Pick<Member, 'name' | 'keyId'>;

export interface Attendance {
  self: Holder;
  present: readonly Holder[];
  /** Those that were met before and hold no lease now. */
  away: readonly (Holder & { awayMs: number })[];
  /** Since this orchestrator first read the fleet. */
  watchedMs: number;
}

/** Returns what must happen before a fleet can be sealed with no orchestrator locked out; nothing if it can be now. */
export function sealingNeeds({ self, present, away, watchedMs }: Attendance): string[] {
  const all = [self, ...present].sort((a, b) => (a.name < b.name ? -1 : 1));
  // By name, so that every orchestrator gives the same advice.
  const source = all.find(({ keyId }) => keyId);
  const needs = all.flatMap(({ name, keyId }) => {
    if (keyId === undefined) return `${name} runs an older Edgetide: upgrade it.`;
    if (!source || keyId === source.keyId) return [];
    const lack = keyId ? `has another key than ${source.name}` : 'lacks the key';
    return `${name} ${lack}: run ${copyKeyCommand(source.name)} there.`;
  });
  if (!source) needs.push('The first upgraded orchestrator to lead makes the key.');
  for (const { name, keyId, awayMs } of away) {
    if ((source && keyId === source.keyId) || awayMs >= AWAY_MS) continue;
    needs.push(`${name} is away, and left without the key: start it, upgraded. It is waited for a day.`);
  }
  if (present.length + away.length === 0 && watchedMs < ALONE_MS) {
    needs.push(`It will be once ${self.name} has run for ten minutes, unless another orchestrator joins.`);
  }
  return needs;
}

interface Parts {
  keyring: Keyring;
  replica: Pick<Replica, 'seal'>;
  store: Store;
}

/** Has a fleet that an older version left in the clear sealed, once every orchestrator has the key. */
export class Sealer {
  readonly #parts: Parts;
  /** By name, on the steady clock. A restart begins each wait again. */
  readonly #lastSeen = new Map<string, number>();
  readonly #met: Map<string, Holder>;
  #since: number | undefined;
  #needs: string[] = [];

  constructor(parts: Parts) {
    this.#parts = parts;
    this.#met = new Map(((parts.store.replica.get(MET) ?? []) as Holder[]).map((each) => [each.name, each]));
  }

  get warning(): string | undefined {
    if (!this.#parts.keyring.isFleetClear || this.#needs.length === 0) return undefined;
    return ['The fleet is not sealed yet, so its secrets are in etcd in the clear.', ...this.#needs].join(' ');
  }

  /** Call it every so often, with the other orchestrators that hold a lease. `now` is by the steady clock. */
  async review(name: string, present: readonly Holder[], leads: boolean, now: number): Promise<void> {
    const { keyring, replica } = this.#parts;
    try {
      if (keyring.isFleetClear) {
        if (leads && !present.some(({ keyId }) => keyId)) keyring.ensureKey();
        this.#since ??= now;
        const self = { name, keyId: keyring.key?.id ?? '' };
        this.#needs = sealingNeeds({ self, present, away: this.#away(present, now), watchedMs: now - this.#since });
        if (this.#needs.length > 0) return;
      }
      // A fleet that an earlier leader left half sealed waits for nobody.
      if (leads) await replica.seal();
    } catch (error) {
      this.#needs = [messageOf(error)];
      throw error;
    }
  }

  /** Notes who is present, and returns those that were met before and are not. */
  #away(present: readonly Holder[], now: number): Attendance['away'] {
    const { store } = this.#parts;
    const before = JSON.stringify([...this.#met.values()]);
    for (const { name, keyId } of present) {
      this.#met.set(name, { name, keyId });
      this.#lastSeen.set(name, now);
    }
    const met = [...this.#met.values()];
    if (JSON.stringify(met) !== before) store.record(() => store.replica.set(MET, met));
    return met
      .filter(({ name }) => !present.some((each) => each.name === name))
      .map((each) => ({ ...each, awayMs: now - (this.#lastSeen.get(each.name) ?? this.#since ?? now) }));
  }
}
