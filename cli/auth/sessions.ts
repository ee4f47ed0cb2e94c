import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { join } from 'node:path';
import { TLSSocket } from 'node:tls';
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

/** The editor's login sessions. They are stored, so that a restart costs nobody an undeployed flow. */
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

// The editor sends its token with its own calls, but cannot with an icon, its socket or a link to the dashboard. So the
// token also goes in a cookie. Browsers send cookies to every port of a host, so the cookie is encrypted: Node-RED's
// routes and the API need the token itself, and the cookie does not open them.

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** The cookie's name includes the port, so that two orchestrators on one host do not replace each other's. */
function cookieName({ headers }: IncomingMessage): string {
  return `edgetide-${/:(\d+)$/.exec(headers.host ?? '')?.[1] ?? 'login'}`;
}

/** Returns the value of a Set-Cookie header that holds the token. */
export function cookieWith(token: string, request: IncomingMessage, key: Buffer): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce);
  const sealed = Buffer.concat([nonce, cipher.update(token), cipher.final(), cipher.getAuthTag()]);
  const isSecure = request.socket instanceof TLSSocket || request.headers['x-forwarded-proto'] === 'https';
  return `${cookieName(request)}=${sealed.toString('base64url')}; Path=/; HttpOnly; SameSite=Lax${isSecure ? '; Secure' : ''}`;
}

export function tokenInCookie(request: IncomingMessage, key: () => Buffer): string | undefined {
  const value = new RegExp(`(?:^|; *)${cookieName(request)}=([\\w-]+)`).exec(request.headers.cookie ?? '')?.[1];
  if (!value) return undefined;
  try {
    const sealed = Buffer.from(value, 'base64url');
    const decipher = createDecipheriv(CIPHER, key(), sealed.subarray(0, NONCE_BYTES), { authTagLength: TAG_BYTES });
    decipher.setAuthTag(sealed.subarray(-TAG_BYTES));
    return Buffer.concat([decipher.update(sealed.subarray(NONCE_BYTES, -TAG_BYTES)), decipher.final()]).toString();
  } catch {
    return undefined;
  }
}
