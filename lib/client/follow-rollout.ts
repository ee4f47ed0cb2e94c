import { setTimeout as sleep } from 'node:timers/promises';
import type { ServiceStatus } from '../model/api-wire.ts';
import { EdgetideError } from '../model/errors.ts';
import type { Rollout } from '../model/rollout.ts';
import type { Client } from './client.ts';

const POLL_MS = 250;
// A rollout outlives a restart of the orchestrator, so this does too.
const SILENCE_LIMIT_MS = 60_000;

/** Resolves once `begun` is done or rolled back. `show` gets no status while the orchestrator does not answer. */
export async function followRollout(
  client: Client,
  name: string,
  begun: Rollout,
  show: (status: ServiceStatus | undefined) => void = () => undefined,
): Promise<Rollout> {
  if (begun.state !== 'running') return begun;
  for (let heardAt = performance.now(); ; await sleep(POLL_MS)) {
    const answer = await client.status().catch((error: unknown) => {
      const isDown = error instanceof EdgetideError && error.kind === 'unavailable';
      if (!isDown || performance.now() - heardAt > SILENCE_LIMIT_MS) throw error;
      show(undefined);
    });
    if (!answer) continue;
    heardAt = performance.now();
    const status = answer.services.find((service) => service.name === name);
    const { rollout } = status ?? {};
    if (rollout?.revision !== begun.revision) {
      const problem = status ? `A later change of ${name} has replaced this one.` : `${name} has been deleted.`;
      throw new EdgetideError('conflict', problem, 'See what runs now with `edgetide status`.');
    }
    if (rollout.state !== 'running') return rollout;
    show(status);
  }
}
