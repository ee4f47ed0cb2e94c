import { Command } from 'commander';
import { type CertificateStatus, certificateText, momentText } from '../lib/model/certificate.ts';
import { type ClientOptions, clientCommand, clientOf } from './support/options.ts';
import { report, table } from './support/output.ts';

export function certificateCommand(): Command {
  const list = clientCommand('ls', 'list the services’ certificates, and what is wrong with any').action(
    listCertificates,
  );
  const renew = clientCommand('renew', 'order a new certificate now, and wait for it')
    .argument('<service>')
    .action(async (service: string, options: ClientOptions) => {
      const status = await clientOf(options).renewCertificate(service);
      report(options, status, `${service} has a new certificate. ${certificateText(status)}`);
    });
  return new Command('certificate').description('list and renew certificates').addCommand(list).addCommand(renew);
}

function rowOf({ service, source, state, serving, ordering, nextOrderAt }: CertificateStatus): string[] {
  const next = ordering ? 'now' : nextOrderAt === undefined ? '-' : momentText(nextOrderAt);
  const [issuer, expiry, names] = serving
    ? [serving.issuer, momentText(serving.notAfter), serving.names.join(', ')]
    : [];
  return [service, source, state, expiry ?? '-', next, issuer ?? '-', names ?? '-'];
}

async function listCertificates(options: ClientOptions): Promise<void> {
  const { certificates } = await clientOf(options).certificates();
  const heading = ['SERVICE', 'SOURCE', 'STATE', 'EXPIRES', 'NEXT ORDER', 'ISSUER', 'NAMES'];
  const problems = certificates.flatMap(({ service, problem }) => (problem ? `${service}: ${problem}` : []));
  const text = [table([heading, ...certificates.map(rowOf)]), ...problems].join('\n');
  report(options, { certificates }, certificates.length > 0 ? text : 'No certificates. Give a service `tls: auto`.');
}
