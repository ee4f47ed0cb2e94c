import { readFileSync } from 'node:fs';
import { z } from 'zod';
import { codeOf, EdgetideError } from '../../../lib/model/errors.ts';
import { validate } from '../../../lib/model/validate.ts';

export const STAGING = 'https://acme-staging-v02.api.letsencrypt.org/directory';
const DIRECTORIES = new Map([
  ['letsencrypt', 'https://acme-v02.api.letsencrypt.org/directory'],
  ['staging', STAGING],
]);

function isDirectory(text: string): boolean {
  const url = URL.parse(text);
  return url?.protocol === 'https:' && !url.username && !url.password;
}

const settingsSchema = z.strictObject({
  agree: z.boolean('must be true or false').default(false),
  directory: z
    .string()
    .default('letsencrypt')
    .transform((name) => DIRECTORIES.get(name) ?? name)
    .refine(isDirectory, 'must be letsencrypt, staging or the https URL of an ACME directory'),
  email: z.email('must be an e-mail address').optional(),
  caFile: z.string().optional(),
  eabId: z.string().min(1).optional(),
  // Checked separately, since an error here would quote it.
  eabKey: z.unknown().optional(),
});

/** The `edgetide.acme` key of Node-RED's settings, unchecked. */
export type GivenAcme = Partial<Record<keyof z.input<typeof settingsSchema>, unknown>>;

export interface AcmeSettings {
  /** The user agrees to the authority's terms. Without this, nothing is sent. */
  agree: boolean;
  directory: string;
  email?: string;
  /** The root certificate of the authority's own API, in PEM. It replaces the usual roots. */
  ca?: string;
  /** External account binding. */
  eab?: { kid: string; hmacKey: string };
}

function readCa(file: string): string {
  let pem: string;
  try {
    pem = readFileSync(file, 'utf8');
  } catch (error) {
    const problem = `Cannot read the certificate authority’s CA file ${file} (${codeOf(error)}).`;
    throw new EdgetideError('invalid', problem, 'Correct --acme-ca, or `caFile` in the settings.');
  }
  if (pem.includes('-----BEGIN CERTIFICATE-----')) return pem;
  throw new EdgetideError('invalid', `${file} holds no certificate.`, 'Give the authority’s root certificate in PEM.');
}

function bindingOf(kid: string | undefined, hmacKey: unknown): AcmeSettings['eab'] {
  if (kid === undefined && hmacKey === undefined) return undefined;
  if (kid && typeof hmacKey === 'string' && /^[\w+/-]+=*$/.test(hmacKey)) return { kid, hmacKey };
  const remedy = 'Give --acme-eab-id and EDGETIDE_ACME_EAB_KEY, or `eabId` and `eabKey` in the settings.';
  throw new EdgetideError('invalid', 'An external account binding needs an ID, and a key in base64url.', remedy);
}

export function parseAcmeSettings(given: GivenAcme = {}): AcmeSettings {
  const subject = {
    name: 'The ACME configuration',
    remedy: 'Correct the --acme flag, or `edgetide.acme` in the settings.',
  };
  const { caFile, eabId, eabKey, ...plain } = validate(settingsSchema, given, subject);
  return { ...plain, ca: caFile === undefined ? undefined : readCa(caFile), eab: bindingOf(eabId, eabKey) };
}
