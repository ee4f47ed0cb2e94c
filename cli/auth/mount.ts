import express, { type Express, type Request, type RequestHandler, type Response, type Router } from 'express';
import RED from 'node-red';
import { refuseBadBody } from '../../fleet/api/index.ts';
import { API } from '../../lib/model/api-wire.ts';
import { SESSION_PATH } from '../../lib/model/session.ts';
import { grant } from '../../nodes/fleet/guards.ts';
import type { Settings } from '../server/settings.ts';
import { checkFlowsPassword, isReading, isUnder, type Policy } from './admission.ts';
import type { AccountsAuthenticator, Caller } from './authenticators.ts';
import type { Gate } from './gate.ts';
import type { LoginThrottle } from './login-throttle.ts';
import { readOnlyRefusal, refuse } from './refusal.ts';
import { SESSION_SECONDS } from './sessions.ts';

/** Mounts Node-RED, so that each request goes as far as the gate admitted it. `admin` is the editor and the API. */
export function mountBehindGate(app: Express, gate: Gate, admin: RequestHandler[], settings: Settings): void {
  const { httpAdminRoot, httpNodeRoot } = settings;
  // Otherwise Express answers a path that it cannot decode with a stack trace.
  app.set('env', 'production');
  app.use((request, response, next) => {
    const isHarmless = isReading(request) || request.method === 'OPTIONS' || isUnder(request, [`${httpAdminRoot}auth`]);
    const caller = gate.callerOf(request);
    if (caller?.nameServer) grant(response, ['*']);
    else if (caller?.readOnly && !isHarmless) return refuse(response, readOnlyRefusal());
    next();
  });
  // Node-RED knows only tokens, but a password opens the API, and all that the dashboard's panels ask for.
  app.use([httpAdminRoot + API.slice(1), httpAdminRoot + SESSION_PATH], (request, response, next) => {
    const admission = gate.admissionOf(request);
    if (admission?.as === 'caller' && admission.byPassword) grant(response, permissionsOf(admission.caller));
    next();
  });
  for (const part of admin) {
    app.use(httpAdminRoot, (request, response, next) =>
      gate.admissionOf(request)?.as === 'public' ? next() : part(request, response, next),
    );
  }
  app.use([httpAdminRoot + API.slice(1), `${httpAdminRoot}auth`], refuseBadBody);
  app.use((request, response, next) => {
    // A flow's route may match a path that was admitted only for logging in.
    const admission = gate.admissionOf(request);
    if (!admission || admission.as === 'logging-in') response.sendStatus(404);
    else if (gate.callerOf(request)?.readOnly && !isReading(request)) refuse(response, readOnlyRefusal());
    else next();
  });
  for (const guard of nodeGuards(settings, gate.policy)) {
    app.use(httpNodeRoot, (request, response, next) => {
      const admission = gate.admissionOf(request);
      return admission?.as === 'caller' && !admission.isAnonymous ? next() : guard(request, response, next);
    });
  }
  app.use(httpNodeRoot, RED.httpNode);
}

function permissionsOf({ permissions, readOnly }: Caller): string[] {
  return permissions ?? [readOnly ? 'read' : '*'];
}

/** Returns the middleware for `httpNodeAuth`. Those who have logged in skip it: a request has only one password. */
function nodeGuards({ httpNodeAuth }: Settings, policy: Policy): RequestHandler[] {
  if (!httpNodeAuth || !('user' in httpNodeAuth)) return [httpNodeAuth ?? []].flat();
  return [
    (request, response, next) => checkFlowsPassword(request, policy).then(next, (error) => refuse(response, error)),
  ];
}

/**
 * Answers the editor's login form and its "Logout" in place of Node-RED, whose sessions outlive a change of password
 * and whose throttle lets anyone lock a user out.
 */
export function loginRoutes(authenticator: AccountsAuthenticator, throttle: LoginThrottle): Router {
  async function logIn({ body: { username, password }, socket }: Request, response: Response): Promise<void> {
    const caller =
      typeof username === 'string' && typeof password === 'string'
        ? await throttle.tryPassword(socket.remoteAddress ?? '', username, password, performance.now())
        : undefined;
    const token = caller && authenticator.beginSession(caller);
    response.set('cache-control', 'no-store');
    if (token) response.json({ access_token: token, expires_in: SESSION_SECONDS, token_type: 'Bearer' });
    else response.status(403).json({ error: 'invalid_grant', error_description: 'Wrong user or password.' });
  }

  const parsers = [express.json({ limit: '4kb' }), express.urlencoded({ limit: '4kb', extended: false })];
  return express
    .Router()
    .post('/auth/token', parsers, (request: Request, response: Response) => {
      logIn(request, response).catch((error: unknown) => refuse(response, error));
    })
    .post('/auth/revoke', parsers, ({ body }: Request, response: Response) => {
      authenticator.endSession(String(body.token));
      response.end();
    });
}
