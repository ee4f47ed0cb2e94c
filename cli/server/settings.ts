import { existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import type { RequestHandler } from 'express';
import { z } from 'zod';
import { EdgetideError, messageOf } from '../../lib/model/errors.ts';
import { matching } from '../../lib/model/fields.ts';
import { validate } from '../../lib/model/validate.ts';
import { packagePath } from '../../lib/support/paths.ts';
import type { Defaults } from '../../nodes/common/settings.ts';
import type { AdminAuth } from '../auth/admin-auth-directory.ts';
import type { DashboardSettings } from '../auth/dashboard-guard.ts';

const openingsSchema = z.object({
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

// Node-RED's own launcher applies these. Ignoring one in silence could leave open what its owner thinks is closed.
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

/** The shipped settings.js, with the keys of the one in the data directory laid over it. */
export async function loadSettings(dataDir: string): Promise<Settings> {
  const path = ownSettingsPath(dataDir);
  const own = existsSync(path) ? await importSettings(path) : {};
  const unsupported =
    UNSUPPORTED.find((key) => own[key]) ?? ['httpAdminRoot', 'httpNodeRoot'].find((key) => own[key] === false);
  if (unsupported) {
    const remedy = 'Remove it, or install Edgetide’s nodes in a Node-RED of your own.';
    throw new EdgetideError('invalid', `${path} sets ${unsupported} in a way that this command cannot honour.`, remedy);
  }
  validate(openingsSchema, own.edgetide ?? {}, { name: `The edgetide key of ${path}`, remedy: 'Correct it.' });
  const settings = { ...(await importSettings(packagePath('settings.js'))), ...own } as Settings;
  const root = (prefix = '/'): string => `/${prefix}/`.replace(/\/+/g, '/');
  const httpAdminRoot = root(own.httpAdminRoot ?? own.httpRoot);
  return { ...settings, httpAdminRoot, httpNodeRoot: root(own.httpNodeRoot ?? own.httpRoot) };
}
