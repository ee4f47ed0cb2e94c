import { join } from 'node:path';
import { DatabaseSync } from 'node:sqlite';
import { Store } from '../../../fleet/state/index.ts';
import { DEFAULT_SITE } from '../../../lib/model/events.ts';
import { DAY_MS } from '../../../lib/model/units.ts';
import { CAPACITY } from '../fleet-size/catalogue.ts';

export const DAYS = 35;
/** So many services have all of the days, and the others have the last one. All of them would take gigabytes. */
export const WITH_ALL_DAYS = 10;
/** The service that is asked about. It has all of the days, and a last hour that fills a timeline. */
export const WATCHED = 's0';

const [MINUTE_MS, HOUR_MS] = [60_000, 3_600_000];
const STEADY = 4;
const BOOT_MS = 300;
const SUBJECT = { service: WATCHED, site: DEFAULT_SITE };
const PLACE = { host: 'host0', build: 'main' };
const STARTUP = { image: 'local', pull: 0, boot: BOOT_MS, probe: 0 } as const;

const RESPONSES = { counts: [0, 0, 40, 900, 300, 60, 9, 2, 1, 0, 0, 0, 0, 0, 0, 0], errors: 1 };

/** The count rises by `extra` at `rise`, and falls back after `lastsMs`. */
function storeCycle({ history, cycles }: Store, rise: number, lastsMs: number, extra: number): void {
  const fall = rise + lastsMs;
  for (const [time, before, after] of [
    [rise, STEADY, STEADY + extra],
    [fall, STEADY + extra, STEADY],
  ] as const) {
    const decision = { ...SUBJECT, demand: after * CAPACITY, forecast: after * CAPACITY, after, reason: 'As stored.' };
    history.addDecision({ ...decision, time, before });
    // The decisions up to the next change, as the store folds them.
    const repeats = Math.floor(lastsMs / MINUTE_MS) - 2;
    const folded = { time: time + lastsMs - MINUTE_MS, since: time + MINUTE_MS, repeats };
    if (repeats > 0) history.addDecision({ ...decision, ...folded, before: after });
  }
  for (let number = 0; number < extra; number++) {
    const id = `${WATCHED}-${rise}-${number}`;
    const ready = rise + BOOT_MS + number;
    cycles.addSpan(SUBJECT, { id, ...PLACE, stage: 'booting', from: rise, to: ready });
    cycles.addSpan(SUBJECT, { id, ...PLACE, stage: 'ready', from: ready, to: fall });
    cycles.addSpan(SUBJECT, { id, ...PLACE, stage: 'draining', from: fall, to: fall + BOOT_MS });
    cycles.addAction(SUBJECT, { id, host: PLACE.host, time: rise, kind: 'start', cause: 'decision', decision: rise });
    cycles.addAction(SUBJECT, { id, host: PLACE.host, time: fall, kind: 'stop', cause: 'decision', decision: fall });
    history.addDeploy({ id, ...SUBJECT, ...PLACE, ...STARTUP, runtime: 'process', time: ready });
  }
}

/** A sample for each minute, and until the last hour a change of the count by one in each half hour. */
function storeDays(store: Store, end: number): void {
  const start = end - DAYS * DAY_MS;
  for (let time = start; time < end; time += MINUTE_MS) {
    const ready = time % HOUR_MS < HOUR_MS / 2 ? STEADY + 1 : STEADY;
    const capacity = ready * CAPACITY;
    store.history.addSample({ ...SUBJECT, time, interval: MINUTE_MS / 1000, demand: capacity - (time % 7) });
    store.cycles.addSupply({ ...SUBJECT, time, ready, desired: ready, capacity, forecast: capacity });
    store.responses.add(SUBJECT, { from: time, to: time + MINUTE_MS }, RESPONSES);
    if (time % HOUR_MS === 0 && time < end - 2 * HOUR_MS) storeCycle(store, time, HOUR_MS / 2, 1);
  }
  for (let number = 0; number < STEADY; number++) {
    store.cycles.addSpan(SUBJECT, { id: `${WATCHED}-${number}`, ...PLACE, stage: 'ready', from: start, to: end });
  }
}

/** A change by five instances in every 15 s. */
function storeBusyHour(store: Store, end: number): void {
  for (let rise = end - HOUR_MS; rise < end; rise += 30_000) storeCycle(store, rise, 15_000, 5);
}

// Decisions and deploys are copied in the order of time, so that a service's rows lie apart as they do in use.
const COPY_SQL = `
  INSERT INTO series (service, site, cpu) SELECT name, site, cpu FROM series, copies;
  INSERT INTO samples SELECT id, time, interval, demand, seeded, ready, desired, capacity, forecast
    FROM copies CROSS JOIN series ON service = name CROSS JOIN samples ON samples.series = 1 AND time >= start;
  INSERT INTO spans SELECT name, site, time, id, stage, since, host, build, reason
    FROM copies CROSS JOIN spans ON service = '${WATCHED}' AND site = '${DEFAULT_SITE}' AND time >= start;
  INSERT INTO actions SELECT name, site, time, id, turn, kind, host, cause, decided
    FROM copies CROSS JOIN actions ON service = '${WATCHED}' AND site = '${DEFAULT_SITE}' AND time >= start;
  INSERT INTO decisions SELECT name, site, time, json_set(decision, '$.service', name), folded
    FROM decisions CROSS JOIN copies ON time >= start;
  INSERT INTO deploys SELECT name || id, name, site, time, json_set(deploy, '$.service', name, '$.id', name || id)
    FROM deploys CROSS JOIN copies ON time >= start;`;

/** SQL does this in a tenth of the time that the store's own writes take. */
function copyToOthers(dataDir: string, services: number, end: number): void {
  const database = new DatabaseSync(join(dataDir, 'fleet.db'));
  try {
    database.exec('PRAGMA journal_mode = OFF; CREATE TEMP TABLE copies (name TEXT, start INTEGER); BEGIN');
    const add = database.prepare('INSERT INTO copies VALUES (?, ?)');
    for (let i = 1; i < services; i++) add.run(`s${i}`, end - (i < WITH_ALL_DAYS ? DAYS : 1) * DAY_MS);
    database.exec(`${COPY_SQL} COMMIT; PRAGMA journal_mode = WAL`);
  } finally {
    database.close();
  }
}

function writeTo(dataDir: string, write: (store: Store) => void): void {
  const store = new Store(dataDir);
  try {
    store.writeNow(() => write(store));
  } finally {
    store.close();
  }
}

export function storeHistory(dataDir: string, services: number): void {
  const end = Math.floor(Date.now() / MINUTE_MS) * MINUTE_MS;
  writeTo(dataDir, (store) => storeDays(store, end));
  copyToOthers(dataDir, services, end);
  writeTo(dataDir, (store) => storeBusyHour(store, end));
}
