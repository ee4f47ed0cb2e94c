import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Change, Kind } from '../../state/index.ts';
import { KINDS } from '../../state/index.ts';
import type { Operation } from '../etcd/client.ts';
import { bucketOf, CATALOGUE, openValue, pack, type Seal, sealValue } from './layout.ts';
import type { SealingKey } from './sealing-key.ts';

/** JSON by key in etcd; undefined for a key that is to go. */
export type Edits = Map<string, string | undefined>;

const RECORDS = `${CATALOGUE}records/`;

/** What etcd holds of the catalogue, as far as this process knows. It turns entries into keys, and back. */
export class Cells {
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
    return [...edits].map(([cell, json]) =>
      json === undefined ? { delete: cell } : { put: cell, value: key ? sealValue(cell, json, key) : pack(json) },
    );
  }

  /** Leaves out what would change nothing. */
  editsFor(changes: readonly Change[]): Edits {
    const edits: Edits = new Map();
    const buckets = new Map<string, Map<string, unknown>>();
    for (const { kind, key, value } of changes) {
      if (kind !== 'records') {
        edits.set(`${CATALOGUE}${kind}/${key}`, JSON.stringify(value));
        continue;
      }
      const cell = RECORDS + bucketOf(key);
      const bucket = buckets.get(cell) ?? bucketIn(this.#held.get(cell));
      buckets.set(cell, bucket);
      if (value === undefined) bucket.delete(key);
      else bucket.set(key, value);
    }
    for (const [cell, bucket] of buckets) edits.set(cell, bucket.size > 0 ? JSON.stringify([...bucket]) : undefined);
    return new Map([...edits].filter(([cell, json]) => json !== this.#held.get(cell)));
  }

  /** For edits that are in etcd. */
  hold(edits: Edits): void {
    for (const [cell, json] of edits) {
      if (json === undefined) this.#held.delete(cell);
      else this.#held.set(cell, json);
    }
  }

  /** Holds keys as they were read, and returns the entries in them. A deleted key has an empty value. */
  read(keys: readonly { key: string; value: string }[]): Change[] {
    return keys.flatMap(({ key: cell, value }): Change[] => {
      const kind = kindOf(cell);
      if (!kind) return [];
      const [before, json] = [this.#held.get(cell), value === '' ? undefined : this.#open(cell, value)];
      this.hold(new Map([[cell, json]]));
      if (kind === 'records') return differences(recordsIn(before), recordsIn(json));
      return [{ kind, key: cell.slice(`${CATALOGUE}${kind}/`.length), value: json && JSON.parse(json) }];
    });
  }

  #open(cell: string, value: string): string {
    const json = openValue(cell, value, this.#seal);
    if (json !== undefined) return json;
    const problem = `The value of ${cell} in etcd is damaged, or was not written with the fleet’s key.`;
    const remedy = 'Stop every orchestrator, and run `edgetide etcd move --replace` on the one that led last.';
    throw new EdgetideError('conflict', problem, remedy);
  }
}

export function kindOf(cell: string): Kind | undefined {
  return KINDS.find((kind) => cell.startsWith(`${CATALOGUE}${kind}/`));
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

/** The changes that turn the entries `from` into the entries `to`. */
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

/** For edits that need not land together. */
export function* inBatches(edits: Edits): Generator<Edits> {
  let batch: Edits = new Map();
  let characters = 0;
  for (const [cell, json] of edits) {
    const size = json?.length ?? 0;
    if (batch.size === BATCH.keys || (batch.size > 0 && characters + size > BATCH.characters)) {
      yield batch;
      [batch, characters] = [new Map(), 0];
    }
    batch.set(cell, json);
    characters += size;
  }
  if (batch.size > 0) yield batch;
}
