import { createHmac, randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { fingerprintOf } from '../../../lib/support/ssh-keys.ts';
import type { SshLogin } from '../../../lib/support/ssh-session.ts';
import type { Operator } from '../operator.ts';
import { type RouteHop, readOptionalFile } from './route.ts';

interface KnownKey {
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
    // ssh2 cannot ask for a host certificate, so a @cert-authority line never applies.
    if (!hosts || !base64 || hosts.startsWith('#') || (marker && marker !== '@revoked')) return [];
    if (!matches(name.toLowerCase(), hosts)) return [];
    return { key: `${type} ${base64}`, revoked: marker !== undefined, place: `${file}:${index + 1}` };
  });
}

type KeyVerdict = { is: 'known' | 'unknown' } | { is: 'revoked' | 'changed'; place: string };

/** A key of another type counts as changed: known types are asked for first, and an impostor could offer only that. */
export function judgeKey(key: string, known: readonly KnownKey[]): KeyVerdict {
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

export interface TrustOptions {
  /** Fingerprints that a server which is not yet known may have. */
  hostKey?: string[];
  acceptNew?: boolean;
}

export function hostTrust(
  { knownAs, knownHostsFiles }: RouteHop,
  { hostKey: expected = [], acceptNew }: TrustOptions,
  operator: Operator,
): Pick<SshLogin, 'knownKeys' | 'checkKey'> {
  const known = knownHostsFiles.flatMap((file) => keysFor(knownAs, readOptionalFile(file) ?? '', file));

  async function checkKey(key: string): Promise<void> {
    const fingerprint = fingerprintOf(key);
    const shown = `${key.split(' ')[0]} key ${fingerprint}`;
    const verdict = judgeKey(key, known);
    if (verdict.is === 'known') return;
    if (verdict.is === 'revoked') {
      throw refusal(`${knownAs} shows the ${shown}, which ${verdict.place} revokes.`, 'Give the host a new key.');
    }
    if (verdict.is === 'changed') {
      const problem = `The host key of ${knownAs} has changed: it shows the ${shown}, and ${verdict.place} has another.`;
      const remedy = `Someone may be posing as it. If it was reinstalled, run \`ssh-keygen -R '${knownAs}'\` and try again.`;
      throw refusal(problem, remedy);
    }
    const isAccepted =
      expected.length > 0
        ? expected.includes(fingerprint)
        : acceptNew || (await operator.confirm(`${knownAs} is not known, and shows the ${shown}. Trust it?`));
    if (isAccepted) return addToKnownHosts(knownAs, key, String(knownHostsFiles[0]), operator);
    const problem = `${knownAs} is not in known_hosts, and shows the ${shown}${expected.length > 0 ? ', which --host-key does not name' : ''}.`;
    const remedy = 'Compare it with `ssh-keygen -l` on the host. Then give it with --host-key, or use --accept-new.';
    throw refusal(problem, remedy);
  }

  return { knownKeys: known.filter(({ revoked }) => !revoked).map(({ key }) => key), checkKey };
}

function refusal(problem: string, remedy: string): EdgetideError {
  return new EdgetideError('unauthorized', problem, remedy);
}

function addToKnownHosts(name: string, key: string, file: string, operator: Operator): void {
  const before = readOptionalFile(file) ?? '';
  // The name is hashed if the file's other names are.
  const entry = /^\|1\|/m.test(before) ? hashedName(name, randomBytes(20)) : name;
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    appendFileSync(file, `${before === '' || before.endsWith('\n') ? '' : '\n'}${entry} ${key}\n`, { mode: 0o600 });
    operator.tell({ step: 'host key', status: 'ok', detail: `${fingerprintOf(key)} of ${name} is added to ${file}` });
  } catch (error) {
    operator.tell({ step: 'host key', status: 'warn', detail: `It cannot be added to ${file}: ${messageOf(error)}.` });
  }
}
