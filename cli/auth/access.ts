import { existsSync } from 'node:fs';
import type { Server } from 'node:http';
import type { Express, RequestHandler } from 'express';
import RED from 'node-red';
import { isPeerToken } from '../../fleet/registry.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { isLoopback } from '../../lib/support/addresses.ts';
import { ownSettingsPath, type Settings } from '../server/settings.ts';
import { accountsPath } from './accounts.ts';
import { AccountsAuthenticator, type Authenticator, adminAuthAuthenticator, checkPassword } from './authenticators.ts';
import { type EditorTheme, withLoginForm } from './browsers.ts';
import { Gate, guardDashboard } from './gate.ts';
import { LocalOwner } from './local-owner.ts';
import { LoginThrottle } from './login-throttle.ts';
import { loginRoutes, mountBehindGate } from './mount.ts';
import { Sessions } from './sessions.ts';

interface Access {
  /** The token for commands on this machine. There is none if the settings have their own adminAuth. */
  localToken?: string;
  /** Returns, for `status`, a warning for each file of logins or sessions that cannot be read. */
  warnings(): string[];
  /** Sets Node-RED up on `server` with the given settings, and with everything behind the login. */
  initNodeRed(server: Server, app: Express, runtimeSettings: object): void;
}

const warn = (text: string): void => RED.log.warn(text);

/** Builds the login checks without writing anything. Throws if the settings would leave the orchestrator open. */
export function prepareAccess(settings: Settings, dataDir: string): Access {
  const adminAuth = settings.adminAuth && { ...settings.adminAuth, ...settings.adminAuth.module };
  const sessions = new Sessions(dataDir);
  const authenticator: Authenticator = adminAuth
    ? adminAuthAuthenticator(adminAuth, () => RED.auth.needsPermission(''))
    : new AccountsAuthenticator(dataDir, sessions, warn);
  const own = authenticator instanceof AccountsAuthenticator ? authenticator : undefined;
  checkExposure({ ...settings, adminAuth }, dataDir, own?.state.isOpen === false);
  const throttle = new LoginThrottle(authenticator.byPassword.bind(authenticator), () => own?.state.revision);
  const { origins = [], publicPaths = [] } = settings.edgetide ?? {};
  const tokenHeader = adminAuth?.tokenHeader?.toLowerCase();
  const cookieKey = (): Buffer => sessions.cookieKey();
  const adminRoot = settings.httpAdminRoot;
  const hasForm = !settings.disableEditor && (!adminAuth || ['credentials', 'strategy'].includes(adminAuth.type ?? ''));
  const owner = own && new LocalOwner(dataDir);
  const checks = { authenticator: withPeers(authenticator), throttle, owner, flowsThrottle: flowsThrottleOf(settings) };
  const gate = new Gate({ ...checks, adminRoot, hasForm, origins, publicPaths, tokenHeader, cookieKey }, warn);

  return {
    localToken: own?.localToken,
    warnings: () => [own?.state.problem, sessions.problem].filter((problem) => problem !== undefined),
    initNodeRed(server, app, runtimeSettings): void {
      const login = own ? adminAuthFor(own) : settings.adminAuth;
      let isSetUp = false;
      gate.guard(server);
      RED.init(server, {
        ...runtimeSettings,
        edgetideHasGate: true,
        editorTheme: withLoginForm(settings.editorTheme as EditorTheme | undefined),
        dashboard: guardDashboard(gate, settings.dashboard ?? settings.ui),
        ui: guardDashboard(gate, settings.ui),
        // Node-RED prepares for logins only during `init`, but reads this setting at each request. With a getter, the
        // first login takes effect without a restart.
        get adminAuth() {
          return isSetUp && own?.state.isOpen ? undefined : login;
        },
      } as never);
      isSetUp = true;
      const admin: RequestHandler[] = own ? [loginRoutes(own, throttle), RED.httpAdmin] : [RED.httpAdmin];
      mountBehindGate(app, gate, admin, settings);
    },
  };
}

/** Lets other orchestrators' tokens through the gate. Node-RED does not know them, so its own routes refuse them. */
function withPeers(authenticator: Authenticator): Authenticator {
  const peer = { name: 'orchestrator', readOnly: false, isCurrent: () => true };
  return {
    anonymous: () => authenticator.anonymous(),
    byPassword: (name, password) => authenticator.byPassword(name, password),
    byToken: async (token) => (isPeerToken(token) ? peer : authenticator.byToken(token)),
  };
}

function flowsThrottleOf({ httpNodeAuth }: Settings): LoginThrottle | undefined {
  if (!httpNodeAuth || !('user' in httpNodeAuth)) return undefined;
  const users = { username: httpNodeAuth.user, password: httpNodeAuth.pass };
  return new LoginThrottle((name, password) => checkPassword({ users }, name, password));
}

/** An `adminAuth` that makes the editor show its login form and check permissions. `loginRoutes` checks passwords. */
function adminAuthFor(authenticator: Authenticator): object {
  return {
    type: 'credentials',
    users: async () => null,
    async tokens(token: unknown): Promise<object | null> {
      const caller = await authenticator.byToken(String(token));
      return caller ? { username: caller.name, permissions: caller.readOnly ? 'read' : '*' } : null;
    },
  };
}

/** Refuses to listen beyond loopback without a login: whoever reaches the editor can run any program on every host. */
function checkExposure({ uiHost, adminAuth }: Settings, dataDir: string, hasOwnLogin: boolean): void {
  if (adminAuth && existsSync(accountsPath(dataDir))) {
    const problem = `Logins are set both in ${accountsPath(dataDir)} and by adminAuth in ${ownSettingsPath(dataDir)}.`;
    throw new EdgetideError('conflict', problem, 'Delete that file, or that setting.');
  }
  if (isLoopback(uiHost) || hasOwnLogin || (adminAuth && !adminAuth.default)) return;
  const [lack, step] = adminAuth
    ? ['while adminAuth.default lets anyone in', `Remove that from ${ownSettingsPath(dataDir)}`]
    : ['without a login', `Set one with \`edgetide login set admin --data-dir ${dataDir}\``];
  const problem = `Edgetide will not listen on ${uiHost} ${lack}.`;
  throw new EdgetideError('invalid', problem, `${step}, or stay on 127.0.0.1.`);
}
