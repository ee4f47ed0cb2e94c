import { z } from 'zod';
import type { StatusPart } from '../../lib/model/api-wire.ts';
import { matchesSearch } from '../../lib/model/search.ts';
import { sum } from '../../lib/support/counts.ts';
import type { State } from '../state/index.ts';
import { deletedServices } from './deleted-services.ts';
import { flagParameter, wholeParameter } from './route.ts';

export const partSchema = z.object({
  limit: wholeParameter(0, 1_000_000)
    .optional()
    .describe('Give only the first so many services, and no hosts. In a large fleet, this is far quicker'),
  find: z.string().optional().describe('With `limit`: words that the service’s name or kind of hold must contain'),
  service: z.string().optional().describe('With `limit`: one more service to give, if it exists'),
  hostsOnly: flagParameter('Without `limit`: give the hosts, and no services'),
});
export type PartAsked = z.output<typeof partSchema>;

/** Returns the query that asks another orchestrator for the same part. */
export function searchOf({ limit, find = '', service = '', hostsOnly }: PartAsked): string {
  if (limit === undefined) return hostsOnly ? '?hostsOnly=true' : '';
  return `?${new URLSearchParams({ limit: String(limit), find, service })}`;
}

type Outline = StatusPart['outline'];

/** Returns the services that were asked for, and an outline of the rest. Undefined if the whole status was asked for. */
export function partOf(state: State, asked: PartAsked): { names: string[]; outline: Outline } | undefined {
  const { limit, find = '', service } = asked;
  if (limit === undefined) return undefined;
  const { catalogue, targets } = state;
  const services = [...catalogue.services.keys()].sort();
  const holdOf = (name: string): string => targets.hold(catalogue.service(name).service)?.kind ?? '';
  const found = find ? services.filter((name) => matchesSearch(find, [name, holdOf(name)])) : services;
  const shown = new Set(found.slice(0, limit));
  const hosts = state.hosts.all();
  const outline = {
    services,
    found: found.length,
    deleted: deletedServices(state),
    revisions: sum([...catalogue.services.values()].map(({ revision }) => revision)),
    hosts: hosts.length,
    hostsUp: hosts.filter((host) => host.state === 'up').length,
    runtimes: [...new Set(hosts.flatMap(({ info }) => info?.runtimes.map(({ name }) => name) ?? []))],
  };
  return { names: services.filter((name) => shown.has(name) || name === service), outline };
}
