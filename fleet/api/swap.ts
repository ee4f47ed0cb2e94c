import { parseSwapRequest, swappedSchema, swapRequestSchema } from '../../lib/model/rollout.ts';
import { swap } from '../rollout/swap.ts';
import { type Route, route } from './route.ts';

export const SWAP_ROUTES: Route[] = [
  route({
    id: 'swapService',
    method: 'post',
    path: '/services/:name/swap',
    summary: 'Begin to move a service to another of its builds; the status has the progress',
    body: swapRequestSchema,
    answer: swappedSchema,
    handle: ({ fleet, name, body }) => swap(fleet, name, parseSwapRequest(body).build),
  }),
];
