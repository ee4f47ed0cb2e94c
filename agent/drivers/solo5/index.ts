import { machine } from 'node:os';
import { join } from 'node:path';
import { ociArchitecture } from '../../../lib/model/image.ts';
import type { HostChecks } from '../../doctor/finding.ts';
import { type BridgeSettings, describeBridge, findBridge, makeBridge } from '../../guests/bridge.ts';
import { checkImageDir, openImageCache } from '../../guests/images.ts';
import type { DriverModule, OpenDriver } from '../driver.ts';
import { Solo5Driver } from './driver.ts';
import { checkTunDevice, findTender, findTenders, type Target } from './tenders.ts';

interface Solo5Settings extends BridgeSettings {
  imageDir: string;
  /** In bytes. */
  imageCacheSize: number;
}

const READER = 'A Solo5 guest';

async function detect(settings: Solo5Settings): Promise<OpenDriver> {
  const tenders = await findTenders();
  checkTunDevice();
  const bridge = await findBridge(settings, 'solo5');
  const imageDir = checkImageDir(settings.imageDir, READER);
  return async (context) => {
    await makeBridge(bridge);
    const { root, cache } = openImageCache(context, imageDir, settings.imageCacheSize);
    const architecture = ociArchitecture(machine());
    return Solo5Driver.open({ tenders, architecture, bridge, cache, root: join(root, 'solo5') }, context);
  };
}

function checks(settings: Solo5Settings): HostChecks {
  const describe = async (target: Target): Promise<string> => {
    const { path, version } = await findTender(target);
    return `${path}, ${version}`;
  };
  return {
    required: {
      tenders: async () => `runs guests for ${(await findTenders()).map(({ target }) => target).join(' and ')}`,
      taps: checkTunDevice,
      images: () => `kept in ${checkImageDir(settings.imageDir, READER)}`,
      bridge: async () => describeBridge(await findBridge(settings, 'solo5')),
    },
    recommended: { spt: () => describe('spt'), hvt: () => describe('hvt') },
  };
}

export default { detect, checks } satisfies DriverModule<Solo5Settings>;
