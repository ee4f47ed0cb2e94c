import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import { readIfIntact, writePrivateFile } from '../support/private-file.ts';
import type { Account } from './accounts.ts';
import { digestOf, newToken } from './hashes.ts';

const sessionSchema = z.object({
  hash: z.string(),
  /** A digest of the user's password hash, so that a new password ends the session. */
  login: z.string(),
  expires: z.number(),
});
const storedSchema = z.object({ cookieKey: z.hex().length(64), sessions: z.array(sessionSchema) });
type Stored = z.output<typeof storedSchema>;

const FORMAT = { version: 1, schema: storedSchema, repair: 'Editors must log in again, which replaces it.' };

export const SESSION_SECONDS: number = 7 * 24 * 3600;
const SESSIONS_PER_USER = 50;

/** Browsers' login sessions. They are stored, so that a restart costs nobody an undeployed flow. */
export class Sessions {
  readonly #path: string;
  readonly #stored: Stored;
  #isWritten: boolean;
  #problem: string | undefined;

  constructor(dataDir: string) {
    this.#path = join(dataDir, 'sessions.json');
    // After damage users only have to log in again, which is no reason to keep DNS down.
    const stored = readIfIntact(this.#path, FORMAT, (problem) => {
      this.#problem = problem;
    });
    this.#isWritten = stored !== undefined;
    this.#stored = stored ?? { cookieKey: randomBytes(32).toString('hex'), sessions: [] };
  }

  /** Why the file could not be read, until it has been written again. */
  get problem(): string | undefined {
    return this.#isWritten ? undefined : this.#problem;
  }

  cookieKey(): Buffer {
    if (!this.#isWritten) this.#save(this.#stored.sessions);
    return Buffer.from(this.#stored.cookieKey, 'hex');
  }

  /** Returns the session's token. */
  begin(user: Account, now: number): string {
    const token = newToken();
    const login = digestOf(user.hash);
    const live = this.#stored.sessions.filter(({ expires }) => expires > now);
    const oldest = live.filter((session) => session.login === login).at(-SESSIONS_PER_USER);
    const added = { hash: digestOf(token), login, expires: now + SESSION_SECONDS * 1000 };
    this.#save([...live.filter((session) => session !== oldest), added]);
    return token;
  }

  userOf(hash: string, users: Account[], now: number): Account | undefined {
    const session = this.#stored.sessions.find((candidate) => candidate.hash === hash && candidate.expires > now);
    return session && users.find((user) => digestOf(user.hash) === session.login);
  }

  end(token: string): void {
    const ended = digestOf(token);
    const kept = this.#stored.sessions.filter(({ hash }) => hash !== ended);
    if (kept.length < this.#stored.sessions.length) this.#save(kept);
  }

  #save(sessions: Stored['sessions']): void {
    this.#stored.sessions = sessions;
    writePrivateFile(this.#path, FORMAT, this.#stored);
    this.#isWritten = true;
  }
}
