import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { request as httpRequest, type IncomingMessage } from 'node:http';
import { type ClientHttp2Session, connect } from 'node:http2';
import { request as httpsRequest, type RequestOptions } from 'node:https';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import type { TestContext } from 'node:test';
import type { TLSSocket } from 'node:tls';
import { generate } from 'selfsigned';
import type { KeyPair } from '../../../lib/model/ingress.ts';
import { startBench } from '../../support/bench.ts';
import { guestService } from '../../support/samples.ts';
import { until } from '../../support/until.ts';
import { requirePrograms } from './requirements.ts';

const ECHO = [process.execPath, join(import.meta.dirname, 'echo-guest.ts')];
export const CLIENT = '127.0.0.9';

export interface Reply {
  status: number;
  headers: Record<string, unknown>;
  /** Of the certificate that the client was shown. */
  subject?: string;
  echo: { service?: string; instance?: string; pid?: number; client?: string; headers?: Record<string, string> };
}

export async function keyPairFor(subject: string, names: string[], keySize?: number): Promise<KeyPair> {
  const extensions = [
    { name: 'subjectAltName' as const, altNames: names.map((value) => ({ type: 2 as const, value })) },
  ];
  const key = keySize ? { keySize } : { keyType: 'ec' as const };
  const made = await generate([{ name: 'commonName', value: subject }], { ...key, algorithm: 'sha256', extensions });
  return { chain: `${made.cert.trim()}\n`, key: `${made.private.trim()}\n` };
}

function echoIn(body: string): Reply['echo'] {
  return body.trim().startsWith('{') ? JSON.parse(body) : {};
}

export async function askOver(session: ClientHttp2Session, authority: string, path = '/'): Promise<Reply> {
  const stream = session.request({ ':authority': authority, ':path': path });
  const [[headers], body] = await Promise.all([once(stream, 'response'), text(stream)]);
  return { status: headers[':status'], headers, echo: echoIn(body) };
}

let hostsMade = 0;

/** A fleet with one forwarded host, whose ports 80 and 443 are on a loopback address of its own. */
export async function startFrontBench(t: TestContext, ttl = 0) {
  requirePrograms('haproxy');
  hostsMade += 1;
  const address = `127.250.${process.pid % 250}.${hostsMade}`;
  const bench = await startBench(t, { ttl, agent: { advertise: address } });
  const folder = join(bench.agents.get('a').options.dataDir, 'haproxy');

  const serviceOf = (name: string, changes: object) => {
    const builds = { main: { runtime: 'process', command: ECHO } };
    return guestService({ name, port: 80, builds, rollout: { stepTime: 0 }, ...changes });
  };
  async function run(name: string, changes: object = {}) {
    await bench.fleet.apply(serviceOf(name, changes));
    const hasSettled = () => {
      const instances = bench.fleet.instances.ofService(name);
      const failed = instances.find(({ state }) => state === 'failed');
      if (failed) throw new Error(`${failed.id} failed: ${failed.reason}`);
      return (
        instances.length === bench.status(name).desired &&
        instances.every(({ state }) => state === 'ready') &&
        instances
      );
    };
    return until(`${name} has settled`, hasSettled);
  }
  /** Both halves are in one secret, so that they change together. */
  async function certify(name: string, subject = name, names = [`${name}.example`, `${name}.edge.test`]) {
    const { chain, key } = await keyPairFor(subject, names);
    await bench.fleet.secrets.set(`${name}-pem`, Buffer.from(chain + key));
    const secret = { secret: `${name}-pem` };
    return { chain, fields: { port: 443, hostnames: [`${name}.example`], tls: { certificate: secret, key: secret } } };
  }
  async function ask(port: number, host: string, options: RequestOptions = {}): Promise<Reply> {
    const own = { host: address, port, localAddress: CLIENT, agent: false, rejectUnauthorized: false };
    const request = (port === 80 ? httpRequest : httpsRequest)({
      ...own,
      ...options,
      headers: { host, ...options.headers },
    });
    const [response] = (await once(request.end(), 'response')) as [IncomingMessage];
    const subject = (response.socket as TLSSocket).getPeerCertificate?.().subject?.CN as string | undefined;
    return {
      status: Number(response.statusCode),
      headers: response.headers,
      subject,
      echo: echoIn(await text(response)),
    };
  }
  function http2(servername: string): ClientHttp2Session {
    const session = connect(`https://${address}`, { servername, rejectUnauthorized: false });
    t.after(() => session.destroy());
    return session;
  }
  const read = (file: string): string => readFileSync(join(folder, file), 'utf8');
  return Object.assign(bench, { address, folder, serviceOf, run, certify, ask, http2, read });
}
