import type { RequestHandler } from 'express';
import type { NodeAPI } from 'node-red';
import { errorResponse } from '../../model/error-wire.ts';
import { isLoopback } from '../../support/addresses.ts';
import { foreignPage } from './same-origin.ts';

interface DashboardSettings {
  ioMiddleware?: unknown;
}

interface GuardSettings {
  adminAuth?: unknown;
  dashboard?: DashboardSettings;
  ui?: DashboardSettings;
  edgetide?: { origins?: string[] };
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
      else needsPermission(request, response, next);
    };
  };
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
  return `${problem} Set ${unguarded.key}.ioMiddleware in settings.js; Edgetide’s docs/access.md shows how.`;
}
