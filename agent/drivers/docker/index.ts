import { parseSubnet } from '../../../lib/support/addresses.ts';
import { isForwarded, type NetworkSettings } from '../../network/settings.ts';
import type { DriverModule } from '../driver.ts';
import { DockerDriver } from './driver.ts';
import { connectToEngine, dataRoot, type Engine, engineMessage } from './engine.ts';
import { AgentNetwork, checkNetworks } from './network.ts';
import { NetworkPool } from './pool.ts';

export default {
  async detect({ dockerSocket, subnet, networkPool = 0 }) {
    const wanted = subnet === undefined ? undefined : parseSubnet(subnet);
    const engine = await connectToEngine(dockerSocket);
    return async (context) => {
      const network = await AgentNetwork.open(engine, context, wanted);
      const pool = new NetworkPool(engine, context, network, networkPool);
      await pool.adopt();
      const driver = new DockerDriver(engine, context, { network, pool }, await dataRoot(engine.docker));
      await driver.volumes.clearLeftovers().catch((error: unknown) => context.warn(engineMessage(error)));
      return driver;
    };
  },
  checks(settings) {
    const connecting = connectToEngine(settings.dockerSocket);
    const describe = ({ version, architecture }: Engine): string =>
      `Docker ${parseInt(version, 10)} for ${architecture} at ${settings.dockerSocket}`;
    return {
      required: { engine: () => connecting.then(describe) },
      recommended: { network: async () => checkNetworks(await connecting, isForwarded(settings)) },
    };
  },
} satisfies DriverModule<NetworkSettings & { dockerSocket: string; subnet?: string; networkPool?: number }>;
