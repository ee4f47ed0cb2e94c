import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { generate } from 'selfsigned';
import type { Machine } from '../../lab/harness/machine.ts';

export interface Credentials {
  /** The paths of one self-signed certificate, which every server of the cluster presents, and of its key. */
  certificate: string;
  key: string;
  /** The path of the key that signs service accounts' tokens. */
  signingKey: string;
  /** The path of the API server's list of users, in which the administrator is alone. */
  users: string;
  adminToken: string;
}

export async function makeCredentials(dir: string, machines: Machine[]): Promise<Credentials> {
  const addresses = ['127.0.0.1', ...machines.map(({ address }) => address)];
  // The API server also shows it to the kubelets, which let this group do anything.
  const subject = [
    { name: 'commonName', value: 'Edgetide lab cluster' },
    { name: 'organizationName', value: 'system:masters' },
  ];
  const made = await generate(subject, {
    keyType: 'ec',
    algorithm: 'sha256',
    notBeforeDate: new Date(Date.now() - 86_400_000),
    extensions: [
      { name: 'basicConstraints', cA: true },
      { name: 'subjectAltName', altNames: addresses.map((ip) => ({ type: 7, ip })) },
    ],
  });
  const { privateKey } = generateKeyPairSync('ec', { namedCurve: 'P-256' });
  const adminToken = randomUUID();
  const keep = async (name: string, content: string | Buffer): Promise<string> => {
    await writeFile(join(dir, name), content, { mode: 0o600 });
    return join(dir, name);
  };
  return {
    certificate: await keep('cluster.crt', made.cert),
    key: await keep('cluster.key', made.private),
    signingKey: await keep('signing.key', privateKey.export({ type: 'sec1', format: 'pem' })),
    users: await keep('users.csv', `${adminToken},admin,admin,system:masters\n`),
    adminToken,
  };
}

export interface Login {
  server: string;
  /** The path of the certificate to trust. */
  certificate: string;
  token: string;
  namespace: string;
}

/** Resolves to the file's path. */
export async function writeKubeconfig(dir: string, { server, certificate, token, namespace }: Login): Promise<string> {
  const path = join(dir, `${randomUUID()}.kubeconfig`);
  const config = {
    apiVersion: 'v1',
    kind: 'Config',
    clusters: [{ name: 'lab', cluster: { server, 'certificate-authority': certificate } }],
    users: [{ name: 'lab', user: { token } }],
    contexts: [{ name: 'lab', context: { cluster: 'lab', user: 'lab', namespace } }],
    'current-context': 'lab',
  };
  await writeFile(path, JSON.stringify(config), { mode: 0o600 });
  return path;
}
