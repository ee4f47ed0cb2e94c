import { createHash, timingSafeEqual } from 'node:crypto';
import type { IncomingMessage, RequestListener, ServerResponse } from 'node:http';
import { AGENT_API, type AgentState, commandSchema, EPOCH_HEADER, epochSchema } from '../lib/model/agent-wire.ts';
import { errorResponse } from '../lib/model/error-wire.ts';
import { EdgetideError } from '../lib/model/errors.ts';
import { frontListSchema } from '../lib/model/front-wire.ts';
import type { HostInfo } from '../lib/model/host.ts';
import { instanceIdSchema, parseLogLines, weightRequestSchema } from '../lib/model/instance.ts';
import { type Caller, FLEET_HEADER, RUN_HEADER, senderIdSchema } from '../lib/model/ownership.ts';
import { imageListSchema } from '../lib/model/pull-ahead.ts';
import { lookupReplySchema, resolverPlanSchema } from '../lib/model/resolver.ts';
import { checkNesting, type Subject, validate } from '../lib/model/validate.ts';
import { parseOrNothing } from '../lib/support/parse-json.ts';
import type { Controls } from './controls/controls.ts';
import { streamEvents } from './event-stream.ts';
import type { Instances } from './instances.ts';
import type { Puller } from './pull-ahead/puller.ts';
import type { Resolver } from './resolver/resolver.ts';
import { VOLUME_ROUTES } from './volume-api.ts';

// Room for the largest service and all its secrets.
const LARGEST_COMMAND_BYTES = 2 * 2 ** 20;
const PROTOCOL_REMEDY = 'docs/api.md describes the agent’s API.';
const CONTROLS = new Map<string, Exclude<keyof Controls, 'close'>>([
  [`POST ${AGENT_API}/samples`, 'sample'],
  [`POST ${AGENT_API}/evictions`, 'evict'],
  [`PUT ${AGENT_API}/shaping`, 'shape'],
  [`DELETE ${AGENT_API}/shaping`, 'unshape'],
]);

export function agentApi(
  token: string,
  host: HostInfo,
  instances: Instances,
  puller: Puller,
  controls: () => Promise<Controls>,
  resolver: Resolver,
): RequestListener {
  const { fence } = instances;
  const state = (): AgentState => ({
    host,
    instances: instances.reports(),
    images: puller.reports(),
    epoch: fence.epoch,
    fleet: fence.fleet ?? null,
  });

  async function route(request: IncomingMessage, response: ServerResponse): Promise<void> {
    checkToken(request, token);
    const { pathname, searchParams } = new URL(request.url ?? '', 'http://agent');
    const call = `${request.method} ${pathname}`;
    const caller = callerOf(request);
    const checkEpoch = (): void => {
      fence.checkSender(caller);
      // An orchestrator that names none is from before there were elections.
      fence.check(caller.epoch ?? 0);
    };
    // Another fleet needs these two to add the host.
    if (call === `GET ${AGENT_API}/state`) return sendJson(response, 200, state());
    if (call === `PUT ${AGENT_API}/epoch`) {
      const { epoch: given } = Object(await readJson(request));
      fence.takeOver(caller, validate(epochSchema, given, { name: 'The epoch', remedy: PROTOCOL_REMEDY }));
      return sendJson(response, 200, {});
    }
    fence.checkFleet(caller);
    if (call === `GET ${AGENT_API}/events`) return streamEvents(response, state, instances, caller);
    if (call === `DELETE ${AGENT_API}/fleet`) {
      checkEpoch();
      fence.release();
      return sendJson(response, 200, {});
    }
    if (call === `POST ${AGENT_API}/roll-call`)
      return sendJson(response, 200, { answered: await fence.callRoll(caller) });
    if (call === `POST ${AGENT_API}/roll-call/answer`) {
      fence.answerRollCall(caller);
      return sendJson(response, 202, {});
    }
    if (call === `POST ${AGENT_API}/hurry`) {
      checkEpoch();
      instances.hurry();
      return sendJson(response, 202, {});
    }
    if (call === `PUT ${AGENT_API}/images`) {
      const body = await readJson(request);
      checkEpoch();
      puller.want(validate(imageListSchema, body, { name: 'The list of images', remedy: PROTOCOL_REMEDY }));
      return sendJson(response, 202, {});
    }
    if (call === `PUT ${AGENT_API}/fronts`) {
      const body = await readJson(request);
      fence.checkSender(caller);
      await instances.holdFronts(
        validate(frontListSchema, body, { name: 'The list of fronts', remedy: PROTOCOL_REMEDY }),
      );
      return sendJson(response, 200, {});
    }
    if (call === `PUT ${AGENT_API}/resolver`) {
      const plan = validate(resolverPlanSchema, await readJson(request), { name: 'The plan', remedy: PROTOCOL_REMEDY });
      fence.checkSender(caller);
      fence.check(plan.epoch);
      return sendJson(response, 200, resolver.follow(plan));
    }
    if (call === `POST ${AGENT_API}/resolver/replies`) {
      const body = await readJson(request);
      resolver.relay.replied(validate(lookupReplySchema, body, { name: 'The reply', remedy: PROTOCOL_REMEDY }));
      return sendJson(response, 202, {});
    }
    const volumeRoute = VOLUME_ROUTES.get(call);
    if (volumeRoute) {
      checkEpoch();
      return void (await volumeRoute(request, response, instances.volumes));
    }
    const control = CONTROLS.get(call);
    if (control) {
      const body = request.method === 'DELETE' ? undefined : await readJson(request);
      const loaded = await controls();
      checkEpoch();
      return sendJson(response, 200, await loaded[control](body));
    }

    const id = pathname.split('/')[3] ?? '';
    if (call === `PUT ${AGENT_API}/instances/${id}`) {
      validate(instanceIdSchema, id, { name: 'The instance’s ID', remedy: PROTOCOL_REMEDY });
      const body = await readJson(request);
      fence.checkSender(caller);
      instances.command(id, validate(commandSchema, body, { name: 'The command', remedy: PROTOCOL_REMEDY }));
      return sendJson(response, 202, { id });
    }
    if (call === `PUT ${AGENT_API}/instances/${id}/weight`) {
      const body = await readJson(request);
      checkEpoch();
      instances.weigh(id, validate(weightRequestSchema, body, { name: 'The weight', remedy: PROTOCOL_REMEDY }).weight);
      return sendJson(response, 202, { id });
    }
    if (call === `GET ${AGENT_API}/instances/${id}/logs`) {
      return sendJson(response, 200, { log: await instances.logs(id, parseLogLines(searchParams.get('lines'))) });
    }
    throw new EdgetideError('not-found', `The agent has no route ${call}.`, PROTOCOL_REMEDY);
  }

  return (request, response) => {
    route(request, response).catch((error: unknown) => {
      const { status, body } = errorResponse(error);
      sendJson(response.setHeader('connection', 'close'), status, body);
    });
  };
}

function checkToken(request: IncomingMessage, token: string): void {
  // Digests have one length, which a comparison in constant time needs.
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  if (timingSafeEqual(digest(request.headers.authorization ?? ''), digest(`Bearer ${token}`))) return;
  const remedy = 'Use the one in the file `token` in the agent’s data directory.';
  throw new EdgetideError('unauthorized', 'The agent refused the token.', remedy);
}

function callerOf({ headers }: IncomingMessage): Caller {
  const subject = (header: string): Subject => ({ name: `The header ${header}`, remedy: PROTOCOL_REMEDY });
  const id = (header: string): string | undefined =>
    validate(senderIdSchema.optional(), headers[header], subject(header));
  const text = headers[EPOCH_HEADER];
  const epoch = validate(
    epochSchema.optional(),
    /^\d+$/.test(String(text)) ? Number(text) : text,
    subject(EPOCH_HEADER),
  );
  return { fleet: id(FLEET_HEADER), run: id(RUN_HEADER), epoch };
}

async function readJson(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > LARGEST_COMMAND_BYTES) {
      throw new EdgetideError('invalid', `The command is over ${LARGEST_COMMAND_BYTES} bytes.`, PROTOCOL_REMEDY);
    }
    chunks.push(chunk);
  }
  const body = parseOrNothing(Buffer.concat(chunks).toString());
  if (body === undefined) throw new EdgetideError('invalid', 'The command is not JSON.', PROTOCOL_REMEDY);
  checkNesting(body, { name: 'The command', remedy: PROTOCOL_REMEDY });
  return body;
}

function sendJson(response: ServerResponse, status: number, body: unknown): void {
  response.writeHead(status, { 'content-type': 'application/json' }).end(JSON.stringify(body));
}
