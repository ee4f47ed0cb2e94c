import { EdgetideError } from '../../../lib/model/errors.ts';
import type { Survey } from '../survey.ts';

export interface NodeBuild {
  version: string;
  /** As the archive and its top folder are called: node-v24.21.0-linux-x64. */
  name: string;
}

const CURRENT = 'v24.21.0';
// Node.js 24 has no build for 32-bit ARM.
const LAST_FOR_ARMV7 = 'v22.23.3';

export function isFitNode(version: string): boolean {
  const [, major, minor] = (/^v(\d+)\.(\d+)\./.exec(version) ?? []).map(Number);
  return Number(major) > 22 || (major === 22 && Number(minor) >= 19);
}

/** The official build that runs on this host. */
export function nodeBuildFor({ machine, bits, musl }: Pick<Survey, 'machine' | 'bits' | 'musl'>): NodeBuild {
  const missing = (what: string, how: string): EdgetideError =>
    new EdgetideError(
      'unavailable',
      `The host has no Node.js 22.19 or later, and there is no official build for ${what}.`,
      `Install one there${how}, and run \`edgetide host add\` again.`,
    );
  if (musl) throw missing('its C library, musl', ' (on Alpine: `apk add nodejs`)');
  const build = (version: string, architecture: string): NodeBuild => ({
    version,
    name: `node-${version}-linux-${architecture}`,
  });
  const isArm64 = machine === 'aarch64' || machine === 'arm64';
  // Raspberry Pi OS runs 32-bit programs on a 64-bit kernel.
  if (/^armv[78]l$/.test(machine) || (isArm64 && bits === '32')) return build(LAST_FOR_ARMV7, 'armv7l');
  if (isArm64) return build(CURRENT, 'arm64');
  if (machine === 'x86_64' && bits !== '32') return build(CURRENT, 'x64');
  throw missing(`${bits === '32' ? '32-bit ' : ''}${machine}`, ', in /usr/local/bin or /usr/bin');
}
