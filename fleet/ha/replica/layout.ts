// The fleet's keys in etcd. These are under `store/` of the prefix:
// - `catalogue/@fleet` holds the layout, the fleet's ID and its `keyId`, and `moving` or `sealing` while that is
//   unfinished.
// - `catalogue/KIND/NAME` holds one entry. fleet/state/store/shared-tables.ts lists the kinds.
// - `catalogue/records/0` to `63` hold static records by a hash of the name, so an import fits etcd's 128 operations.
// - `demand/tick/PAGE`, `demand/past/PAGE` and `demand/seed/PAGE` hold up to 5,000 samples each: those of one
//   interval, those folded by series, and seeded ones. PAGE is the newest sample's time, the size and a random ID.
// - `head` holds the ID of the last write. Each write is guarded by it and by the leader's key, so a write that timed
//   out can be sent again.
// - `clear-history` and `compaction` are described at their constants below.
//
// Beside `store/` are `access`, and `leader`, `epoch` and `members/NAME` under `election/`.
//
// A value is JSON. A value of more than 4,096 characters is `gzip:` and then base64. The catalogue's values are
// sealed, as `sealed1:` and base64.

import { crc32, gunzipSync, gzipSync } from 'node:zlib';
import { z } from 'zod';
import { refuseConflict } from '../../../lib/model/errors.ts';
import { parseOrNothing } from '../../../lib/support/parse-json.ts';
import { isSealed, type SealingKey } from './sealing-key.ts';

/** The version of everything under `STORE`, and of `ACCESS`. Layout 1 is the same with no seal. */
const LAYOUT = 2;

export const STORE = 'store/';
export const CATALOGUE = 'store/catalogue/';
export const DEMAND = 'store/demand/';
/** Says which fleet the keys belong to. Its name and its `layout` never change, so that any version can read them. */
export const MARKER = 'store/catalogue/@fleet';
/** Holds the ID of the last write, which shows whether a write that timed out was applied. */
export const HEAD = 'store/head';
/** Holds the time at which it was written, so that an hour later its revision is known to be an hour old. */
export const COMPACTION = 'store/compaction';

/** Exists for as long as the revisions before its own may hold values in the clear. */
export const CLEAR_HISTORY = 'store/clear-history';
/** Logins and tokens, which any orchestrator may write. */
export const ACCESS = 'access';

const markerSchema = z
  .object({
    layout: z.literal([1, LAYOUT]),
    fleet: z.string(),
    /** Names the run of `edgetide etcd move` that has yet to finish. */
    moving: z.string().optional(),
    /** The ID of the key that the fleet is sealed with. */
    keyId: z.string().optional(),
    /** Set until the last value that was in the clear has been sealed. */
    sealing: z.literal(true).optional(),
  })
  .refine(({ layout, keyId }) => (layout === LAYOUT) === (keyId !== undefined));
export type Marker = Omit<z.output<typeof markerSchema>, 'layout'>;

export function markerText(marker: Marker & { keyId: string }): string {
  return JSON.stringify({ layout: LAYOUT, ...marker });
}

export function readMarker(text: string | undefined): Marker | undefined {
  if (text === undefined) return undefined;
  const written = parseOrNothing(text);
  const marker = markerSchema.safeParse(written).data;
  if (marker) return marker;
  const layout = z.object({ layout: z.number().gt(LAYOUT) }).safeParse(written).data?.layout;
  if (layout === undefined) {
    refuseConflict('The keys in etcd are not a fleet’s.', 'Choose another --etcd-prefix.');
  }
  const problem = `The fleet in etcd has layout ${layout}, and this Edgetide reads up to ${LAYOUT}.`;
  refuseConflict(problem, 'Upgrade Edgetide on this machine.');
}

const BUCKETS = 64;

/** Records share a few keys, so that an import of thousands is still one transaction. */
export function bucketOf(name: string): string {
  return String(crc32(name) % BUCKETS);
}

/** No JSON begins like this. */
const PACKED = 'gzip:';
const LONGEST_PLAIN = 4096;
/** No JSON begins with the first byte of gzip's format either. */
const GZIP = 0x1f;

/** Short values stay as they are, for `etcdctl get`. */
export function pack(json: string): string {
  return json.length > LONGEST_PLAIN ? PACKED + gzipSync(json).toString('base64') : json;
}

export function unpack(value: string): string {
  return value.startsWith(PACKED) ? gunzipSync(Buffer.from(value.slice(PACKED.length), 'base64')).toString() : value;
}

/** Returns the sealed value that etcd is to hold at `place`. */
export function sealValue(place: string, json: string, key: SealingKey): string {
  return key.seal(place, json.length > LONGEST_PLAIN ? gzipSync(json) : Buffer.from(json));
}

/** How a fleet's values are read. A fleet with no `key` has no seal. */
export interface Seal {
  key?: SealingKey;
  /** Set while values in the clear are left from before. At any other time they are not believed. */
  isPartial?: boolean;
}

/** Returns the JSON in a value, or undefined if its seal is broken or missing. */
export function openValue(place: string, value: string, { key, isPartial }: Seal): string | undefined {
  if (!isSealed(value)) return key && !isPartial ? undefined : unpack(value);
  const bytes = key?.open(place, value);
  return (bytes?.[0] === GZIP ? gunzipSync(bytes) : bytes)?.toString();
}
