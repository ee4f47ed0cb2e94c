// The entry of dist/agent.mjs: the one file that a host needs.
import { setFlagsFromString } from 'node:v8';

/** Filled in by the build, since the bundle has no package.json beside it. */
declare const EDGETIDE_VERSION: string;

// V8 otherwise keeps some 12 MB of spare heap from loading the code, so this comes before the imports.
setFlagsFromString('--optimize-for-size');

const { runProgram } = await import('./support/run-program.ts');
const { agentCommand } = await import('./agent.ts');
const { doctorCommand } = await import('./doctor.ts');
await runProgram(EDGETIDE_VERSION, [agentCommand, doctorCommand]);
