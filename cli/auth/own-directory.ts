import { statSync } from 'node:fs';
import { messageOf } from '../../lib/model/errors.ts';
import { type Account, type Accounts, accountsPath, hasLogin, readAccounts } from './accounts.ts';
import type { Caller, Directory } from './directory.ts';
import { digestOf, isPassword, newToken } from './hashes.ts';
import type { Sessions } from './sessions.ts';

const NOBODY: Accounts = { users: [], tokens: [] };

/** The users and tokens of `edgetide login` and `edgetide token`, as their file has them at this moment. */
export class OwnDirectory implements Directory {
  /** For commands on this machine; see `announceOrchestrator`. */
  readonly localToken: string = newToken();
  readonly #dataDir: string;
  readonly #sessions: Sessions;
  readonly #warn: (text: string) => void;
  #accounts: Accounts | undefined;
  #edition: string | undefined;
  #hasClosed = false;
  #problem: string | undefined;

  constructor(dataDir: string, sessions: Sessions, warn: (text: string) => void) {
    this.#dataDir = dataDir;
    this.#sessions = sessions;
    this.#warn = warn;
    this.#current();
  }

  /** Until the first login is set. It never opens again while running, whatever becomes of the file. */
  get isOpen(): boolean {
    this.#current();
    return !this.#hasClosed;
  }

  /** Set while the file cannot be read. */
  get problem(): string | undefined {
    this.#current();
    return this.#problem;
  }

  /** Differs after each change to the users or tokens. */
  get edition(): string | undefined {
    this.#current();
    return this.#edition;
  }

  async anonymous(): Promise<Caller | undefined> {
    return this.isOpen ? { name: 'owner', readOnly: false, isCurrent: () => this.isOpen } : undefined;
  }

  async byToken(token: string): Promise<Caller | undefined> {
    const hash = digestOf(token);
    if (hash === digestOf(this.localToken)) return { name: 'owner', readOnly: false, isCurrent: () => true };
    return callerWhile(() => {
      const { users, tokens } = this.#current() ?? NOBODY;
      const listed = tokens.find((candidate) => candidate.hash === hash);
      return listed ? { ...listed, name: `token:${listed.name}` } : this.#sessions.userOf(hash, users, Date.now());
    });
  }

  async byPassword(name: string, password: string): Promise<Caller | undefined> {
    const hash = this.#user(name)?.hash;
    if (!(await isPassword(password, hash))) return undefined;
    return callerWhile(() => (this.#user(name)?.hash === hash ? this.#user(name) : undefined));
  }

  /** A token for a user who has just given the password. */
  beginSession(caller: Caller): string | undefined {
    const user = this.#user(caller.name);
    return user && caller.isCurrent() ? this.#sessions.begin(user, Date.now()) : undefined;
  }

  endSession(token: string): void {
    this.#sessions.end(token);
  }

  #user(name: string): Account | undefined {
    return this.#current()?.users.find((user) => user.name === name);
  }

  #current(): Accounts | undefined {
    try {
      const file = statSync(accountsPath(this.#dataDir), { bigint: true, throwIfNoEntry: false });
      const edition = `${file?.ino} ${file?.ctimeNs} ${file?.size}`;
      if (edition === this.#edition) return this.#accounts;
      this.#accounts = readAccounts(this.#dataDir);
      this.#edition = edition;
      this.#problem = undefined;
    } catch (error) {
      const problem = `Every login and token is refused. ${messageOf(error)}`;
      if (problem !== this.#problem) this.#warn(problem);
      this.#problem = problem;
      this.#accounts = NOBODY;
      this.#edition = undefined;
    }
    this.#hasClosed ||= hasLogin(this.#accounts);
    return this.#accounts;
  }
}

function callerWhile(find: () => Account | undefined): Caller | undefined {
  const account = find();
  if (!account) return undefined;
  const { name, readOnly, nameServer } = account;
  return { name, readOnly, nameServer, isCurrent: () => find() !== undefined };
}
