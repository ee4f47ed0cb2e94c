import type { BusyMeasure, Figure, Measure } from '../../lib/model/profile.ts';
import type { JsonTable } from '../../lib/support/json-table.ts';
import { DeferredTable } from './deferred-table.ts';
import type { ProfileKey, ProfileRecord, Pull } from './entries.ts';

// The median of 15 shrugs off 7 outliers, and follows a real change after 8.
const SAMPLES_KEPT = 15;

export function withSample<Sample>(samples: readonly Sample[] | undefined, sample: Sample): Sample[] {
  return [...(samples ?? []), sample].slice(-SAMPLES_KEPT);
}

/**
 * Returns the median. Of two in the middle it takes the lower, since a mishap makes things slower and seldom quicker.
 */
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

/** The samples of every profile. Past the limit, the one that was updated longest ago goes. */
export class ProfileStore extends DeferredTable<ProfileRecord> {
  readonly #byProgram = new Map<string, Set<ProfileRecord>>();

  constructor(table: JsonTable<ProfileRecord>) {
    super(table, (a, b) => a.updatedAt - b.updatedAt);
    for (const record of this.entries.values()) this.#index(record);
  }

  all(): ProfileRecord[] {
    return [...this.entries.values()];
  }

  add(profile: ProfileKey, kind: string, values: Reading, now: number): void {
    const key = keyOf(profile, kind);
    const record = this.entries.get(key) ?? { ...profile, kind, updatedAt: now, samples: {} };
    Object.assign(record, profile, { updatedAt: now });
    for (const [measure, value] of Object.entries(values) as [Measure, number | undefined][]) {
      if (value !== undefined && value >= 0) record.samples[measure] = withSample(record.samples[measure], value);
    }
    this.set(key, record);
    const [oldest] = this.entries.keys();
    if (oldest && this.entries.size > MOST_PROFILES) this.set(oldest, undefined);
  }

  /**
   * Returns the figure of the nearest profile that has the measure: this very one on that kind of host, then its
   * program's in another setup unless `isExact`, then the same on another kind.
   */
  figure(profile: ProfileKey, kind: string, measure: Measure | BusyMeasure, isExact = false): Figure | undefined {
    const own = this.entries.get(keyOf(profile, kind))?.samples[measure];
    if (own) return figureOf(own);
    let nearest: ProfileRecord | undefined;
    const distance = (record: ProfileRecord): number =>
      (record.kind === kind ? 0 : 2) + (record.setup === profile.setup ? 0 : 1);
    for (const record of this.#byProgram.get(profile.program) ?? []) {
      if (!record.samples[measure] || (isExact && record.setup !== profile.setup)) continue;
      if (measure === 'latency' && record.probe !== profile.probe) continue;
      const lead = nearest ? distance(nearest) - distance(record) || record.updatedAt - nearest.updatedAt : 1;
      if (lead > 0) nearest = record;
    }
    return figureOf(nearest?.samples[measure]);
  }

  override set(key: string, record: ProfileRecord | undefined, isStored = false): void {
    const last = this.entries.get(key);
    const siblings = last && this.#byProgram.get(last.program);
    if (last && siblings?.delete(last) && siblings.size === 0) this.#byProgram.delete(last.program);
    super.set(key, record, isStored);
    if (record) this.#index(record);
  }

  #index(record: ProfileRecord): void {
    this.#byProgram.set(record.program, (this.#byProgram.get(record.program) ?? new Set<ProfileRecord>()).add(record));
  }
}

export type Reading = Partial<Record<Measure | BusyMeasure, number>>;
