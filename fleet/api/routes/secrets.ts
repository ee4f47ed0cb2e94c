import { z } from 'zod';
import { certificateStatusSchema } from '../../../lib/model/certificate.ts';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { nameSchema } from '../../../lib/model/fields.ts';
import { registryAccessSchema } from '../../../lib/model/image.ts';
import { checkSecretSize, secretBodySchema, secretInfoSchema, secretSetSchema } from '../../../lib/model/secret.ts';
import { validate } from '../../../lib/model/validate.ts';
import { parseRegistryName } from '../../../repository/reference.ts';
import { deletion, type Route, route } from '../route.ts';

function checkName(name: string): string {
  return validate(nameSchema, name, { name: 'The secret’s name', remedy: 'Choose one such as db-password.' });
}

export const SECRET_ROUTES: Route[] = [
  route({
    id: 'listSecrets',
    summary: 'The secrets’ names, and the services that use them',
    answer: z.object({ secrets: z.array(secretInfoSchema) }),
    handle: ({ control }) => ({ secrets: control.secrets.list() }),
  }),
  route({
    id: 'setSecret',
    summary: 'Store a secret, which no route gives back, and roll the services that use it',
    body: secretBodySchema,
    answer: secretSetSchema,
    handle({ control, name, body }) {
      // The reason is left out, since it could quote the value.
      const given = secretBodySchema.safeParse(body).data;
      if (!given) throw new EdgetideError('invalid', 'The secret is not valid.', 'Send {text} or {base64}.');
      const value = 'text' in given ? Buffer.from(given.text) : Buffer.from(given.base64, 'base64');
      checkSecretSize(value.length);
      return control.secrets.set(checkName(name), value);
    },
  }),
  deletion('deleteSecret', 'Forget a secret that no service uses', ({ control, name }) =>
    control.secrets.remove(checkName(name)),
  ),
  route({
    id: 'putRegistry',
    summary: 'Store a registry’s login, which no route gives back',
    body: registryAccessSchema,
    answer: z.object({ registry: z.string() }),
    async handle({ state, name, body }) {
      const registry = parseRegistryName(name);
      // The reason is left out, since it could quote the password.
      const access = registryAccessSchema.safeParse(body).data;
      if (!access)
        throw new EdgetideError('invalid', 'The login is not valid.', 'Send {username, password, plainHttp, ca}.');
      await state.catalogue.registries.put(registry, access);
      return { registry };
    },
  }),
  deletion('deleteRegistry', 'Forget a registry’s login', ({ state, name }) =>
    state.catalogue.registries.remove(parseRegistryName(name)),
  ),
  route({
    id: 'listCertificates',
    summary: 'The certificate of each service that has `tls`, without its key',
    details: ['The status has the same object as each service’s `certificate`.'],
    answer: z.object({ certificates: z.array(certificateStatusSchema) }),
    handle: ({ dns }) => ({ certificates: dns.certificates.list() }),
  }),
  route({
    id: 'renewCertificate',
    summary: 'Order a new certificate now, and answer once it is issued or refused',
    details: ['The answer comes within 120 s.'],
    answer: certificateStatusSchema,
    handle: ({ dns, name }) => dns.certificates.renew(name),
  }),
];
