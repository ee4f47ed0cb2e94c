import { messageOf } from '../../../lib/model/errors.ts';
import { pause } from '../../../lib/support/clock.ts';
import type { State } from '../../state/index.ts';
import type { Etcd } from '../etcd/client.ts';
import type { EtcdElection } from '../etcd/election.ts';
import type { Member } from '../etcd/election-state.ts';
import { type EtcdKeyCodec, inBatches } from './key-codec.ts';
import { ACCESS, CATALOGUE, CLEAR_HISTORY, MARKER, markerText, readMarker, sealValue, unpack } from './layout.ts';
import type { Keyring } from './sealing-key.ts';
import { copyKeyCommand, isSealed, type SealingKey } from './sealing-key.ts';
import type { GuardedWriter } from './writer.ts';

/** How long an orchestrator that has met no other waits for one, since the others may be down for their upgrade. */
export const ALONE_MS = 600_000;
/** After this, an orchestrator that left without the key counts as gone for good. */
export const AWAY_MS = 86_400_000;
const REVIEW_MS = 500;
/** In the store: the other orchestrators, with the key that each last had. */
const MET = 'orchestrators/1';

type Holder = Pick<Member, 'name' | 'keyId'>;

interface KeyHolders {
  self: Holder;
  present: readonly Holder[];
  /** Those that were met before and hold no lease now. */
  away: readonly (Holder & { awayMs: number })[];
  /** The time since this orchestrator first read the fleet. */
  watchedMs: number;
}

/** Returns what must happen before a fleet can be sealed with no orchestrator locked out; nothing if it can be now. */
export function sealingNeeds({ self, present, away, watchedMs }: KeyHolders): string[] {
  const all = [self, ...present].sort((a, b) => (a.name < b.name ? -1 : 1));
  // They are sorted by name, so that every orchestrator gives the same advice.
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

interface SealerParts {
  name: string;
  state: State;
  keyring: Keyring;
  election: EtcdElection;
  seal(): Promise<void>;
}

/** Picks up a key that is given at run time, and seals a fleet that is in the clear once every orchestrator has the key. */
export class Sealer {
  readonly #parts: SealerParts;
  /** By name, in monotonic time. A restart begins each wait again. */
  readonly #lastSeen = new Map<string, number>();
  readonly #met: Map<string, Holder>;
  #since: number | undefined;
  #needs: string[] = [];

  constructor(parts: SealerParts) {
    this.#parts = parts;
    this.#met = new Map(((parts.state.store.replica.get(MET) ?? []) as Holder[]).map((each) => [each.name, each]));
  }

  get warning(): string | undefined {
    if (!this.#parts.keyring.isFleetClear || this.#needs.length === 0) return undefined;
    return ['The fleet is not sealed yet, so its secrets are in etcd in the clear.', ...this.#needs].join(' ');
  }

  async run(signal: AbortSignal): Promise<void> {
    const { state, keyring, election } = this.#parts;
    let lastFault: string | undefined;
    let published: string | undefined;
    while (!signal.aborted) {
      try {
        keyring.reload();
        if (election.status.role !== 'stalled') await this.#review(state.clock.monotonic());
        lastFault = undefined;
      } catch (error) {
        const fault = messageOf(error);
        if (fault !== lastFault && !signal.aborted)
          state.events.fault(`The fleet in etcd could not be sealed. ${fault}`);
        [this.#needs, lastFault] = [[fault], fault];
      }
      if (published !== keyring.key?.id) election.nudge();
      published = keyring.key?.id;
      await pause(REVIEW_MS, signal, state.clock);
    }
  }

  async #review(now: number): Promise<void> {
    const { name, keyring, election, seal } = this.#parts;
    const [present, leads] = [election.others, election.epoch !== undefined];
    if (keyring.isFleetClear) {
      if (leads && !present.some(({ keyId }) => keyId)) keyring.ensureKey();
      this.#since ??= now;
      const self = { name, keyId: keyring.key?.id ?? '' };
      this.#needs = sealingNeeds({ self, present, away: this.#away(present, now), watchedMs: now - this.#since });
      if (this.#needs.length > 0) return;
    }
    // A fleet that an earlier leader left half sealed waits for nobody.
    if (leads) await seal();
  }

  /** Notes who is present, and returns those that were met before and are not. */
  #away(present: readonly Holder[], now: number): KeyHolders['away'] {
    const { store } = this.#parts.state;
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

/**
 * Seals the values that are in the clear, and returns whether there were any. The marker changes first, so that an
 * older version refuses the fleet before it can meet a sealed value. It says `sealing` until the last value is done,
 * and any leader can finish the job.
 */
export async function sealFleet(writer: GuardedWriter, codec: EtcdKeyCodec, keyring: Keyring): Promise<boolean> {
  const { client } = writer;
  if (!keyring.hasClearValues) return false;
  // An attempt that failed may have changed the marker.
  const found = readMarker((await client.get(MARKER))?.value);
  const foundKey = keyring.keyFor(found);
  if (!found || !keyring.hasClearValues) return false;
  const key = foundKey ?? keyring.ensureKey();
  const marker = { fleet: found.fleet, keyId: key.id };
  await writer.enqueue(async () => {
    await writer.commit([{ put: MARKER, value: markerText({ ...marker, sealing: true }) }]);
    keyring.keyFor({ ...marker, sealing: true });
    codec.sealWith(key);
    // The values are read from etcd itself, since one that was left in the clear would lock every orchestrator out.
    const { entries } = await client.range(CATALOGUE);
    const clear = entries.filter((each) => each.key !== MARKER && !isSealed(each.value));
    const all = new Map(clear.map((each) => [each.key, unpack(each.value)]));
    for (const edits of inBatches(all)) await writer.commit(codec.operationsFor(edits));
    await sealAccess(client, key);
    await writer.commit([
      { put: MARKER, value: markerText(marker) },
      { put: CLEAR_HISTORY, value: '1' },
    ]);
    keyring.keyFor(marker);
  });
  return true;
}

/** Any orchestrator may write the logins meanwhile, but it then goes by the new marker, and seals them itself. */
async function sealAccess(client: Etcd, key: SealingKey): Promise<void> {
  const entry = await client.get(ACCESS);
  if (!entry || isSealed(entry.value)) return;
  await client.transact({
    guards: [{ key: ACCESS, modRevision: entry.modRevision }],
    operations: [{ put: ACCESS, value: sealValue(ACCESS, entry.value, key) }],
  });
}
