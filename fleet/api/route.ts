import { z } from 'zod';
import { deletedSchema } from '../../lib/model/api-answers.ts';
import { ENDPOINTS, type EndpointId, pathOf } from '../../lib/model/endpoints.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { toNumber, wholeNumber } from '../../lib/model/fields.ts';
import { validate } from '../../lib/model/validate.ts';
import type { AllModules } from './module.ts';
import { passOn } from './pass-on.ts';

// `search` is the text of the call's query.
/**
 * With several orchestrators, any of them takes any request, and checks the caller's permission itself.
 *
 * | Request | On a standby | While nobody leads |
 * | --- | --- | --- |
 * | A change | Passed to the leader | 503, with the cause |
 * | The status | The leader's; after 1.5 s without it, the standby's own, with a `problem` | Its own, with a `problem` |
 * | History, series, timeline and boards | Passed to the leader | From its own store |
 * | Any other read, and `/metrics` | From its own copy | From its own copy |
 * | A name server's `sync` and `lookups` | Never passed on | Never passed on |
 *
 * If the leader fails while a change is under way, the 503 says that the change may have been made.
 */
export async function answer(route: Route, asked: Call<unknown>, search: string): Promise<unknown> {
  const subject = { name: 'The query', remedy: 'Correct it, or leave it out.' };
  const call = { ...asked, query: route.query ? validate(route.query, asked.query, subject) : {} };
  const { leadership } = call.state;
  const { answeredBy = route.method === 'get' ? 'any' : 'leader' } = route;
  if (answeredBy === 'any' || leadership.leads) return route.handle(call);
  if (answeredBy === 'elected' && leadership.isOutranked) return route.handle(call);
  const { leader } = leadership;
  // A standby's own history may be behind, but is the best that there is.
  if (!leader && route.method === 'get') return route.handle(call);
  if (!leader) throw leadership.refusal();
  if (call.isPassedOn) throw new EdgetideError('unavailable', 'The lead is changing hands.', 'Try again in a moment.');
  // Made from the route, so that the leader is asked only what the caller was permitted.
  const path = pathOf(route.id, call.name) + search;
  return passOn(leadership, leader, { method: route.method, path, body: route.body && call.body });
}

export interface Call<Query> extends AllModules {
  /** The path's one parameter, whatever it is called there. */
  name: string;
  query: Query;
  /** A JSON object, not yet checked: each area has its own words for a wrong one, and some must not quote it. */
  body: Record<string, unknown>;
  /** Why the flows are not running, if they are not. */
  flowTrouble: string | undefined;
  /** Set if a standby has passed the call on. */
  isPassedOn?: boolean;
}

/** A route. The same entry is mounted on the server and written into the OpenAPI description. */
export interface Route<Query extends z.ZodObject = z.ZodObject, Answer extends z.ZodType = z.ZodType> {
  id: EndpointId;
  method: 'get' | 'put' | 'post' | 'delete';
  /** Under /api/v1, as Express writes it: `/services/:name`. */
  path: string;
  summary: string;
  /** Lines of Markdown, for what the summary and the schemas do not say. */
  details?: readonly string[];
  /**
   * By default any orchestrator answers a read, and the leader all else. `elected` is the leader too, even one that has
   * stopped for an agent's higher epoch.
   */
  answeredBy?: 'any' | 'leader' | 'elected';
  query?: Query;
  body?: z.ZodType;
  answer: Answer;
  handle(call: Call<z.output<Query>>): z.output<Answer> | Promise<z.output<Answer>>;
}

/** Holds a handler to its own schemas. */
export function route<Query extends z.ZodObject, Answer extends z.ZodType>(
  entry: Omit<Route<Query, Answer>, 'method' | 'path'>,
): Route {
  const [method, path] = ENDPOINTS[entry.id];
  return { ...entry, method, path } as unknown as Route;
}

/** A route that deletes what its path names. */
export function deletion(id: EndpointId, summary: string, remove: (call: Call<unknown>) => Promise<unknown>): Route {
  const handle = (call: Call<unknown>): Promise<{ deleted: string }> =>
    remove(call).then(() => ({ deleted: call.name }));
  return route({ id, summary, answer: deletedSchema, handle });
}

export function permissionOf({ method }: Pick<Route, 'method'>): string {
  return method === 'get' ? 'edgetide.read' : 'edgetide.write';
}

/** A query parameter that is `true` or `false`, and false if left out. */
export function flagParameter(meaning: string): z.ZodType<boolean> {
  return z
    .stringbool({ truthy: ['true'], falsy: ['false'], error: 'must be true or false' })
    .default(false)
    .describe(meaning);
}

export function wholeParameter(least: number, most: number): z.ZodType<number> {
  const read = (text: unknown): unknown => (Number.isNaN(toNumber(text)) ? text : toNumber(text));
  return z.preprocess(read, wholeNumber(least, most));
}

/** A query parameter that says how many to give. */
export function countParameter(meaning: string, fallback: number): z.ZodType<number> {
  return wholeParameter(1, 10_000).default(fallback).describe(meaning);
}
