import { EdgetideError } from '../../../lib/model/errors.ts';
import {
  DEFAULT_RECORD_TTL,
  MOST_RECORDS,
  type RecordsAdded,
  type StaticRecord,
  targetOf,
  type WantedRecord,
} from '../../../lib/model/record.ts';
import { RecordFaults } from '../../../lib/model/record-faults.ts';
import { claimsOf, type ZoneFacts } from './claims.ts';
import { checkRecord } from './record-rules.ts';

export interface Addition extends RecordsAdded {
  /** All records of each name that changes. */
  changes: Map<string, StaticRecord[]>;
}

/** What adding these would do. Throws unless all of them can be added. */
export function planAddition(wanted: readonly WantedRecord[], facts: ZoneFacts): Addition {
  const records = new Map(facts.records);
  const claims = claimsOf(facts);
  const faults = new RecordFaults();
  const ttls = new Map<string, number>();
  const warnings = new Set<string>();
  for (const { line, ttl, ...fields } of wanted) {
    const { name, type } = fields;
    const beside = records.get(name) ?? [];
    const record = { ...fields, ttl: beside.find((other) => other.type === type)?.ttl ?? DEFAULT_RECORD_TTL };
    faults.check(line, () => {
      if (beside.some((other) => isSame(other, record))) return;
      checkRecord(record, { ...facts, records }, claims);
      records.set(name, [...beside, record]);
    });
    if (ttl === undefined) continue;
    const earlier = ttls.get(setOf(record)) ?? ttl;
    if (earlier !== ttl) warnings.add(`The ${type} records of ${name} must share a TTL, and get their lowest.`);
    ttls.set(setOf(record), Math.min(earlier, ttl));
  }
  faults.throwIfAny();
  checkCount(records);

  const addition: Addition = { changes: new Map(), added: [], unchanged: [], warnings: [] };
  for (const [name, asked] of Map.groupBy(wanted, (record) => record.name)) {
    const all = (records.get(name) ?? []).map((record) => ({ ...record, ttl: ttls.get(setOf(record)) ?? record.ttl }));
    for (const record of all) {
      const before = facts.records.get(name)?.find((other) => isSame(other, record));
      if (before?.ttl !== record.ttl) {
        addition.added.push(record);
        addition.changes.set(name, all);
      } else if (asked.some((other) => isSame(other, record))) addition.unchanged.push(record);
    }
  }
  for (const record of addition.added.filter(({ type }) => type !== 'CNAME')) {
    const target = targetOf(record) ?? '';
    if (!records.get(target)?.some(({ type }) => type === 'CNAME')) continue;
    warnings.add(
      `The ${record.type} record of ${record.name} points to ${target}, a CNAME, which some clients refuse.`,
    );
  }
  return { ...addition, warnings: [...warnings] };
}

function checkCount(records: ZoneFacts['records']): void {
  if ([...records.values()].reduce((sum, { length }) => sum + length, 0) <= MOST_RECORDS) return;
  throw new EdgetideError('invalid', `That would make over ${MOST_RECORDS} records.`, 'Remove some first.');
}

function setOf({ name, type }: StaticRecord): string {
  return `${name} ${type}`;
}

function isSame(one: Pick<StaticRecord, 'type' | 'value'>, other: StaticRecord): boolean {
  return one.type === other.type && one.value === other.value;
}
