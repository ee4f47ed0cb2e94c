import { heldSchema, holdRequestSchema, parseHoldRequest } from '../../lib/model/hold.ts';
import { type Route, route } from './route.ts';

export const HOLD_ROUTES: Route[] = [
  route({
    id: 'holdService',
    method: 'put',
    path: '/services/:name/hold',
    summary: 'Pin a service’s count, or pause automatic scaling at the count that it has',
    body: holdRequestSchema,
    answer: heldSchema,
    handle: ({ fleet, name, body }) => fleet.holds.set(name, parseHoldRequest(body)),
  }),
  route({
    id: 'resumeService',
    method: 'delete',
    path: '/services/:name/hold',
    summary: 'Resume automatic scaling',
    answer: heldSchema,
    handle: ({ fleet, name }) => fleet.holds.release(name),
  }),
];
