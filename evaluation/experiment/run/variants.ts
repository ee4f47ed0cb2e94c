import type { Status } from '../../../lib/model/api-wire.ts';
import type { Build } from '../../../lib/model/build.ts';
import type { HostInfo } from '../../../lib/model/host.ts';
import type { Labels } from '../results/result.ts';
import type { ScenarioFile } from '../scenario/file.ts';
import { type BuildSpec, buildFor } from '../scenario/schema.ts';

/** One build with one size of content. */
export interface Variant extends Pick<BuildSpec, 'path' | 'health' | 'emulated'> {
  name: string;
  size: number;
  /** Its image becomes a digest once the fleet has resolved it. */
  build: Build;
  /** The hosts that can run it, in the scenario's order. */
  hosts: string[];
}

/** A variant, and where it is to run. */
export interface PlacedVariant {
  variant: Variant;
  hosts: string[];
}

export type KnownHost = Status['hosts'][number] & { info: HostInfo };

export function usableHosts({ scenario, refusal }: ScenarioFile, status: Status): KnownHost[] {
  const usable = status.hosts.filter((host) => host.state === 'up' && !host.draining && !host.leaving && host.info);
  return (scenario.hosts ?? usable.map(({ name }) => name).sort()).map((name, index) => {
    const host = usable.find((candidate) => candidate.name === name);
    if (host?.info) return { ...host, info: host.info };
    throw refusal(['hosts', index], `names ${name}, which is not up or takes no instances`, 'See `edgetide host ls`.');
  });
}

export function variantsOf({ scenario, refusal }: ScenarioFile, hosts: KnownHost[]): Variant[] {
  return Object.entries(scenario.builds).flatMap(([name, spec]) =>
    scenario.sizes.map((size) => {
      const build = buildFor(spec, size, scenario);
      const able = hosts.filter(({ info }) => info.runtimes.some((runtime) => runtime.name === build.runtime));
      if (able.length === 0) {
        const remedy =
          spec.sample === 'process'
            ? 'For containers, run `edgetide experiment images REGISTRY`, and pass --registry REGISTRY.'
            : 'Add a host that has, or leave the build out.';
        throw refusal(['builds', name], `needs the ${build.runtime} runtime, which no host has`, remedy);
      }
      const { path, health, emulated } = spec;
      return { name, size, build, path, health, emulated, hosts: able.map((host) => host.name) };
    }),
  );
}

/** Places the variant on the first host that can run it, so that all builds of one runtime get the same machine. */
export function onOneHost(variant: Variant): PlacedVariant {
  return { variant, hosts: variant.hosts.slice(0, 1) };
}

export function labelsOf({ name, size, emulated }: Variant): Labels {
  return { build: name, size, ...(emulated && { timing: 'emulated' }) };
}
