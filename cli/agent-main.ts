// The entry of dist/agent.mjs: the one file that a host needs. A cluster's agent runs it unbundled.
import { setFlagsFromString } from 'node:v8';

// V8 otherwise keeps some 12 MB of spare heap from loading the code, so this comes before the imports.
setFlagsFromString('--optimize-for-size');

const { runProgram } = await import('./support/run-program.ts');
const { agentCommand } = await import('./agent.ts');
const { doctorCommand } = await import('./doctor.ts');
const { packageVersion } = await import('../lib/support/package-version.ts');
await runProgram(packageVersion(), [agentCommand, doctorCommand]);
