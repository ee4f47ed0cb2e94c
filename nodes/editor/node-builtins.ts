import { z } from 'zod';

// In the browser these stand in for node:net and node:util, so that a form can run the name server's own checks.

export function isIP(text: string): number {
  if (z.ipv4().safeParse(text).success) return 4;
  return z.ipv6().safeParse(text.replace(/%[\w.:-]+$/, '')).success ? 6 : 0;
}

export const inspect: (value: unknown) => string = String;
