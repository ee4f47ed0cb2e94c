import { randomBytes } from 'node:crypto';
import { join } from 'node:path';
import { z } from 'zod';
import { EdgetideError } from '../../lib/model/errors.ts';
import { type FileFormat, readPrivateFile, writePrivateFile } from '../support/private-file.ts';
import type { Account } from './accounts.ts';
import { digestOf, newToken } from './hashes.ts';

interface Session {
  hash: string;
  /** A digest of the user's password hash, so a new password ends the session. */
  login: string;
  expires: number;
}

interface Stored {
  cookieKey: string;
  sessions: Session[];
}

const FORMAT: FileFormat<Stored> = {
  version: 1,
  schema: z.object({
    cookieKey: z.hex().length(64),
    sessions: z.array(z.object({ hash: z.string(), login: z.string(), expires: z.number() })),
  }),
  repair: 'Editors must log in again, which replaces it.',
};
export const SESSION_SECONDS: number = 7 * 24 * 3600;
const SESSIONS_PER_USER = 50;

/** Who has logged in to the editor. They are stored, so that a restart costs nobody an undeployed flow. */
export class Sessions {
  readonly #path: string;
  readonly #stored: Stored;
  #isWritten: boolean;
  #problem: string | undefined;

  constructor(dataDir: string) {
    this.#path = join(dataDir, 'sessions.json');
    const stored = this.#read();
    this.#isWritten = stored !== undefined;
    this.#stored = stored ?? { cookieKey: randomBytes(32).toString('hex'), sessions: [] };
  }

  /** Set from finding the file damaged until it is written again. */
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

  /** Lost sessions only cost their users a login, which is no reason to keep DNS down. */
  #read(): Stored | undefined {
    try {
      return readPrivateFile(this.#path, FORMAT);
    } catch (error) {
      if (!(error instanceof EdgetideError) || error.kind !== 'invalid') throw error;
      this.#problem = error.message;
      return undefined;
    }
  }

  #save(sessions: Session[]): void {
    this.#stored.sessions = sessions;
    writePrivateFile(this.#path, FORMAT, this.#stored);
    this.#isWritten = true;
  }
}
