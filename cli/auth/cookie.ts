import { createCipheriv, createDecipheriv, randomBytes } from 'node:crypto';
import type { IncomingMessage } from 'node:http';
import { TLSSocket } from 'node:tls';

// The editor sends its token with its own calls, but cannot with an icon, its socket or a link to the dashboard.
// So the token also goes in a cookie. Browsers show cookies to every port of a host, so it is sealed: Node-RED's
// routes and the API want the token itself, and the cookie does not open them.

const CIPHER = 'aes-256-gcm';
const NONCE_BYTES = 12;
const TAG_BYTES = 16;

/** With the port, so that two orchestrators on one host do not replace each other's. */
function nameOf({ headers }: IncomingMessage): string {
  return `edgetide-${/:(\d+)$/.exec(headers.host ?? '')?.[1] ?? 'login'}`;
}

/** The value for a Set-Cookie header. */
export function cookieWith(token: string, request: IncomingMessage, key: Buffer): string {
  const nonce = randomBytes(NONCE_BYTES);
  const cipher = createCipheriv(CIPHER, key, nonce);
  const sealed = Buffer.concat([nonce, cipher.update(token), cipher.final(), cipher.getAuthTag()]);
  const isSecure = request.socket instanceof TLSSocket || request.headers['x-forwarded-proto'] === 'https';
  return `${nameOf(request)}=${sealed.toString('base64url')}; Path=/; HttpOnly; SameSite=Lax${isSecure ? '; Secure' : ''}`;
}

export function tokenInCookie(request: IncomingMessage, key: () => Buffer): string | undefined {
  const value = new RegExp(`(?:^|; *)${nameOf(request)}=([\\w-]+)`).exec(request.headers.cookie ?? '')?.[1];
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
