import type { Command } from 'commander';
import { type CertificateStatus, certificateText, momentText } from '../../lib/model/certificate.ts';
import { type ClientOptions, clientCommand, clientOf, commandGroup } from '../support/options.ts';
import { listing, report } from '../support/output.ts';

export function certificateCommand(): Command {
  const list = clientCommand('ls', 'list the services’ certificates, and what is wrong with any').action(listAll);
  const renew = clientCommand('renew', 'order a new certificate now, and wait for it')
    .argument('<service>', 'the service’s name')
    .action(async (service: string, options: ClientOptions) => {
      const status = await clientOf(options).renewCertificate(service);
      report(options, status, `${service} has a new certificate. ${certificateText(status)}`);
    });
  return commandGroup('certificate', 'list and renew certificates', [list, renew]);
}

function rowOf({ service, source, state, serving, ordering, nextOrderAt }: CertificateStatus): string[] {
  const next = ordering ? 'now' : nextOrderAt === undefined ? '-' : momentText(nextOrderAt);
  const expiry = serving ? momentText(serving.notAfter) : '-';
  return [service, source, state, expiry, next, serving?.issuer ?? '-', serving?.names.join(', ') ?? '-'];
}

async function listAll(options: ClientOptions): Promise<void> {
  const { certificates } = await clientOf(options).certificates();
  const heading = ['SERVICE', 'SOURCE', 'STATE', 'EXPIRES', 'NEXT ORDER', 'ISSUER', 'NAMES'];
  const problems = certificates.flatMap(({ service, problem }) => (problem ? `${service}: ${problem}` : []));
  const text = listing(heading, certificates.map(rowOf), 'No certificates. Give a service `tls: auto`.');
  report(options, { certificates }, text, ...problems);
}
