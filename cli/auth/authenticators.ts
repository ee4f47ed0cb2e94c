import { statSync } from 'node:fs';
import { compare } from 'bcryptjs';
import type { RequestHandler } from 'express';
import { messageOf } from '../../lib/model/errors.ts';
import { type Account, type Accounts, accountsPath, hasLogin, NO_ACCOUNTS, readAccounts } from './accounts.ts';
import { digestOf, isPassword, newToken } from './hashes.ts';
import type { Sessions } from './sessions.ts';

export interface Caller {
  name: string;
  readOnly: boolean;
  /** True if the gate lets it make only the calls of `edgetide dns`. */
  nameServer?: boolean;
  /** Node-RED's permissions, which are finer than `readOnly`. Only an adminAuth in the settings gives them. */
  permissions?: string[];
  /** Returns false once the caller's token, session or password has been revoked, changed or removed. */
  isCurrent(): boolean;
}

/** Tells who a token or a password belongs to. */
export interface Authenticator {
  byToken(token: string): Promise<Caller | undefined>;
  byPassword(name: string, password: string): Promise<Caller | undefined>;
  /** Returns the caller that a request without credentials counts as, if any. */
  anonymous(): Promise<Caller | undefined>;
}

interface AccountsState {
  /** True until the first login is set. It is never true again in this process, whatever happens to the file. */
  isOpen: boolean;
  /** Why the file cannot be read, for as long as it cannot. */
  problem?: string;
  /** Changes whenever the users or tokens do. */
  revision?: string;
}

/** Authenticates the users and tokens of `edgetide login` and `edgetide token`. It sees each change to their file. */
export class AccountsAuthenticator implements Authenticator {
  /** The token for commands on this machine; see `announceOrchestrator`. */
  readonly localToken: string = newToken();
  readonly #dataDir: string;
  readonly #sessions: Sessions;
  readonly #warn: (text: string) => void;
  #accounts: Accounts | undefined;
  #revision: string | undefined;
  #hasHadLogin = false;
  #problem: string | undefined;

  constructor(dataDir: string, sessions: Sessions, warn: (text: string) => void) {
    this.#dataDir = dataDir;
    this.#sessions = sessions;
    this.#warn = warn;
    this.#refresh();
  }

  /** Looks at the file again, and returns what follows from it. */
  get state(): AccountsState {
    this.#refresh();
    return { isOpen: !this.#hasHadLogin, problem: this.#problem, revision: this.#revision };
  }

  async anonymous(): Promise<Caller | undefined> {
    return this.state.isOpen ? { name: 'owner', readOnly: false, isCurrent: () => this.state.isOpen } : undefined;
  }

  async byToken(token: string): Promise<Caller | undefined> {
    const hash = digestOf(token);
    if (hash === digestOf(this.localToken)) return { name: 'owner', readOnly: false, isCurrent: () => true };
    return callerWhile(() => {
      const { users, tokens } = this.#refresh() ?? NO_ACCOUNTS;
      const listed = tokens.find((candidate) => candidate.hash === hash);
      return listed ? { ...listed, name: `token:${listed.name}` } : this.#sessions.userOf(hash, users, Date.now());
    });
  }

  async byPassword(name: string, password: string): Promise<Caller | undefined> {
    const hash = this.#user(name)?.hash;
    if (!(await isPassword(password, hash))) return undefined;
    return callerWhile(() => (this.#user(name)?.hash === hash ? this.#user(name) : undefined));
  }

  /** Returns a session token for a user who has just given the password. */
  beginSession(caller: Caller): string | undefined {
    const user = this.#user(caller.name);
    return user && caller.isCurrent() ? this.#sessions.begin(user, Date.now()) : undefined;
  }

  endSession(token: string): void {
    this.#sessions.end(token);
  }

  #user(name: string): Account | undefined {
    return this.#refresh()?.users.find((user) => user.name === name);
  }

  #refresh(): Accounts | undefined {
    try {
      const file = statSync(accountsPath(this.#dataDir), { bigint: true, throwIfNoEntry: false });
      const revision = `${file?.ino} ${file?.ctimeNs} ${file?.size}`;
      if (revision === this.#revision) return this.#accounts;
      this.#accounts = readAccounts(this.#dataDir);
      this.#revision = revision;
      this.#problem = undefined;
    } catch (error) {
      const problem = `Every login and token is refused. ${messageOf(error)}`;
      if (problem !== this.#problem) this.#warn(problem);
      this.#problem = problem;
      this.#accounts = NO_ACCOUNTS;
      this.#revision = undefined;
    }
    this.#hasHadLogin ||= hasLogin(this.#accounts);
    return this.#accounts;
  }
}

function callerWhile(find: () => Account | undefined): Caller | undefined {
  const account = find();
  if (!account) return undefined;
  const { name, readOnly, nameServer } = account;
  return { name, readOnly, nameServer, isCurrent: () => find() !== undefined };
}

interface User {
  username?: string;
  anonymous?: boolean;
  /** A bcrypt hash. */
  password?: string;
  permissions?: string | string[];
}

/** The part of Node-RED's `adminAuth` setting that matters here. */
export interface AdminAuth {
  type?: string;
  users?: User | User[] | ((name: string) => Promise<User | null>);
  authenticate?: (name: string, password: string) => Promise<User | null>;
  tokenHeader?: string;
  default?: unknown;
  module?: AdminAuth;
}

/** Authenticates by the `adminAuth` of the settings. `needsLogin` returns Node-RED's own check of a request. */
export function adminAuthAuthenticator(adminAuth: AdminAuth, needsLogin: () => RequestHandler): Authenticator {
  // Node-RED keeps its sessions to itself, and offers only this middleware to ask about them.
  function userOf(headers: object): Promise<User | undefined> {
    return new Promise((resolve) => {
      const request: { headers: object; user?: User; authInfo?: { scope: User['permissions'] } } = { headers };
      const refusal = { setHeader: () => undefined, status: () => refusal, end: () => resolve(undefined) };
      needsLogin()(request as never, refusal as never, () =>
        resolve(request.user && { ...request.user, permissions: request.authInfo?.scope }),
      );
    });
  }
  const customHeader = adminAuth.tokenHeader?.toLowerCase() ?? 'authorization';
  async function holderOf(token: string): Promise<User | undefined> {
    const user = await userOf({ [customHeader]: token, authorization: `Bearer ${token}` });
    // With adminAuth.default, Node-RED takes a wrong token for the anonymous user.
    return user?.anonymous ? undefined : user;
  }
  return {
    async anonymous(): Promise<Caller | undefined> {
      const user = await userOf({});
      return user && callerOf(user);
    },
    async byToken(token: string): Promise<Caller | undefined> {
      const user = await holderOf(token);
      return user && { ...callerOf(user), isCurrent: lastAnswerOf(() => holderOf(token)) };
    },
    byPassword: (name, password) => checkPassword(adminAuth, name, password),
  };
}

/** Node-RED tells nobody that a session has ended, and cannot be asked synchronously. So each call asks for the next. */
function lastAnswerOf(find: () => Promise<User | undefined>): () => boolean {
  let isFound = true;
  let isAsking = false;
  async function ask(): Promise<void> {
    isAsking = true;
    isFound = (await find()) !== undefined;
    isAsking = false;
  }
  return (): boolean => {
    if (isFound && !isAsking) void ask();
    return isFound;
  };
}

export async function checkPassword(auth: AdminAuth, name: string, password: string): Promise<Caller | undefined> {
  const { users = [], authenticate } = auth;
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
