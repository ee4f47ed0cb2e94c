import { EdgetideError } from '../../../lib/model/errors.ts';
import type {
  RecordFilter,
  RecordRequest,
  RecordsAdded,
  StaticRecord,
  WantedRecord,
} from '../../../lib/model/record.ts';
import {
  checkTtl,
  parseRecordType,
  parseRecordValue,
  typedName,
  typedTarget,
} from '../../../lib/model/record-value.ts';
import { parseZoneFile } from '../../../lib/model/zone-file.ts';
import type { Store, Table } from '../../state/index.ts';
import { planAddition } from './add-records.ts';
import { normalName, type ZoneFacts } from './claims.ts';

/** The user's static records. */
export class Records {
  readonly #store: Store;
  readonly #table: Table<StaticRecord[]>;
  readonly #facts: () => ZoneFacts;

  constructor(store: Store, facts: () => ZoneFacts) {
    this.#store = store;
    this.#table = store.catalogue.records;
    this.#facts = facts;
  }

  /** A name comes before those under it. */
  list(): StaticRecord[] {
    const keyOf = ({ name, type }: StaticRecord): string => `${name.split('.').reverse().join(' ')}\t${type}`;
    const keyed = [...this.#table.values()].flat().map((record) => ({ key: keyOf(record), record }));
    return keyed.sort((a, b) => Number(a.key > b.key) - Number(a.key < b.key)).map(({ record }) => record);
  }

  async add(request: RecordRequest): Promise<RecordsAdded> {
    const zone = this.#zone();
    const type = parseRecordType(request.type);
    const name = typedName(this.#facts().zones, request.name);
    const value = parseRecordValue(type, request.value, (target) => typedTarget(zone, target));
    return this.#addAll([{ name, type, value, ttl: request.ttl === undefined ? undefined : checkTtl(request.ttl) }]);
  }

  /** Adds all of a zone file's records, or none. */
  async import(text: string): Promise<RecordsAdded> {
    const file = parseZoneFile(text, this.#zone());
    const added = await this.#addAll(file.records);
    return { ...added, warnings: [...file.warnings, ...added.warnings] };
  }

  remove(filter: RecordFilter): Promise<StaticRecord[]> {
    return this.#store.inTurn(() => this.#remove(filter));
  }

  async #remove(filter: RecordFilter): Promise<StaticRecord[]> {
    const type = parseRecordType(filter.type);
    // A record that an earlier zone left behind can be removed by its full name.
    const plain = normalName(filter.name);
    const name = this.#table.has(plain) ? plain : typedName([this.#zone(), ...this.#facts().zones], filter.name);
    const all = this.#table.get(name) ?? [];
    let removed = all.filter((record) => record.type === type);
    if (filter.value !== undefined) {
      const isExact = removed.some(({ value }) => value === filter.value);
      const complete = (target: string): string => typedTarget(this.#zone(), target);
      const wanted = isExact ? filter.value : parseRecordValue(type, filter.value, complete);
      removed = removed.filter(({ value }) => value === wanted);
    }
    if (removed.length === 0) {
      const problem = `${name} has no ${filter.value === undefined ? '' : 'such '}${type} record.`;
      throw new EdgetideError('not-found', problem, 'List them with `edgetide record ls`.');
    }
    const kept = all.filter((record) => !removed.includes(record));
    await (kept.length > 0 ? this.#table.put(name, kept) : this.#table.remove(name));
    return removed;
  }

  #addAll(wanted: readonly WantedRecord[]): Promise<RecordsAdded> {
    return this.#store.inTurn(async () => {
      const { changes, ...added } = planAddition(wanted, this.#facts());
      await this.#table.putAll(changes);
      return added;
    });
  }

  #zone(): string {
    const [zone] = this.#facts().zones;
    if (zone !== undefined) return zone;
    const remedy = 'Deploy a flow that has a balancer node; `edgetide status` says why none runs.';
    throw new EdgetideError('unavailable', 'No name server is running, so there is no zone.', remedy);
  }
}
