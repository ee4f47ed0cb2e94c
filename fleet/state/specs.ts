import { createHash } from 'node:crypto';
import { mayRunOn, splitEnv, verbatimFields } from '../../lib/model/build.ts';
import { instanceCapacity, namesInUse, scalesOnCpu } from '../../lib/model/capacity.ts';
import { DEFAULT_SITE } from '../../lib/model/events.ts';
import { fieldsOf } from '../../lib/model/fields.ts';
import { defaultMemory } from '../../lib/model/flavour-rules.ts';
import type { Host } from '../../lib/model/host.ts';
import { HTTP_PORT, modeOfService, readsRequests, usualMode } from '../../lib/model/ingress.ts';
import type { InstanceSpec } from '../../lib/model/instance.ts';
import { secretNamesOf } from '../../lib/model/instance.ts';
import { isPlatformFor, runtimeOf } from '../../lib/model/runtimes.ts';
import type { SecretValues } from '../../lib/model/secret.ts';
import type { NamedBuild, Service } from '../../lib/model/service.ts';
import { agentFields, buildNamed, SERVICE_DEFAULTS, stopsFirst } from '../../lib/model/service.ts';
import { memoryBytes } from '../../lib/model/units.ts';
import { dataSourcesOf, mountsOf } from '../../lib/model/volume.ts';
import { whyNotOn } from '../../lib/optimizer/host-room.ts';
import type { Catalogue } from './catalogue.ts';
import type { ServiceEntry } from './entries.ts';

/** What is to run. A rollback leaves the owner's definition in the catalogue, and runs the one before it. */
export function inForce(entry: ServiceEntry): ServiceEntry {
  return (entry.rollout?.state === 'rolled-back' && entry.rollout.base) || entry;
}

/** The stored revision, and the one that a rollback leads to. */
export function revisionsIn(entry: ServiceEntry | undefined): ServiceEntry[] {
  return [entry, entry?.rollout?.base].filter((each) => each !== undefined);
}

/**
 * Whether the service stops first. It also does while it leaves a stateful release, of which steps could start more.
 */
export function stopsFirstIn(entry: ServiceEntry): boolean {
  const base = entry.rollout?.state === 'running' ? entry.rollout.base : undefined;
  return stopsFirst(inForce(entry).service) || (base !== undefined && dataSourcesOf(base.service).length > 0);
}

/** The service as sizing must see it. While a rollout runs, either release may have to carry the whole count. */
export function sizedAs({ service, rollout }: ServiceEntry, interval: number): Service {
  if (!rollout?.base) return service;
  const old = rollout.base.service;
  const isOldWeaker = instanceCapacity(old, interval) < instanceCapacity(service, interval);
  if (rollout.state === 'running' && !isOldWeaker) return service;
  return { ...service, capacity: old.capacity, use: old.use, builds: old.builds, goal: old.goal, base: old.base };
}

/** The service as DNS must see it: a build keeps its name for as long as it may run. */
export function answeringAs(entry: ServiceEntry): Service {
  const { service, rollout } = entry;
  if (!rollout?.base) return service;
  return {
    ...service,
    use: namesInUse(inForce(entry).service),
    builds: { ...rollout.base.service.builds, ...service.builds },
  };
}

/** The service as certificates must see it: a release that has `tls` keeps it for as long as it may run. */
export function certifiedAs({ service, rollout }: ServiceEntry): Service {
  return !service.tls && rollout?.base?.service.tls ? rollout.base.service : service;
}

function specOf({ service, revision, images, secrets }: ServiceEntry, named: NamedBuild): InstanceSpec {
  const { name: build, runtime, command, ociRuntime, runtimeClass, resources, hosts, hostLabels } = named;
  const { health = SERVICE_DEFAULTS.health, startTimeout = SERVICE_DEFAULTS.startTimeout } = service;
  const { restartAfter } = service;
  const { binds: volumes, scratch } = mountsOf(named.volumes);
  const mode = modeOfService(service);
  const port = named.targetPort ?? (mode === 'https' ? HTTP_PORT : service.port);
  const publicPort = port === service.port ? undefined : service.port;
  const pinned = images && Object.hasOwn(images, build) ? images[build] : undefined;
  const platforms = pinned?.platforms.filter((platform) => isPlatformFor(runtime, platform));
  const guestMemory = platforms?.flatMap(({ unikernel }) => (unikernel ? defaultMemory(unikernel) : [])) ?? [];

  const image = pinned?.reference ?? named.image;
  const { plain: env, secret: secretEnv } = splitEnv(named.env);
  const files = named.files && Object.fromEntries(Object.entries(named.files).sort(([a], [b]) => (a < b ? -1 : 1)));
  const versions = secretNamesOf({ secretEnv, files }).map((name) => secrets?.[name]);
  const memory = resources?.memory ? memoryBytes(resources.memory) : Math.max(0, ...guestMemory) || undefined;
  // Running instances are matched by this digest, so a change to what goes into it restarts them all on upgrade.
  const run = {
    build,
    runtime,
    image,
    command,
    env,
    secretEnv,
    files,
    volumes,
    scratch,
    ociRuntime,
    runtimeClass,
    port,
    publicPort,
    mode: mode === usualMode(service.port) ? undefined : mode,
    proxyProtocol: service.proxyProtocol || undefined,
    health,
    httpProbe: (service.health === undefined && readsRequests(mode)) || undefined,
    restartAfter,
    cpus: resources?.cpus,
    memory,
    ...fieldsOf(named, verbatimFields),
  };
  const release = createHash('sha256')
    .update(JSON.stringify(run) + versions.join())
    .digest('hex')
    .slice(0, 16);
  const architectures = platforms?.map(({ architecture }) => architecture);
  const targets = platforms?.flatMap(({ unikernel, architecture }) =>
    unikernel ? { hypervisor: unikernel.hypervisor, architecture } : [],
  );
  return {
    ...run,
    mode: mode === 'tcp' ? run.mode : mode,
    probeHost: service.hostnames?.[0],
    service: service.name,
    site: DEFAULT_SITE,
    revision,
    release,
    startTimeout,
    ...fieldsOf(service, agentFields),
    hosts,
    hostLabels,
    architectures,
    ...((runtimeOf(runtime).hypervisors?.length ?? 0) > 1 && { targets }),
    ...(scalesOnCpu(service) && { metered: true }),
  };
}

/** Keeps the result for as long as its argument lives. Entries and specs are replaced, never changed. */
export function memoized<Key extends object, Value>(compute: (key: Key) => Value): (key: Key) => Value {
  const values = new WeakMap<Key, Value>();
  return (key) => values.get(key) ?? (values.set(key, compute(key)).get(key) as Value);
}

const specsByBuild = memoized(
  (entry: ServiceEntry) =>
    new Map(Object.keys(entry.service.builds).map((build) => [build, specOf(entry, buildNamed(entry.service, build))])),
);

/** The spec of any of the service's builds, whether in use or not. */
export function specOfBuild(entry: ServiceEntry, build: string): InstanceSpec {
  return specsByBuild(entry).get(build) ?? specOf(entry, buildNamed(entry.service, build));
}

/** A spec for each build in use, in order of preference. */
export const specsOf: (entry: ServiceEntry) => readonly InstanceSpec[] = memoized((stored) =>
  namesInUse(inForce(stored).service).map((build) => specOfBuild(inForce(stored), build)),
);

/** Every spec that the service could be told to run. */
export const everySpecOf: (entry: ServiceEntry) => readonly InstanceSpec[] = memoized((stored) => {
  const entry = inForce(stored);
  return [...specsByBuild(entry).values(), ...(entry.rollout?.base ? everySpecOf(entry.rollout.base) : [])];
});

/** Returns the first spec that the host can and may run, or else one whose needs explain why it runs none. */
export function specOn(host: Host | undefined, specs: readonly InstanceSpec[]): InstanceSpec | undefined {
  if (specs.length === 1 || !host) return specs[0];
  const { info } = host;
  const fitting = info && specs.find((spec) => whyNotOn(host, info, spec) === undefined);
  return fitting ?? specs.find((spec) => mayRunOn(spec, host)) ?? specs[0];
}

/** The values that the spec's release was made with. */
export function secretValues(spec: InstanceSpec, { services, secrets }: Catalogue): SecretValues | undefined {
  const names = secretNamesOf(spec);
  const revision = revisionsIn(services.get(spec.service)).find(
    (each) => Object.hasOwn(each.service.builds, spec.build) && specOfBuild(each, spec.build).release === spec.release,
  );
  const known = names.flatMap((name) => {
    const secret = secrets.get(name);
    return secret ? [[name, secret.earlier?.[revision?.secrets?.[name] ?? ''] ?? secret.base64]] : [];
  });
  return names.length > 0 ? Object.fromEntries(known) : undefined;
}
