import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import { scratchDir } from '../../support/scratch.ts';

export interface Issued {
  ca: string;
  cert: string;
  key: string;
}

/** A new authority. What it returns issues certificates for loopback, as files, good for a server and for a client. */
export async function makeAuthority(): Promise<(subject: object) => Promise<Issued>> {
  const common = { keyType: 'ec', algorithm: 'sha256', notBeforeDate: new Date(Date.now() - 86_400_000) } as const;
  const root = await generate([{ name: 'commonName', value: 'Test authority' }], {
    ...common,
    extensions: [{ name: 'basicConstraints', cA: true }],
  });
  return async (subject) => {
    const made = await generate(
      Object.entries(subject).map(([name, value]) => ({ name, value })),
      {
        ...common,
        ca: { cert: root.cert, key: root.private },
        extensions: [
          { name: 'extKeyUsage', serverAuth: true, clientAuth: true },
          { name: 'subjectAltName', altNames: [{ type: 7, ip: '127.0.0.1' }] },
        ],
      },
    );
    const dir = scratchDir();
    const keep = (name: string, pem: string): string => {
      writeFileSync(join(dir, name), pem);
      return join(dir, name);
    };
    return { ca: keep('ca.pem', root.cert), cert: keep('cert.pem', made.cert), key: keep('key.pem', made.private) };
  };
}
