import type { InstanceSpec } from '../lib/model/instance.ts';
import type { SecretValues } from '../lib/model/secret.ts';

interface Configured {
  spec: InstanceSpec;
  secrets?: SecretValues;
}

export interface PlacedFile {
  path: string;
  content: Buffer;
  mode: number;
  owner: number;
}

function secretNamed(name: string, secrets: SecretValues = {}): Buffer {
  if (!Object.hasOwn(secrets, name)) throw new Error(`The secret ${name} did not come with the command to start it.`);
  return Buffer.from(String(secrets[name]), 'base64');
}

export function secretEnvOf({ spec, secrets }: Configured): Record<string, string> {
  const entries = Object.entries(spec.secretEnv ?? {});
  return Object.fromEntries(entries.map(([variable, name]) => [variable, secretNamed(name, secrets).toString()]));
}

export function filesOf({ spec, secrets }: Configured): PlacedFile[] {
  return Object.entries(spec.files ?? {}).map(([path, { text = '', secret, mode = '644', owner = 0 }]) => ({
    path,
    content: secret === undefined ? Buffer.from(text) : secretNamed(secret, secrets),
    mode: parseInt(mode, 8),
    owner,
  }));
}

// A shorter secret turns up in output by chance, and hiding it there would give it away.
const SHORTEST_HIDDEN = { whole: 4, line: 8 };

/** Hides the secrets in an instance's output. Each line of one is hidden too, since a log's tail can cut it. */
export function withoutSecrets(output: string, secrets: SecretValues = {}): string {
  const pieces = Object.values(secrets).flatMap((base64) => {
    const whole = Buffer.from(base64, 'base64').toString().trim();
    const lines = whole.split(/\s*\n\s*/).filter(({ length }) => length >= SHORTEST_HIDDEN.line);
    return whole.length >= SHORTEST_HIDDEN.whole ? [whole, ...lines] : [];
  });
  return pieces.sort((a, b) => b.length - a.length).reduce((text, piece) => text.replaceAll(piece, '[secret]'), output);
}
