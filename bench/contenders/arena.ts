import { type DockerHost, type Lab, startLab } from '../../test/lab/harness/lab.ts';
import { type BenchClient, startClient } from '../client/client.ts';

/** The client runs on the lab's core machine, as do the orchestrator and Nomad's server. */
export interface Arena {
  lab: Lab;
  client: BenchClient;
}

/** Runs `work` in a lab with a Docker host for each of `names`, so that no contender burdens another's Docker. */
export async function inArena<Name extends string, Result>(
  names: readonly Name[],
  work: (arena: Arena, hosts: Record<Name, DockerHost>) => Promise<Result>,
): Promise<Result> {
  const lab = await startLab({ hosts: names.length });
  try {
    const hosts = Object.fromEntries(names.map((name, i) => [name, lab.hosts[i]])) as Record<Name, DockerHost>;
    return await work({ lab, client: startClient(lab.core) }, hosts);
  } finally {
    await lab.close();
  }
}
