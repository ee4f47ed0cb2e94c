import type { IRouter, NextFunction, Request, RequestHandler, Response } from 'express';
import { API, type Applied, type History, type Status } from '../model/api-wire.ts';
import { errorResponse } from '../model/error-wire.ts';
import { EdgetideError, messageOf } from '../model/errors.ts';
import { DEFAULT_SITE } from '../model/events.ts';
import { toNumber, wholeNumber } from '../model/fields.ts';
import { registryAccessSchema } from '../model/image.ts';
import { parseLogLines } from '../model/instance.ts';
import { checkServiceSize, parseService } from '../model/service.ts';
import { quote, validate } from '../model/validate.ts';
import { parseRegistryName } from '../repository/reference.ts';
import type { Fleet } from './fleet.ts';
import { currentFleet } from './registry.ts';
import { fleetStatus } from './status.ts';

type Handler = (fleet: Fleet, request: Request, name: string) => unknown;

/** Mounts the API on Node-RED's admin server. `permit` is Node-RED's own check of a permission. */
export function mountApi(
  app: IRouter,
  permit: (permission: string) => RequestHandler,
  flowTrouble: () => string | undefined,
): void {
  const route = (method: 'get' | 'put' | 'post' | 'delete', path: string, handler: Handler): void => {
    app[method](API + path, permit(`edgetide.${method === 'get' ? 'read' : 'write'}`), async (request, response) => {
      try {
        response.json(await handler(servedFleet(), request, String(request.params.name)));
      } catch (error) {
        sendError(response, error);
      }
    });
  };

  route('get', '/status', (fleet): Status => ({ ...fleetStatus(fleet), problem: flowTrouble() }));
  route('get', '/services/:name', (fleet, _, name) => fleet.service(name).service);
  route('put', '/services/:name', applyService);
  route('delete', '/services/:name', async (fleet, _, name) => {
    await fleet.deleteService(name);
    return { deleted: name };
  });
  route('get', '/services/:name/history', history);
  route('get', '/instances/:name/logs', logs);
  route('put', '/registries/:name', async (fleet, request, name) => {
    const registry = parseRegistryName(name);
    // The reason is left out, since it could quote the password.
    const access = registryAccessSchema.safeParse(jsonBody(request)).data;
    if (!access)
      throw new EdgetideError('invalid', 'The login is not valid.', 'Send {username, password, plainHttp, ca}.');
    await fleet.store.catalogue.putRegistry(registry, access);
    return { registry };
  });
  route('delete', '/registries/:name', async (fleet, _, name) => {
    await fleet.store.catalogue.deleteRegistry(parseRegistryName(name));
    return { deleted: name };
  });
  route('post', '/hosts', (fleet, request) =>
    fleet.hosts.add(jsonBody(request), { force: request.query.force === 'true' }),
  );
  route('delete', '/hosts/:name', async (fleet, request, name) => {
    await fleet.hosts.markLeaving(name);
    if (request.query.force === 'true') await fleet.hosts.forget(name);
    return { name, leaving: fleet.hosts.get(name) !== undefined };
  });
}

/** For a body that Node-RED's parser refuses before any route is reached; Express would show a stack trace. */
export function refuseBadBody(error: unknown, _request: Request, response: Response, _next: NextFunction): void {
  sendError(
    response,
    new EdgetideError('invalid', `The request cannot be read: ${messageOf(error)}.`, 'Send valid JSON.'),
  );
}

function sendError(response: Response, error: unknown): void {
  const { status, body } = errorResponse(error);
  response.status(status).json(body);
}

function servedFleet(): Fleet {
  const fleet = currentFleet();
  if (fleet) return fleet;
  throw new EdgetideError('unavailable', 'No fleet is running.', 'Deploy a flow that has an Edgetide fleet node.');
}

/** A form on another site can post other types without the browser asking us first, but not JSON. */
function jsonBody(request: Request): Record<string, unknown> {
  if (request.is('application/json') && !Array.isArray(request.body)) return request.body;
  throw new EdgetideError(
    'invalid',
    'The body is not a JSON object.',
    'Send one, with Content-Type: application/json.',
  );
}

function applyService(fleet: Fleet, request: Request, name: string): Promise<Applied> {
  const body = jsonBody(request);
  checkServiceSize(Buffer.byteLength(JSON.stringify(body)), 'The service');
  if ((body.name ?? name) !== name) {
    const problem = `The service is called ${quote(body.name)} in the body and ${quote(name)} in the path.`;
    throw new EdgetideError('invalid', problem, 'Use one name.');
  }
  return fleet.apply(parseService({ ...body, name }));
}

function history(fleet: Fleet, request: Request, name: string): History {
  const subject = { service: fleet.service(name).service.name, site: DEFAULT_SITE };
  const asked = toNumber(request.query.limit ?? 100);
  const limit = validate(wholeNumber(1, 10_000), asked, { name: 'The limit', remedy: 'Ask for fewer.' });
  return {
    samples: fleet.store.history.samples(subject, limit),
    decisions: fleet.store.history.decisions(subject, limit),
    deploys: fleet.store.history.deploys(subject, limit),
  };
}

async function logs(fleet: Fleet, request: Request, id: string): Promise<{ log: string }> {
  const agent = fleet.hosts.client(fleet.book.get(id)?.host ?? '');
  if (!agent)
    throw new EdgetideError('not-found', `There is no instance ${quote(id)}.`, 'List them with `edgetide status`.');
  return { log: await agent.logs(id, parseLogLines(request.query.lines)) };
}
