import type { IncomingMessage, ServerResponse } from 'node:http';
import { finished, pipeline } from 'node:stream/promises';
import { AGENT_API } from '../lib/model/agent-wire.ts';
import { errorResponse } from '../lib/model/error-wire.ts';
import { EdgetideError } from '../lib/model/errors.ts';
import { validate } from '../lib/model/validate.ts';
import { VOLUME_COPY_HEADER, type VolumeCopy, volumeCopySchema, volumeSourceSchema } from '../lib/model/volume-wire.ts';
import { parseOrNothing } from '../lib/support/parse-json.ts';
import type { Volumes } from './drivers/driver.ts';

const REMEDY = 'docs/api.md describes the agent’s API.';
// A copy has no time limit, so only the kernel can tell that its other end has vanished.
const KEEP_ALIVE_MS = 30_000;

type Route = (request: IncomingMessage, response: ServerResponse, volumes: Volumes) => Promise<unknown>;

/** By method and path. */
export const VOLUME_ROUTES: ReadonlyMap<string, Route> = new Map<string, Route>([
  [
    `GET ${AGENT_API}/volume`,
    async (request, response, volumes) => answer(response, 200, { exists: await volumes.has(sourceOf(request)) }).end(),
  ],
  [
    `DELETE ${AGENT_API}/volume`,
    async (request, response, volumes) =>
      answer(response, 200, { deleted: await volumes.delete(sourceOf(request)) }).end(),
  ],
  [`GET ${AGENT_API}/volume/content`, exportContent],
  [`PUT ${AGENT_API}/volume/content`, importContent],
]);

async function exportContent(request: IncomingMessage, response: ServerResponse, volumes: Volumes): Promise<void> {
  try {
    await volumes.export(copyOf(request), whileConnected(response), (tar) =>
      pipeline(tar, response.setHeader('content-type', 'application/x-tar'), { end: false }),
    );
    // Only now, so that the volume is free by the time its reader has all of it.
    response.end();
  } catch (error) {
    if (!response.headersSent) throw error;
    response.destroy();
  }
}

async function importContent(request: IncomingMessage, response: ServerResponse, volumes: Volumes): Promise<void> {
  try {
    const tar = request.iterator({ destroyOnReturn: false });
    answer(response, 200, { bytes: await volumes.import(copyOf(request), whileConnected(response), tar) });
  } catch (error) {
    const { status, body } = errorResponse(error);
    answer(response, status, body);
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

function sourceOf({ url = '' }: IncomingMessage): string {
  const source = new URL(url, 'http://agent').searchParams.get('source');
  return validate(volumeSourceSchema, source, { name: 'The source', remedy: REMEDY });
}

function copyOf(request: IncomingMessage): VolumeCopy {
  const given = parseOrNothing(Buffer.from(String(request.headers[VOLUME_COPY_HEADER]), 'base64').toString());
  if (!given) throw new EdgetideError('invalid', `The header ${VOLUME_COPY_HEADER} is not JSON in base64.`, REMEDY);
  const subject = { name: `The header ${VOLUME_COPY_HEADER}`, remedy: REMEDY };
  return validate(volumeCopySchema, { ...given, source: sourceOf(request) }, subject);
}

/** It gives its length, so that it can be read whole before the response has ended. */
function answer(response: ServerResponse, status: number, body: unknown): ServerResponse {
  const text = JSON.stringify(body);
  response.writeHead(status, { 'content-type': 'application/json', 'content-length': Buffer.byteLength(text) });
  response.write(text);
  return response;
}
