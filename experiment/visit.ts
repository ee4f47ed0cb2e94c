import { Resolver } from 'node:dns/promises';
import { finished } from 'node:stream/promises';
import { codeOf, messageOf } from '../model/errors.ts';
import { hostAndPort } from '../support/addresses.ts';
import { sendRequest } from '../support/http-request.ts';

export interface Destination {
  nameServer: { address: string; port: number };
  name: string;
  port: number;
  path: string;
}

export type Visit = { address: string } | { failure: string };

const LOOKUP_LIMIT_MS = 5000;
const DOWNLOAD_LIMIT_MS = 60_000;

/** One client: it looks the name up, then downloads. It never retries, so a failure is seen and a lookup counts once. */
export async function visit({ nameServer, name, port, path }: Destination, cancel: AbortSignal): Promise<Visit> {
  let step = 'lookup';
  try {
    const resolver = new Resolver({ timeout: LOOKUP_LIMIT_MS, tries: 1 });
    resolver.setServers([hostAndPort(nameServer.address, nameServer.port)]);
    const [address = ''] = await resolver.resolve4(name);

    step = 'download';
    const signal = AbortSignal.any([cancel, AbortSignal.timeout(DOWNLOAD_LIMIT_MS)]);
    const response = await sendRequest(new URL(`http://${hostAndPort(address, port)}${path}`), { signal });
    await finished(response.resume());
    return response.statusCode === 200 ? { address } : { failure: `download: status ${response.statusCode}` };
  } catch (error) {
    return { failure: `${step}: ${codeOf(error) ?? messageOf(error)}` };
  }
}
