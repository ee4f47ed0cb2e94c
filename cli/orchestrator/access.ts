import type { IncomingMessage } from 'node:http';
import { compare } from 'bcryptjs';
import type { RequestHandler } from 'express';
import { EdgetideError } from '../../model/errors.ts';
import { isLoopback } from '../../support/addresses.ts';
import { ownSettingsPath, type Settings } from './settings.ts';

interface Account {
  username: string;
  /** A bcrypt hash. */
  password: string;
}

/** Whoever can reach the editor can run any program on every host. */
export function checkExposure({ uiHost, adminAuth }: Settings, dataDir: string): void {
  if (isLoopback(uiHost) || (adminAuth && !adminAuth.default)) return;
  const lack = adminAuth ? 'while adminAuth.default lets anyone in' : 'without a login';
  const remedy = `Set adminAuth in ${ownSettingsPath(dataDir)} (docs/running.md shows how), or stay on 127.0.0.1.`;
  throw new EdgetideError('invalid', `Edgetide will not listen on ${uiHost} ${lack}.`, remedy);
}

function basicCheck(accounts: Account[]): (request: IncomingMessage) => Promise<boolean> {
  // bcrypt is slow on purpose, and a page makes dozens of requests.
  const accepted = new Set<string>();
  return async ({ headers }) => {
    const login = Buffer.from(/^Basic (.+)/i.exec(headers.authorization ?? '')?.[1] ?? '', 'base64').toString();
    if (accepted.has(login)) return true;
    const [name, ...password] = login.split(':');
    const hash = accounts.find(({ username }) => username === name)?.password;
    if (hash && (await compare(password.join(':'), hash).catch(() => false))) accepted.add(login);
    return accepted.has(login);
  };
}

export function basicGuard(accounts: Account[]): RequestHandler {
  const isAllowed = basicCheck(accounts);
  return async (request, response, next) => {
    if (await isAllowed(request)) next();
    else response.set('www-authenticate', 'Basic realm="Edgetide"').sendStatus(401);
  };
}

/** The dashboard and its socket ignore adminAuth, so they are given the same users here. */
export function dashboardSettings({ adminAuth, dashboard }: Settings): object | undefined {
  if (!adminAuth) return dashboard;
  const accounts = typeof adminAuth.users === 'object' ? ([adminAuth.users].flat() as Account[]) : [];
  const isAllowed = basicCheck(accounts);
  const ioMiddleware = async (socket: { request: IncomingMessage }, next: (error?: Error) => void): Promise<void> =>
    next((await isAllowed(socket.request)) ? undefined : new Error('The dashboard needs a login.'));
  return { middleware: basicGuard(accounts), ioMiddleware, ...dashboard };
}
