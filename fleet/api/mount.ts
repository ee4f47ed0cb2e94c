import type { IRouter, NextFunction, Request, RequestHandler, Response } from 'express';
import { API } from '../../lib/model/api-wire.ts';
import { errorResponse } from '../../lib/model/error-wire.ts';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { checkNesting } from '../../lib/model/validate.ts';
import type { AllModules } from './module.ts';
import { DOCUMENTS } from './openapi.ts';
import { PASSED_ON_HEADER } from './pass-on.ts';
import { answer, permissionOf, type Route } from './route.ts';
import { ROUTES } from './routes.ts';

type Handler = (request: Request, response: Response) => Promise<void>;

// `permit` is Node-RED's own check of a permission.
/**
 * The orchestrator's routes are on Node-RED's admin server, under its path prefix. A body must be a JSON object, sent
 * with `Content-Type: application/json`.
 *
 * With a login, a `GET` needs the permission `edgetide.read`, and any other method needs `edgetide.write`. Send a
 * token as `Authorization: Bearer TOKEN`. Under `edgetide start`, a script may send a password by HTTP Basic instead,
 * but a browser may not. Without a login, `edgetide start` admits its owner and root, and gives other accounts 401
 * unless they send a token.
 *
 * | Limit | Value | Status beyond it |
 * | --- | --- | --- |
 * | Headers | 16 KiB | 431 |
 * | A body | 5 MiB, or Node-RED's `apiMaxLength` | 400 |
 * | Nesting in a body | 64 levels | 400 |
 * | The name of a service, build or host | 48 characters | 400 |
 * | Wrong passwords from one address, or one IPv6 /56 | 10, then one a minute | 429 |
 * | Wrong passwords for one user | 100, then ten a minute | 429 |
 *
 * After too many wrong passwords, the right password gets 429 too, but tokens and sessions still work.
 */
export function mountApi(
  app: IRouter,
  permit: (permission: string) => RequestHandler,
  flowTrouble: () => string | undefined,
  served: () => AllModules,
): void {
  const mount = (method: Route['method'], path: string, handle: Handler): void => {
    app[method](path, permit(permissionOf({ method })), (request, response) =>
      handle(request, response).catch((error: unknown) => sendError(response, error)),
    );
  };
  for (const route of ROUTES) {
    mount(route.method, API + route.path, async (request, response) => {
      const call = {
        ...served(),
        name: String(Object.values(request.params)[0] ?? ''),
        query: request.query,
        body: route.body ? jsonBody(request) : {},
        flowTrouble: flowTrouble(),
        isPassedOn: request.get(PASSED_ON_HEADER) !== undefined,
      };
      response.json(await answer(route, call, new URL(request.url, 'http://orchestrator').search));
    });
  }
  for (const { path, mediaType, write } of DOCUMENTS) {
    mount('get', path, async (request, response) => {
      const content = await write({ served, prefix: request.baseUrl, flowTrouble: flowTrouble() });
      response.type(mediaType).send(content);
    });
  }
}

/** Answers for a body that Node-RED's parser refuses, for which Express would show a stack trace. */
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
  checkNesting(request.body, { name: 'The body', remedy: 'docs/reference/api.md describes what each route takes.' });
  if (request.is('application/json') && !Array.isArray(request.body)) return request.body;
  throw new EdgetideError(
    'invalid',
    'The body is not a JSON object.',
    'Send one, with Content-Type: application/json.',
  );
}
