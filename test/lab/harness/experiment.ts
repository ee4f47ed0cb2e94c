import { mkdtempSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { stringify } from 'yaml';
import { outputsIn } from '../../experiment/outputs.ts';
import { BIN } from '../../support/command.ts';

/** `edgetide experiment run` on `machine`, once through and with no rest. Rejects unless every run succeeds. */
export async function runScenario(machine, orchestrator, scenario) {
  const dir = mkdtempSync(join(machine.dir, 'experiment-'));
  const file = join(dir, 'scenario.yaml');
  writeFileSync(file, stringify({ repetitions: 1, warmUp: 0, coolDown: 0, ...scenario }));
  const args = [BIN, 'experiment', 'run', file, '--out', dir, '--url', orchestrator.started.editorUrl];
  await machine.output(process.execPath, args, { timeout: 900_000 });
  return outputsIn(dir);
}
