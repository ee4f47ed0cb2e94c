import { randomBytes } from 'node:crypto';
import { appendFileSync, mkdirSync } from 'node:fs';
import { dirname } from 'node:path';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import { fingerprintOf } from '../../../lib/support/ssh-keys.ts';
import type { SshLogin } from '../../../lib/support/ssh-session.ts';
import type { Operator } from '../operator.ts';
import { hashedName, judgeKey, keysFor } from './known-hosts.ts';
import { readIfThere } from './read-file.ts';
import type { Stop } from './route.ts';

export interface TrustOptions {
  /** Fingerprints that a server which is not yet known may have. */
  hostKey?: string[];
  acceptNew?: boolean;
}

export function hostTrust(
  { knownAs, knownHostsFiles }: Stop,
  { hostKey: expected = [], acceptNew }: TrustOptions,
  operator: Operator,
): Pick<SshLogin, 'knownKeys' | 'checkKey'> {
  const known = knownHostsFiles.flatMap((file) => keysFor(knownAs, readIfThere(file) ?? '', file));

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
    if (isAccepted) return remember(knownAs, key, String(knownHostsFiles[0]), operator);
    const problem = `${knownAs} is not in known_hosts, and shows the ${shown}${expected.length > 0 ? ', which --host-key does not name' : ''}.`;
    const remedy = 'Compare it with `ssh-keygen -l` on the host. Then give it with --host-key, or use --accept-new.';
    throw refusal(problem, remedy);
  }

  return { knownKeys: known.filter(({ revoked }) => !revoked).map(({ key }) => key), checkKey };
}

function refusal(problem: string, remedy: string): EdgetideError {
  return new EdgetideError('unauthorized', problem, remedy);
}

function remember(name: string, key: string, file: string, operator: Operator): void {
  const before = readIfThere(file) ?? '';
  // Whoever hashes their other hosts' names would want this one hashed.
  const entry = /^\|1\|/m.test(before) ? hashedName(name, randomBytes(20)) : name;
  try {
    mkdirSync(dirname(file), { recursive: true, mode: 0o700 });
    appendFileSync(file, `${before === '' || before.endsWith('\n') ? '' : '\n'}${entry} ${key}\n`, { mode: 0o600 });
    operator.tell({ step: 'host key', status: 'ok', detail: `${fingerprintOf(key)} of ${name} is added to ${file}` });
  } catch (error) {
    operator.tell({ step: 'host key', status: 'warn', detail: `It cannot be added to ${file}: ${messageOf(error)}.` });
  }
}
