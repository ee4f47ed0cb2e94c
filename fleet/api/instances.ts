import { z } from 'zod';
import { EdgetideError } from '../../lib/model/errors.ts';
import { DEFAULT_LOG_LINES } from '../../lib/model/instance.ts';
import { quote } from '../../lib/model/validate.ts';
import { countParameter, type Route, route } from './route.ts';

export const INSTANCE_ROUTES: Route[] = [
  route({
    id: 'getLogs',
    method: 'get',
    path: '/instances/:id/logs',
    summary: 'The end of an instance’s output',
    query: z.object({ lines: countParameter('How many lines', DEFAULT_LOG_LINES) }),
    answer: z.object({ log: z.string() }),
    async handle({ fleet, name: id, query }) {
      const agent = fleet.hosts.client(fleet.book.get(id)?.host ?? '');
      if (agent) return { log: await agent.logs(id, query.lines) };
      throw new EdgetideError('not-found', `There is no instance ${quote(id)}.`, 'List them with `edgetide status`.');
    },
  }),
];
