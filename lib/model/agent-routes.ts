import { z } from 'zod';
import { agentStateSchema, commandSchema, epochSchema } from './agent-wire.ts';
import { routeListSchema } from './ingress-wire.ts';
import { weightRequestSchema } from './instance.ts';
import { type Caller, rollCallSchema } from './ownership.ts';
import { imageListSchema } from './pull-ahead.ts';
import { lookupReplySchema, resolverPlanSchema } from './resolver.ts';
import { volumeDeletedSchema, volumeImportedSchema, volumePresenceSchema } from './volume-wire.ts';

export interface AgentRoute {
  method: 'GET' | 'PUT' | 'POST' | 'DELETE';
  /** `:id` stands for an instance's ID. Any other parameter goes in the query, where no URL parser resolves dots. */
  path: string;
  /** Who may call it, besides having the token: any orchestrator, any of the agent's own fleet, or its leader. */
  from: 'anyone' | 'fleet' | 'leader';
  /** Its name in errors, and its schema. */
  body?: readonly [name: string, schema: z.ZodType];
  /** The body names the leader's epoch. Otherwise a header does. */
  hasEpoch?: true;
  answer?: z.ZodType;
  /** The status of a success, if it is not 200. */
  status?: 202;
  /** The agent may take longer than usual to answer. */
  isSlow?: true;
}

// These requests are described in host-controls.ts, and checked by the part of the agent that loads with the first.
const CONTROL = { from: 'leader', body: ['The request', z.unknown()], isSlow: true } as const;

/** The agent's API. Its server, the fleet's client and the simulation's network all work from this table. */
export const AGENT_ROUTES = {
  // Another fleet needs these two to add the host.
  state: { method: 'GET', path: '/state', from: 'anyone', answer: agentStateSchema },
  takeOver: { method: 'PUT', path: '/epoch', from: 'anyone', body: ['The epoch', z.object({ epoch: epochSchema })] },

  events: { method: 'GET', path: '/events', from: 'fleet' },
  callRoll: { method: 'POST', path: '/roll-call', from: 'fleet', answer: rollCallSchema },
  answerRollCall: { method: 'POST', path: '/roll-call/answer', from: 'fleet', status: 202 },
  logs: { method: 'GET', path: '/instances/:id/logs', from: 'fleet', answer: z.object({ log: z.string() }) },
  // It needs no leader, so that instances find each other while nobody leads.
  answerLookup: {
    method: 'POST',
    path: '/resolver/replies',
    from: 'fleet',
    body: ['The reply', lookupReplySchema],
    status: 202,
  },

  command: {
    method: 'PUT',
    path: '/instances/:id',
    from: 'leader',
    body: ['The command', commandSchema],
    hasEpoch: true,
    status: 202,
  },
  weigh: {
    method: 'PUT',
    path: '/instances/:id/weight',
    from: 'leader',
    body: ['The weight', weightRequestSchema],
    status: 202,
  },
  images: {
    method: 'PUT',
    path: '/images',
    from: 'leader',
    body: ['The list of images', imageListSchema],
    status: 202,
  },
  fronts: {
    method: 'PUT',
    path: '/fronts',
    from: 'leader',
    body: ['The list of fronts', routeListSchema],
    hasEpoch: true,
  },
  resolver: {
    method: 'PUT',
    path: '/resolver',
    from: 'leader',
    body: ['The plan', resolverPlanSchema],
    hasEpoch: true,
  },
  reportNow: { method: 'POST', path: '/hurry', from: 'leader', status: 202 },
  release: { method: 'DELETE', path: '/fleet', from: 'leader' },

  hasVolume: { method: 'GET', path: '/volume', from: 'leader', answer: volumePresenceSchema },
  deleteVolume: { method: 'DELETE', path: '/volume', from: 'leader', answer: volumeDeletedSchema, isSlow: true },
  exportVolume: { method: 'GET', path: '/volume/content', from: 'leader' },
  importVolume: { method: 'PUT', path: '/volume/content', from: 'leader', answer: volumeImportedSchema },

  sample: { method: 'POST', path: '/samples', ...CONTROL },
  evict: { method: 'POST', path: '/evictions', ...CONTROL },
  shape: { method: 'PUT', path: '/shaping', ...CONTROL },
  unshape: { method: 'DELETE', path: '/shaping', from: 'leader', isSlow: true },
} as const satisfies Record<string, AgentRoute>;

type Routes = typeof AGENT_ROUTES;
export type RouteName = keyof Routes;
/** The routes whose request or answer is a stream, and not one JSON value. */
type StreamName = 'events' | 'exportVolume' | 'importVolume';
export type CallName = Exclude<RouteName, StreamName>;

export type BodyOf<Name extends RouteName> = Routes[Name] extends { body: readonly [string, infer Schema] }
  ? z.output<Schema>
  : undefined;
export type AnswerOf<Name extends RouteName> = Routes[Name] extends { answer: infer Schema }
  ? z.output<Schema>
  : unknown;

/** One request to an agent, whatever carries it. */
export interface AgentRequest<Body = unknown> {
  caller: Caller;
  params: Record<string, string>;
  body: Body;
}

/** Returns the path and query of a request, below the API's version. */
export function pathOf(name: RouteName, { id = '', ...query }: AgentRequest['params']): string {
  const search = Object.entries(query).map(([key, value]) => `${key}=${encodeURIComponent(value)}`);
  return AGENT_ROUTES[name].path.replace(':id', id) + (search.length > 0 ? `?${search.join('&')}` : '');
}

/** Finds the route of a path below the API's version, and the instance that the path names. */
export function routeAt(method: string | undefined, path: string): { name: RouteName; id: string } | undefined {
  const id = path.split('/')[2] ?? '';
  const name = (Object.keys(AGENT_ROUTES) as RouteName[]).find(
    (name) => AGENT_ROUTES[name].method === method && pathOf(name, { id }) === path,
  );
  return name && { name, id };
}
