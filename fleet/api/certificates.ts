import { z } from 'zod';
import { certificateStatusSchema } from '../../lib/model/certificate.ts';
import { type Route, route } from './route.ts';

export const CERTIFICATE_ROUTES: Route[] = [
  route({
    id: 'listCertificates',
    method: 'get',
    path: '/certificates',
    summary: 'The certificate of each service that has `tls`, without its key',
    answer: z.object({ certificates: z.array(certificateStatusSchema) }),
    handle: ({ fleet }) => ({ certificates: fleet.certificates.list() }),
  }),
  route({
    id: 'renewCertificate',
    method: 'post',
    path: '/services/:name/renewal',
    summary: 'Order a new certificate now, and answer once it is issued or refused',
    answer: certificateStatusSchema,
    handle: ({ fleet, name }) => fleet.certificates.renew(name),
  }),
];
