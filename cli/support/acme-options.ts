import { resolve } from 'node:path';
import type { Command } from 'commander';
import type { GivenAcme } from '../../fleet/dns/index.ts';

export interface AcmeFlags {
  acmeAgree?: boolean;
  acmeDirectory?: string;
  acmeEmail?: string;
  acmeCa?: string;
  acmeEabId?: string;
}

export function withAcmeOptions(command: Command): Command {
  return command
    .option('--acme-agree', 'agree to the certificate authority’s terms, which `tls: auto` needs')
    .option('--acme-directory <url>', 'the authority: letsencrypt, staging or a URL (default: letsencrypt)')
    .option('--acme-email <address>', 'where the authority may write to you')
    .option('--acme-ca <file>', 'the root certificate that a private authority’s API is trusted by')
    .option('--acme-eab-id <id>', 'of an external account binding, whose key is in EDGETIDE_ACME_EAB_KEY');
}

/** The key is no flag, since any user of the machine can read a command line. */
export function acmeOf(flags: AcmeFlags): GivenAcme {
  return {
    agree: flags.acmeAgree,
    directory: flags.acmeDirectory,
    email: flags.acmeEmail,
    caFile: flags.acmeCa && resolve(flags.acmeCa),
    eabId: flags.acmeEabId,
    eabKey: process.env.EDGETIDE_ACME_EAB_KEY || undefined,
  };
}
