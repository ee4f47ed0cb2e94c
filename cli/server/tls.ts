import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { writePrivateText } from '../../lib/support/private-text.ts';
import type { Settings } from './settings.ts';

export interface Tls {
  options: SecureContextOptions;
  /** Where the certificate is, if it is the data directory's. */
  certificateFile?: string;
}

const TEN_YEARS_MS = 3650 * 24 * 3600 * 1000;
const [DNS_NAME, IP_ADDRESS] = [2, 7] as const;

/** Node-RED's `https` setting, or else with `wanted` the pair in the data directory, which is made if it is missing. */
export async function loadTls({ https }: Settings, dataDir: string, wanted = false): Promise<Tls | undefined> {
  if (!https && !wanted) return undefined;
  const [certificateFile, keyFile] = [join(dataDir, 'certificate.pem'), join(dataDir, 'key.pem')];
  if (!https && !existsSync(certificateFile)) await makeSelfSigned(certificateFile, keyFile);
  try {
    const tls: Tls = https
      ? { options: typeof https === 'function' ? await https() : https }
      : { options: { cert: readFileSync(certificateFile), key: readFileSync(keyFile) }, certificateFile };
    createSecureContext(tls.options);
    return tls;
  } catch (error) {
    const remedy = https
      ? 'Correct the https setting.'
      : `Put a matching pair in ${certificateFile} and ${keyFile}, or delete both to have one made.`;
    throw new EdgetideError('invalid', `The TLS certificate cannot be used: ${messageOf(error)}.`, remedy);
  }
}

/** The server's own certificate in PEM, without its chain or any key that is kept with it. */
export function certificateOf({ options }: Tls): string | undefined {
  const [first] = [options.cert].flat();
  return first && new X509Certificate(first).toString();
}

async function makeSelfSigned(certificateFile: string, keyFile: string): Promise<void> {
  const { generate } = await import('selfsigned');
  const addresses = Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
  // Clients such as Prometheus check the name that they asked for.
  const altNames = [...new Set(['localhost', hostname(), ...addresses])].map((name) =>
    isIP(name) ? { type: IP_ADDRESS, ip: name } : { type: DNS_NAME, value: name },
  );
  const made = await generate([{ name: 'commonName', value: `Edgetide on ${hostname()}`.slice(0, 64) }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notAfterDate: new Date(Date.now() + TEN_YEARS_MS),
    extensions: [
      { name: 'basicConstraints', cA: false },
      { name: 'extKeyUsage', serverAuth: true },
      { name: 'subjectAltName', altNames },
    ],
  });
  writePrivateText(keyFile, made.private);
  writePrivateText(certificateFile, made.cert);
}
