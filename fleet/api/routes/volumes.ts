import { z } from 'zod';
import { validate } from '../../../lib/model/validate.ts';
import { moveRequestSchema, volumeInfoSchema } from '../../../lib/model/volume.ts';
import type { Route } from '../route.ts';
import { route } from '../route.ts';

const volumesSchema = z.array(volumeInfoSchema.pick({ source: true, host: true }));

export const VOLUME_ROUTES: Route[] = [
  route({
    id: 'listVolumes',
    summary: 'What stateful services have written, and on which hosts',
    answer: z.object({ volumes: z.array(volumeInfoSchema) }),
    handle: ({ control }) => ({ volumes: control.volumes.list() }),
  }),
  route({
    id: 'moveService',
    summary: 'Begin to move a stateful service and its data to another host',
    body: moveRequestSchema,
    answer: z.object({ service: z.string(), host: z.string() }),
    async handle({ control, name, body }) {
      const request = validate(moveRequestSchema, body, { name: 'The move', remedy: 'Name the host to move to.' });
      await control.volumes.moves.begin(name, request);
      return { service: name, host: request.host };
    },
  }),
  route({
    id: 'deleteVolumes',
    summary: 'Delete the data that a service no longer uses',
    answer: z.object({
      deleted: volumesSchema,
      forgotten: volumesSchema.describe('Host paths, volumes on hosts outside the fleet, and those that were gone'),
    }),
    handle: ({ control, name }) => control.volumes.removeUnused(name),
  }),
];
