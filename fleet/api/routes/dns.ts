import { z } from 'zod';
import { lookupsReportSchema, readMessage, syncAnswerSchema, syncRequestSchema } from '../../../dns-lb/follow/wire.ts';
import { nameServerListSchema } from '../../../lib/model/name-servers.ts';
import { recordListSchema, recordRequestSchema, recordSchema, recordsAddedSchema } from '../../../lib/model/record.ts';
import { validate } from '../../../lib/model/validate.ts';
import { deletion, type Route, route } from '../route.ts';

const SENDER = 'The name server';

const zoneFileSchema = z.strictObject({ text: z.string('must be the text of a zone file') });

export const DNS_ROUTES: Route[] = [
  route({
    id: 'listRecords',
    summary: 'The zone’s static records',
    answer: recordListSchema,
    handle: ({ dns }) => ({
      zones: dns.nameServers.listed.map(({ zone, hostname }) => ({ zone, nameServer: hostname })),
      records: dns.zone.records.list(),
    }),
  }),
  route({
    id: 'addRecord',
    summary: 'Add a static record, or change the TTL of its name and type',
    body: recordRequestSchema,
    answer: recordsAddedSchema,
    handle({ dns, body }) {
      const subject = { name: 'The record', remedy: 'Send {name, type, value}, and a ttl if you wish.' };
      return dns.zone.records.add(validate(recordRequestSchema, body, subject));
    },
  }),
  route({
    id: 'importRecords',
    summary: 'Add all the records of a BIND zone file, or none',
    body: zoneFileSchema,
    answer: recordsAddedSchema,
    handle({ dns, body }) {
      const { text } = validate(zoneFileSchema, body, { name: 'The import', remedy: 'Send {text}.' });
      return dns.zone.records.import(text);
    },
  }),
  route({
    id: 'deleteRecords',
    summary: 'Remove a name’s static records of one type',
    query: z.object({
      type: z.string('must be a type such as A').describe('Such as A or MX'),
      value: z.string('must be text').optional().describe('Only the record with this value'),
    }),
    answer: z.object({ removed: z.array(recordSchema) }),
    handle: async ({ dns, name, query }) => ({ removed: await dns.zone.records.remove({ name, ...query }) }),
  }),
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
  deletion('forgetNameServer', 'Forget a name server that has stopped or gone silent', ({ state, dns, name }) =>
    state.store.inTurn(() => dns.followers.forget(name)),
  ),
];
