import { z } from 'zod';
import { hostSchema } from '../../model/api-answers.ts';
import { hostAccessSchema } from '../../model/host.ts';
import { flagParameter, type Route, route } from './route.ts';

export const HOST_ROUTES: Route[] = [
  route({
    id: 'addHost',
    method: 'post',
    path: '/hosts',
    summary: 'Add a host whose agent is running',
    query: z.object({ force: flagParameter('Take over instances that this fleet did not start') }),
    body: hostAccessSchema,
    answer: hostSchema,
    handle: ({ fleet, body, query }) => fleet.hosts.add(body, query),
  }),
  route({
    id: 'removeHost',
    method: 'delete',
    path: '/hosts/:name',
    summary: 'Move a host’s instances, then forget it',
    query: z.object({ force: flagParameter('Forget it at once') }),
    answer: z.object({ name: z.string(), leaving: z.boolean().describe('False once it is forgotten') }),
    async handle({ fleet, name, query }) {
      await fleet.hosts.markLeaving(name);
      if (query.force) await fleet.hosts.forget(name);
      return { name, leaving: fleet.hosts.get(name) !== undefined };
    },
  }),
];
