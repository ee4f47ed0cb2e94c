// The entry of dist/agent.mjs: the one file that a host needs.
import { agentCommand } from './agent.ts';
import { doctorCommand } from './doctor.ts';
import { runProgram } from './support/run-program.ts';

/** Filled in by the build, since the bundle has no package.json beside it. */
declare const EDGETIDE_VERSION: string;

void runProgram(EDGETIDE_VERSION, [agentCommand, doctorCommand]);
