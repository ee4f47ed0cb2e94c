import { existsSync } from 'node:fs';
import type { Server } from 'node:http';
import type { Express, RequestHandler } from 'express';
import RED from 'node-red';
import { isPeerToken } from '../../fleet/registry.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import { ownSettingsPath, type Settings } from '../server/settings.ts';
import { accountsPath } from './accounts.ts';
import { adminAuthDirectory, checkPassword } from './admin-auth-directory.ts';
import { guardDashboard } from './dashboard-guard.ts';
import type { Directory } from './directory.ts';
import { Gate } from './gate.ts';
import { LocalOwner } from './local-owner.ts';
import { loginRoutes } from './login-routes.ts';
import { mountBehindGate } from './mount.ts';
import { OwnDirectory } from './own-directory.ts';
import { PasswordDoor } from './password-door.ts';
import { Sessions } from './sessions.ts';

export interface Access {
  /** For commands on this machine, unless logins are left to a hand-written adminAuth. */
  localToken?: string;
  /** For `status`: the files of logins and sessions that cannot be read. */
  warnings(): string[];
  /** Sets Node-RED up on `server` with the given settings, and with everything behind the login. */
  initNodeRed(server: Server, app: Express, runtimeSettings: object): void;
}

const warn = (text: string): void => RED.log.warn(text);

/** Writes nothing, and throws if the settings would leave the orchestrator open. */
export function prepareAccess(settings: Settings, dataDir: string): Access {
  const adminAuth = settings.adminAuth && { ...settings.adminAuth, ...settings.adminAuth.module };
  const sessions = new Sessions(dataDir);
  const directory: Directory = adminAuth
    ? adminAuthDirectory(adminAuth, () => RED.auth.needsPermission(''))
    : new OwnDirectory(dataDir, sessions, warn);
  const own = directory instanceof OwnDirectory ? directory : undefined;
  checkExposure({ ...settings, adminAuth }, dataDir, own?.isOpen === false);
  const door = new PasswordDoor(directory.byPassword.bind(directory), () => own?.edition);
  const { origins = [], publicPaths = [] } = settings.edgetide ?? {};
  const tokenHeader = adminAuth?.tokenHeader?.toLowerCase();
  const cookieKey = (): Buffer => sessions.cookieKey();
  const adminRoot = settings.httpAdminRoot;
  const gate = new Gate(
    {
      directory: withPeers(directory),
      door,
      owner: own && new LocalOwner(dataDir),
      flowsDoor: flowsDoorOf(settings),
      adminRoot,
      origins,
      publicPaths,
      tokenHeader,
      cookieKey,
    },
    warn,
  );

  return {
    localToken: own?.localToken,
    warnings: () => [own?.problem, sessions.problem].filter((problem) => problem !== undefined),
    initNodeRed(server, app, runtimeSettings): void {
      const login = own ? adminAuthFor(own) : settings.adminAuth;
      let isSetUp = false;
      gate.guard(server);
      RED.init(server, {
        ...runtimeSettings,
        edgetideHasGate: true,
        dashboard: guardDashboard(gate, settings.dashboard ?? settings.ui),
        ui: guardDashboard(gate, settings.ui),
        // Node-RED prepares for a login only while it is set up, but asks at each request whether there is one.
        // So the first login needs no restart.
        get adminAuth() {
          return isSetUp && own?.isOpen ? undefined : login;
        },
      } as never);
      isSetUp = true;
      const admin: RequestHandler[] = own ? [loginRoutes(own, door), RED.httpAdmin] : [RED.httpAdmin];
      mountBehindGate(app, gate, { admin, flows: RED.httpNode }, settings);
    },
  };
}

/** For the gate alone. Node-RED does not know a peer's token, so the editor's routes refuse it. */
function withPeers(directory: Directory): Directory {
  const peer = { name: 'orchestrator', readOnly: false, isCurrent: () => true };
  return {
    anonymous: () => directory.anonymous(),
    byPassword: (name, password) => directory.byPassword(name, password),
    byToken: async (token) => (isPeerToken(token) ? peer : directory.byToken(token)),
  };
}

function flowsDoorOf({ httpNodeAuth }: Settings): PasswordDoor | undefined {
  if (!httpNodeAuth || !('user' in httpNodeAuth)) return undefined;
  const users = { username: httpNodeAuth.user, password: httpNodeAuth.pass };
  return new PasswordDoor((name, password) => checkPassword({ users }, name, password));
}

/** Has the editor show its form, and Node-RED check permissions as ever. Passwords go to `loginRoutes`. */
function adminAuthFor(directory: Directory): object {
  return {
    type: 'credentials',
    users: async () => null,
    async tokens(token: unknown): Promise<object | null> {
      const caller = await directory.byToken(String(token));
      return caller ? { username: caller.name, permissions: caller.readOnly ? 'read' : '*' } : null;
    },
  };
}

/** Whoever can reach the editor can run any program on every host. */
function checkExposure({ uiHost, adminAuth }: Settings, dataDir: string, hasOwnLogin: boolean): void {
  if (adminAuth && existsSync(accountsPath(dataDir))) {
    const problem = `Logins are set both in ${accountsPath(dataDir)} and by adminAuth in ${ownSettingsPath(dataDir)}.`;
    throw new EdgetideError('conflict', problem, 'Delete that file, or that setting.');
  }
  if (isLoopback(uiHost) || hasOwnLogin || (adminAuth && !adminAuth.default)) return;
  const [lack, step] = adminAuth
    ? ['while adminAuth.default lets anyone in', `Remove that from ${ownSettingsPath(dataDir)}`]
    : ['without a login', `Set one with \`edgetide login set admin --data-dir ${dataDir}\``];
  throw new EdgetideError(
    'invalid',
    `Edgetide will not listen on ${uiHost} ${lack}.`,
    `${step}, or stay on 127.0.0.1.`,
  );
}
