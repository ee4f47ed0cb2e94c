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
    answer: statusSchema,
    handle: statusFor,
  }),
];
