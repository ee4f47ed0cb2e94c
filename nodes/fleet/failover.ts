import type { NodeAPI } from 'node-red';
import type { FailoverSettings, GivenEtcd } from '../../fleet/failover/settings.ts';
import { currentFleet, useEtcd } from '../../fleet/registry.ts';
import { defaultsOf } from '../common/settings.ts';

/** Acts on `edgetide.etcd` in a Node-RED of the user's own. In any Node-RED, it tells the others which flows run. */
export async function setUpFailover(RED: NodeAPI): Promise<void> {
  const { etcd } = defaultsOf(RED);
  RED.events.on('flows:started', ({ config }: { config?: { rev?: string } }) => {
    const fleet = currentFleet();
    const failover = fleet?.failover;
    failover?.describe({ flows: config?.rev, interval: fleet?.interval });
    const url = etcd && failover?.settings.advertiseUrl;
    if (url) void failover?.start({ url });
  });
  if (etcd) await useEtcd(settingsOf(etcd));
}

async function settingsOf(given: GivenEtcd): Promise<FailoverSettings> {
  const { advertisedUrl, parseFailoverSettings } = await import('../../fleet/failover/settings.ts');
  const settings = parseFailoverSettings(given);
  return { ...settings, advertiseUrl: advertisedUrl(settings) };
}
