// The entry of dist/agent.mjs, the one file that a host needs. A Kubernetes cluster's agent runs it unbundled.
import { setFlagsFromString } from 'node:v8';

// This must come before the imports, or V8 keeps some 12 MB of spare heap from loading the code.
setFlagsFromString('--optimize-for-size');

const { programOf, runProgram } = await import('./support/process.ts');
const { agentCommand } = await import('./commands/agent.ts');
const { doctorCommand } = await import('./commands/doctor.ts');

await runProgram(programOf([agentCommand, doctorCommand]));
