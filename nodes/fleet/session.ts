import type { NodeAPI } from 'node-red';
import { SESSION_PATH, type Session } from '../../lib/model/session.ts';
import { allows, grantedOf, permitOf } from './guards.ts';

/** What Node-RED's check of a login leaves on a request. */
interface Checked {
  user?: { username?: string; anonymous?: boolean };
  authInfo?: { scope?: string | string[] };
}

/** Tells the dashboard and the editor who is logged in. A standby answers for itself, since its sessions are its own. */
export function serveSession(RED: NodeAPI): void {
  RED.httpAdmin.get(`/${SESSION_PATH}`, permitOf(RED)('edgetide.read'), (request, response) => {
    const { user, authInfo } = request as Checked;
    const held = grantedOf(response) ?? (user ? [authInfo?.scope ?? []].flat() : ['*']);
    const session: Session = {
      user: user?.username,
      isAnonymous: user?.anonymous === true,
      mayWrite: allows(held, 'edgetide.write'),
    };
    response.set('cache-control', 'no-store').json(session);
  });
}
