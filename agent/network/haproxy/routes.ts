import { MOST_SERVICES_ON_A_PORT, type PortMode } from '../../../lib/model/ingress.ts';
import type { ForwardedPort, Pool } from '../forwarded-ports.ts';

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
  /** After a backend's name, a key that is there while it is leaving. */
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
export function routeLines({ redirected = [], taken = [] }: ForwardedPort, pools: readonly PlacedPool[]): string[] {
  // A later entry for a name replaces an earlier one.
  const routes = new Map<string, string>([
    ...taken.map((name) => [name, ROUTE.elsewhere] as const),
    ...redirected.map((name) => [name, ROUTE.redirect] as const),
    ...pools.flatMap(({ names = [], backend }) => names.map((name) => [name, backend] as const)),
  ]);
  const sole = solePool(pools)?.backend;
  if (sole) routes.set(ROUTE.anyName, sole);
  if (sole && [...routes.values()].every((route) => route === sole)) routes.set(ROUTE.oneWay, 'yes');
  for (const { backend, isLeaving, isUnnamed } of pools) {
    if (isLeaving) routes.set(backend + ROUTE.leaving, isUnnamed ? 'now' : 'yes');
  }
  return [...routes].map((route) => route.join(' ')).sort();
}
