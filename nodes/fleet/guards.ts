import type { Request, RequestHandler, Response } from 'express';
import type { NodeAPI } from 'node-red';
import { isPeerToken } from '../../fleet/registry.ts';
import { errorResponse } from '../../lib/model/error-wire.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import { foreignPage } from './same-origin.ts';

interface DashboardSettings {
  ioMiddleware?: unknown;
}

interface GuardSettings {
  adminAuth?: unknown;
  /** Set by `edgetide start`, which checks every request before Node-RED sees it. */
  edgetideHasGate?: boolean;
  dashboard?: DashboardSettings;
  ui?: DashboardSettings;
  edgetide?: { origins?: string[] };
}

/** For a server in front of Node-RED that has itself checked who asks. */
export function grant(response: Response, permissions: string[]): void {
  response.locals.edgetidePermissions = permissions;
}

export function grantedOf({ locals }: Response): string[] | undefined {
  return locals.edgetidePermissions;
}

/** Whether any of Node-RED's permissions in `held` covers `permission`. */
export function allows(held: readonly string[], permission: string): boolean {
  const [, action] = permission.split('.');
  const enough = ['*', action, `*.${action}`, permission];
  return held.some((one) => enough.includes(one));
}

function isFromPeer({ headers }: Request): boolean {
  return isPeerToken(headers.authorization?.replace(/^Bearer /, '') ?? '');
}

/** Node-RED's own check of a permission. Where it has no login to check, pages from elsewhere are refused. */
export function permitOf(RED: NodeAPI): (permission: string) => RequestHandler {
  return (permission) => {
    const needsPermission = RED.auth.needsPermission(permission);
    return (request, response, next) => {
      const { adminAuth, edgetide } = RED.settings as GuardSettings;
      const loopbackOnly = isLoopback(request.socket.localAddress ?? '');
      const refusal = !adminAuth && foreignPage(request, { origins: edgetide?.origins ?? [], loopbackOnly });
      if (refusal) response.status(403).json(errorResponse(refusal).body);
      else if (allows(grantedOf(response) ?? [], permission) || isFromPeer(request)) next();
      else needsPermission(request, response, next);
    };
  };
}

/** In a user's own Node-RED the editor is not ours to guard, and whoever can use it can run any program. */
export function editorWarning(RED: NodeAPI): string | undefined {
  const { adminAuth, edgetideHasGate } = RED.settings as GuardSettings;
  if (adminAuth || edgetideHasGate) return undefined;
  const problem =
    'This Node-RED has no login: anyone who can reach it, as every account on this machine can, commands the fleet.';
  return `${problem} Set adminAuth in settings.js, or use \`edgetide start\`.`;
}

/** Both dashboards stream to anyone who connects, whatever adminAuth and httpNodeAuth say. */
export function dashboardWarning(RED: NodeAPI): string | undefined {
  const { dashboard, ui } = RED.settings as GuardSettings;
  const types = new Set<string>();
  RED.nodes.eachNode(({ type }) => void types.add(type));
  const unguarded = [
    { base: 'ui-base', key: 'dashboard', guard: (dashboard ?? ui)?.ioMiddleware },
    { base: 'ui_base', key: 'ui', guard: ui?.ioMiddleware },
  ].find(({ base, guard }) => types.has(base) && ![guard].flat().some((step) => typeof step === 'function'));
  if (!unguarded) return undefined;
  const problem = 'The dashboard’s socket is unguarded: anyone who can reach it sees the fleet, even with a login set.';
  return `${problem} Set ${unguarded.key}.ioMiddleware in settings.js; Edgetide’s docs/guides/operations.md shows how.`;
}
