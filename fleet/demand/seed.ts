import { setImmediate as nextTurn } from 'node:timers/promises';
import { EdgetideError, refuseConflict } from '../../lib/model/errors.ts';
import { DEFAULT_SITE, topicOf } from '../../lib/model/events.ts';
import { intervalStart } from '../../lib/model/interval.ts';
import { demandBetween, endOf } from '../../lib/model/resample.ts';
import { MOST_SEEDED_SAMPLES, type Seed, type Seeded } from '../../lib/model/seed.ts';
import { offsetAt } from '../../lib/model/time-zone.ts';
import { DAY_MS } from '../../lib/model/units.ts';
import { ROWS_PER_BATCH, type State, type UnitSample } from '../state/index.ts';

const WEEK_MS = 7 * DAY_MS;

/** Times are in Unix milliseconds. */
export interface SeedRoom {
  now: number;
  /** The fleet's interval, in seconds. */
  interval: number;
  retentionDays: number;
  /** The time of the service's first observed count. */
  historyStart: number | undefined;
}

export interface SeedSpan {
  from: number;
  to: number;
  shiftedWeeks: number;
  cut: boolean;
  /** Returns the demand in the fleet's interval that starts at that time. */
  demandAt(time: number): number | null;
}

/** Places a trace in a service's past. The trace moves only by whole weeks, so that its seasons keep their phase. */
export function placeSeed(seed: Seed, { now, interval, retentionDays, historyStart }: SeedRoom): SeedSpan {
  const { timeZone = 'UTC' } = seed;
  const step = Math.round(interval * 1000);
  const roundUp = (time: number): number => intervalStart(time + step - 1, interval);
  const present = intervalStart(now, interval);
  const retained = now - retentionDays * DAY_MS;
  const boundary = Math.min(present, historyStart ?? present);
  const length = endOf({ ...seed, start: 0 });
  const run = { ...seed, start: seed.start ?? boundary - length };
  const end = run.start + length;

  // The last row of a fresh export is still running.
  const ahead = end - seed.interval * 1000 - now;
  if (ahead > 60_000 && ahead < DAY_MS) {
    const problem = `The trace ends ${Math.round(ahead / 60_000)} min in the future, at ${new Date(end).toISOString()}.`;
    throw new EdgetideError('invalid', problem, 'If its times are local, name their zone with --time-zone.');
  }
  const wallClock = (time: number): number => time + offsetAt(timeZone, time);
  const weeks = Math.floor((wallClock(boundary) - wallClock(end)) / WEEK_MS);
  const shiftedWeeks = ahead >= DAY_MS || (run.start < retained && weeks > 0) ? weeks : 0;
  // A week across a change of the clocks is an hour shorter or longer.
  const move = (time: number, by: number): number => wallClock(time) + by - offsetAt(timeZone, time + by);
  const shift = shiftedWeeks * WEEK_MS;

  const to = Math.min(intervalStart(move(end, shift), interval), shift === 0 ? present : boundary);
  const whole = roundUp(move(run.start, shift));
  const from = Math.max(whole, roundUp(retained), to - MOST_SEEDED_SAMPLES * step);
  if (whole >= to) {
    throw new EdgetideError(
      'invalid',
      `The trace covers no whole past interval of ${interval} s.`,
      'Use a longer one.',
    );
  }
  if (from >= to) {
    const problem = `Moved by whole weeks, the trace does not fit between the retention of ${retentionDays} days and the service’s history.`;
    refuseConflict(problem, 'Use a more recent trace, or keep history for longer.');
  }
  function demandAt(time: number): number | null {
    const source = move(time, -shift);
    return demandBetween(run, source, source + step);
  }
  return { from, to, shiftedWeeks, cut: from > whole, demandAt };
}

/** With etcd each batch is a key there, so they are fewer and larger. */
const ROWS_PER_PAGE = 5000;

/** Writes a trace into a service's history in place of its last seed, a batch at a time so that DNS is served between them. */
export async function seedHistory(state: State, name: string, seed: Seed): Promise<Seeded> {
  const { store, catalogue, interval } = state;
  const { history } = store;
  state.leadership.require();
  const subject = catalogue.serviceAt(name, seed.site ?? DEFAULT_SITE);
  const room = { now: state.clock.now(), interval, retentionDays: state.retention.days };
  // An older count is about to be pruned, or was written by a clock that was behind.
  const historyStart = history.firstCounted(subject, room.now - room.retentionDays * DAY_MS);
  const { demandAt, ...span } = placeSeed(seed, { ...room, historyStart });
  const last = history.lastSeed(subject);
  // The time keeps numbers rising even on a leader that has yet to copy the last seed.
  const number = Math.max(room.now, last.number + 1);
  const step = Math.round(interval * 1000);
  const cpu = history.isCpu(subject.service);
  // Rows of counts add up over an interval, where rows of CPU are averaged.
  const scale = cpu ? seed.interval / interval : 1;
  let [added, kept] = [0, 0];
  const rows = store.mirror ? ROWS_PER_PAGE : ROWS_PER_BATCH;

  for (let start = span.from; start < span.to; start += rows * step) {
    const batch: UnitSample[] = [];
    for (let time = start; time < Math.min(span.to, start + rows * step); time += step) {
      const demand = demandAt(time);
      if (demand === null) continue;
      const sample = { ...subject, time, interval, demand: demand * scale, cpu, seed: number };
      if (history.hasRoomFor(sample)) batch.push(sample);
      else kept++;
    }
    if (store.mirror && batch.length > 0) await store.mirror.asLeader().seed(batch);
    store.writeNow(() => {
      for (const sample of batch) history.addSample(sample, cpu);
    });
    added += batch.length;
    await nextTurn();
  }
  // In one turn, so that no predictor stores what it knew before in between.
  store.writeNow(() => history.forgetPredictorStates(topicOf(subject)));
  state.historyChanged(subject);
  return { service: subject.service, added, kept, replaced: added > 0 ? last.samples : 0, interval, ...span };
}
