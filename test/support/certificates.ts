import { generate } from 'selfsigned';
import type { KeyPair } from '../../lib/model/ingress.ts';

const DAY = 86_400_000;

/** Self-signed, and valid between two days that are counted from now. */
export async function pairFor(names: string[], [from, to]: [number, number] = [-1, 89]): Promise<KeyPair> {
  const made = await generate([{ name: 'commonName', value: 'Test issuer' }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() + from * DAY),
    notAfterDate: new Date(Date.now() + to * DAY),
    extensions: [{ name: 'subjectAltName', altNames: names.map((value) => ({ type: 2, value })) }],
  });
  return { chain: made.cert, key: made.private };
}
