import { z } from 'zod';
import { appliedSchema, deletedSchema, historySchema } from '../../lib/model/api-answers.ts';
import { countSchema, decisionSchema, parseCount } from '../../lib/model/decision.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { nameSchema } from '../../lib/model/fields.ts';
import { checkServiceSize, parseService, serviceSchema } from '../../lib/model/service.ts';
import { quote, validate } from '../../lib/model/validate.ts';
import { countParameter, type Route, route } from './route.ts';
import { siteParameter, subjectAt } from './sites.ts';

export const SERVICE_ROUTES: Route[] = [
  route({
    id: 'getService',
    method: 'get',
    path: '/services/:name',
    summary: 'A service, with defaults filled in',
    answer: serviceSchema,
    handle: ({ fleet, name }) => fleet.service(name).service,
  }),
  route({
    id: 'applyService',
    method: 'put',
    path: '/services/:name',
    summary: 'Add or change a service',
    body: serviceSchema,
    answer: appliedSchema,
    handle({ fleet, name, body }) {
      checkServiceSize(Buffer.byteLength(JSON.stringify(body)), 'The service');
      if ((body.name ?? name) !== name) {
        const problem = `The service is called ${quote(body.name)} in the body and ${quote(name)} in the path.`;
        throw new EdgetideError('invalid', problem, 'Use one name.');
      }
      return fleet.apply(parseService({ ...body, name }));
    },
  }),
  route({
    id: 'deleteService',
    method: 'delete',
    path: '/services/:name',
    summary: 'Remove a service; its instances drain, and its history stays',
    answer: deletedSchema,
    async handle({ fleet, name }) {
      await fleet.deleteService(name);
      return { deleted: name };
    },
  }),
  route({
    id: 'scaleService',
    method: 'put',
    path: '/services/:name/target',
    summary: 'Set a service’s count of instances, until the flow next decides',
    body: z.object({
      count: countSchema,
      site: nameSchema.optional().describe('For its clients alone; over all sites if left out'),
    }),
    answer: decisionSchema,
    handle({ fleet, name, body }) {
      const count = parseCount(body.count);
      const site = validate(nameSchema.optional(), body.site, { name: 'The site', remedy: 'Give its name.' });
      return fleet.store.inTurn(() => fleet.scale(name, count, `A command asks for ${count}.`, site));
    },
  }),
  route({
    id: 'getHistory',
    answeredBy: 'elected',
    method: 'get',
    path: '/services/:name/history',
    summary: 'A service’s newest samples, decisions and deploys, oldest first',
    query: z.object({ limit: countParameter('How many of each', 100), site: siteParameter }),
    answer: historySchema,
    handle({ fleet, name, query }) {
      const { limit } = query;
      const subject = subjectAt(fleet, name, query.site);
      const { history } = fleet.store;
      return {
        samples: history.samples(subject, limit),
        decisions: history.decisions(subject, limit),
        deploys: history.deploys(subject, limit),
      };
    },
  }),
];
