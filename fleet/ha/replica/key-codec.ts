import { refuseConflict } from '../../../lib/model/errors.ts';
import { type Change, type InstanceEntry, KINDS, type Kind, type Store } from '../../state/index.ts';
import type { Etcd } from '../etcd/client.ts';
import type { Entry, Guard, Operation } from '../etcd/wire.ts';
import {
  bucketOf,
  CATALOGUE,
  HEAD,
  MARKER,
  type Marker,
  openValue,
  pack,
  readMarker,
  type Seal,
  sealValue,
} from './layout.ts';
import type { Keyring, SealingKey } from './sealing-key.ts';

/** JSON by key in etcd; undefined for a key that is to go. */
export type Edits = Map<string, string | undefined>;

const RECORDS = `${CATALOGUE}records/`;

/** Turns shared entries into etcd's keys and back. It remembers what etcd holds, so that only changes are written. */
export class EtcdKeyCodec {
  readonly #held = new Map<string, string>();
  #seal: Seal;

  constructor(seal: Seal = {}) {
    this.#seal = seal;
  }

  /** Seals all that is written from now on. */
  sealWith(key: SealingKey): void {
    this.#seal = { key };
  }

  operationsFor(edits: Edits): Operation[] {
    const { key } = this.#seal;
    return [...edits].map(([etcdKey, json]) =>
      json === undefined
        ? { delete: etcdKey }
        : { put: etcdKey, value: key ? sealValue(etcdKey, json, key) : pack(json) },
    );
  }

  /** Leaves out the edits that would change nothing. */
  editsFor(changes: readonly Change[]): Edits {
    const edits: Edits = new Map();
    const buckets = new Map<string, Map<string, unknown>>();
    for (const { kind, key, value } of changes) {
      if (kind !== 'records') {
        edits.set(`${CATALOGUE}${kind}/${key}`, JSON.stringify(value));
        continue;
      }
      const etcdKey = RECORDS + bucketOf(key);
      const bucket = buckets.get(etcdKey) ?? bucketIn(this.#held.get(etcdKey));
      buckets.set(etcdKey, bucket);
      if (value === undefined) bucket.delete(key);
      else bucket.set(key, value);
    }
    for (const [etcdKey, bucket] of buckets)
      edits.set(etcdKey, bucket.size > 0 ? JSON.stringify([...bucket]) : undefined);
    return new Map([...edits].filter(([etcdKey, json]) => json !== this.#held.get(etcdKey)));
  }

  /** Call it once the edits are in etcd. */
  remember(edits: Edits): void {
    for (const [etcdKey, json] of edits) {
      if (json === undefined) this.#held.delete(etcdKey);
      else this.#held.set(etcdKey, json);
    }
  }

  /** Remembers keys as they were read, and returns the entries in them. A deleted key has an empty value. */
  read(keys: readonly { key: string; value: string }[]): Change[] {
    return keys.flatMap(({ key: etcdKey, value }): Change[] => {
      const kind = kindOf(etcdKey);
      if (!kind) return [];
      const [before, json] = [this.#held.get(etcdKey), value === '' ? undefined : this.#open(etcdKey, value)];
      this.remember(new Map([[etcdKey, json]]));
      if (kind === 'records') return differences(recordsIn(before), recordsIn(json));
      return [{ kind, key: etcdKey.slice(`${CATALOGUE}${kind}/`.length), value: json && JSON.parse(json) }];
    });
  }

  #open(etcdKey: string, value: string): string {
    const json = openValue(etcdKey, value, this.#seal);
    if (json !== undefined) return json;
    const problem = `The value of ${etcdKey} in etcd is damaged, or was not written with the fleet’s key.`;
    const remedy = 'Stop every orchestrator, and run `edgetide etcd move --replace` on the one that led last.';
    refuseConflict(problem, remedy);
  }
}

export function kindOf(etcdKey: string): Kind | undefined {
  return KINDS.find((kind) => etcdKey.startsWith(`${CATALOGUE}${kind}/`));
}

function bucketIn(json: string | undefined): Map<string, unknown> {
  return new Map(JSON.parse(json ?? '[]'));
}

function recordsIn(json: string | undefined): Change[] {
  return [...bucketIn(json)].map(([key, value]) => ({ kind: 'records', key, value }));
}

export function idOf({ kind, key }: { kind: Kind; key: string }): string {
  return `${kind}/${key}`;
}

/** Returns the changes that turn the entries `from` into the entries `to`. */
export function differences(from: readonly Change[], to: readonly Change[]): Change[] {
  const had = new Map(from.map((entry) => [idOf(entry), JSON.stringify(entry.value)]));
  const kept = new Set(to.map(idOf));
  return [
    ...from.filter((entry) => !kept.has(idOf(entry))).map(({ kind, key }) => ({ kind, key })),
    ...to.filter((entry) => had.get(idOf(entry)) !== JSON.stringify(entry.value)),
  ];
}

// Well inside etcd's limits, and quick enough that a command does not wait long behind a batch.
const BATCH = { keys: 100, characters: 300_000 };

/** Splits edits that need not be applied together. */
export function* inBatches(edits: Edits): Generator<Edits> {
  let batch: Edits = new Map();
  let characters = 0;
  for (const [etcdKey, json] of edits) {
    const size = json?.length ?? 0;
    if (batch.size === BATCH.keys || (batch.size > 0 && characters + size > BATCH.characters)) {
      yield batch;
      [batch, characters] = [new Map(), 0];
    }
    batch.set(etcdKey, json);
    characters += size;
  }
  if (batch.size > 0) yield batch;
}

/** An instance's pending command belongs to one leader, so only what its agent has reported is shared. */
export function asShared(change: Change): Change {
  if (change.kind !== 'instances' || change.value === undefined) return change;
  const { reported, since } = change.value as InstanceEntry;
  return { ...change, value: reported.version === 0 ? undefined : { reported, since } };
}

export function sharedEntries(store: Store): Change[] {
  return store.shared
    .entries()
    .map(asShared)
    .filter(({ value }) => value !== undefined);
}

/** The catalogue's keys in etcd at one revision, with their values unopened. */
export interface RawSnapshot {
  revision: number;
  /** Read before the keys, so a write that it guards is applied only if they are still current. */
  head: string | undefined;
  marker: Marker | undefined;
  markerText: string | undefined;
  keys: Entry[];
}

export interface Snapshot extends RawSnapshot {
  codec: EtcdKeyCodec;
  entries: Change[];
}

export async function readRawSnapshot(client: Etcd, signal?: AbortSignal): Promise<RawSnapshot> {
  const head = (await client.get(HEAD, { signal }))?.value;
  const { revision, entries: keys } = await client.range(CATALOGUE, { signal });
  const markerText = keys.find(({ key }) => key === MARKER)?.value;
  return { revision, head, marker: readMarker(markerText), markerText, keys };
}

/** Opens every value or throws, so that nobody acts on a part of the catalogue. */
export function openSnapshot(raw: RawSnapshot, keyring: Keyring): Snapshot {
  const codec = new EtcdKeyCodec({ key: keyring.keyFor(raw.marker), isPartial: raw.marker?.sealing });
  // Without a marker nothing says whose the keys are.
  return { ...raw, codec, entries: raw.marker ? codec.read(raw.keys) : [] };
}

/** A guard that holds while the key has that value, or is still absent. */
export function unchanged(key: string, value: string | undefined): Guard {
  return value === undefined ? { key, createRevision: 0 } : { key, value };
}
