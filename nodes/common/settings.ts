import { join } from 'node:path';
import type { NodeAPI } from 'node-red';
import { type DnsSettings, parseDnsSettings } from '../../dns-lb/settings.ts';
import type { GivenAcme } from '../../fleet/dns/index.ts';
import type { GivenEtcd } from '../../fleet/ha/index.ts';
import { nameSchema, oneOf } from '../../lib/model/fields.ts';
import { validate, validateNumber } from '../../lib/model/validate.ts';
import type { Policy } from '../../lib/optimizer/size.ts';
import { defaultDataDir } from '../../lib/support/paths.ts';
import { NUMBERS, type NumberRule, within } from './form-rules.ts';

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

/** Returns a field's trimmed value, or undefined if it was left blank. */
export function filled(value: unknown): unknown {
  return typeof value === 'string' ? value.trim() || undefined : (value ?? undefined);
}

const REMEDY = 'Correct it in the node’s form.';

export function formNumber(value: unknown, rule: NumberRule, name: string): number {
  return validateNumber(within(rule), filled(value) ?? rule.default, { name, remedy: REMEDY });
}

export function formChoice<Choice extends string>(value: unknown, choices: readonly Choice[], name: string): Choice {
  return validate(oneOf(choices), value, { name, remedy: REMEDY });
}

export function dnsSettingsOf(form: Form, { dns }: Defaults): DnsSettings {
  const fields = ['zone', 'address', 'port', 'ttl', 'nameServer', 'rateLimit'] as const;
  return parseDnsSettings(Object.fromEntries(fields.map((field) => [field, filled(form[field]) ?? dns?.[field]])));
}

/** Reads the sizing fields, which the optimizer and the scoreboard both have. */
export function policyOf(form: Form): Policy {
  const policy: Policy = {
    goal: formNumber(form.goal, NUMBERS.goal, 'The goal') / 100,
  };
  if (form.damping !== false) {
    policy.damping = {
      holdSeconds: formNumber(form.hold, NUMBERS.hold, 'The hold time'),
      margin: formNumber(form.margin, NUMBERS.margin, 'The margin') / 100,
    };
  }
  if (filled(form.coreHost) !== undefined) {
    const subject = { name: 'The core host', remedy: 'Give a name from `edgetide host ls`.' };
    policy.core = {
      host: validate(nameSchema, filled(form.coreHost), subject),
      count: formNumber(form.coreCount, NUMBERS.coreCount, 'The base count'),
    };
  }
  return policy;
}
