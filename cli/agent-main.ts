// The entry of dist/agent.mjs, the one file that a host needs. A Kubernetes cluster's agent runs it unbundled.
import { setFlagsFromString } from 'node:v8';

// This must come before the imports, or V8 keeps some 12 MB of spare heap from loading the code.
setFlagsFromString('--optimize-for-size');

const { programOf, runProgram } = await import('./support/process.ts');
const { agentCommand } = await import('./commands/agent.ts');
const { doctorCommand } = await import('./commands/doctor.ts');

const { AGENT_DETAILS, AGENT_TOPICS } = await import('./help/agent.ts');
const { withManual } = await import('./help/manual.ts');
await runProgram(
  withManual(programOf([agentCommand, doctorCommand]), { details: AGENT_DETAILS, topics: AGENT_TOPICS }),
);
