import { setImmediate as nextTurn } from 'node:timers/promises';
import { topicOf } from '../../lib/model/events.ts';
import type { Seed, Seeded } from '../../lib/model/seed.ts';
import type { Subject } from '../store/history.ts';
import type { UnitSample } from '../store/mirror.ts';
import { ROWS_PER_BATCH } from '../store/prune.ts';
import type { Store } from '../store/store.ts';
import { placeSeed, type Room } from './place.ts';

/** With etcd each batch is a key there, so they are fewer and larger. */
const ROWS_PER_PAGE = 5000;
const DAY_MS = 86_400_000;

/** Writes a trace into a service's history in place of its last seed, a batch at a time so that DNS is served between them. */
export async function seedHistory(
  store: Store,
  subject: Subject,
  seed: Seed,
  room: Omit<Room, 'historyStart'>,
  onSeeded: () => void,
): Promise<Seeded> {
  const { history } = store;
  const { interval } = room;
  // An older count is about to be pruned, or was written by a clock that was behind.
  const historyStart = history.firstCounted(subject, room.now - room.retentionDays * DAY_MS);
  const { demandAt, ...span } = placeSeed(seed, { ...room, historyStart });
  const last = history.lastSeed(subject);
  // The time keeps numbers rising even on a leader that has yet to copy the last seed.
  const number = Math.max(room.now, last.number + 1);
  const step = Math.round(interval * 1000);
  // Rows of counts add up over an interval, where rows of CPU are averaged.
  const scale = history.isCpu(subject.service) ? seed.interval / interval : 1;
  let [added, kept] = [0, 0];
  const rows = store.mirror ? ROWS_PER_PAGE : ROWS_PER_BATCH;
  const cpu = history.isCpu(subject.service);

  for (let start = span.from; start < span.to; start += rows * step) {
    const batch: UnitSample[] = [];
    for (let time = start; time < Math.min(span.to, start + rows * step); time += step) {
      const demand = demandAt(time);
      if (demand === null) continue;
      const sample = { ...subject, time, interval, demand: demand * scale, cpu, seed: number };
      if (history.hasRoomFor(sample)) batch.push(sample);
      else kept++;
    }
    if (store.mirror && batch.length > 0) await store.mirror.seed(batch);
    store.writeNow(() => {
      for (const sample of batch) history.addSample(sample, cpu);
    });
    added += batch.length;
    await nextTurn();
  }
  // In one turn, so that no predictor stores what it knew before in between.
  store.writeNow(() => history.forgetPredictorStates(topicOf(subject)));
  onSeeded();
  return { service: subject.service, added, kept, replaced: added > 0 ? last.samples : 0, interval, ...span };
}
