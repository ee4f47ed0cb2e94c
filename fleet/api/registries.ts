import { z } from 'zod';
import { deletedSchema } from '../../lib/model/api-answers.ts';
import { EdgetideError } from '../../lib/model/errors.ts';
import { registryAccessSchema } from '../../lib/model/image.ts';
import { parseRegistryName } from '../../repository/reference.ts';
import { type Route, route } from './route.ts';

export const REGISTRY_ROUTES: Route[] = [
  route({
    id: 'putRegistry',
    method: 'put',
    path: '/registries/:host',
    summary: 'Store a registry’s login, which no route gives back',
    body: registryAccessSchema,
    answer: z.object({ registry: z.string() }),
    async handle({ fleet, name, body }) {
      const registry = parseRegistryName(name);
      // The reason is left out, since it could quote the password.
      const access = registryAccessSchema.safeParse(body).data;
      if (!access)
        throw new EdgetideError('invalid', 'The login is not valid.', 'Send {username, password, plainHttp, ca}.');
      await fleet.store.catalogue.putRegistry(registry, access);
      return { registry };
    },
  }),
  route({
    id: 'deleteRegistry',
    method: 'delete',
    path: '/registries/:host',
    summary: 'Forget a registry’s login',
    answer: deletedSchema,
    async handle({ fleet, name }) {
      await fleet.store.catalogue.deleteRegistry(parseRegistryName(name));
      return { deleted: name };
    },
  }),
];
