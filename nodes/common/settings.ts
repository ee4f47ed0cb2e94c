import { join } from 'node:path';
import type { NodeAPI } from 'node-red';
import type { z } from 'zod';
import { type DnsSettings, parseDnsSettings } from '../../dns-lb/settings.ts';
import type { GivenAcme } from '../../fleet/dns/index.ts';
import type { GivenEtcd } from '../../fleet/ha/index.ts';
import { toNumber } from '../../lib/model/fields.ts';
import { validate } from '../../lib/model/validate.ts';
import { defaultDataDir } from '../../lib/support/paths.ts';

/** A node's settings as the editor stores them, unchecked. */
export type Form = Record<string, unknown>;

/** The `edgetide` key of Node-RED's settings, which the command's flags fill. It stands in for blank form fields. */
export interface Defaults {
  dataDir?: string;
  interval?: unknown;
  retentionDays?: unknown;
  acme?: GivenAcme;
  etcd?: GivenEtcd;
  dns?: Partial<Record<keyof DnsSettings, unknown>>;
}

export function defaultsOf(RED: NodeAPI): Defaults & { dataDir: string } {
  const { edgetide, userDir } = RED.settings as { edgetide?: Defaults; userDir?: string };
  const dataDir = edgetide?.dataDir ?? (userDir ? join(userDir, 'edgetide') : defaultDataDir('orchestrator'));
  return { ...edgetide, dataDir };
}

/** Undefined for a field that was left blank. */
export function filled(value: unknown): unknown {
  return typeof value === 'string' ? value.trim() || undefined : (value ?? undefined);
}

export function formNumber(value: unknown, fallback: number, schema: z.ZodNumber, name: string): number {
  const given = filled(value) ?? fallback;
  const number = toNumber(given);
  return validate(schema, Number.isNaN(number) ? given : number, { name, remedy: 'Correct it in the node’s form.' });
}

export function dnsSettingsOf(form: Form, { dns }: Defaults): DnsSettings {
  const fields = ['zone', 'address', 'port', 'ttl', 'nameServer', 'rateLimit'] as const;
  return parseDnsSettings(Object.fromEntries(fields.map((field) => [field, filled(form[field]) ?? dns?.[field]])));
}
