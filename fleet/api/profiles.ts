import { z } from 'zod';
import { profilesSchema } from '../../lib/model/profile.ts';
import { listProfiles } from '../profiles/list.ts';
import { type Route, route } from './route.ts';

export const PROFILE_ROUTES: Route[] = [
  route({
    id: 'listProfiles',
    method: 'get',
    path: '/profiles',
    summary: 'What each build was measured to cost on each kind of host, and how fast each host pulls',
    query: z.object({ service: z.string('must be given once').optional().describe('Only those of its builds') }),
    answer: profilesSchema,
    handle: ({ fleet, query }) => listProfiles(fleet, query.service),
  }),
];
