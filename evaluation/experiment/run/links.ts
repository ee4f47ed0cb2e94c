import type { Client } from '../../../lib/client/client.ts';
import { parseReference } from '../../../repository/reference.ts';
import type { Placed } from './variants.ts';
import { repeatEvery } from './waiting.ts';

/** If this process dies, each agent undoes its shaping after so long. */
const LEASE_SECONDS = 60;

export interface Links {
  /** In Mbit/s. */
  repository?: number;
  clients?: number;
}

/** Shapes the links of every host in `placed` while `work` runs. */
export async function whileShaped<Result>(
  client: Client,
  placed: Placed[],
  { repository, clients }: Links,
  work: () => Promise<Result>,
): Promise<Result> {
  const requests = placed.flatMap(({ variant: { build }, hosts }) => {
    const registries = build.image ? [parseReference(build.image).registry] : [];
    const links = {
      ...(repository && registries.length > 0 && { repository: { mbits: repository, registries } }),
      ...(clients && { clients: { mbits: clients } }),
    };
    return Object.keys(links).length > 0 ? hosts.map((host) => ({ host, links })) : [];
  });
  async function shape(): Promise<void> {
    for (const { host, links } of requests) await client.shapeLinks(host, { ...links, seconds: LEASE_SECONDS });
  }
  try {
    await shape();
    const stopRenewing = repeatEvery((LEASE_SECONDS * 1000) / 4, shape);
    // A renewal that failed fails the run, since the links may have been open meanwhile.
    return await work().finally(stopRenewing);
  } finally {
    await Promise.allSettled(requests.map(({ host }) => client.unshapeLinks(host)));
  }
}
