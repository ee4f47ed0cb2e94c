import { machine } from 'node:os';
import { join } from 'node:path';
import { EdgetideError } from '../../../lib/model/errors.ts';
import { ociArchitecture } from '../../../lib/model/image.ts';
import { type HostChecks, miss } from '../../doctor/finding.ts';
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

/** A folder that guests cannot reach is a miss, so that a stray tender does not stop an agent with other runtimes. */
function imageDirOf({ imageDir }: Solo5Settings): string {
  try {
    return checkImageDir(imageDir, 'A Solo5 guest');
  } catch (error) {
    if (error instanceof EdgetideError) miss(error.problem, error.remedy);
    throw error;
  }
}

async function detect(settings: Solo5Settings): Promise<OpenDriver> {
  const tenders = await findTenders();
  checkTunDevice();
  const bridge = await findBridge(settings, 'solo5');
  const imageDir = imageDirOf(settings);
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
      images: () => `kept in ${imageDirOf(settings)}`,
      bridge: async () => describeBridge(await findBridge(settings, 'solo5')),
    },
    recommended: { spt: () => describe('spt'), hvt: () => describe('hvt') },
  };
}

export default { detect, checks } satisfies DriverModule<Solo5Settings>;
