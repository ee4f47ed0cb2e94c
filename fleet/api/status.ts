import { statusSchema } from '../../model/api-answers.ts';
import { fleetStatus } from '../status.ts';
import { type Route, route } from './route.ts';

export const STATUS_ROUTES: Route[] = [
  route({
    id: 'getStatus',
    method: 'get',
    path: '/status',
    summary: 'Services, their instances, hosts and name servers',
    answer: statusSchema,
    handle: ({ fleet, flowTrouble }) => ({ ...fleetStatus(fleet), problem: flowTrouble }),
  }),
];
