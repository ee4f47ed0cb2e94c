import { hash, randomBytes, scrypt, timingSafeEqual } from 'node:crypto';

/** scrypt's cost: 32 MiB and about 0.2 s. Unlike bcryptjs it runs off the main thread, so guesses cannot stall DNS. */
const SCRYPT_COST = { N: 2 ** 15, r: 8, p: 3, maxmem: 64 * 1024 * 1024 };

function derive(password: string, salt: string): Promise<string> {
  return new Promise((resolve, reject) => {
    scrypt(password.normalize(), salt, 32, SCRYPT_COST, (error, key) =>
      error ? reject(error) : resolve(`scrypt:${salt}:${key.toString('base64url')}`),
    );
  });
}

export function hashPassword(password: string): Promise<string> {
  return derive(password, randomBytes(16).toString('base64url'));
}

/** Checks a password. It takes as long without a `stored` hash, so that timing does not show which users exist. */
export async function isPassword(password: string, stored = ''): Promise<boolean> {
  const derived = await derive(password, stored.split(':')[1] ?? '');
  return timingSafeEqual(Buffer.from(digestOf(derived)), Buffer.from(digestOf(stored)));
}

/** Returns a random token. Its prefix lets secret scanners recognize one that has leaked. */
export function newToken(): string {
  return `edgetide_${randomBytes(32).toString('base64url')}`;
}

/** A fast hash, which is enough for a token since that is too long to guess. */
export function digestOf(text: string): string {
  return hash('sha256', text, 'base64url');
}
