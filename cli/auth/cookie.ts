// The editor sends its token with its own calls, but cannot with an icon, its socket or a link to the dashboard. So the
// token also goes in a cookie. Browsers send cookies to every port of a host, so the cookie is encrypted: Node-RED's
// routes and the API need the token itself, and the cookie does not open them.

import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { TLSSocket } from 'node:tls';

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** The cookie's name includes the port, so that two orchestrators on one host do not replace each other's. */
function cookieName({ headers }: IncomingMessage): string {
  return `edgetide-${/:(\d+)$/.exec(headers.host ?? '')?.[1] ?? 'login'}`;
}

/**
 * A frame in another site gets no SameSite cookie, so with TLS there is also a partitioned one. A browser keeps that
 * apart for each site that frames the page, so a login here is of no use to any other site.
 */
function cookiesOf(request: IncomingMessage, value: string): string[] {
  const [name, rest] = [cookieName(request), `=${value}; Path=/; HttpOnly`];
  const isSecure = request.socket instanceof TLSSocket || request.headers['x-forwarded-proto'] === 'https';
  if (!isSecure) return [`${name}${rest}; SameSite=Lax`];
  return [`${name}${rest}; SameSite=Lax; Secure`, `${name}-framed${rest}; SameSite=None; Secure; Partitioned`];
}

/** Returns the values of the Set-Cookie headers that take the token away. */
export function endedCookies(request: IncomingMessage): string[] {
  return cookiesOf(request, '').map((cookie) => `${cookie}; Max-Age=0`);
}

/** Returns the values of the Set-Cookie headers that hold the token. */
export function cookiesWith(token: string, request: IncomingMessage, key: Buffer): string[] {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce);
  const sealed = Buffer.concat([nonce, cipher.update(token), cipher.final(), cipher.getAuthTag()]);
  return cookiesOf(request, sealed.toString('base64url'));
}

export function tokenInCookie(request: IncomingMessage, key: () => Buffer): string | undefined {
  const value = new RegExp(`(?:^|; *)${cookieName(request)}(?:-framed)?=([\\w-]+)`).exec(
    request.headers.cookie ?? '',
  )?.[1];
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
