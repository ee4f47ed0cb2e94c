import { parseSeed, seededSchema, seedSchema } from '../../lib/model/seed.ts';
import { type Route, route } from './route.ts';

export const SEED_ROUTES: Route[] = [
  route({
    id: 'seedHistory',
    method: 'post',
    path: '/services/:name/history',
    summary: 'Seed a service’s history with a trace, in place of its last seed; observed samples stay',
    body: seedSchema,
    answer: seededSchema,
    handle: ({ fleet, name, body }) => fleet.seed(name, parseSeed(body)),
  }),
];
