import type { IRouter, NextFunction, Request, RequestHandler, Response } from 'express';
import { API } from '../../lib/model/api-wire.ts';
import { pathOf } from '../../lib/model/endpoints.ts';
import { errorResponse } from '../../lib/model/error-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { checkNesting, validate } from '../../lib/model/validate.ts';
import type { Served } from './module.ts';
import { DOCUMENTS } from './openapi.ts';
import { PASSED_ON_HEADER } from './pass-on.ts';
import type { Route } from './route.ts';
import { answer, permissionOf } from './route.ts';
import { ROUTES } from './routes.ts';

/** Mounts the API on Node-RED's admin server. `permit` is Node-RED's own check of a permission. */
export function mountApi(
  app: IRouter,
  permit: (permission: string) => RequestHandler,
  flowTrouble: () => string | undefined,
  served: () => Served,
): void {
  for (const route of ROUTES) {
    app[route.method](API + route.path, permit(permissionOf(route)), async (request, response) => {
      try {
        response.json(await call(served(), route, request, flowTrouble()));
      } catch (error) {
        sendError(response, error);
      }
    });
  }
  for (const { path, mediaType, write } of DOCUMENTS) {
    app.get(path, permit(permissionOf({ method: 'get' })), async (request, response) => {
      try {
        const text = await write({ served, prefix: request.baseUrl, flowTrouble: flowTrouble() });
        response.type(mediaType).send(text);
      } catch (error) {
        sendError(response, error);
      }
    });
  }
}

function call(served: Served, route: Route, request: Request, flowTrouble: string | undefined): unknown {
  const subject = { name: 'The query', remedy: 'Correct it, or leave it out.' };
  const asked = {
    ...served,
    name: String(Object.values(request.params)[0] ?? ''),
    query: route.query ? validate(route.query, request.query, subject) : {},
    body: route.body ? jsonBody(request) : {},
    flowTrouble,
    isPassedOn: request.get(PASSED_ON_HEADER) !== undefined,
  };
  // Made from the route, so that the leader is asked only what the caller was permitted.
  const path = pathOf(route.id, asked.name);
  return answer(route, asked, path + new URL(request.url, 'http://orchestrator').search);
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

/** A form on another site can post other types without the browser asking us first, but not JSON. */
function jsonBody(request: Request): Record<string, unknown> {
  checkNesting(request.body, { name: 'The body', remedy: 'docs/api.md describes what each route takes.' });
  if (request.is('application/json') && !Array.isArray(request.body)) return request.body;
  throw new EdgetideError(
    'invalid',
    'The body is not a JSON object.',
    'Send one, with Content-Type: application/json.',
  );
}
