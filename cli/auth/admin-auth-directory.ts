import { compare } from 'bcryptjs';
import type { RequestHandler } from 'express';
import type { Caller, Directory } from './directory.ts';

interface User {
  username?: string;
  anonymous?: boolean;
  /** A bcrypt hash. */
  password?: string;
  permissions?: string | string[];
}

/** The part of Node-RED's `adminAuth` setting that matters here. */
export interface AdminAuth {
  users?: User | User[] | ((name: string) => Promise<User | null>);
  authenticate?: (name: string, password: string) => Promise<User | null>;
  tokenHeader?: string;
  default?: unknown;
  module?: AdminAuth;
}

/** Logins as a hand-written `adminAuth` has them. `needsLogin` gives Node-RED's own check of a request. */
export function adminAuthDirectory(adminAuth: AdminAuth, needsLogin: () => RequestHandler): Directory {
  // Node-RED keeps its sessions to itself, and offers only this middleware to ask about them.
  function ask(headers: object): Promise<User | undefined> {
    return new Promise((resolve) => {
      const request: { headers: object; user?: User; authInfo?: { scope: User['permissions'] } } = { headers };
      const refusal = { setHeader: () => undefined, status: () => refusal, end: () => resolve(undefined) };
      needsLogin()(request as never, refusal as never, () =>
        resolve(request.user && { ...request.user, permissions: request.authInfo?.scope }),
      );
    });
  }
  const customHeader = adminAuth.tokenHeader?.toLowerCase() ?? 'authorization';
  return {
    async anonymous(): Promise<Caller | undefined> {
      const user = await ask({});
      return user && callerOf(user);
    },
    async byToken(token: string): Promise<Caller | undefined> {
      const user = await ask({ [customHeader]: token, authorization: `Bearer ${token}` });
      // With adminAuth.default, Node-RED takes a wrong token for the anonymous user.
      return user && !user.anonymous ? callerOf(user) : undefined;
    },
    byPassword: (name, password) => checkPassword(adminAuth, name, password),
  };
}

export async function checkPassword(
  { users = [], authenticate }: AdminAuth,
  name: string,
  password: string,
): Promise<Caller | undefined> {
  if (authenticate) {
    const user = await authenticate(name, password);
    return user ? callerOf(user) : undefined;
  }
  const user = typeof users === 'function' ? await users(name) : [users].flat().find((one) => one.username === name);
  return user?.password && (await compare(password, user.password).catch(() => false)) ? callerOf(user) : undefined;
}

function callerOf({ username = 'anonymous', permissions = [] }: User): Caller {
  const readOnly = ![permissions].flat().some((permission) => /^\*$|(^|\.)write$/.test(permission));
  return { name: username, readOnly, permissions: [permissions].flat(), isCurrent: () => true };
}
