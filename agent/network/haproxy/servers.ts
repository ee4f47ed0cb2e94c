import { FULL_WEIGHT } from '../../../lib/model/instance.ts';
import type { ConnectionReading } from '../../connections/counter.ts';
import { serverSettings } from './config.ts';
import type { PlacedPool } from './routes.ts';

interface Carried {
  last: ConnectionReading;
  /** The requests that earlier processes passed on. */
  before: number;
  highest: number;
  /** The errors that earlier processes saw. */
  errorsBefore: number;
}

/** Keeps each instance's counts of requests and errors from falling, as HAProxy's does in a new process and during a retry. */
export class RunningTotals {
  #carried = new Map<string, Carried>();

  /** Forgets every instance but those in `ids`. */
  advance(readings: ReadonlyMap<string, ConnectionReading>, ids: readonly string[]): Map<string, ConnectionReading> {
    this.#carried = new Map([...this.#carried].filter(([id]) => ids.includes(id)));
    return new Map([...readings].map(([id, reading]) => [id, this.#steadied(id, reading)]));
  }

  #steadied(id: string, reading: ConnectionReading): ConnectionReading {
    if (reading.requests === undefined) return reading;
    const {
      last = reading,
      before: earlier = 0,
      highest = 0,
      errorsBefore: earlierErrors = 0,
    } = this.#carried.get(id) ?? {};
    const attempts = ({ requests = 0, retried = 0 }: ConnectionReading): number => requests + retried;
    const isNewProcess = attempts(reading) < attempts(last) || Number(reading.errors) < Number(last.errors);
    const before = isNewProcess ? highest : earlier;
    const errorsBefore = earlierErrors + (isNewProcess ? (last.errors ?? 0) : 0);
    const requests = Math.max(before + reading.requests, highest);
    this.#carried.set(id, { last: reading, before, highest: requests, errorsBefore });
    return { ...reading, requests, ...(reading.errors !== undefined && { errors: errorsBefore + reading.errors }) };
  }
}

export const SHOW_SERVERS = 'show stat -1 4 -1';

export interface ServerStat extends ConnectionReading {
  backend: string;
  takesNew: boolean;
  weight: number;
}

/** By instance, from the answer to `SHOW_SERVERS`. No field that is read here can hold a comma. */
export function parseStats(csv: string): Map<string, ServerStat> {
  const [names = [], ...rows] = csv
    .trim()
    .replace(/^# /, '')
    .split('\n')
    .map((line) => line.split(','));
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
  // The ways to the inner frontends, which are no instances.
  return new Map(stats.filter(([id]) => !id.startsWith('_')));
}

/** `opening` goes before new routes and `closing` after, so that there is no moment with no server. */
export function commandsFor(
  pools: readonly PlacedPool[],
  present: ReadonlyMap<string, ServerStat>,
): Record<'opening' | 'closing', string[]> {
  const wanted = pools.flatMap(({ servers, backend, mode }) => servers.map((each) => ({ ...each, backend, mode })));
  const nameOf = ({ backend, id }: { backend: string; id: string }): string => `${backend}/${id}`;
  const added = wanted.filter(({ id }) => !present.has(id));
  const opened = wanted.filter(({ id, takesNew }) => takesNew && !present.get(id)?.takesNew);
  const closed = wanted.filter(({ id, takesNew }) => !takesNew && present.get(id)?.takesNew);
  const reweighed = wanted.filter(({ id, weight = FULL_WEIGHT }) => (present.get(id)?.weight ?? weight) !== weight);
  const gone = [...present].flatMap(([id, stat]) => (wanted.some((server) => server.id === id) ? [] : { ...stat, id }));
  return {
    opening: [
      ...added.map((server) => `add server ${nameOf(server)} ${serverSettings(server, server.mode)}`),
      ...reweighed.map((server) => `set server ${nameOf(server)} weight ${server.weight ?? FULL_WEIGHT}`),
      ...opened.map((server) => `set server ${nameOf(server)} state ready`),
    ],
    closing: [
      // Maintenance cuts no connection.
      ...[...closed, ...gone.filter(({ takesNew }) => takesNew)].map(
        (each) => `set server ${nameOf(each)} state maint`,
      ),
      // HAProxy keeps a server that still has a connection, until a later round.
      ...gone.filter(({ open }) => open === 0).map((server) => `del server ${nameOf(server)}`),
    ],
  };
}
