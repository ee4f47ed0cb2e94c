import { Readable } from 'node:stream';
import { codeOf } from '../../lib/model/errors.ts';
import { sendRequest } from '../../lib/support/http-request.ts';
import { packageVersion } from '../../lib/support/package-version.ts';
import type { Post } from './message.ts';

const ANSWER_LIMIT_MS = 10_000;
const LONGEST_WAIT_MS = 3_600_000;

export interface PostFailure {
  /** Only a status or a code, since an error's message or an answer's body may quote the URL. */
  problem: string;
  /** What Retry-After asked for. */
  waitMs?: number;
}

/** Resolves to why the post failed, if it did. It follows no redirect. */
export async function postTo(webhook: URL, { body, headers, query = {} }: Post): Promise<PostFailure | undefined> {
  const url = new URL(webhook);
  for (const [name, value] of Object.entries(query)) url.searchParams.set(name, value);
  const [bytes, signal] = [Buffer.from(body), AbortSignal.timeout(ANSWER_LIMIT_MS)];
  try {
    const response = await sendRequest(url, {
      method: 'POST',
      headers: { ...headers, 'content-length': bytes.length, 'user-agent': `Edgetide/${packageVersion()}` },
      stream: Readable.from(bytes),
      signal,
    });
    response.destroy();
    const { statusCode = 0 } = response;
    if (statusCode >= 200 && statusCode < 300) return undefined;
    const waitMs = Math.min(Number(response.headers['retry-after']) * 1000 || 0, LONGEST_WAIT_MS);
    return { problem: `The webhook answered ${statusCode}.`, waitMs };
  } catch (error) {
    if (signal.aborted) return { problem: `The webhook gave no answer in ${ANSWER_LIMIT_MS / 1000} s.` };
    return { problem: `The webhook cannot be reached (${codeOf(error) ?? 'no connection'}).` };
  }
}
