import { type KubernetesLab, startKubernetesLab } from '../../cluster/harness/kubernetes.ts';
import { type DockerHost, type Lab, startLab } from '../../lab/harness/lab.ts';
import { type BenchClient, startClient } from '../client/client.ts';
import { noteVersion } from '../support/versions.ts';

/** The client runs on the lab's core machine, as do the orchestrator and Nomad's server. */
export interface Arena<Kind extends Lab = Lab> {
  lab: Kind;
  client: BenchClient;
}

type Work<Kind extends Lab, Name extends string, Result> = (
  arena: Arena<Kind>,
  hosts: Record<Name, DockerHost>,
) => Promise<Result>;

/** Runs `work` in a lab with a Docker host for each of `names`, so that no contender burdens another's Docker. */
export async function inArena<Name extends string, Result>(
  names: readonly Name[],
  work: Work<Lab, Name, Result>,
): Promise<Result> {
  return workIn(await startLab({ hosts: names.length }), names, work);
}

/** The same, with a Kubernetes cluster beside the hosts. */
export async function inArenaWithCluster<Name extends string, Result>(
  names: readonly Name[],
  work: Work<KubernetesLab, Name, Result>,
): Promise<Result> {
  return workIn(await startKubernetesLab({ hosts: names.length, watchCache: true }), names, work);
}

async function workIn<Kind extends Lab, Name extends string, Result>(
  lab: Kind,
  names: readonly Name[],
  work: Work<Kind, Name, Result>,
): Promise<Result> {
  try {
    const hosts = Object.fromEntries(names.map((name, i) => [name, lab.hosts[i]])) as Record<Name, DockerHost>;
    for (const host of lab.hosts) noteVersion('dockerd', await host.docker('version', '--format={{.Server.Version}}'));
    return await work({ lab, client: startClient(lab.core) }, hosts);
  } finally {
    await lab.close();
  }
}
