import { FULL_WEIGHT } from '../../../lib/model/instance.ts';
import type { ConnectionReading, Readings } from '../../connections/counter.ts';
import { serverSettings } from './config.ts';
import type { PlacedPool } from './routes.ts';

/** Keeps each instance's totals of requests and errors from falling, as HAProxy's do in a new process and in a retry. */
export class RunningTotals {
  /** `base` is what earlier processes counted, and `highest` the most requests that were reported. */
  #known = new Map<string, { last: ConnectionReading; base: { requests: number; errors: number }; highest: number }>();

  /** Forgets every instance but those in `ids`. */
  advance(readings: ReadonlyMap<string, ConnectionReading>, ids: readonly string[]): Readings {
    this.#known = new Map([...this.#known].filter(([id]) => ids.includes(id)));
    return new Map([...readings].map(([id, reading]) => [id, this.#total(id, reading)]));
  }

  #total(id: string, reading: ConnectionReading): ConnectionReading {
    if (reading.requests === undefined) return reading;
    let { last = reading, base = { requests: 0, errors: 0 }, highest = 0 } = this.#known.get(id) ?? {};
    const attempts = ({ requests = 0, retried = 0 }: ConnectionReading): number => requests + retried;
    const isNewProcess = attempts(reading) < attempts(last) || Number(reading.errors) < Number(last.errors);
    if (isNewProcess) base = { requests: highest, errors: base.errors + (last.errors ?? 0) };
    const requests = Math.max(base.requests + reading.requests, highest);
    this.#known.set(id, { last: reading, base, highest: requests });
    return { ...reading, requests, ...(reading.errors !== undefined && { errors: base.errors + reading.errors }) };
  }
}

export const SHOW_SERVERS = 'show stat -1 4 -1';

export interface ServerStat extends ConnectionReading {
  backend: string;
  takesNew: boolean;
  weight: number;
}

/** Parses the answer to `SHOW_SERVERS` into statistics by instance. No field that is read here can hold a comma. */
export function parseStats(csv: string): Map<string, ServerStat> {
  const lines = csv.trim().replace(/^# /, '').split('\n');
  const [names = [], ...rows] = lines.map((line) => line.split(','));
  const stats = rows.map((row): [string, ServerStat] => {
    const field = (name: string): string => row[names.indexOf(name)] ?? '';
    const count = (name: string): number => Number(field(name));
    const retried = count('wretr') + count('wredis');
    // HAProxy itself answers 502, 503 or 504 for an instance that breaks off or cannot be reached.
    const errors = count('hrsp_5xx') + count('eresp') + count('econ');
    // In HTTP a session is one request, and a client's first always opens a connection to the instance.
    const totals =
      field('mode') === 'http'
        ? { accepted: count('connect'), requests: count('stot') - retried, errors }
        : { accepted: count('stot') };
    const takesNew = !/^(MAINT|DRAIN)/.test(field('status'));
    const state = { backend: field('pxname'), takesNew, weight: count('uweight') };
    return [field('svname'), { ...totals, retried, open: count('scur'), ...state }];
  });
  // Servers whose names begin with `_` lead to the inner frontends, and are not instances.
  return new Map(stats.filter(([id]) => !id.startsWith('_')));
}

/** Returns commands that update the servers. Run `opening` before new routes and `closing` after, to leave no gap. */
export function commandsFor(
  pools: readonly PlacedPool[],
  present: ReadonlyMap<string, ServerStat>,
): Record<'opening' | 'closing', string[]> {
  const wanted = pools.flatMap(({ servers, backend, mode }) => servers.map((each) => ({ ...each, backend, mode })));
  const nameOf = ({ backend, id }: { backend: string; id: string }): string => `${backend}/${id}`;
  const added = wanted.filter(({ id }) => !present.has(id));
  const opened = wanted.filter(({ id, takesNew }) => takesNew && !present.get(id)?.takesNew);
  const reweighed = wanted.filter(({ id, weight = FULL_WEIGHT }) => (present.get(id)?.weight ?? weight) !== weight);
  const gone = [...present].flatMap(([id, stat]) => (wanted.some((server) => server.id === id) ? [] : { ...stat, id }));
  const closed = [...wanted.filter(({ takesNew }) => !takesNew), ...gone].filter(({ id }) => present.get(id)?.takesNew);
  return {
    opening: [
      ...added.map((server) => `add server ${nameOf(server)} ${serverSettings(server, server.mode)}`),
      ...reweighed.map((server) => `set server ${nameOf(server)} weight ${server.weight ?? FULL_WEIGHT}`),
      ...opened.map((server) => `set server ${nameOf(server)} state ready`),
    ],
    closing: [
      // Maintenance cuts no connection.
      ...closed.map((server) => `set server ${nameOf(server)} state maint`),
      // HAProxy keeps a server that still has a connection, until a later round.
      ...gone.filter(({ open }) => open === 0).map((server) => `del server ${nameOf(server)}`),
    ],
  };
}
