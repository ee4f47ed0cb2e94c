import { statusSchema } from '../../../lib/model/api-answers.ts';
import type { Status } from '../../../lib/model/api-wire.ts';
import { messageOf } from '../../../lib/model/errors.ts';
import { type ProblemList, problemListSchema } from '../../../lib/model/problem.ts';
import { passOn } from '../pass-on.ts';
import { withLeaders, withoutLeader } from '../problems/standby.ts';
import { type Call, type Route, route } from '../route.ts';
import { fleetStatus, hostsStatus } from '../status.ts';
import { type PartAsked, partOf, partSchema, searchOf } from '../status-part.ts';

// Status is asked for most when the leader is in trouble, so it does not wait long.
const LEADER_LIMIT_MS = 1500;

/**
 * Only the leader has demand and decisions, so a standby gives its own view only if the leader gives none. `own` is then
 * told why. `merge` adds to the leader's answer what a standby knows best.
 */
async function preferLeader<Answer extends ProblemList>(
  { state: { leadership, clock }, isPassedOn }: Call<unknown>,
  path: string,
  own: (trouble?: string) => Answer,
  merge: (leaders: Answer, here: Answer, leader: string) => Answer,
): Promise<Answer> {
  const { leader } = leadership;
  if (!leader || isPassedOn) return own();
  try {
    const leaders = (await passOn(leadership, leader, { method: 'get', path, limitMs: LEADER_LIMIT_MS })) as Answer;
    const here = own();
    // Standbys are upgraded first, so the leader may have no list yet.
    const problems = leaders.problems ? withLeaders(here.problems, leaders.problems, leader.name) : here.problems;
    return { ...merge(leaders, here, leader.name), problems };
  } catch (error) {
    const trouble = leadership.leader?.name === leader.name ? messageOf(error) : undefined;
    const here = own(trouble);
    return { ...here, problems: withoutLeader(here.problems, trouble, clock.now()) };
  }
}

function statusFor(call: Call<PartAsked>): Promise<Status> {
  const { flowTrouble, state, query } = call;
  const own = (trouble?: string): Status => {
    const problem = [state.leadership.problem ?? trouble, flowTrouble].filter(Boolean).join(' ');
    const part = partOf(state, query);
    const status = query.hostsOnly && !part ? hostsStatus(call) : fleetStatus(call, part?.names);
    return { ...status, outline: part?.outline, problem: problem || undefined };
  };
  return preferLeader(
    call,
    `/status${searchOf(query)}`,
    own,
    (leaders, { nameServers, followers, leadership, outline }, leader) => {
      const problem = leaders.problem
        ? `On ${leader}: ${leaders.problem}`
        : flowTrouble && `On this standby: ${flowTrouble}`;
      return { ...leaders, problem, nameServers, followers, leadership, outline: leaders.outline ?? outline };
    },
  );
}

function problemsFor(call: Call<unknown>): Promise<ProblemList> {
  const own = (): ProblemList => ({ problems: call.problems.list() });
  return preferLeader(call, '/problems', own, (leaders) => leaders);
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
    query: partSchema,
    answer: statusSchema,
    handle: statusFor,
  }),
  route({
    id: 'listProblems',
    summary: 'What is wrong with the fleet now',
    details: [
      'The status, the dashboard, the metrics and the alert node all use this list. A standby gives its leader’s',
      'list, and adds what is wrong with itself.',
      '',
      '| Kind | It lasts while |',
      '| --- | --- |',
      '| `flows-stopped` | Node-RED is not running the flows. |',
      '| `no-leader` | No orchestrator leads, or the leader does not answer this standby. |',
      '| `no-name-server` | No name server is listening. |',
      '| `name-server` | Another name server is silent or stopped, or keeps an earlier table. |',
      '| `disk-full` | The disk of the orchestrator or of a host is full. |',
      '| `orchestrator` | Anything else about an orchestrator needs its owner, such as a damaged file. |',
      '| `no-host` | The fleet has no host, or is still connecting to all of them. |',
      '| `host-lost` | A host is unreachable. |',
      '| `host-fault` | A host that is up reports a fault or a warning, or needs an upgrade. |',
      '| `service-down` | No instance is ready, and one has failed, is unready, is lost or cannot be placed. |',
      '| `service-short` | Too few instances are ready, for one of the same causes. |',
      '| `service-degraded` | Enough instances are ready, but another has failed, is unready or cannot be placed. |',
      '| `service-starting` | Nothing has failed, but no instance has been ready for 10 s, or too few for 30 s. |',
      '| `rollback` | A service’s latest release is rolled back. |',
      '| `predictor` | A service’s last two forecasts were unusable or missing. |',
      '| `certificate` | A certificate is near its end, has expired or cannot be ordered. |',
      '| `volume` | A volume’s move has failed, or its data needs a decision. |',
      '| `outgrown` | Demand is more than a service can serve at its maximum, or at its held count. |',
      '| `stalled` | More instances of a service with no `capacity` answered no more requests. |',
      '| `uncounted` | A service has no `capacity`, and a host cannot count its connections. |',
      '| `stale` | A service’s counts have stopped arriving. |',
      '| `pull` | A host cannot pull a service’s image ahead. |',
      '',
      'The four `service-` kinds of one service are one problem, which keeps its `id` as its kind changes.',
    ],
    answer: problemListSchema,
    handle: problemsFor,
  }),
];
