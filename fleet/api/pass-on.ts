import { checkPrivacy, tlsOptions } from '../../lib/client/trust.ts';
import { API } from '../../lib/model/api-wire.ts';
import { ORDER_LIMIT_MS } from '../../lib/model/certificate.ts';
import { errorFromResponse } from '../../lib/model/error-wire.ts';
import { codeOf, EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { requestText } from '../../lib/support/http-request.ts';
import type { LeaderGuard, Peer } from '../state/index.ts';

/** Marks a request that a standby has passed on, which is never passed on again. */
export const PASSED_ON_HEADER = 'edgetide-passed-on';
// The slowest answer is a certificate's. A leader that hangs is given up sooner, as it loses its lease.
const ANSWER_LIMIT_MS = ORDER_LIMIT_MS + 25_000;

export interface Passed {
  method: string;
  /** Under /api/v1, with its query. */
  path: string;
  body?: unknown;
  limitMs?: number;
}

/** Makes a request of the leader in this orchestrator's name. The caller's own permission has been checked. */
export async function passOn(leadership: LeaderGuard, leader: Peer, passed: Passed): Promise<unknown> {
  const { method, path, body, limitMs = ANSWER_LIMIT_MS } = passed;
  const url = new URL(leader.url.replace(/\/+$/, '') + API + path);
  checkPrivacy(url, { plainHttp: process.env.EDGETIDE_PLAIN_HTTP === '1' });
  const deposed = new AbortController();
  const unsubscribe = leadership.subscribe(() => {
    if (leadership.leader?.name !== leader.name) deposed.abort();
  });
  const signal = AbortSignal.any([deposed.signal, AbortSignal.timeout(limitMs)]);
  const headers = { [PASSED_ON_HEADER]: '1' };
  const request = { ...tlsOptions(leader), method: method.toUpperCase(), body, token: leader.token, headers, signal };
  const { status, text } = await requestText(url, request)
    .catch((error: unknown) => {
      const timeUp = deposed.signal.aborted ? 'it lost the lead' : 'no answer in time';
      throw unanswered(leader, method, signal.aborted ? timeUp : (codeOf(error) ?? messageOf(error)));
    })
    .finally(unsubscribe);
  if (status < 300 && text.startsWith('{')) return JSON.parse(text);
  const problem = `The leader, ${leader.name}, answered this standby with ${status}.`;
  const remedy = `Check that ${leader.url} is its address, with any path prefix, and that both run the same version.`;
  throw errorFromResponse(text) ?? new EdgetideError('unavailable', problem, remedy);
}

function unanswered({ name, url }: Peer, method: string, cause: string): EdgetideError {
  const mayHaveLanded = method !== 'get' && cause !== 'ECONNREFUSED';
  const remedy = `${mayHaveLanded ? 'The change may have been made. ' : ''}If it has failed, a standby takes over within seconds; otherwise check the network between the two.`;
  return new EdgetideError('unavailable', `The leader, ${name}, does not answer at ${url} (${cause}).`, remedy);
}
