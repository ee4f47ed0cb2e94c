// What some requests need before they can be timed.

import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import type { Client } from '../../../lib/client/client.ts';
import { exampleOf, type FlowNode, THIS_VERSION } from '../fleet-size/catalogue.ts';
import { FAILING_COMMAND } from '../fleet-size/simulated-agent.ts';
import { until } from '../support/waiting.ts';

export const REPLAY_NODE = 'replay';
const PATIENCE_MS = 30_000;

/** The node has no wires and sends a row a second, so that its play does not disturb the other times. */
export function addReplayNode(dataDir: string): void {
  const file = join(dataDir, 'flows.json');
  const flow = JSON.parse(readFileSync(file, 'utf8')) as FlowNode[];
  const example = exampleOf(THIS_VERSION, 'shadow-predictors').find(({ type }) => type === 'edgetide-replay');
  const tab = flow.find(({ type }) => type === 'tab');
  const node = { ...example, id: REPLAY_NODE, z: tab?.id, g: undefined, speed: 1, wires: [[], []] };
  writeFileSync(file, JSON.stringify([...flow, node]));
}

/** Resolves to the ID of a ready instance of the service. */
export async function readyInstance(client: Client, name: string): Promise<string | undefined> {
  let id: string | undefined;
  const isReady = async (): Promise<boolean> => {
    const service = (await client.status()).services.find((each) => each.name === name);
    const active = service?.instances.filter(({ state }) => state !== 'draining') ?? [];
    id = active[0]?.id;
    return active.length === 1 && active[0]?.state === 'ready';
  };
  await until(`${name} has one instance, which is ready`, isReady, PATIENCE_MS);
  return id;
}

/** Applies a release that fails, and resolves once it has been rolled back. */
export async function rollBack(client: Client, name: string): Promise<undefined> {
  const service = await client.service(name);
  for (const build of Object.values(service.builds)) build.command = [FAILING_COMMAND];
  await client.apply(service);
  const isRolledBack = async (): Promise<boolean> =>
    (await client.status()).services.some((each) => each.name === name && each.rollout?.state === 'rolled-back');
  await until(`${name} is rolled back`, isRolledBack, PATIENCE_MS);
}
