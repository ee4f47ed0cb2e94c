import { statusSchema } from '../../../lib/model/api-answers.ts';
import type { Status } from '../../../lib/model/api-wire.ts';
import { messageOf } from '../../../lib/model/errors.ts';
import { passOn } from '../pass-on.ts';
import { type Call, type Route, route } from '../route.ts';
import { fleetStatus } from '../status.ts';

// Status is asked for most when the leader is in trouble, so it does not wait long.
const LEADER_LIMIT_MS = 1500;

/** Only the leader has demand and decisions, so a standby gives its own view only if the leader gives none. */
async function statusFor(call: Call<unknown>): Promise<Status> {
  const { flowTrouble, isPassedOn } = call;
  const { leadership } = call.state;
  const own = (trouble?: string): Status => {
    const problem = [leadership.problem ?? trouble, flowTrouble].filter(Boolean).join(' ');
    return { ...fleetStatus(call), problem: problem || undefined };
  };
  const { leader } = leadership;
  if (!leader || isPassedOn) return own();
  try {
    const asked = { method: 'get', path: '/status', limitMs: LEADER_LIMIT_MS };
    const leaders = (await passOn(leadership, leader, asked)) as Status;
    const problem = leaders.problem
      ? `On ${leader.name}: ${leaders.problem}`
      : flowTrouble && `On this standby: ${flowTrouble}`;
    const { nameServers, followers } = fleetStatus(call);
    return { ...leaders, problem, nameServers, followers, leadership: leadership.status };
  } catch (error) {
    return own(leadership.leader?.name === leader.name ? messageOf(error) : undefined);
  }
}

export const STATUS_ROUTES: Route[] = [
  route({
    id: 'getStatus',
    summary: 'Services, their instances, hosts and name servers',
    details: [
      'An instance’s `state` is `unknown` while its host is unreachable. `connections.errors` totals the answers with',
      'a status of 500 or more, where HAProxy reads them.',
      '',
      'A host’s `info` has its agent’s `version`, and each of its `runtimes` has the version of Docker, libvirt or',
      'Kubernetes. A Kubernetes runtime has `cluster` in place of `subnet`. A runtime’s `problem` keeps new instances',
      'off it, but a `warning` does not. `shaping` is true if the host allows its links to be shaped. A host is',
      '`incompatible` while its agent speaks another `protocol`, and a request that needs a command to that host then',
      'gets 409.',
      '',
      'A service’s `pullAhead` counts the hosts that should hold its image, and how many of those hold it, are',
      'pulling it or have failed. Its `failures` are the five commonest reasons, each with the names of the hosts.',
      '',
      'With etcd, `leadership` is the view of the orchestrator that you asked, even when the rest comes from the',
      'leader.',
    ],
    answer: statusSchema,
    handle: statusFor,
  }),
];
