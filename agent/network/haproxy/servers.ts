import { FULL_WEIGHT } from '../../../lib/model/instance.ts';
import { sum } from '../../../lib/support/counts.ts';
import type { ConnectionReading, Readings } from '../../connections/counter.ts';
import { isQueueId } from '../forwarded-ports.ts';
import type { Backlog } from '../rations.ts';
import { serverSettings } from './config.ts';
import { homeOf, type PlacedPool, type PlacedServer, serversIn } from './routes.ts';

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
// A `maxconn` of 0 means no limit too, but setting it would leave the queue where it is.
const NO_LIMIT = 1_000_000;
// The time to connect and the pause that follows, with a second for rounding.
const RETRIES_END_SECONDS = 4;

export interface ServerStat extends ConnectionReading {
  id: string;
  backend: string;
  takesNew: boolean;
  weight: number;
  limit: number;
  /** Seconds since it was opened or closed. */
  unchangedFor: number;
}

/** Returns a reader of fields for each row of one or more answers to `show stat`. No field that is read can hold a comma. */
function rowsIn(csv: string): ((name: string) => string)[] {
  const lines = csv.split('\n').filter((line) => line.includes(','));
  const names = lines[0]?.replace(/^# /, '').split(',') ?? [];
  const rows = lines.filter((line) => !line.startsWith('#')).map((line) => line.split(','));
  return rows.map((row) => (name) => row[names.indexOf(name)] ?? '');
}

function serverIn(field: (name: string) => string): ServerStat {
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
  const state = {
    takesNew,
    unchangedFor: count('lastchg'),
    weight: count('uweight'),
    limit: Math.min(count('slim') || NO_LIMIT, NO_LIMIT),
  };
  return { id: field('svname'), backend: field('pxname'), ...totals, retried, open: count('scur'), ...state };
}

/** Parses the answer to `SHOW_SERVERS`. Servers whose names begin with `_` lead to the inner frontends, and are left out. */
export function parseServers(csv: string): ServerStat[] {
  return rowsIn(csv)
    .map(serverIn)
    .filter(({ id }) => !id.startsWith('_'));
}

/** Adds up each server's statistics in its backend and the twin. */
export function byInstance(servers: readonly ServerStat[]): Map<string, ServerStat> {
  const totals = new Map<string, ServerStat>();
  for (const server of servers) {
    const total = totals.get(server.id);
    if (!total) {
      totals.set(server.id, { ...server, backend: homeOf(server.backend) });
      continue;
    }
    total.takesNew ||= server.takesNew;
    for (const figure of ['accepted', 'retried', 'open', 'requests', 'errors'] as const) {
      if (server[figure] !== undefined) total[figure] = (total[figure] ?? 0) + server[figure];
    }
  }
  return totals;
}

/** Returns the command that shows a backend and its servers. */
export const showBackend = (backend: string): string => `show stat ${backend} 6 -1`;

/** Parses answers to `showBackend` into each backend's backlog. */
export function parseBacklogs(csv: string): Map<string, Backlog> {
  const backlogs = [...Map.groupBy(rowsIn(csv), (field) => field('pxname'))].map(([backend, rows]) => {
    const isTotal = (field: (name: string) => string): boolean => field('svname') === 'BACKEND';
    const servers = rows.filter((field) => !isTotal(field)).map(serverIn);
    const takers = servers.filter(({ id, takesNew }) => takesNew && !isQueueId(id));
    const queued = Number(rows.find(isTotal)?.('qcur') ?? 0);
    return [backend, { queued, open: sum(takers.map(({ open }) => open)), takers: takers.length }] as const;
  });
  return new Map(backlogs);
}

const nameOf = ({ backend, id }: { backend: string; id: string }): string => `${backend}/${id}`;
const setLimit = (server: { backend: string; id: string }, limit: number): string =>
  `set maxconn server ${nameOf(server)} ${Math.min(limit, NO_LIMIT)}`;

/** A client that pauses before a retry shows in no count, and HAProxy would free the server that it still points to. */
function isDeletable({ open, accepted, takesNew, unchangedFor }: ServerStat): boolean {
  return open === 0 && (accepted === 0 || (!takesNew && unchangedFor >= RETRIES_END_SECONDS));
}

/** Returns the backends whose limits are about to rise. */
export function loosened(pools: readonly PlacedPool[], present: readonly ServerStat[]): string[] {
  const limited = present.filter(({ id }) => !isQueueId(id));
  return pools.flatMap(({ backend, limit = NO_LIMIT }) =>
    limited.some((server) => server.backend === backend && server.limit < Math.min(limit, NO_LIMIT)) ? backend : [],
  );
}

/** A server takes all the queue that it has room for as its limit rises, so the limits first rise to an even share. */
function limitCommands(pool: PlacedPool, present: ReadonlyMap<string, ServerStat>, backlog?: Backlog): string[] {
  const limit = Math.min(pool.limit ?? NO_LIMIT, NO_LIMIT);
  const servers = pool.servers.flatMap(({ id, queues }) => (queues ? [] : { id, backend: pool.backend }));
  const changed = servers.filter((server) => (present.get(nameOf(server))?.limit ?? NO_LIMIT) !== limit);
  const share = backlog?.queued ? Math.ceil((backlog.queued + backlog.open) / backlog.takers) : limit;
  return (share < limit ? [share, limit] : [limit]).flatMap((step) => changed.map((server) => setLimit(server, step)));
}

/**
 * HAProxy does not count against a server's limit the queued requests that it takes as it opens. So a rationed one opens
 * with no weight, and takes them when its limit is set again.
 */
function openCommands(server: PlacedServer, limit: number | undefined): string[] {
  const set = (setting: string): string => `set server ${nameOf(server)} ${setting}`;
  if (limit === undefined || server.queues) return [set('state ready')];
  return [set('weight 0'), set('state ready'), set(`weight ${server.weight ?? FULL_WEIGHT}`), setLimit(server, limit)];
}

/**
 * Returns commands that update the servers. Run `opening` before new routes and `closing` after, to leave no gap.
 * `backlogs` has those of the backends that are `loosened`.
 */
export function commandsFor(
  pools: readonly PlacedPool[],
  servers: readonly ServerStat[],
  backlogs: ReadonlyMap<string, Backlog> = new Map(),
): Record<'opening' | 'closing', string[]> {
  const present = new Map(servers.map((server) => [nameOf(server), server]));
  const wanted = pools.flatMap(serversIn);
  const names = new Set(wanted.map(nameOf));
  const isOpen = (server: { backend: string; id: string }): boolean => present.get(nameOf(server))?.takesNew === true;
  const added = wanted.filter((server) => !present.has(nameOf(server)));
  const opened = wanted.filter((server) => server.takesNew && !isOpen(server));
  const reweighed = wanted.filter(
    ({ weight = FULL_WEIGHT, ...server }) => (present.get(nameOf(server))?.weight ?? weight) !== weight,
  );
  const gone = servers.filter((server) => !names.has(nameOf(server)));
  const closed = [...wanted.filter(({ takesNew }) => !takesNew), ...gone].filter(isOpen);
  const served = new Set(wanted.flatMap(({ backend, takesNew }) => (takesNew ? backend : [])));
  const last = servers.filter(
    ({ id, backend, takesNew, limit }) => takesNew && limit < NO_LIMIT && !isQueueId(id) && !served.has(backend),
  );
  return {
    opening: [
      ...added.map((server) => `add server ${nameOf(server)} ${serverSettings(server)}`),
      ...reweighed.map((server) => `set server ${nameOf(server)} weight ${server.weight ?? FULL_WEIGHT}`),
      ...pools.flatMap((pool) => limitCommands(pool, present, backlogs.get(pool.backend))),
      ...opened.flatMap((server) =>
        openCommands(server, pools.find(({ backend }) => backend === server.backend)?.limit),
      ),
    ],
    closing: [
      // A queue that outlasted its backend's last server would hang, or reach the next service that is placed there.
      ...last.map((server) => setLimit(server, NO_LIMIT)),
      // Maintenance cuts no connection.
      ...closed.map((server) => `set server ${nameOf(server)} state maint`),
      // HAProxy keeps a server that still has a connection, until a later round.
      ...gone.filter(isDeletable).map((server) => `del server ${nameOf(server)}`),
    ],
  };
}
