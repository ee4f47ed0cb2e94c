import { appendFile, copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { DNS_DEFAULTS } from '../../../dns-lb/settings.ts';
import { API, type Status } from '../../../lib/model/api-wire.ts';
import { DEFAULT_INTERVAL } from '../../../lib/model/interval.ts';
import type { Profile } from '../../../lib/model/profile.ts';
import type { Timeline } from '../../../lib/model/timeline.ts';
import { pause } from '../../../lib/support/clock.ts';
import type { DockerHost } from '../../lab/harness/lab.ts';
import type { Arena } from '../contenders/arena.ts';
import { addAgent, startOrchestrator } from '../contenders/edgetide-cluster.ts';
import { until } from '../support/waiting.ts';
import { PORT } from './image.ts';
import { watchDocker } from './lifetimes.ts';
import { type Course, type Racer, SERVICE } from './racer.ts';

const RECORD_EVERY_MS = 2000;
const PIECE_SECONDS = 40;

type Get = <Answer>(path: string) => Promise<Answer>;

/** A timeline holds only its newest decisions, so it is read in overlapping pieces, each beside the status at its end. */
async function record(get: Get, output: string, signal: AbortSignal): Promise<void> {
  const kept = new Set<string>();
  async function keep(name: string, rows: object[]): Promise<void> {
    const lines = rows.map((row) => `${JSON.stringify(row)}\n`).filter((line) => !kept.has(line) && kept.add(line));
    await appendFile(join(output, `edgetide-${name}.jsonl`), lines.join(''));
  }
  while (!signal.aborted) {
    await pause(RECORD_EVERY_MS, signal);
    const timeline = await get<Timeline>(`/services/${SERVICE}/timeline?all=true&last=${PIECE_SECONDS}`);
    const { services } = await get<Status>('/status');
    // An outcome changes after its decision.
    const decisions = timeline.decisions.map((decision) => ({ ...decision, outcome: undefined }));
    await keep('decisions', decisions);
    await keep('actions', timeline.actions);
    await keep('status', [{ time: timeline.now, services }]);
  }
}

/** A service with no `capacity` on one forwarded host, with the default flow and settings. */
export async function edgetideRacer({ lab, client }: Arena, host: DockerHost, course: Course): Promise<Racer> {
  const { image, max, output } = course;
  const instances = watchDocker(host);
  const orchestrator = await startOrchestrator(lab.core, { interval: DEFAULT_INTERVAL, ttl: DNS_DEFAULTS.ttl });
  await addAgent(orchestrator, host, { name: 'agent', flags: ['--advertise', host.address] });
  const { url, token } = orchestrator;
  const get: Get = async (path) => (await client.call({ url: `${url}${API}${path}`, token })) as never;
  const body = { port: PORT, protocol: 'http', replicas: { max }, builds: { main: { runtime: 'docker', image } } };
  await client.call({ url: `${url}${API}/services/${SERVICE}`, token, method: 'PUT', body });
  await until('Edgetide has an instance ready', async () => {
    const { services } = await get<Status>('/status');
    return services.some((service) => service.instances.some(({ state }) => state === 'ready'));
  });

  const finished = new AbortController();
  const recording = record(get, output, finished.signal);
  // A failure is reported by `finish`.
  recording.catch(() => undefined);
  return {
    url: `http://${host.address}:${PORT}`,
    async finish() {
      finished.abort();
      await copyFile(join(host.dir, 'agent.log'), join(output, 'edgetide-agent.log'));
      await copyFile(join(lab.core.dir, 'orchestrator-1880.log'), join(output, 'edgetide-orchestrator.log'));
      await recording;
      const { boot, removal } = (await get<{ profiles: Profile[] }>('/profiles')).profiles[0]?.figures ?? {};
      if (!boot) throw new Error('Edgetide has not measured a start.');
      return { lifetimes: instances(), startMs: boot.median, stopMs: removal?.median ?? 0 };
    },
  };
}
