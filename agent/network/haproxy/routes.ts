import { MOST_SERVICES_ON_A_PORT, type PortMode } from '../../../lib/model/ingress.ts';
import { type ForwardedPort, hasTaker, type Pool, type Server } from '../forwarded-ports.ts';

/** The one backend of a port that is not shared. */
const ONLY_BACKEND = 'service';
// HAProxy cannot add a backend as it runs, so all are there from the start. The spare ones are for those still emptying.
const BACKENDS_PER_MODE = MOST_SERVICES_ON_A_PORT + 28;

/** Keys and values of the routes that are not a host name or a backend. No host name has `*` or `/`. */
export const ROUTE = {
  /** The key for a client with no name, or one that no service has. */
  anyName: '*',
  /** A key that is there if no name could change where a client goes. */
  oneWay: '*/only',
  /** After a backend's name, a key that is there while its clients should look their name up again. */
  leaving: '/leaving',
  redirect: 'redirect',
  elsewhere: 'elsewhere',
} as const;

export interface PlacedPool extends Pool {
  backend: string;
}

export function backendsOf(mode: PortMode): string[] {
  return mode === 'tcp' ? [ONLY_BACKEND] : Array.from({ length: BACKENDS_PER_MODE }, (_, at) => `${mode}-${at}`);
}

const IN_TURN = '-in-turn';

/**
 * A backend gives each client to its least busy server. That ignores weights at low load, and its retries pause, which
 * would delay a wake-up. HAProxy cannot change a backend's algorithm as it runs, so each backend has a round-robin twin
 * with the same servers, and the routes choose between them.
 */
export function twinOf(backend: string): string {
  return backend + IN_TURN;
}

/** Returns the backend that a pool is placed in, given that or its twin. */
export function homeOf(backend: string): string {
  return backend.endsWith(IN_TURN) ? backend.slice(0, -IN_TURN.length) : backend;
}

export interface PlacedServer extends Server {
  backend: string;
  mode: PortMode;
}

/** Returns the servers of the pool's backend and its twin. A queue that only lingers does so in the twin alone. */
export function serversIn(pool: PlacedPool): PlacedServer[] {
  const { backend, mode } = pool;
  const isServed = hasTaker(pool);
  return pool.servers.flatMap((server) => [
    { ...server, mode, backend, takesNew: server.takesNew && !(server.queues && isServed) },
    { ...server, mode, backend: twinOf(backend) },
  ]);
}

/** Returns the backend that gets the pool's new clients. */
function routeTo({ backend, servers, isSplit }: PlacedPool): string {
  return isSplit || servers.some(({ queues, takesNew }) => queues && takesNew) ? twinOf(backend) : backend;
}

/** A pool stays in the backend that has its servers, and otherwise takes an empty one. `present` is by server. */
export function placePools(pools: readonly Pool[], present: ReadonlyMap<string, { backend: string }>): PlacedPool[] {
  const used = new Set([...present.values()].map(({ backend }) => backend));
  return pools.flatMap((pool) => {
    const [held] = pool.servers.flatMap(({ id }) => present.get(id)?.backend ?? []);
    const backend = held ?? backendsOf(pool.mode).find((name) => name === ONLY_BACKEND || !used.has(name));
    if (backend === undefined) return [];
    used.add(backend);
    return { ...pool, backend };
  });
}

/** Returns the pool that has the port to itself, and so also gets the clients that name no service. */
export function solePool<Some extends Pool>(pools: readonly Some[]): Some | undefined {
  const open = pools.filter(({ names }) => names);
  // A neighbour that sleeps here does not take the port from one that runs.
  const running = open.filter(({ servers }) => servers.some(({ queues }) => !queues));
  const rivals = running.length > 0 ? running : open;
  return rivals.length === 1 ? rivals[0] : undefined;
}

/** Returns a test for the names whose clients will soon be refused here, or already are. */
export function unwelcomeNames({ taken = [] }: ForwardedPort, pools: readonly Pool[]): (name: string) => boolean {
  const byName = new Map(pools.flatMap((pool) => (pool.names ?? []).map((name) => [name, pool] as const)));
  const [sole, known] = [solePool(pools), new Set(taken)];
  return (name) => {
    const pool = byName.get(name) ?? (known.has(name) ? undefined : sole);
    return pool?.mode !== 'https' || pool.isUnnamed === true;
  };
}

/** Returns the lines of HAProxy's map, each a key and its value. */
export function routeLines(
  { kind, redirected = [], taken = [] }: ForwardedPort,
  pools: readonly PlacedPool[],
): string[] {
  if (kind === 'tcp') return pools.map((pool) => `${ROUTE.anyName} ${routeTo(pool)}`);
  // A later entry for a name replaces an earlier one.
  const routes = new Map<string, string>([
    ...taken.map((name) => [name, ROUTE.elsewhere] as const),
    ...redirected.map((name) => [name, ROUTE.redirect] as const),
    ...pools.flatMap((pool) => (pool.names ?? []).map((name) => [name, routeTo(pool)] as const)),
  ]);
  const only = solePool(pools);
  const sole = only && routeTo(only);
  if (sole) routes.set(ROUTE.anyName, sole);
  if (sole && [...routes.values()].every((route) => route === sole)) routes.set(ROUTE.oneWay, 'yes');
  for (const pool of pools) {
    if (pool.isLeaving || pool.isFull) routes.set(routeTo(pool) + ROUTE.leaving, pool.isUnnamed ? 'now' : 'yes');
  }
  return [...routes].map((route) => route.join(' ')).sort();
}
