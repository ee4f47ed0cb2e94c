import { Client } from '../../lib/client/client.ts';
import { API } from '../../lib/model/api-wire.ts';
import type { AllModules } from './module.ts';
import { answer } from './route.ts';
import { ROUTES } from './routes.ts';

/** The API of a fleet in this process, for a node: it needs no address, certificate or login. */
export class LocalClient extends Client {
  readonly #served: AllModules;

  constructor(served: AllModules) {
    super('http://127.0.0.1');
    this.#served = served;
  }

  protected override async send(method: string, url: URL, body: unknown): Promise<unknown> {
    for (const route of ROUTES.filter((candidate) => candidate.method === method.toLowerCase())) {
      const match = new RegExp(`^${API}${route.path.replace(/:\w+/, '([^/]+)')}$`).exec(url.pathname);
      if (!match) continue;

      const call = {
        ...this.#served,
        name: decodeURIComponent(match[1] ?? ''),
        query: Object.fromEntries(url.searchParams),
        body: JSON.parse(JSON.stringify(body ?? {})),
        flowTrouble: undefined,
      };
      return structuredClone(await answer(route, call, url.search));
    }
    throw new Error(`The API has no route ${method} ${url.pathname}.`);
  }
}
