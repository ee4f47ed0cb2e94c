import { createHmac } from 'node:crypto';

export interface KnownKey {
  /** `type base64`. */
  key: string;
  revoked: boolean;
  /** The file and line. */
  place: string;
}

/** The keys that a known_hosts file has for `name`, which is `host` or `[host]:port`. The format is in sshd(8). */
export function keysFor(name: string, text: string, file: string): KnownKey[] {
  return text.split('\n').flatMap((line, index) => {
    const fields = line.trim().split(/\s+/);
    const marker = fields[0]?.startsWith('@') ? fields.shift() : undefined;
    const [hosts, type, base64] = fields;
    // ssh2 cannot ask for a certificate, so a @cert-authority line says nothing about the key that we are shown.
    if (!hosts || !base64 || hosts.startsWith('#') || (marker && marker !== '@revoked')) return [];
    if (!matches(name.toLowerCase(), hosts)) return [];
    return { key: `${type} ${base64}`, revoked: marker !== undefined, place: `${file}:${index + 1}` };
  });
}

export type Verdict = { is: 'known' | 'unknown' } | { is: 'revoked' | 'changed'; place: string };

/** We ask for the known types first, so a key of another type is a change too: a stranger could offer only that. */
export function judgeKey(key: string, known: readonly KnownKey[]): Verdict {
  const revocation = known.find((entry) => entry.revoked && entry.key === key);
  if (revocation) return { is: 'revoked', place: revocation.place };
  const trusted = known.filter(({ revoked }) => !revoked);
  if (trusted.some((entry) => entry.key === key)) return { is: 'known' };
  return trusted[0] ? { is: 'changed', place: trusted[0].place } : { is: 'unknown' };
}

export function hashedName(name: string, salt: Buffer): string {
  return `|1|${salt.toString('base64')}|${createHmac('sha1', salt).update(name).digest('base64')}`;
}

function matches(name: string, hosts: string): boolean {
  if (hosts.startsWith('|1|')) return hosts === hashedName(name, Buffer.from(hosts.split('|')[2] ?? '', 'base64'));
  const hits = hosts.split(',').filter((pattern) => wildcard(pattern.replace(/^!/, '')).test(name));
  return hits.length > 0 && !hits.some((pattern) => pattern.startsWith('!'));
}

function wildcard(pattern: string): RegExp {
  const literal = pattern.replace(/[\\^$.+()[\]{}|]/g, '\\$&');
  return new RegExp(`^${literal.replaceAll('?', '.').replace(/\*+/g, '.*')}$`, 'i');
}
