import type { Client } from '../../../lib/client/client.ts';
import { EdgetideError, messageOf } from '../../../lib/model/errors.ts';
import type { Case } from './kind.ts';
import type { Rig } from './trial.ts';
import { until } from './waiting.ts';

/** What would make a run fail at once, or let it find an instance that it did not start. */
async function obstacleIn(client: Client, service: string, { placed }: Case): Promise<string | undefined> {
  const { hosts, services } = await client.status();
  const needed = placed.flatMap((each) => each.hosts);
  const lost = needed.find((name) => hosts.find((host) => host.name === name)?.state !== 'up');
  if (lost) return `Host ${lost} is not up.`;
  const own = services.find(({ name }) => name === service);
  if (!own || own.desired + own.instances.length === 0) return undefined;
  await client.hold(service, { kind: 'pinned', count: 0 });
  return 'Instances of the last run are still there.';
}

/**
 * Without this, a restart of the orchestrator or of an agent would fail every run that is left, within a second.
 * Gives what is still in the way after `startTimeout`, if anything.
 */
export async function waitForFleet(
  { client, subject, scenario }: Rig,
  next: Case,
  signal: AbortSignal,
  onWaiting: (reason: string) => void,
): Promise<string | undefined> {
  let obstacle: string | undefined;
  async function isClear(): Promise<boolean> {
    const before = obstacle;
    obstacle = await obstacleIn(client, subject.name, next).catch((error: unknown) =>
      error instanceof EdgetideError ? error.problem : messageOf(error),
    );
    if (obstacle && !before) onWaiting(obstacle);
    return !obstacle;
  }
  await until('the fleet is ready', isClear, scenario.startTimeout, signal).catch(() => undefined);
  return obstacle;
}
