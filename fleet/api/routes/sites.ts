import { z } from 'zod';
import { deletedSchema } from '../../../lib/model/api-answers.ts';
import { DEFAULT_SITE } from '../../../lib/model/events.ts';
import { nameSchema } from '../../../lib/model/fields.ts';
import { siteRequestSchema, siteSchema, siteStatusSchema } from '../../../lib/model/site.ts';
import { validate } from '../../../lib/model/validate.ts';
import type { Fleet } from '../../index.ts';
import { type Route, route } from '../route.ts';

const moveSchema = z.strictObject({ site: nameSchema });

export const siteParameter: z.ZodType<string> = nameSchema
  .default(DEFAULT_SITE)
  .describe('Whose clients and instances');

export function subjectAt(fleet: Fleet, name: string, site: string): { service: string; site: string } {
  return { service: fleet.service(name).service.name, site: fleet.store.catalogue.sites.named(site) };
}

export const SITE_ROUTES: Route[] = [
  route({
    id: 'listSites',
    method: 'get',
    path: '/sites',
    summary: 'Every site, with its networks, fallbacks and hosts',
    answer: z.object({ sites: z.array(siteStatusSchema) }),
    handle: ({ fleet }) => ({ sites: fleet.sites.list() }),
  }),
  route({
    id: 'setSite',
    method: 'put',
    path: '/sites/:name',
    summary: 'Add a site, or replace its networks and fallbacks',
    body: siteRequestSchema,
    answer: siteSchema.extend({ warnings: z.array(z.string()) }),
    handle: ({ fleet, name, body }) => fleet.sites.set(name, body),
  }),
  route({
    id: 'deleteSite',
    method: 'delete',
    path: '/sites/:name',
    summary: 'Remove a site that has no hosts; its history stays',
    answer: deletedSchema,
    async handle({ fleet, name }) {
      await fleet.sites.remove(name);
      return { deleted: name };
    },
  }),
  route({
    id: 'moveHost',
    method: 'put',
    path: '/hosts/:name/site',
    summary: 'Move a host, with its instances, to a site',
    body: moveSchema,
    answer: z.object({ name: z.string(), site: z.string() }),
    async handle({ fleet, name, body }) {
      const { site } = validate(moveSchema, body, { name: 'The move', remedy: 'Send {"site": NAME}.' });
      await fleet.hosts.move(name, site);
      return { name, site };
    },
  }),
];
