import type { BusyMeasure, Figure, Measure } from '../../lib/model/profile.ts';
import type { JsonTable } from '../../lib/support/json-table.ts';
import type { ProfileKey, ProfileRecord, Pull } from './entries.ts';

// The median of 15 shrugs off 7 outliers, and follows a real change after 8.
const SAMPLES_KEPT = 15;

export function withSample<Sample>(samples: readonly Sample[] | undefined, sample: Sample): Sample[] {
  return [...(samples ?? []), sample].slice(-SAMPLES_KEPT);
}

/** Of two in the middle it takes the lower, since a mishap makes things slower and seldom quicker. */
export function figureOf(samples: readonly number[] | undefined): Figure | undefined {
  const median = samples?.toSorted((a, b) => a - b)[(samples.length - 1) >> 1];
  return median === undefined ? undefined : { median, samples: samples?.length ?? 0 };
}

/** In bytes per second: the median by bytes, since a small pull times the registry's answers more than the link. */
export function speedOf(pulls: readonly Pull[]): number | undefined {
  const rate = ([bytes, ms]: Pull): number => (1000 * bytes) / Math.max(ms, 1);
  // Layers that were already there make a large pull look instant, so none may outweigh two of the middle size.
  const middle = pulls.map(([bytes]) => bytes).sort((a, b) => a - b)[pulls.length >> 1] ?? 0;
  const weight = ([bytes]: Pull): number => Math.min(bytes, 1.5 * middle);
  let left = pulls.reduce((sum, pull) => sum + weight(pull), 0) / 2;
  for (const pull of pulls.toSorted((a, b) => rate(a) - rate(b))) {
    left -= weight(pull);
    if (left <= 0) return rate(pull);
  }
  return undefined;
}

export const MOST_PROFILES = 5000;

function keyOf({ program, setup }: ProfileKey, kind: string): string {
  return `${program} ${setup} ${kind}`;
}

/** The samples of every profile. They are kept in memory, and written when asked. */
export class ProfileStore {
  readonly #table: JsonTable<ProfileRecord>;
  /** Least recently updated first. */
  readonly #records = new Map<string, ProfileRecord>();
  readonly #byProgram = new Map<string, Set<ProfileRecord>>();
  readonly #unwritten = new Set<string>();

  constructor(table: JsonTable<ProfileRecord>) {
    this.#table = table;
    for (const record of [...table.all().values()].sort((a, b) => a.updatedAt - b.updatedAt)) this.#put(record);
  }

  all(): ProfileRecord[] {
    return [...this.#records.values()];
  }

  add(subject: ProfileKey, kind: string, values: Reading, now: number): void {
    const key = keyOf(subject, kind);
    const record = this.#records.get(key) ?? { ...subject, kind, updatedAt: now, samples: {} };
    Object.assign(record, subject, { updatedAt: now });
    for (const [measure, value] of Object.entries(values) as [Measure, number | undefined][]) {
      if (value !== undefined && value >= 0) record.samples[measure] = withSample(record.samples[measure], value);
    }
    this.#put(record);
    this.#unwritten.add(key);
    if (this.#records.size > MOST_PROFILES) this.#dropOldest();
  }

  /**
   * From the nearest profile that has the measure: the subject's own on that kind of host, then its program's in
   * another setup unless `isExact`, then the same on another kind.
   */
  figure(subject: ProfileKey, kind: string, measure: Measure | BusyMeasure, isExact = false): Figure | undefined {
    const own = this.#records.get(keyOf(subject, kind))?.samples[measure];
    if (own) return figureOf(own);
    let nearest: ProfileRecord | undefined;
    const distance = (record: ProfileRecord): number =>
      (record.kind === kind ? 0 : 2) + (record.setup === subject.setup ? 0 : 1);
    for (const record of this.#byProgram.get(subject.program) ?? []) {
      if (!record.samples[measure] || (isExact && record.setup !== subject.setup)) continue;
      if (measure === 'latency' && record.probe !== subject.probe) continue;
      const lead = nearest ? distance(nearest) - distance(record) || record.updatedAt - nearest.updatedAt : 1;
      if (lead > 0) nearest = record;
    }
    return figureOf(nearest?.samples[measure]);
  }

  /** Takes into memory what another orchestrator has learned. */
  adopt(key: string, record: ProfileRecord | undefined): void {
    this.#drop(key);
    this.#unwritten.delete(key);
    if (record) this.#put(record);
  }

  write(): void {
    for (const key of this.#unwritten) {
      const record = this.#records.get(key);
      if (record) this.#table.set(key, record);
      else this.#table.delete(key);
    }
    this.#unwritten.clear();
  }

  #put(record: ProfileRecord): void {
    const key = keyOf(record, record.kind);
    this.#records.delete(key);
    this.#records.set(key, record);
    this.#byProgram.set(record.program, (this.#byProgram.get(record.program) ?? new Set<ProfileRecord>()).add(record));
  }

  #dropOldest(): void {
    const [oldest] = this.#records.keys();
    if (oldest === undefined) return;
    this.#drop(oldest);
    this.#unwritten.add(oldest);
  }

  #drop(key: string): void {
    const record = this.#records.get(key);
    if (!record) return;
    this.#records.delete(key);
    const siblings = this.#byProgram.get(record.program);
    if (siblings?.delete(record) && siblings.size === 0) this.#byProgram.delete(record.program);
  }
}

export type Reading = Partial<Record<Measure | BusyMeasure, number>>;
