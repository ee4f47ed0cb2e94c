import type { NodeAPI } from 'node-red';
import type { FailoverSettings, GivenEtcd } from '../../fleet/ha/index.ts';
import { currentFleet, useEtcd } from '../../fleet/registry.ts';
import { defaultsOf } from '../common/settings.ts';
import { onFlowsHalted } from './flow-state.ts';

let isExiting = false;

/** Acts on `edgetide.etcd` in a Node-RED of the user's own. In any Node-RED, it tells the others which flows run. */
export async function setUpFailover(RED: NodeAPI): Promise<void> {
  const { etcd } = defaultsOf(RED);
  RED.events.on('flows:started', ({ config }: { config?: { rev?: string } }) => {
    const fleet = currentFleet();
    const failover = fleet?.failover;
    failover?.flowsStarted({ flows: config?.rev, interval: fleet?.interval });
    const url = etcd && failover?.settings.advertiseUrl;
    if (url) void failover?.start({ url });
  });
  onFlowsHalted(RED.events, () => currentFleet()?.failover?.flowsStopped());
  if (!etcd) return;
  noticeExit();
  await useEtcd(settingsOf(etcd));
}

/** For a node that is closing, since that is all that Node-RED waits for before it exits. */
export async function resignIfExiting(): Promise<void> {
  if (isExiting) await currentFleet()?.failover?.close();
}

/** Node-RED closes nodes alike for a deploy and for its exit, so only the signal tells them apart. */
function noticeExit(): void {
  for (const signal of ['SIGINT', 'SIGTERM'] as const) {
    // A first listener would keep the signal from ending the process.
    if (process.listenerCount(signal) > 0) process.prependOnceListener(signal, () => (isExiting = true));
  }
}

async function settingsOf(given: GivenEtcd): Promise<FailoverSettings> {
  const { advertisedUrl, parseFailoverSettings } = await import('../../fleet/ha/index.ts');
  const settings = parseFailoverSettings(given);
  return { ...settings, advertiseUrl: advertisedUrl(settings) };
}
