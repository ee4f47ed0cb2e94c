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

/** Fetches the front page on a new connection. */
export function answers200(host: string, signal: AbortSignal): Promise<boolean> {
  return new Promise((resolve) => {
    const request = get({ host, agent: false, signal }, (response) => resolve(response.resume().statusCode === 200));
    request.on('error', () => resolve(false));
  });
}
