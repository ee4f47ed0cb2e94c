import { topicOf } from '../../../lib/model/events.ts';
import type { Clock, Ids } from '../../../lib/support/clock.ts';
import { SYSTEM_CLOCK } from '../../../lib/support/clock.ts';
import type { UnitSample } from '../../state/index.ts';
import { UNNUMBERED_SEED } from '../../state/index.ts';
import { DEMAND, pack, unpack } from './layout.ts';

/** One interval's counts, many intervals' folded together, or a seed, after which predictors must retrain. */
type PageKind = 'tick' | 'past' | 'seed';

/** A page is written once, and its key says all that tidying needs to know. */
export interface Page {
  key: string;
  value: string;
}

/** Samples of one series that follow each other. */
type Run = Omit<UnitSample, 'demand'> & { demand: (number | null)[] };

const ROWS_PER_PAGE = 5000;
/** The most intervals that any predictor may train from. */
export const INTERVALS_KEPT = 100_000;
/** An eighth of etcd's default quota. */
const MOST_DEMAND_BYTES = 256 * 2 ** 20;

function timeAt({ time, interval }: Run, index: number): number {
  return time + index * Math.round(interval * 1000);
}

function continues(run: Run, { service, site, cpu, interval, time, seed }: UnitSample): boolean {
  const isSameSeries = run.service === service && run.site === site && run.cpu === cpu && run.interval === interval;
  return isSameSeries && run.seed === seed && timeAt(run, run.demand.length) === time;
}

function pageOf(kind: PageKind, runs: readonly Run[], ids: Ids): Page {
  const value = pack(JSON.stringify(runs));
  const newest = Math.max(...runs.map((run) => timeAt(run, run.demand.length - 1)));
  return { key: `${DEMAND}${kind}/${Math.floor(newest)}_${value.length}_${ids.hex(6)}`, value };
}

/** Pages are smallest when the samples come one series after another, oldest first. */
export function* pagesOf(kind: PageKind, samples: Iterable<UnitSample>, ids: Ids): Generator<Page> {
  let runs: Run[] = [];
  let rows = 0;
  for (const sample of samples) {
    const { service, site, cpu, interval, time, demand, seed } = sample;
    const last = runs.at(-1);
    if (last && continues(last, sample)) last.demand.push(demand);
    else runs.push({ service, site, cpu, interval, time, seed, demand: [demand] });
    if (++rows < ROWS_PER_PAGE) continue;
    yield pageOf(kind, runs, ids);
    [runs, rows] = [[], 0];
  }
  if (rows > 0) yield pageOf(kind, runs, ids);
}

export function samplesIn({ key, value }: Page): UnitSample[] {
  const runs: Run[] = JSON.parse(unpack(value));
  if (parsePageKey(key).kind === 'seed') for (const run of runs) run.seed ??= UNNUMBERED_SEED;
  return runs.flatMap((run) => run.demand.map((demand, index) => ({ ...run, time: timeAt(run, index), demand })));
}

/** Regroups the samples by series, since an interval's page names every series. It yields after each page, to serve DNS. */
export async function fold(
  pages: readonly Page[],
  { clock, ids }: { clock: Clock; ids: Ids },
): Promise<Generator<Page>> {
  const series = new Map<string, UnitSample[]>();
  for (const page of pages) {
    for (const sample of samplesIn(page)) {
      const samples = series.get(topicOf(sample)) ?? [];
      series.set(topicOf(sample), samples);
      samples.push(sample);
    }
    await nextTurn(clock);
  }
  function* inOrder(): Generator<UnitSample> {
    for (const samples of series.values()) yield* samples.sort((a, b) => a.time - b.time);
  }
  return pagesOf('past', inOrder(), ids);
}

export function parsePageKey(key: string): { kind: string; newest: number; bytes: number } {
  const [kind = '', newest, bytes] = key.slice(DEMAND.length).split(/[/_]/);
  return { kind, newest: Number(newest), bytes: Number(bytes) };
}

export function newestFirst(keys: Iterable<string>): string[] {
  const timed = [...keys].map((key) => ({ key, newest: parsePageKey(key).newest }));
  return timed.sort((a, b) => b.newest - a.newest).map(({ key }) => key);
}

/** Returns the pages that hold nothing from `since` on, and the oldest of those that do not fit. */
export function expired(keys: readonly string[], since: number, mostBytes: number = MOST_DEMAND_BYTES): string[] {
  let total = 0;
  return newestFirst(keys).filter((key) => {
    const { newest, bytes } = parsePageKey(key);
    total += bytes;
    return newest < since || total > mostBytes;
  });
}

export function nextTurn(clock: Clock = SYSTEM_CLOCK): Promise<void> {
  return new Promise((resolve) => clock.soon(resolve));
}
