import { z } from 'zod';
import { fleetViewSchema } from '../../../lib/model/fleet-view.ts';
import { DEFAULT_RANGE_INTERVALS } from '../../../lib/model/range.ts';
import { fleetView } from '../fleet-view.ts';
import { countParameter, type Route, route } from '../route.ts';

export const FLEET_ROUTE: Route = route({
  id: 'getFleet',
  summary: 'Every service at a glance, the troubled first',
  details: [`A row’s \`demand\` and \`capacity\` cover the last ${DEFAULT_RANGE_INTERVALS} intervals.`],
  answeredBy: 'elected',
  query: z.object({
    find: z
      .string()
      .default('')
      .describe('Words that must be in a service’s name, problems or state, such as `pinned`'),
    limit: countParameter('How many services get a row', 25),
  }),
  answer: fleetViewSchema,
  handle: ({ state, problems, query }) => fleetView(state, problems.list(), query),
});
