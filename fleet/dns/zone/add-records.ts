import { EdgetideError, refuseConflict } from '../../../lib/model/errors.ts';
import type { RecordsAdded, StaticRecord, WantedRecord } from '../../../lib/model/record.ts';
import {
  DEFAULT_RECORD_TTL,
  givesAddress,
  LARGEST_SET_BYTES,
  LONGEST_CHAIN,
  MOST_RECORDS,
  MOST_RECORDS_IN_SET,
  RecordFaults,
  targetOf,
} from '../../../lib/model/record.ts';
import { isInZones } from '../../../lib/model/record-value.ts';
import type { Claims, ZoneFacts } from './claims.ts';
import { claimsOf } from './claims.ts';

interface Addition extends RecordsAdded {
  /** All records of each name that changes. */
  changes: Map<string, StaticRecord[]>;
}

/** Returns what adding these records would change. Throws unless all of them can be added. */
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
    const subject = `The ${record.type} record of ${record.name}`;
    warnings.add(`${subject} points to ${target}, a CNAME, which some clients refuse.`);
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

/** Refuses a new record that cannot stand beside what the zone holds. */
function checkRecord(record: StaticRecord, facts: ZoneFacts, claims: Claims): void {
  const { name, type } = record;
  if (!isInZones(facts.zones, name)) {
    const problem = `${name} is outside the zone ${facts.zones.join(' and ')}.`;
    throw new EdgetideError('invalid', problem, 'Use a name inside it, or start Edgetide with another --zone.');
  }
  // A service that was stored under a name server's name does not answer there.
  const claim = givesAddress(record) && !facts.nameServers.includes(name) && claims.get(name);
  if (claim) {
    const remedy = claim.isHostname ? `Take it out of the hostnames of ${claim.service} first.` : 'Use another name.';
    refuseConflict(`The service ${claim.service} answers at ${name}, so it can have no ${type} record.`, remedy);
  }
  const beside = facts.records.get(name) ?? [];
  if (type === 'CNAME') checkCname(record, facts);
  const rival = beside.find((other) => type === 'CNAME' || other.type === 'CNAME');
  if (rival) {
    const problem = `${name} has a record of the type ${rival.type}, and a CNAME must be alone at its name.`;
    refuseConflict(problem, `Remove that with \`edgetide record rm ${name} ${rival.type}\`, or use another name.`);
  }
  checkSet([...beside.filter((other) => other.type === type), record], record);
}

function checkCname({ name, value }: StaticRecord, { zones, nameServers, records }: ZoneFacts): void {
  if (zones.includes(name)) {
    const remedy = 'Give it A and AAAA records, or list it in a service’s hostnames.';
    refuseConflict(`${name} is the zone’s apex, which cannot have a CNAME.`, remedy);
  }
  if (nameServers.includes(name)) {
    refuseConflict(`${name} is the name server’s name, which cannot have a CNAME.`, 'Give it A and AAAA records.');
  }
  let next: string | undefined = value;
  for (let length = 1; next !== undefined; length++) {
    if (next === name || length > LONGEST_CHAIN) {
      const shape = next === name ? 'a loop' : `a chain of over ${LONGEST_CHAIN}`;
      refuseConflict(`A CNAME from ${name} to ${value} would make ${shape}.`, 'Point it at a name that has addresses.');
    }
    next = records.get(next)?.find(({ type }) => type === 'CNAME')?.value;
  }
}

function checkSet(set: readonly StaticRecord[], { name, type }: StaticRecord): void {
  const bytes = set.reduce((sum, { value }) => sum + Buffer.byteLength(value), 0);
  if (set.length > MOST_RECORDS_IN_SET || bytes > LARGEST_SET_BYTES) {
    const problem = `${name} would have over ${MOST_RECORDS_IN_SET} ${type} records, or ${LARGEST_SET_BYTES} bytes of them.`;
    throw new EdgetideError('invalid', problem, 'Remove some first.');
  }
  if (type === 'MX' && set.length > 1 && set.some((record) => targetOf(record) === '.')) {
    const problem = `An MX record of "." says that ${name} takes no mail, so it must be the only one.`;
    refuseConflict(problem, `Remove the others with \`edgetide record rm ${name} MX\`.`);
  }
}
