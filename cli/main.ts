import type { Command } from 'commander';
import { loginCommand, tokenCommand } from './commands/accounts.ts';
import { agentCommand } from './commands/agent.ts';
import { backtestCommand } from './commands/backtest.ts';
import { backupCommand, confirmRestoreCommand, restoreCommand } from './commands/backup.ts';
import { certificateCommand } from './commands/certificate.ts';
import { dnsCommand } from './commands/dns.ts';
import { doctorWithNames } from './commands/doctor-names.ts';
import { experimentCommand } from './commands/experiment.ts';
import { forecastCommand } from './commands/forecast.ts';
import { hostCommand } from './commands/host.ts';
import { imageCommand } from './commands/image.ts';
import { profilesCommand } from './commands/profiles.ts';
import { recordCommand } from './commands/record.ts';
import { registryCommand } from './commands/registry.ts';
import { pauseCommand, pinCommand, resumeCommand, scaleCommand } from './commands/scaling.ts';
import { secretCommand } from './commands/secret.ts';
import { seedCommand } from './commands/seed.ts';
import { applyCommand, deleteCommand, logsCommand, statusCommand, swapCommand } from './commands/service.ts';
import { siteCommand } from './commands/site.ts';
import { demoCommand, startCommand } from './commands/start.ts';
import { volumeCommand } from './commands/volume.ts';
import { etcdCommand } from './etcd.ts';
import { repairCommand } from './repair.ts';
import { programOf, runProgram } from './support/process.ts';

// In the order of the help. Each command imports whatever is slow to load only when it runs.
const COMMANDS = [
  demoCommand,
  startCommand,
  loginCommand,
  tokenCommand,
  backupCommand,
  restoreCommand,
  confirmRestoreCommand,
  repairCommand,
  etcdCommand,
  agentCommand,
  dnsCommand,
  hostCommand,
  siteCommand,
  applyCommand,
  swapCommand,
  scaleCommand,
  pinCommand,
  pauseCommand,
  resumeCommand,
  seedCommand,
  statusCommand,
  profilesCommand,
  logsCommand,
  deleteCommand,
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
  return programOf(COMMANDS);
}

export function main(): Promise<never> {
  return runProgram(edgetideProgram());
}
