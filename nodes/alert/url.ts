import { EdgetideError } from '../../lib/model/errors.ts';

export const FORMATS = ['slack', 'discord', 'ntfy', 'json'] as const;
export type Format = (typeof FORMATS)[number];

/** The error never quotes the text, which is a secret. */
export function parseWebhookUrl(text: string): URL {
  const url = URL.canParse(text) ? new URL(text) : undefined;
  if (url && /^https?:$/.test(url.protocol)) return url;
  throw new EdgetideError('invalid', 'The webhook is not an http or https URL.', 'Paste the whole URL into the form.');
}

/** Returns the chosen format, or for a blank, that of the URL's host. */
export function formatFor(chosen: unknown, { hostname }: URL): Format {
  const format = FORMATS.find((each) => each === chosen);
  if (format) return format;
  if (chosen) throw new EdgetideError('invalid', 'The format is not known.', 'Choose one in the form.');
  if (hostname === 'hooks.slack.com') return 'slack';
  if (/(^|\.)discord(app)?\.com$/.test(hostname)) return 'discord';
  return hostname.startsWith('ntfy.') ? 'ntfy' : 'json';
}
