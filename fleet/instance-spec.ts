import { createHash } from 'node:crypto';
import { DEFAULT_SITE } from '../model/events.ts';
import type { InstanceSpec } from '../model/instance.ts';
import { buildInUse, SERVICE_DEFAULTS } from '../model/service.ts';
import { memoryBytes } from '../model/units.ts';
import type { ServiceEntry } from './store/catalogue.ts';

export function specOf({ service, revision }: ServiceEntry): InstanceSpec {
  const { name: build, runtime, image, command, env, volumes, ociRuntime, resources } = buildInUse(service);
  const memory = resources?.memory === undefined ? undefined : memoryBytes(resources.memory);
  const { port, health, startTimeout = SERVICE_DEFAULTS.startTimeout } = service;
  // Running instances are matched by this digest, so a change to what goes into it restarts them all on upgrade.
  const sortedEnv = env && Object.fromEntries(Object.entries(env).sort(([a], [b]) => (a < b ? -1 : 1)));
  const run = {
    build,
    runtime,
    image,
    command,
    env: sortedEnv,
    volumes,
    ociRuntime,
    port,
    health,
    cpus: resources?.cpus,
    memory,
  };
  const release = createHash('sha256').update(JSON.stringify(run)).digest('hex').slice(0, 16);
  return { ...run, service: service.name, site: DEFAULT_SITE, revision, release, startTimeout };
}
