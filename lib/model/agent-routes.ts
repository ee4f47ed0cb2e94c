import { z } from 'zod';
import { agentStateSchema, commandSchema, epochSchema, rationListSchema } from './agent-wire.ts';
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

// The agent's server, the fleet's client and the simulation's network all work from this table.
/**
 * Only an orchestrator needs the agent's API. Every route takes the agent's token as a bearer token. A JSON body may
 * have up to 2 MiB.
 *
 * Every request that changes the host names its leader's epoch. A command, a list of fronts and a resolver's plan have
 * `epoch` in their body. Other requests use the header `edgetide-epoch`, and a missing header means 0. The agent
 * stores the highest epoch that it has seen, and answers a lower one with 409.
 *
 * An orchestrator also names its fleet in the header `edgetide-fleet`, and its process in `edgetide-run`. Another
 * fleet gets 409, except on `GET /v1/state` and `PUT /v1/epoch`, which it needs to add the host.
 * While a leader is connected, a change from
 * another process in the same epoch gets 409 too. If that process asks for events, the agent calls the roll, and sets
 * `rival` in the snapshot if the leader answers.
 */
export const AGENT_ROUTES = {
  /**
   * Gives the host, its instances, the state of each image on its list, the highest `epoch` that it has seen, and its
   * `fleet`, which is null while the agent is free.
   */
  state: { method: 'GET', path: '/state', from: 'anyone', answer: agentStateSchema },
  /** Binds the agent to the sender's fleet at this epoch, even a lower one. `host add` sends this. */
  takeOver: { method: 'PUT', path: '/epoch', from: 'anyone', body: ['The epoch', z.object({ epoch: epochSchema })] },

  /**
   * Streams the agent's events as lines of JSON. A leader names its epoch here too, so that nothing from an earlier
   * leader lands after its snapshot.
   */
  events: { method: 'GET', path: '/events', from: 'fleet' },
  /**
   * Says whether another orchestrator leads the agent. That orchestrator gets a heartbeat with `rollCall`, and is
   * disconnected unless it answers within 2 s.
   */
  callRoll: { method: 'POST', path: '/roll-call', from: 'fleet', answer: rollCallSchema },
  /** Answers a roll call. */
  answerRollCall: { method: 'POST', path: '/roll-call/answer', from: 'fleet', status: 202 },
  /** Gives the end of an instance's output. `?lines=` is 100 by default. */
  logs: { method: 'GET', path: '/instances/:id/logs', from: 'fleet', answer: z.object({ log: z.string() }) },
  /**
   * Answers a `lookup` event with a DNS message in Base64. It needs no leader, so that instances find each other while
   * nobody leads.
   */
  answerLookup: {
    method: 'POST',
    path: '/resolver/replies',
    from: 'fleet',
    body: ['The reply', lookupReplySchema],
    status: 202,
  },

  /**
   * Brings an instance to a goal. A command is idempotent. The agent ignores one whose `version` the instance has
   * passed, and an ID that is gone never returns. `ttl` is the seconds for which resolvers may keep the instance's
   * address. `registry` and `secrets` are added on delivery, and are not stored with the command.
   */
  command: {
    method: 'PUT',
    path: '/instances/:id',
    from: 'leader',
    body: ['The command', commandSchema],
    hasEpoch: true,
    status: 202,
  },
  /** Sets an instance's share of a forwarded host's clients. */
  weigh: {
    method: 'PUT',
    path: '/instances/:id/weight',
    from: 'leader',
    body: ['The weight', weightRequestSchema],
    status: 202,
  },
  /**
   * Replaces the list of up to 1,000 images to pull ahead. An image's `login` is an index into `logins`. The agent
   * keeps the list in memory, so the leader sends it again whenever the agent reconnects.
   */
  images: {
    method: 'PUT',
    path: '/images',
    from: 'leader',
    body: ['The list of images', imageListSchema],
    status: 202,
  },
  /**
   * Replaces a forwarded host's names and keys, which no route gives back. The agent ignores a lower `version` from
   * the same `sender`.
   */
  fronts: {
    method: 'PUT',
    path: '/fronts',
    from: 'leader',
    body: ['The list of fronts', routeListSchema],
    hasEpoch: true,
  },
  /** Tells the host's resolver its site and each zone's name servers. The answer is `{problem}`. */
  resolver: {
    method: 'PUT',
    path: '/resolver',
    from: 'leader',
    body: ['The plan', resolverPlanSchema],
    hasEpoch: true,
  },
  /**
   * Replaces a forwarded host's rations, by service. An instance gets at most `limit` HTTP requests at once, and the
   * rest wait in the proxy. A queue that lasts for `patienceMs` lifts the limit until the backlog has gone. The list is
   * kept in memory, and lapses 30 s after the last call. A routed host ignores it.
   */
  setRations: {
    method: 'PUT',
    path: '/rations',
    from: 'leader',
    body: ['The list of rations', rationListSchema],
    status: 202,
  },
  /** Has connections reported ten times a second, for 2 s. */
  reportNow: { method: 'POST', path: '/hurry', from: 'leader', status: 202 },
  /** Frees the agent for any fleet. `host rm` sends this. */
  release: { method: 'DELETE', path: '/fleet', from: 'leader' },

  /** Says whether the volume `?source=NAME` exists. */
  hasVolume: { method: 'GET', path: '/volume', from: 'leader', answer: volumePresenceSchema },
  /** Deletes the volume `?source=NAME`. */
  deleteVolume: { method: 'DELETE', path: '/volume', from: 'leader', answer: volumeDeletedSchema, isSlow: true },
  /**
   * Gives the content of the volume `?source=NAME` as a tar archive. The header `edgetide-volume-copy` has `{image,
   * registry}` as JSON in Base64.
   */
  exportVolume: { method: 'GET', path: '/volume/content', from: 'leader' },
  /** Fills the empty volume `?source=NAME` from a tar archive. It takes the header `edgetide-volume-copy` too. */
  importVolume: { method: 'PUT', path: '/volume/content', from: 'leader', answer: volumeImportedSchema },

  /** Takes the body and gives the answer of the orchestrator's `POST /api/v1/hosts/{name}/samples`. */
  sample: { method: 'POST', path: '/samples', ...CONTROL },
  /** Takes the body and gives the answer of the orchestrator's `POST /api/v1/hosts/{name}/evictions`. */
  evict: { method: 'POST', path: '/evictions', ...CONTROL },
  /** Takes the body and gives the answer of the orchestrator's `PUT /api/v1/hosts/{name}/shaping`. */
  shape: { method: 'PUT', path: '/shaping', ...CONTROL },
  /** Lifts the limits on the host's links. */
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
