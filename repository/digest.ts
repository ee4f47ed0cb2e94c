import { createHash } from 'node:crypto';
import { EdgetideError } from '../lib/model/errors.ts';

/** Digests become URLs and file names, so only this exact form is accepted. */
export const DIGEST: RegExp = /^sha256:[0-9a-f]{64}$/;

/** A blob's identity. */
export interface Content {
  digest: string;
  size: number;
}

export function digestOf(bytes: Uint8Array | string): string {
  return `sha256:${createHash('sha256').update(bytes).digest('hex')}`;
}

export function hexOf(digest: string): string {
  return digest.slice('sha256:'.length);
}

/** `what` is the subject of a sentence: "The kernel of registry.example/web". */
export function damagedError(what: string, fault: string): EdgetideError {
  const remedy = 'The registry’s copy is damaged, or was changed on the way: delete it there and push the image again.';
  return new EdgetideError('invalid', `${what} ${fault}.`, remedy);
}

export function checkDigest(what: string, found: string, expected: string): void {
  if (found !== expected) throw damagedError(what, `has the wrong digest: ${found}, not ${expected}`);
}
