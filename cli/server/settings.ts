import { X509Certificate } from 'node:crypto';
import { existsSync, readFileSync } from 'node:fs';
import { isIP } from 'node:net';
import { hostname, networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { createSecureContext, type SecureContextOptions } from 'node:tls';
import { pathToFileURL } from 'node:url';
import type { RequestHandler } from 'express';
import { z } from 'zod';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { matching } from '../../lib/model/fields.ts';
import { validate } from '../../lib/model/validate.ts';
import { packagePath } from '../../lib/support/paths.ts';
import { writePrivateText } from '../../lib/support/private-text.ts';
import type { Defaults } from '../../nodes/common/settings.ts';
import type { AdminAuth } from '../auth/authenticators.ts';
import type { DashboardSettings } from '../auth/gate.ts';

const exposureSchema = z.object({
  origins: z.array(matching(/^https?:\/\/[^/*\s]+\/?$/, 'must be like https://ops.example')).optional(),
  publicPaths: z.array(matching(/^\//, 'must begin with a slash')).optional(),
});

/** The part of Node-RED's settings that this command acts on itself. */
export interface Settings {
  uiHost: string;
  uiPort: number;
  httpAdminRoot: string;
  httpNodeRoot: string;
  httpRoot?: string;
  https?: object | (() => object | Promise<object>);
  adminAuth?: AdminAuth;
  httpNodeAuth?: { user: string; pass: string } | RequestHandler | RequestHandler[];
  dashboard?: DashboardSettings;
  ui?: DashboardSettings;
  edgetide?: Defaults & { origins?: string[]; publicPaths?: string[] };
  [other: string]: unknown;
}

// Only Node-RED's own launcher applies these. Ignoring one silently could leave open what its owner thinks is closed.
const UNSUPPORTED = ['httpAdminAuth', 'httpStatic', 'httpStaticAuth'];

export function ownSettingsPath(dataDir: string): string {
  return join(dataDir, 'settings.js');
}

async function importSettings(path: string): Promise<Partial<Settings>> {
  try {
    // A file that was emptied, or cut before its first statement, would load, and lose the zone and the login in silence.
    const code = readFileSync(path, 'utf8').replace(/\/\*.*?\*\/|\/\/[^\n]*/gs, '');
    if (!/[=({'"]/.test(code)) throw new Error('it sets nothing');
    return { ...(await import(pathToFileURL(path).href)).default };
  } catch (error) {
    throw new EdgetideError('invalid', `Cannot load ${path}: ${messageOf(error)}.`, 'Correct the file, or remove it.');
  }
}

/** Returns the shipped settings.js, overridden key by key by the one in the data directory. */
export async function loadSettings(dataDir: string): Promise<Settings> {
  const path = ownSettingsPath(dataDir);
  const own = existsSync(path) ? await importSettings(path) : {};
  const unsupported =
    UNSUPPORTED.find((key) => own[key]) ?? ['httpAdminRoot', 'httpNodeRoot'].find((key) => own[key] === false);
  if (unsupported) {
    const remedy = 'Remove it, or install Edgetide’s nodes in a Node-RED of your own.';
    throw new EdgetideError('invalid', `${path} sets ${unsupported} in a way that this command cannot honour.`, remedy);
  }
  validate(exposureSchema, own.edgetide ?? {}, { name: `The edgetide key of ${path}`, remedy: 'Correct it.' });
  const settings = { ...(await importSettings(packagePath('settings.js'))), ...own } as Settings;
  const root = (prefix = '/'): string => `/${prefix}/`.replace(/\/+/g, '/');
  const httpAdminRoot = root(own.httpAdminRoot ?? own.httpRoot);
  return { ...settings, httpAdminRoot, httpNodeRoot: root(own.httpNodeRoot ?? own.httpRoot) };
}

interface Tls {
  options: SecureContextOptions;
  /** Where the certificate is, if it is the data directory's. */
  certificateFile?: string;
}

const TEN_YEARS_MS = 3650 * 24 * 3600 * 1000;
const [DNS_NAME, IP_ADDRESS] = [2, 7] as const;

/**
 * Returns Node-RED's `https` setting, or else, if `wanted`, the data directory's key pair, which is made if missing.
 */
export async function loadTls({ https }: Settings, dataDir: string, wanted = false): Promise<Tls | undefined> {
  if (!https && !wanted) return undefined;
  const [certificateFile, keyFile] = [join(dataDir, 'certificate.pem'), join(dataDir, 'key.pem')];
  if (!https && !existsSync(certificateFile)) await makeSelfSigned(certificateFile, keyFile);
  try {
    const tls: Tls = https
      ? { options: typeof https === 'function' ? await https() : https }
      : { options: { cert: readFileSync(certificateFile), key: readFileSync(keyFile) }, certificateFile };
    createSecureContext(tls.options);
    return tls;
  } catch (error) {
    const remedy = https
      ? 'Correct the https setting.'
      : `Put a matching pair in ${certificateFile} and ${keyFile}, or delete both to have one made.`;
    throw new EdgetideError('invalid', `The TLS certificate cannot be used: ${messageOf(error)}.`, remedy);
  }
}

/** Returns the server's own certificate in PEM, without its chain or any key that is kept with it. */
export function certificateOf({ options }: Tls): string | undefined {
  const [first] = [options.cert].flat();
  return first && new X509Certificate(first).toString();
}

async function makeSelfSigned(certificateFile: string, keyFile: string): Promise<void> {
  const { generate } = await import('selfsigned');
  const addresses = Object.values(networkInterfaces()).flatMap((list = []) => list.map(({ address }) => address));
  // Clients such as Prometheus check the name that they asked for.
  const altNames = [...new Set(['localhost', hostname(), ...addresses])].map((name) =>
    isIP(name) ? { type: IP_ADDRESS, ip: name } : { type: DNS_NAME, value: name },
  );
  const made = await generate([{ name: 'commonName', value: `Edgetide on ${hostname()}`.slice(0, 64) }], {
    keyType: 'ec',
    algorithm: 'sha256',
    notAfterDate: new Date(Date.now() + TEN_YEARS_MS),
    extensions: [
      { name: 'basicConstraints', cA: false },
      { name: 'extKeyUsage', serverAuth: true },
      { name: 'subjectAltName', altNames },
    ],
  });
  writePrivateText(keyFile, made.private);
  writePrivateText(certificateFile, made.cert);
}
