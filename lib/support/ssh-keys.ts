import { createHash } from 'node:crypto';
import { createRequire } from 'node:module';
import type { ServerHostKeyAlgorithm } from 'ssh2';
import type { SshKeyPair } from '../model/ssh.ts';

/** ssh2 sets 16 MB aside as it loads, which a fleet without tunnels never uses. */
export function loadSsh2(): typeof import('ssh2') {
  return createRequire(import.meta.url)('ssh2');
}

/** Host key algorithms by key type, best first. RSA's SHA-1 signatures are left out, as in OpenSSH. */
const HOST_KEY_ALGORITHMS: Record<string, ServerHostKeyAlgorithm[]> = {
  'ssh-ed25519': ['ssh-ed25519'],
  'ecdsa-sha2-nistp256': ['ecdsa-sha2-nistp256'],
  'ecdsa-sha2-nistp384': ['ecdsa-sha2-nistp384'],
  'ecdsa-sha2-nistp521': ['ecdsa-sha2-nistp521'],
  'ssh-rsa': ['rsa-sha2-512', 'rsa-sha2-256'],
};

/** A server has several keys and shows the first type that we ask for, so the types that we know come first. */
export function hostKeyAlgorithms(knownKeys: readonly string[]): ServerHostKeyAlgorithm[] {
  const isKnown = (type: string): number => Number(knownKeys.some((key) => key.startsWith(`${type} `)));
  return Object.entries(HOST_KEY_ALGORITHMS)
    .sort(([a], [b]) => isKnown(b) - isKnown(a))
    .flatMap(([, algorithms]) => algorithms);
}

/** Turns a key in wire format, which begins with the length of its type and the type, into `type base64`. */
export function publicKeyText(blob: Buffer): string {
  return `${blob.subarray(4, 4 + blob.readUInt32BE(0)).toString('latin1')} ${blob.toString('base64')}`;
}

/** Returns the fingerprint as `ssh-keygen -l` prints it. */
export function fingerprintOf(publicKey: string): string {
  const blob = Buffer.from(publicKey.split(' ')[1] ?? '', 'base64');
  return `SHA256:${createHash('sha256').update(blob).digest('base64').replace(/=+$/, '')}`;
}

export function makeKeyPair(): SshKeyPair {
  const { utils } = loadSsh2();
  for (;;) {
    const pair = utils.generateKeyPairSync('ed25519');
    // ssh2 strips a key's leading zero bytes, which spoils one in 256.
    if (utils.parseKey(pair.private) instanceof Error) continue;
    return { publicKey: pair.public.trim(), privateKey: pair.private };
  }
}
