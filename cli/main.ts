import type { Command } from 'commander';
import { accountCommands } from './commands/accounts.ts';
import { agentCommand } from './commands/agent.ts';
import { applyCommand } from './commands/apply.ts';
import { backupCommands } from './commands/backup.ts';
import { certificateCommand } from './commands/certificate.ts';
import { dnsCommand } from './commands/dns.ts';
import { doctorWithNames } from './commands/doctor-names.ts';
import { etcdCommand } from './commands/etcd.ts';
import { experimentCommand } from './commands/experiment.ts';
import { hostCommand } from './commands/host.ts';
import { hostAddCommand } from './commands/host-add.ts';
import { imageCommand } from './commands/image.ts';
import { backtestCommand, forecastCommand } from './commands/predictors.ts';
import { recordCommand } from './commands/record.ts';
import { registryCommand } from './commands/registry.ts';
import { countCommands, pauseCommands } from './commands/scaling.ts';
import { secretCommand } from './commands/secret.ts';
import { seedCommand } from './commands/seed.ts';
import { serviceCommands } from './commands/service.ts';
import { siteCommand } from './commands/site.ts';
import { demoCommand, startCommand } from './commands/start.ts';
import { statusCommands } from './commands/status.ts';
import { volumeCommand } from './commands/volume.ts';
import { MANUAL } from './help/index.ts';
import { withManual } from './help/manual.ts';
import { programOf, runProgram } from './support/process.ts';

// In the order of the help. Each command imports whatever is slow to load only when it runs.
const COMMANDS = [
  demoCommand,
  startCommand,
  accountCommands,
  backupCommands,
  etcdCommand,
  agentCommand,
  dnsCommand,
  (): Command => hostCommand(hostAddCommand()),
  siteCommand,
  applyCommand,
  serviceCommands,
  countCommands,
  pauseCommands,
  seedCommand,
  statusCommands,
  imageCommand,
  registryCommand,
  secretCommand,
  volumeCommand,
  certificateCommand,
  recordCommand,
  doctorWithNames,
  forecastCommand,
  backtestCommand,
  experimentCommand,
];

export function edgetideProgram(): Command {
  return withManual(programOf(COMMANDS), MANUAL);
}

export function main(): Promise<never> {
  return runProgram(edgetideProgram());
}
