import type { Express, RequestHandler } from 'express';
import { refuseBadBody } from '../../fleet/api/index.ts';
import { API } from '../../lib/model/api-wire.ts';
import { grant } from '../../nodes/fleet/guards.ts';
import type { Settings } from '../server/settings.ts';
import { checkFlowsPassword, type Policy } from './admission.ts';
import type { Gate } from './gate.ts';
import { isReading, isUnder } from './open-paths.ts';
import { readOnlyRefusal, refuse } from './refusal.ts';

export interface Apps {
  /** The editor, the API and the metrics. */
  admin: RequestHandler[];
  /** The dashboard and `http in` nodes. */
  flows: RequestHandler;
}

/** Lets each request go as far as the gate has admitted it. */
export function mountBehindGate(app: Express, gate: Gate, { admin, flows }: Apps, settings: Settings): void {
  const { httpAdminRoot, httpNodeRoot } = settings;
  // Or Express would show strangers a stack trace for a path that it cannot decode.
  app.set('env', 'production');
  app.use((request, response, next) => {
    const isHarmless = isReading(request) || request.method === 'OPTIONS' || isUnder(request, [`${httpAdminRoot}auth`]);
    const caller = gate.callerOf(request);
    if (caller?.nameServer) grant(response, ['*']);
    else if (caller?.readOnly && !isHarmless) return refuse(response, readOnlyRefusal());
    next();
  });
  // Node-RED knows only tokens, but whoever gave a password for the dashboard needs the API behind its panels.
  app.use(httpAdminRoot + API.slice(1), (request, response, next) => {
    const admission = gate.admissionOf(request);
    if (admission?.as === 'caller' && admission.byPassword) grant(response, admission.caller.permissions ?? ['*']);
    next();
  });
  for (const part of admin) {
    app.use(httpAdminRoot, (request, response, next) =>
      gate.admissionOf(request)?.as === 'public' ? next() : part(request, response, next),
    );
  }
  app.use([httpAdminRoot + API.slice(1), `${httpAdminRoot}auth`], refuseBadBody);
  app.use((request, response, next) => {
    // A flow's route may match a path that was let through for the sake of logging in.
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
  app.use(httpNodeRoot, flows);
}

/** Node-RED's `httpNodeAuth`, for those who have not logged in: a request has room for only one password. */
function nodeGuards({ httpNodeAuth }: Settings, policy: Policy): RequestHandler[] {
  if (!httpNodeAuth || !('user' in httpNodeAuth)) return [httpNodeAuth ?? []].flat();
  return [
    (request, response, next) => checkFlowsPassword(request, policy).then(next, (error) => refuse(response, error)),
  ];
}
