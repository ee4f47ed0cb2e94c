import { EdgetideError } from '../../lib/model/errors.ts';
import { passOn } from './pass-on.ts';
import type { Call, Route } from './route.ts';

/** Answers a call here, or has the leader answer it. `path` is under /api/v1, with its query. */
export async function answer(route: Route, call: Call<Record<string, unknown>>, path: string): Promise<unknown> {
  const { leadership } = call.state;
  const { answeredBy = route.method === 'get' ? 'any' : 'leader' } = route;
  if (answeredBy === 'any' || leadership.leads) return route.handle(call);
  if (answeredBy === 'elected' && leadership.isOutranked) return route.handle(call);
  const { leader } = leadership;
  // Its own history may be behind, but is the best that there is.
  if (!leader && route.method === 'get') return route.handle(call);
  if (!leader) throw leadership.refusal();
  if (call.isPassedOn) throw new EdgetideError('unavailable', 'The lead is changing hands.', 'Try again in a moment.');
  return passOn(leadership, leader, { method: route.method, path, body: route.body && call.body });
}
