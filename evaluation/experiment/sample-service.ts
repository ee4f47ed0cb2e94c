import { parseService, type Service } from '../../lib/model/service.ts';
import { SAMPLE_SERVER } from '../../lib/support/paths.ts';

export const SAMPLE_PORT = 8080;
export const SAMPLE_DOWNLOAD = '/download';

/** A small web server, run as processes of this Node.js, at the paper's 20 requests per instance. */
export function sampleService(name: string, port: number): Service {
  const build = { runtime: 'process', command: [process.execPath, SAMPLE_SERVER] };
  return parseService({
    name,
    port,
    capacity: 20,
    replicas: { min: 1, max: 30 },
    placement: 'fewest',
    health: { path: '/healthz' },
    builds: { blue: build, green: build },
  });
}
