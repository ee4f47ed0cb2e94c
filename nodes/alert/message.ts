import type { Alert } from '../../lib/model/problem.ts';
import { plural } from '../../lib/model/units.ts';
import type { Format } from './url.ts';

/** What is posted. */
export interface Post {
  body: string;
  headers: Record<string, string>;
  query?: Record<string, string>;
}

// Discord takes 2,000 characters, and ntfy makes an attachment of more than 4,096 bytes.
const MOST_BYTES = 1700;
const LONGEST_TITLE = 60;
const DISCORD_NO_PREVIEWS = 4;

/** Keeps quoted output on its own line, where it cannot pass for another alert. */
const oneLine = (text: string): string => text.replace(/[\p{Cc}\p{Cf}\s]+/gu, ' ').trim();

function durationText(milliseconds: number): string {
  const seconds = Math.max(Math.round(milliseconds / 1000), 1);
  if (seconds < 120) return `${seconds} s`;
  return seconds < 7200 ? `${Math.round(seconds / 60)} min` : `${Math.round(seconds / 3600)} h`;
}

export function summaryOf({ began, ended }: Alert): string {
  const counts = [
    began.length > 0 && `${plural(began.length, 'problem')} began`,
    ended.length > 0 && `${plural(ended.length, 'problem')} ended`,
  ];
  return counts.filter(Boolean).join(', ') || 'This is a test. Alerts will arrive here.';
}

/** Returns the alert in plain text: a heading, and a line for as many problems as fit. An empty alert is a test. */
export function alertText(alert: Alert, title: string): string {
  const all = [
    ...alert.began.map(({ severity, text }) => `${severity === 'danger' ? 'DANGER' : 'WARNING'}: ${oneLine(text)}`),
    ...alert.ended.map(
      ({ text, since, until }) => `ENDED after ${durationText(until - since)}: ${oneLine(text).split(/(?<=\.) /)[0]}`,
    ),
  ];
  const lines = [`${oneLine(title).slice(0, LONGEST_TITLE).toWellFormed()}: ${summaryOf(alert)}`];
  for (const [shown, line] of all.entries()) {
    if (Buffer.byteLength([...lines, line].join('\n')) > MOST_BYTES) {
      lines.push(`And ${all.length - shown} more. Run "edgetide status" for what is wrong now.`);
      break;
    }
    lines.push(line);
  }
  return lines.join('\n');
}

const json = (body: object): Post => ({ body: JSON.stringify(body), headers: { 'content-type': 'application/json' } });

/** Each keeps the text from being read as markup or as a mention. */
export const POSTS: Record<Format, (text: string, alert: Alert) => Post> = {
  slack(text): Post {
    const escaped = text.replaceAll('&', '&amp;').replaceAll('<', '&lt;').replaceAll('>', '&gt;');
    return json({ text: escaped, mrkdwn: false, unfurl_links: false, unfurl_media: false });
  },
  discord(text): Post {
    // Discord has no switch for its markup, which only a code block turns off.
    const content = `\`\`\`\n${text.replaceAll('`', "'")}\n\`\`\``;
    // Without `wait`, Discord reports success for a message that it then drops.
    return {
      ...json({ content, allowed_mentions: { parse: [] }, flags: DISCORD_NO_PREVIEWS }),
      query: { wait: 'true' },
    };
  },
  ntfy(text, { began }): Post {
    const priority = began.some(({ severity }) => severity === 'danger') ? 'high' : 'default';
    const tags = began.length > 0 ? 'warning' : 'white_check_mark';
    return { body: text, headers: { 'content-type': 'text/plain; charset=utf-8', 'x-priority': priority, tags } };
  },
  json: (text, alert) => json({ version: 1, text, ...alert }),
};
