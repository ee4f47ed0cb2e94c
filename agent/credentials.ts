import { randomBytes, X509Certificate } from 'node:crypto';
import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { EdgetideError } from '../lib/model/errors.ts';
import { hostAccessSchema } from '../lib/model/host.ts';
import { closeToOthers } from './disk.ts';
import type { AgentStore } from './state.ts';

export function tokenPath(dataDir: string): string {
  return join(dataDir, 'token');
}

/** The token is in a file of its own, so that the owner can read it and replace it. */
export function loadToken(dataDir: string): string {
  const path = tokenPath(dataDir);
  if (!existsSync(path)) writeFileSync(path, `${randomBytes(24).toString('base64url')}\n`, { mode: 0o600 });
  closeToOthers(path);
  const token = readFileSync(path, 'utf8').trim();
  if (hostAccessSchema.shape.token.safeParse(token).success) return token;
  const problem = `The token in ${path} is not 16 to 256 printable characters without spaces.`;
  const remedy = 'Put the token back. Or delete the file, so that the agent makes a new one, and add the host again.';
  throw new EdgetideError('invalid', problem, remedy);
}

export interface Certificate {
  key: string;
  cert: string;
  fingerprint: string;
}

/** Returns a certificate and its key as PEM. They are made once, and stored under the name `fact`. */
export async function selfSigned(facts: AgentStore['facts'], fact: string): Promise<string> {
  let pem = facts.get(fact);
  if (pem === undefined) {
    const { generate } = await import('selfsigned');
    const made = await generate([{ name: 'commonName', value: 'edgetide-agent' }], {
      keyType: 'ec',
      algorithm: 'sha256',
    });
    pem = `${made.cert}\n${made.private}`;
    facts.set(fact, pem);
  }
  return pem;
}

/** The agent's own certificate. The orchestrator pins its fingerprint, and looks at no name or date. */
export async function loadCertificate({ facts }: AgentStore): Promise<Certificate> {
  const pem = await selfSigned(facts, 'certificate');
  const fingerprint = new X509Certificate(pem).fingerprint256.replaceAll(':', '').toLowerCase();
  return { key: pem, cert: pem, fingerprint };
}
