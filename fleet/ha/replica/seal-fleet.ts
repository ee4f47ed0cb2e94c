import type { Etcd } from '../etcd/client.ts';
import { type Cells, inBatches } from './cells.ts';
import type { Keyring } from './keyring.ts';
import { ACCESS, CATALOGUE, CLEAR_HISTORY, MARKER, markerText, sealValue, unpack } from './layout.ts';
import { isSealed, type SealingKey } from './sealing-key.ts';
import type { Writer } from './writer.ts';

interface Parts {
  client: Etcd;
  keyring: Keyring;
  writer: Writer;
  cells: Cells;
}

/**
 * Seals a fleet that was stored in the clear. The marker changes first, so that an older version refuses the fleet
 * before it can meet a sealed value. It says `sealing` until the last value is done, and any leader can finish the job.
 */
export function sealFleet({ client, keyring, writer, cells }: Parts, fleet: string, key: SealingKey): Promise<void> {
  return writer.enqueue(async () => {
    const marker = { fleet, keyId: key.id };
    await writer.commit([{ put: MARKER, value: markerText({ ...marker, sealing: true }) }]);
    keyring.keyFor({ ...marker, sealing: true });
    cells.sealWith(key);
    // From etcd itself, since one value that was left in the clear would keep every orchestrator out.
    const clear = (await client.range(CATALOGUE)).entries.filter(
      (each) => each.key !== MARKER && !isSealed(each.value),
    );
    const all = new Map(clear.map((each) => [each.key, unpack(each.value)]));
    for (const edits of inBatches(all)) await writer.commit(cells.operationsFor(edits));
    await sealAccess(client, key);
    await writer.commit([
      { put: MARKER, value: markerText(marker) },
      { put: CLEAR_HISTORY, value: '1' },
    ]);
    keyring.keyFor(marker);
  });
}

/** Any orchestrator may write the logins meanwhile, but it then goes by the new marker, and seals them itself. */
async function sealAccess(client: Etcd, key: SealingKey): Promise<void> {
  const entry = await client.get(ACCESS);
  if (!entry || isSealed(entry.value)) return;
  await client.transact({
    guards: [{ key: ACCESS, modRevision: entry.modRevision }],
    operations: [{ put: ACCESS, value: sealValue(ACCESS, entry.value, key) }],
  });
}
