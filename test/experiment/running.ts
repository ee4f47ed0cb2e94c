import { existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { edgetide } from '../support/command.ts';
import { scratchDir } from '../support/scratch.ts';
import { outputsIn } from './outputs.ts';

/** A scenario is a shipped one's name, or the text of a file. */
export function runnerFor(editorUrl) {
  function argsFor(scenario, flags) {
    const dir = scratchDir();
    const source = scenario.includes('\n') ? join(dir, 'mine.yaml') : scenario;
    if (source !== scenario) writeFileSync(source, scenario);
    return {
      out: join(dir, 'out'),
      args: ['experiment', 'run', source, '--url', editorUrl, '--out', join(dir, 'out'), ...flags],
    };
  }
  async function run(scenario, ...flags) {
    const { out, args } = argsFor(scenario, flags);
    const ran = await edgetide(args, { timeout: 140_000 });
    return { ...ran, out, args, ...(existsSync(out) && outputsIn(out)) };
  }
  return { argsFor, run };
}
