import {
  AGENT_ROUTES,
  type AgentRequest,
  type AgentRoute,
  type BodyOf,
  type CallName,
  type RouteName,
} from '../lib/model/agent-routes.ts';
import type { AgentState } from '../lib/model/agent-wire.ts';
import type { HostInfo } from '../lib/model/host.ts';
import { instanceIdSchema, parseLogLines } from '../lib/model/instance.ts';
import type { Caller } from '../lib/model/ownership.ts';
import { type Subject, validate } from '../lib/model/validate.ts';
import { volumeSourceSchema } from '../lib/model/volume-wire.ts';
import type { Controls } from './controls/controls.ts';
import type { Volumes } from './drivers/driver.ts';
import { type EventSink, streamEvents } from './event-stream.ts';
import type { Instances } from './instances.ts';
import type { Platform } from './platform.ts';
import type { Puller } from './pull-ahead/puller.ts';
import type { Resolver } from './resolver/resolver.ts';

export const API_REMEDY = 'docs/reference/api.md describes the agent’s API.';

export const subject = (name: string): Subject => ({ name, remedy: API_REMEDY });

interface ApiParts {
  info: HostInfo;
  instances: Instances;
  puller: Puller;
  resolver: Resolver;
  controls(): Promise<Controls>;
  platform: Platform;
}

/** What the agent does for each route, apart from how the request reached it. */
export interface AgentApi {
  /** Checks the caller and the body, and resolves to the answer. */
  call(name: CallName, request: AgentRequest): Promise<unknown>;
  events(caller: Caller, sink: EventSink): Promise<void>;
  /** Checks the caller of a copy to or from a volume, whose bytes the transport moves. */
  volumesFor(caller: Caller): Volumes;
}

type Handlers = { [Name in CallName]: (request: AgentRequest<BodyOf<Name>>) => unknown };

export function agentApi({ info, instances, puller, resolver, controls, platform }: ApiParts): AgentApi {
  const { fence } = instances;
  const state = (): AgentState => ({
    host: info,
    instances: instances.reports(),
    images: puller.reports(),
    epoch: fence.epoch,
    fleet: fence.fleet ?? null,
  });

  /** Must run in the same turn of the event loop as the change that it guards. */
  function authorize(name: RouteName, caller: Caller, body?: unknown): void {
    const { from, hasEpoch }: AgentRoute = AGENT_ROUTES[name];
    if (from === 'fleet') fence.checkFleet(caller);
    // An orchestrator that names no epoch is from before there were elections.
    if (from === 'leader') fence.checkLeader(caller, (hasEpoch ? (body as Caller) : caller).epoch ?? 0);
  }

  const control =
    (name: 'sample' | 'evict' | 'shape' | 'unshape') =>
    async ({ caller, body }: AgentRequest): Promise<unknown> => {
      const loaded = await controls();
      // Another leader may have taken over while they loaded.
      authorize(name, caller);
      return loaded[name](body);
    };
  const sourceIn = ({ source }: AgentRequest['params']): string =>
    validate(volumeSourceSchema, source, subject('The source'));

  const handlers: Handlers = {
    state,
    takeOver: ({ caller, body }) => fence.takeOver(caller, body.epoch),
    callRoll: async ({ caller }) => ({ answered: await fence.callRoll(caller) }),
    answerRollCall: ({ caller }) => fence.answerRollCall(caller),
    logs: async ({ params: { id = '', lines } }) => ({ log: await instances.logs(id, parseLogLines(lines)) }),
    answerLookup: ({ body }) => resolver.relay.replied(body),
    command({ params: { id }, body }) {
      instances.command(validate(instanceIdSchema, id, subject('The instance’s ID')), body);
      return { id };
    },
    weigh({ params: { id = '' }, body }) {
      instances.weigh(id, body.weight);
      return { id };
    },
    images: ({ body }) => puller.want(body),
    fronts: ({ body }) => instances.setIngressRoutes(body),
    resolver: ({ body }) => resolver.follow(body),
    setRations: ({ body }) => instances.setRations(body.services),
    reportNow: () => instances.reportNow(),
    async release() {
      fence.release();
      await instances.dropIngressRoutes();
    },
    hasVolume: async ({ params }) => ({ exists: await instances.volumes.has(sourceIn(params)) }),
    deleteVolume: async ({ params }) => ({ deleted: await instances.volumes.delete(sourceIn(params)) }),
    sample: control('sample'),
    evict: control('evict'),
    shape: control('shape'),
    unshape: control('unshape'),
  };

  return {
    async call(name, given) {
      const route: AgentRoute = AGENT_ROUTES[name];
      const request = { ...given, body: route.body && validate(route.body[1], given.body, subject(route.body[0])) };
      authorize(name, request.caller, request.body);
      const handle = handlers[name] as (request: AgentRequest) => unknown;
      return (await handle(request)) ?? {};
    },
    async events(caller, sink) {
      authorize('events', caller);
      await streamEvents(sink, caller, { state, instances, platform });
    },
    volumesFor(caller) {
      authorize('exportVolume', caller);
      return instances.volumes;
    },
  };
}
