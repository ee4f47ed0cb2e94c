import { readFileSync } from 'node:fs';
import { packagePath } from '../lib/support/paths.ts';
import { agentCommand } from './agent.ts';
import { applyCommand } from './apply.ts';
import { backtestCommand } from './backtest.ts';
import { backupCommand } from './backup.ts';
import { certificateCommand } from './certificate.ts';
import { confirmRestoreCommand } from './confirm-restore.ts';
import { deleteCommand } from './delete.ts';
import { demoCommand } from './demo.ts';
import { dnsCommand } from './dns.ts';
import { doctorWithNames } from './doctor/name-options.ts';
import { etcdCommand } from './etcd.ts';
import { experimentCommand } from './experiment.ts';
import { forecastCommand } from './forecast.ts';
import { hostCommand } from './host.ts';
import { imageCommand } from './image.ts';
import { loginCommand } from './login.ts';
import { logsCommand } from './logs.ts';
import { pauseCommand } from './pause.ts';
import { pinCommand } from './pin.ts';
import { profilesCommand } from './profiles.ts';
import { recordCommand } from './record.ts';
import { registryCommand } from './registry.ts';
import { repairCommand } from './repair.ts';
import { restoreCommand } from './restore.ts';
import { resumeCommand } from './resume.ts';
import { scaleCommand } from './scale.ts';
import { secretCommand } from './secret.ts';
import { seedCommand } from './seed.ts';
import { siteCommand } from './site.ts';
import { startCommand } from './start.ts';
import { statusCommand } from './status.ts';
import { runProgram } from './support/run-program.ts';
import { swapCommand } from './swap.ts';
import { tokenCommand } from './token.ts';
import { volumeCommand } from './volume.ts';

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

export function main(): Promise<never> {
  const { version } = JSON.parse(readFileSync(packagePath('package.json'), 'utf8')) as { version: string };
  return runProgram(version, COMMANDS);
}
