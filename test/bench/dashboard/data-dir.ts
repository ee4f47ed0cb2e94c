import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Store } from '../../../fleet/state/index.ts';
import { DEFAULT_SITE } from '../../../lib/model/events.ts';
import { DAY_MS } from '../../../lib/model/units.ts';
import { CAPACITY, exampleOf, type FlowNode, type Version } from '../fleet-size/catalogue.ts';

const MINUTE_MS = 60_000;
const MINUTES_PER_CHANGE = 30;

/** A sample for each minute, which is the default interval, and a change of the count in each half hour. */
function storeDayOf(store: Store, service: string, end: number): void {
  const subject = { service, site: DEFAULT_SITE };
  for (let minute = 0; minute < DAY_MS / MINUTE_MS; minute++) {
    const time = end - DAY_MS + minute * MINUTE_MS;
    const ready = 4 + (Math.floor(minute / MINUTES_PER_CHANGE) % 2);
    const [capacity, demand] = [ready * CAPACITY, ready * CAPACITY - (minute % 7)];
    store.history.addSample({ service, site: DEFAULT_SITE, time, interval: MINUTE_MS / 1000, demand });
    store.cycles.addSupply({ service, site: DEFAULT_SITE, time, ready, desired: ready, capacity, forecast: capacity });
    if (minute % MINUTES_PER_CHANGE !== 0) continue;
    const change = { before: 9 - ready, after: ready, reason: 'As stored.' };
    store.history.addDecision({ ...subject, time, demand, forecast: capacity, ...change });
    const instance = { id: `${service}-${minute}`, host: 'host0', build: 'main', stage: 'ready' as const };
    if (ready === 4)
      store.cycles.addSpan(subject, { ...instance, from: time - MINUTES_PER_CHANGE * MINUTE_MS, to: time });
  }
}

/** Gives every service a day of history, written by that version's own store. */
export function storeADay(dataDir: string, { openStore }: Version): void {
  const store = openStore(dataDir);
  const end = Math.floor(Date.now() / MINUTE_MS) * MINUTE_MS;
  try {
    for (const service of store.catalogue.services.keys()) {
      store.record(() => storeDayOf(store, service, end));
      store.commit();
    }
  } finally {
    store.close();
  }
}

function nodeOf(flow: FlowNode[], type: string): FlowNode {
  const node = flow.find((each) => each.type === type);
  if (!node) throw new Error(`The example has no node of the type ${type}.`);
  return node;
}

/**
 * Adds the version's dashboard to the flow, and the scoreboard that the Predictors page needs. The predictor becomes an
 * EMA, since the default one would first train on every service's day, which a fleet at work has long done.
 */
export function addPages(dataDir: string, version: Version): void {
  const file = join(dataDir, 'flows.json');
  const flow = JSON.parse(readFileSync(file, 'utf8')) as FlowNode[];
  const shadows = exampleOf(version, 'shadow-predictors');
  const predictor = nodeOf(flow, 'edgetide-auto');
  const scoreboard = { ...nodeOf(shadows, 'edgetide-scoreboard'), z: predictor.z, g: undefined };
  const wires = [[...(predictor.wires?.[0] ?? []), scoreboard.id]];
  const ema = { ...nodeOf(shadows, 'edgetide-ema'), id: predictor.id, z: predictor.z, g: undefined, wires };
  const loop = flow.map((node) => (node === predictor ? ema : node));
  writeFileSync(file, JSON.stringify([...loop, scoreboard, ...exampleOf(version, 'dashboard')]));
}
