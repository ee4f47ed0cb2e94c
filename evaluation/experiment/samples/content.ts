// The process build loads this, so it imports nothing of ours.
import { createCipheriv } from 'node:crypto';

/** In MB. The process build and the image builder hold the content in memory. */
export const CONTENT_SIZES = { least: 0.000_001, most: 500 } as const;

export function isContentSize(megabytes: number): boolean {
  return megabytes >= CONTENT_SIZES.least && megabytes <= CONTENT_SIZES.most;
}

/** The content is a cipher's key stream, so it is the same everywhere and no layer or link can compress it. */
export function sampleContent(megabytes: number): Buffer {
  const zeros = Buffer.alloc(16);
  return createCipheriv('aes-128-ctr', zeros, zeros).update(Buffer.alloc(Math.round(megabytes * 1e6)));
}

interface ContentReply {
  status: number;
  headers: Record<string, string | number>;
  body: Buffer;
}

/** Honours one range of bytes. Any other Range header is ignored, as RFC 9110 allows. */
export function contentReply(content: Buffer, range = ''): ContentReply {
  const reply = (status: number, body: Buffer, span?: string): ContentReply => ({
    status,
    body,
    headers: {
      'content-type': 'application/octet-stream',
      'content-length': body.length,
      'accept-ranges': 'bytes',
      ...(span && { 'content-range': `bytes ${span}/${content.length}` }),
    },
  });
  const [, from, to] = /^bytes=(\d*)-(\d*)$/.exec(range) ?? [];
  if (!from && !to) return reply(200, content);
  const start = from ? Number(from) : Math.max(content.length - Number(to), 0);
  const end = from && to ? Math.min(Number(to) + 1, content.length) : content.length;
  if (start >= end) return reply(416, Buffer.alloc(0), '*');
  return reply(206, content.subarray(start, end), `${start}-${end - 1}`);
}
