import { createHash, timingSafeEqual } from 'node:crypto';
import { createServer, type IncomingMessage, type Server, type ServerResponse } from 'node:http';
import { createServer as createHttpsServer } from 'node:https';
import { finished, pipeline } from 'node:stream/promises';
import { setImmediate as nextTurn } from 'node:timers/promises';
import { AGENT_ROUTES, type AgentRoute, routeAt } from '../lib/model/agent-routes.ts';
import { AGENT_API, EPOCH_HEADER, epochSchema } from '../lib/model/agent-wire.ts';
import { errorResponse } from '../lib/model/error-wire.ts';
import { EdgetideError } from '../lib/model/errors.ts';
import { type Caller, FLEET_HEADER, RUN_HEADER, senderIdSchema } from '../lib/model/ownership.ts';
import { checkNesting, validate } from '../lib/model/validate.ts';
import { VOLUME_COPY_HEADER, type VolumeCopy, volumeCopySchema } from '../lib/model/volume-wire.ts';
import { parseOrNothing } from '../lib/support/parse-json.ts';
import { type AgentApi, API_REMEDY, subject } from './api.ts';
import type { Certificate } from './credentials.ts';
import type { Volumes } from './drivers/driver.ts';
import type { EventSink } from './event-stream.ts';

// The command that matters most comes after a long calm, and should find its connection open.
const IDLE_CONNECTION_MS = 24 * 3_600_000;
// A volume's content may take hours to arrive, and has a registry's login in its headers.
const LIMITS = { requestTimeout: 0, headersTimeout: 60_000, maxHeaderSize: 2 ** 17 };
// Room for the largest service and all its secrets.
const LARGEST_COMMAND_BYTES = 2 * 2 ** 20;
// A reader this far behind is cut off, and catches up from a snapshot when it returns.
const LARGEST_BACKLOG_BYTES = 4 * 2 ** 20;
// A volume's copy has no time limit, so only the kernel can tell that its other end has vanished.
const KEEP_ALIVE_MS = 30_000;

/** Serves the API over HTTP, or over HTTPS if there is a certificate. */
export function agentServer(api: AgentApi, token: string, certificate?: Certificate): Server {
  const server = certificate ? createHttpsServer({ ...certificate, ...LIMITS }) : createServer(LIMITS);
  server.keepAliveTimeout = IDLE_CONNECTION_MS;
  return server.on('request', (request: IncomingMessage, response: ServerResponse) => {
    serve(api, token, request, response).catch((error: unknown) => {
      if (response.headersSent) return void response.destroy();
      const { status, body } = errorResponse(error);
      writeJson(response.setHeader('connection', 'close'), status, body).end();
    });
  });
}

async function serve(api: AgentApi, token: string, request: IncomingMessage, response: ServerResponse): Promise<void> {
  checkToken(request, token);
  const { pathname, searchParams } = new URL(request.url ?? '', 'http://agent');
  const found = pathname.startsWith(AGENT_API) && routeAt(request.method, pathname.slice(AGENT_API.length));
  if (!found) throw new EdgetideError('not-found', `The agent has no route ${request.method} ${pathname}.`, API_REMEDY);
  const { name, id } = found;
  const caller = callerOf(request);
  if (name === 'events') return api.events(caller, linesTo(response));
  if (name === 'exportVolume') return exportVolume(api.volumesFor(caller), request, response);
  if (name === 'importVolume') return importVolume(api.volumesFor(caller), request, response);
  const route: AgentRoute = AGENT_ROUTES[name];
  const body = route.body && (await readJson(request));
  const answer = await api.call(name, { caller, params: { ...Object.fromEntries(searchParams), id }, body });
  // Clients wait for the work that a command sets off, and nobody waits for this answer.
  if (name === 'command') await nextTurn();
  writeJson(response, route.status ?? 200, answer).end();
}

function checkToken(request: IncomingMessage, token: string): void {
  // Digests have one length, which a comparison in constant time needs.
  const digest = (text: string): Buffer => createHash('sha256').update(text).digest();
  if (timingSafeEqual(digest(request.headers.authorization ?? ''), digest(`Bearer ${token}`))) return;
  const remedy = 'Use the one in the file `token` in the agent’s data directory.';
  throw new EdgetideError('unauthorized', 'The agent refused the token.', remedy);
}

function callerOf({ headers }: IncomingMessage): Caller {
  const id = (header: string): string | undefined =>
    validate(senderIdSchema.optional(), headers[header], subject(`The header ${header}`));
  const text = headers[EPOCH_HEADER];
  const given = /^\d+$/.test(String(text)) ? Number(text) : text;
  const epoch = validate(epochSchema.optional(), given, subject(`The header ${EPOCH_HEADER}`));
  return { fleet: id(FLEET_HEADER), run: id(RUN_HEADER), epoch };
}

async function readJson(request: IncomingMessage): Promise<unknown> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of request.iterator({ destroyOnReturn: false }) as AsyncIterable<Buffer>) {
    size += chunk.length;
    if (size > LARGEST_COMMAND_BYTES) {
      throw new EdgetideError('invalid', `The command is over ${LARGEST_COMMAND_BYTES} bytes.`, API_REMEDY);
    }
    chunks.push(chunk);
  }
  const body = parseOrNothing(Buffer.concat(chunks).toString());
  if (body === undefined) throw new EdgetideError('invalid', 'The command is not JSON.', API_REMEDY);
  checkNesting(body, subject('The command'));
  return body;
}

/** It gives the length, so that the answer can be read whole before the response has ended. */
function writeJson(response: ServerResponse, status: number, body: unknown): ServerResponse {
  const text = JSON.stringify(body);
  response.writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) });
  response.write(text);
  return response;
}

function linesTo(response: ServerResponse): EventSink {
  return {
    closed: whileConnected(response),
    close: () => response.destroy(),
    send(event) {
      if (!response.headersSent) response.writeHead(200, { 'content-type': 'application/x-ndjson' });
      if (response.writableLength > LARGEST_BACKLOG_BYTES) response.destroy();
      else response.write(`${JSON.stringify(event)}\n`);
    },
  };
}

async function exportVolume(volumes: Volumes, request: IncomingMessage, response: ServerResponse): Promise<void> {
  await volumes.export(copyOf(request), whileConnected(response), (tar) =>
    pipeline(tar, response.setHeader('content-type', 'application/x-tar'), { end: false }),
  );
  // Only now, so that the volume is free by the time its reader has all of it.
  response.end();
}

async function importVolume(volumes: Volumes, request: IncomingMessage, response: ServerResponse): Promise<void> {
  try {
    const tar = request.iterator({ destroyOnReturn: false });
    writeJson(response, 200, { bytes: await volumes.import(copyOf(request), whileConnected(response), tar) });
  } catch (error) {
    const { status, body } = errorResponse(error);
    writeJson(response, status, body);
    // Closing on a sender would reset the connection, and lose it the answer.
    await finished(request.on('data', () => undefined).resume()).catch(() => undefined);
  }
  response.end();
}

function whileConnected(response: ServerResponse): AbortSignal {
  const connected = new AbortController();
  response.once('close', () => connected.abort()).socket?.setKeepAlive(true, KEEP_ALIVE_MS);
  return connected.signal;
}

function copyOf({ headers, url = '' }: IncomingMessage): VolumeCopy {
  const name = `The header ${VOLUME_COPY_HEADER}`;
  const given = parseOrNothing(Buffer.from(String(headers[VOLUME_COPY_HEADER]), 'base64').toString());
  if (!given) throw new EdgetideError('invalid', `${name} is not JSON in base64.`, API_REMEDY);
  const source = new URL(url, 'http://agent').searchParams.get('source');
  return validate(volumeCopySchema, { ...given, source }, subject('The copy'));
}
