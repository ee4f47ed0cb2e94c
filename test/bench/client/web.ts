import { Resolver } from 'node:dns/promises';
import { get } from 'node:http';

export interface Name {
  name: string;
  /** address:port */
  nameServer: string;
}

/** It keeps no cache, and never asks twice. */
export function resolverFor({ nameServer }: Name): Resolver {
  const resolver = new Resolver({ timeout: 5000, tries: 1 });
  resolver.setServers([nameServer]);
  return resolver;
}

/** Fetches the front page on a new connection. A forwarded host may need the service's `name`. */
export function answers200(host: string, signal: AbortSignal, name?: string): Promise<boolean> {
  return new Promise((resolve) => {
    const headers = name === undefined ? {} : { host: name };
    const request = get({ host, headers, agent: false, signal }, (response) =>
      resolve(response.resume().statusCode === 200),
    );
    request.on('error', () => resolve(false));
  });
}
