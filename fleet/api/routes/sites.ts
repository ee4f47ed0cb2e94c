import { z } from 'zod';
import { DEFAULT_SITE } from '../../../lib/model/events.ts';
import { nameSchema } from '../../../lib/model/fields.ts';
import { siteRequestSchema, siteSchema, siteStatusSchema } from '../../../lib/model/site.ts';
import { validate } from '../../../lib/model/validate.ts';
import { listSites, removeSite, setSite } from '../../control/index.ts';
import { deletion, type Route, route } from '../route.ts';

const moveSchema = z.strictObject({ site: nameSchema });

export const siteParameter: z.ZodType<string> = nameSchema
  .default(DEFAULT_SITE)
  .describe('Whose clients and instances');

export const SITE_ROUTES: Route[] = [
  route({
    id: 'listSites',
    summary: 'Every site, with its networks, fallbacks and hosts',
    details: ['The list includes the site `default`.'],
    answer: z.object({ sites: z.array(siteStatusSchema) }),
    handle: ({ state }) => ({ sites: listSites(state) }),
  }),
  route({
    id: 'setSite',
    summary: 'Add a site, or replace its networks and fallbacks',
    body: siteRequestSchema,
    answer: siteSchema.extend({ warnings: z.array(z.string()) }),
    handle: ({ state, name, body }) => setSite(state, name, body),
  }),
  deletion('deleteSite', 'Remove a site that has no hosts; its history stays', ({ state, name }) =>
    removeSite(state, name),
  ),
  route({
    id: 'moveHost',
    summary: 'Move a host, with its instances, to a site',
    body: moveSchema,
    answer: z.object({ name: z.string(), site: z.string() }),
    async handle({ hosts, name, body }) {
      const { site } = validate(moveSchema, body, { name: 'The move', remedy: 'Send {"site": NAME}.' });
      await hosts.links.move(name, site);
      return { name, site };
    },
  }),
];
