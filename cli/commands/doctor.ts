import { Command } from 'commander';
import type { Finding } from '../../agent/doctor/finding.ts';
import type { DriverSettings } from '../../agent/drivers/detect.ts';
import type { RegistryFlags } from '../support/logins.ts';
import { report, table } from '../support/output.ts';
import { withRuntimeOptions } from '../support/runtime-options.ts';

interface DoctorFlags extends DriverSettings, RegistryFlags {
  registry?: string[];
}

/** Runs further checks. With `skipHost` they replace those of the host. */
type Extension<Flags> = (flags: Flags) => Promise<{ findings: Finding[]; skipHost: boolean }>;

export function doctorCommand<Flags>(extension?: Extension<Flags>): Command {
  return withRuntimeOptions(new Command('doctor'))
    .description('check that this host can run instances, given the agent’s flags, and say how to mend it')
    .option('--registry <host...>', 'registries to reach (default: those logged in to)')
    .option('--plain-http', 'reach them without TLS')
    .option('--json', 'print JSON')
    .action(async (flags: DoctorFlags & Flags) => {
      const { findings = [], skipHost = false } = (await extension?.(flags)) ?? {};
      if (skipHost) reportFindings(flags, { findings });
      else await runDoctor(flags, findings);
    });
}

async function runDoctor(flags: DoctorFlags, extraFindings: Finding[]): Promise<void> {
  const { examineHost, examineRegistries } = await import('../../agent/doctor/examine-host.ts');
  const { accessTo, readLogins } = await import('../support/logins.ts');
  const host = await examineHost(flags);
  const registries = await examineRegistries(flags.registry ?? [...readLogins().keys()], (name) =>
    accessTo(name, flags),
  );
  const findings = [...host.findings, ...registries, ...extraFindings];
  const { usable } = host;

  const verdict = usable.length > 0 ? `This host can run: ${usable.join(', ')}.` : 'This host can run no runtime yet.';
  reportFindings(flags, { usable, findings }, `\n\n${verdict}`);
  if (usable.length === 0) process.exitCode = 1;
}

function reportFindings(flags: DoctorFlags, result: { usable?: string[]; findings: Finding[] }, verdict = ''): void {
  report(flags, result, table(result.findings.flatMap(rowsOf)) + verdict);
  if (result.findings.some(({ status }) => status === 'fail')) process.exitCode = 1;
}

function rowsOf({ status, check, detail, remedy }: Finding): string[][] {
  return [[status, check, detail], ...(remedy ? [['', '', `→ ${remedy}`]] : [])];
}
