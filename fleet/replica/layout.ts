import { crc32, gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import { EdgetideError } from '../../model/errors.ts';
import { parseOrNothing } from '../../support/parse-json.ts';

/** Of everything under `STORE`. */
export const LAYOUT = 1;

export const STORE = 'store/';
export const CATALOGUE = 'store/catalogue/';
export const DEMAND = 'store/demand/';
/** Says whose the keys are. Its place and its `layout` never change, so that any version can read them. */
export const MARKER = 'store/catalogue/@fleet';
/** Names the last write, by which a write that timed out is found to have landed or not. */
export const HEAD = 'store/head';
/** When it was written, so that an hour later its revision is known to be an hour old. */
export const COMPACTION = 'store/compaction';

const markerSchema = z.object({ layout: z.literal(LAYOUT), fleet: z.string(), moving: z.string().optional() });
/** `moving` names the run of `edgetide etcd move` that has yet to finish. */
export type Marker = z.output<typeof markerSchema>;

export function readMarker(text: string | undefined): Marker | undefined {
  if (text === undefined) return undefined;
  const written = parseOrNothing(text);
  const marker = markerSchema.safeParse(written).data;
  if (marker) return marker;
  const layout = z.object({ layout: z.number().gt(LAYOUT) }).safeParse(written).data?.layout;
  if (layout === undefined) {
    throw new EdgetideError('conflict', 'The keys in etcd are not a fleet’s.', 'Choose another --etcd-prefix.');
  }
  const problem = `The fleet in etcd has layout ${layout}, and this Edgetide reads up to ${LAYOUT}.`;
  throw new EdgetideError('conflict', problem, 'Upgrade Edgetide on this machine.');
}

const BUCKETS = 64;

/** Records share a few keys, so that an import of thousands is still one transaction. */
export function bucketOf(name: string): string {
  return String(crc32(name) % BUCKETS);
}

/** No JSON begins like this. */
const PACKED = 'gzip:';
const LONGEST_PLAIN = 4096;

/** Short values stay as they are, for `etcdctl get`. */
export function pack(json: string): string {
  return json.length > LONGEST_PLAIN ? PACKED + gzipSync(json).toString('base64') : json;
}

export function unpack(value: string): string {
  return value.startsWith(PACKED) ? gunzipSync(Buffer.from(value.slice(PACKED.length), 'base64')).toString() : value;
}
