import { hash, randomBytes, scrypt, timingSafeEqual } from 'node:crypto';

/** 32 MiB and about 0.2 s. Unlike bcryptjs it runs off the main thread, so guesses do not hold DNS up. */
const COST = { N: 2 ** 15, r: 8, p: 3, maxmem: 64 * 1024 * 1024 };

function derive(password: string, salt: string): Promise<string> {
  return new Promise((resolve, reject) => {
    scrypt(password.normalize(), salt, 32, COST, (error, key) =>
      error ? reject(error) : resolve(`scrypt:${salt}:${key.toString('base64url')}`),
    );
  });
}

export function hashPassword(password: string): Promise<string> {
  return derive(password, randomBytes(16).toString('base64url'));
}

/** Takes as long without a `stored` hash, so that the time does not tell which users exist. */
export async function isPassword(password: string, stored = ''): Promise<boolean> {
  const derived = await derive(password, stored.split(':')[1] ?? '');
  return timingSafeEqual(Buffer.from(digestOf(derived)), Buffer.from(digestOf(stored)));
}

/** The prefix lets a scanner spot one that has leaked. */
export function newToken(): string {
  return `edgetide_${randomBytes(32).toString('base64url')}`;
}

/** Enough for a token, which is too long to guess. */
export function digestOf(text: string): string {
  return hash('sha256', text, 'base64url');
}
