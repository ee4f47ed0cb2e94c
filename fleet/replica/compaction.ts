import type { EtcdClient } from '../etcd/client.ts';
import { EtcdError, isFault } from '../etcd/errors.ts';
import { COMPACTION } from './layout.ts';
import type { Writer } from './writer.ts';

export const OLD_VALUES_KEPT_MS = 3_600_000;

/**
 * By default etcd keeps every value that a key ever had, until its quota is full and it takes no more writes. The mark
 * is in etcd, so that this is done even if no leader lasts an hour.
 */
export async function compactOldRevisions(client: EtcdClient, writer: Writer, now: number): Promise<void> {
  const mark = await client.get(COMPACTION);
  if (mark && Math.abs(now - Number(mark.value)) < OLD_VALUES_KEPT_MS) return;
  try {
    if (mark) await client.compact(mark.modRevision);
  } catch (error) {
    if (!isFault(error, 'denied')) throw error;
    const remedy = 'Run etcd with --auto-compaction-retention, or it will fill up, and add --no-etcd-compaction here.';
    throw new EtcdError('denied', 'This user may not compact etcd.', { remedy });
  } finally {
    await writer.send([{ put: COMPACTION, value: String(now) }]);
  }
}
