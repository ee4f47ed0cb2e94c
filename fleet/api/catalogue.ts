import { z } from 'zod';
import { repositoryImagesSchema } from '../../lib/model/image-list.ts';
import { serviceSchema } from '../../lib/model/service.ts';
import { repositoryImages } from '../images.ts';
import { type Route, route } from './route.ts';

export const CATALOGUE_ROUTES: Route[] = [
  route({
    id: 'listServices',
    method: 'get',
    path: '/services',
    summary: 'Every service, by name, with defaults filled in',
    answer: z.object({ services: z.array(serviceSchema) }),
    handle({ fleet }) {
      const services = [...fleet.store.catalogue.services.values()].map(({ service }) => service);
      return { services: services.sort((a, b) => a.name.localeCompare(b.name)) };
    },
  }),
  route({
    id: 'listImages',
    method: 'get',
    path: '/images',
    summary: 'The images that services name, and those of the registries that a login or a service names',
    answer: repositoryImagesSchema,
    handle: ({ fleet }) => repositoryImages(fleet.store.catalogue),
  }),
];
