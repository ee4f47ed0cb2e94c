import { z } from 'zod';
import { lookupsReportSchema, readMessage, syncAnswerSchema, syncRequestSchema } from '../../../dns-lb/follow/wire.ts';
import { deletedSchema } from '../../../lib/model/api-answers.ts';
import { nameServerListSchema } from '../../../lib/model/name-servers.ts';
import type { Route } from '../route.ts';
import { route } from '../route.ts';

const SENDER = 'The name server';

export const NAME_SERVER_ROUTES: Route[] = [
  route({
    id: 'listNameServers',
    summary: 'The other name servers, and whether this orchestrator is the one to follow',
    answer: nameServerListSchema,
    handle: ({ dns }) => dns.followers.list(),
  }),
  route({
    id: 'syncNameServer',
    answeredBy: 'any',
    summary: 'For a name server: confirm a table, hand in an interval’s counts, and wait for news',
    body: syncRequestSchema,
    answer: syncAnswerSchema,
    handle: ({ dns, body }) => dns.followers.sync(readMessage(syncRequestSchema, body, SENDER)),
  }),
  route({
    id: 'reportLookups',
    answeredBy: 'any',
    summary: 'For a name server: pass on lookups as they come, for bursts and wake-ups',
    body: lookupsReportSchema,
    answer: z.object({}),
    handle: ({ dns, body }) => {
      dns.followers.report(readMessage(lookupsReportSchema, body, SENDER));
      return {};
    },
  }),
  route({
    id: 'forgetNameServer',
    summary: 'Forget a name server that has stopped or gone silent',
    answer: deletedSchema,
    handle: async ({ state, dns, name }) => {
      await state.store.inTurn(() => dns.followers.forget(name));
      return { deleted: name };
    },
  }),
];
